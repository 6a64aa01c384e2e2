// The protocol's values as Arm NN's, in any release from 19.08 on.
#pragma once

#include <armnn/MemorySources.hpp>
#include <armnn/Tensor.hpp>
#include <armnn/Types.hpp>
#include <climits>

#include "handle.hpp"

namespace handlecheck::detail {

// TensorInfo::GetNumBytes is an unsigned int.
inline constexpr std::size_t armnn_largest = UINT_MAX;

// Each of these is a template so that a name which this release lacks is never compiled.
template <class Type>
using QAsymmU8 = decltype(Type::QAsymmU8);
template <class Type>
using BFloat16 = decltype(Type::BFloat16);
template <class Type>
using Signed64 = decltype(Type::Signed64);
template <class Extents>
using Dimensionality = decltype(std::declval<Extents>().GetDimensionality());

template <class Type = armnn::DataType>
std::optional<Type> armnn_data_type(DataType dtype) {
    if (dtype == DataType::float16) return Type::Float16;
    if (dtype == DataType::float32) return Type::Float32;
    if (dtype == DataType::int32) return Type::Signed32;
    if (dtype == DataType::boolean) return Type::Boolean;
    if constexpr (has<QAsymmU8, Type>) {
        if (dtype == DataType::uint8) return Type::QAsymmU8;
        if (dtype == DataType::int8) return Type::QAsymmS8;
        if (dtype == DataType::qsymm8) return Type::QSymmS8;
        if (dtype == DataType::int16) return Type::QSymmS16;
    } else {
        if (dtype == DataType::uint8) return Type::QuantisedAsymm8;
        if (dtype == DataType::int16) return Type::QuantisedSymm16;
    }
    if constexpr (has<BFloat16, Type>) {
        if (dtype == DataType::bfloat16) return Type::BFloat16;
    }
    if constexpr (has<Signed64, Type>) {
        if (dtype == DataType::int64) return Type::Signed64;
    }
    return std::nullopt;
}

template <class Extents = armnn::TensorShape>
Extents to_armnn(const Shape& shape) {
    if constexpr (has<Dimensionality, Extents>) {
        if (shape.empty()) return Extents(Dimensionality<Extents>::Scalar);
    }
    return Extents(static_cast<unsigned>(shape.size()), shape.data());
}

inline armnn::TensorInfo to_armnn(const Description& tensor) {
    const Untracked untracked;
    return armnn::TensorInfo(to_armnn(tensor.shape), armnn_data_type(tensor.dtype).value(), 1.0f);
}

inline armnn::MemorySource to_armnn(Source from) {
    if (from == Source::malloc) return armnn::MemorySource::Malloc;
    if (from == Source::dmabuf) return armnn::MemorySource::DmaBuf;
    if (from == Source::dmabuf_protected) return armnn::MemorySource::DmaBufProtected;
    return armnn::MemorySource::Undefined;
}

// Arm NN gives a scalar one extent of 1, and tells it from a vector by this alone.
template <class Extents>
bool is_scalar([[maybe_unused]] const Extents& shape) {
    if constexpr (has<Dimensionality, Extents>) {
        return shape.GetDimensionality() == Dimensionality<Extents>::Scalar;
    }
    return false;
}

inline Shape from_armnn(const armnn::TensorShape& shape) {
    const Untracked untracked;
    Shape extents(is_scalar(shape) ? 0 : shape.GetNumDimensions());
    for (unsigned i = 0; i < extents.size(); ++i) extents[i] = shape[i];
    return extents;
}

}  // namespace handlecheck::detail
