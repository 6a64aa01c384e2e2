// The `handle` family for any armnn::ITensorHandle. Say how to make a handle and its manager:
//
//     struct Backend {  // One for each trace.
//         std::unique_ptr<armnn::ITensorHandle> create(const armnn::TensorInfo&, bool managed);
//         void acquire();
//         void release();
//         armnn::ITensorHandleFactory& factory();  // Optional: offers `subtensor`.
//     };
//     int main() { handlecheck::serve_armnn<Backend>(); }
#pragma once

#include <armnn/Tensor.hpp>
#include <armnn/Types.hpp>

// Up to 19.11 the header was private.
#if __has_include(<backendsCommon/ITensorHandle.hpp>)
#include <backendsCommon/ITensorHandle.hpp>
#else
#include <armnn/backends/ITensorHandle.hpp>
#endif

#include "handle.hpp"

namespace handlecheck {
namespace detail {

// What only some versions of Arm NN have.
template <class T>
using CanBeImported = decltype(&T::CanBeImported);
template <class T>
using Unimport = decltype(&T::Unimport);
template <class T>
using Decorate = decltype(&T::DecorateTensorHandle);
template <class T>
using Signed64 = decltype(T::Signed64);
template <class T>
using QAsymmU8 = decltype(T::QAsymmU8);

template <class T>
using Factory = decltype(&T::factory);

template <class Type = armnn::DataType>
Type to_armnn(DataType dtype) {
    if (dtype == DataType::uint8) {
        if constexpr (has<QAsymmU8, Type>) return Type::QAsymmU8;
        else return Type::QuantisedAsymm8;
    }
    if (dtype == DataType::float16) return Type::Float16;
    if (dtype == DataType::int32) return Type::Signed32;
    if (dtype == DataType::float32) return Type::Float32;
    if constexpr (has<Signed64, Type>) return Type::Signed64;
    reject("no data type", "int64");
}

inline armnn::TensorShape to_armnn(const Shape& shape) {
    return armnn::TensorShape(static_cast<unsigned>(shape.size()), shape.data());
}

inline armnn::TensorInfo to_armnn(const Description& tensor) {
    return armnn::TensorInfo(to_armnn(tensor.shape), to_armnn(tensor.dtype), 1.0f);
}

inline armnn::MemorySource to_armnn(Source from) {
    if (from == Source::malloc) return armnn::MemorySource::Malloc;
    if (from == Source::dmabuf) return armnn::MemorySource::DmaBuf;
    if (from == Source::dmabuf_protected) return armnn::MemorySource::DmaBufProtected;
    return armnn::MemorySource::Undefined;
}

inline Shape from_armnn(const armnn::TensorShape& shape) {
    Shape extents(shape.GetNumDimensions());
    for (unsigned i = 0; i < extents.size(); ++i) extents[i] = shape[i];
    return extents;
}

// The interface is a parameter so that calls which this version lacks are never compiled.
template <class Backend, class Interface = armnn::ITensorHandle>
struct ArmnnAdapter {
    using Handle = Interface;

    Backend backend{};

    std::shared_ptr<Handle> create(const Description& tensor, Kind chosen) {
        return backend.create(to_armnn(tensor), chosen == Kind::managed);
    }
    void acquire() { backend.acquire(); }
    void release() { backend.release(); }
    void manage(Handle& handle) { handle.Manage(); }
    void allocate(Handle& handle) { handle.Allocate(); }
    const void* map(const Handle& handle) { return handle.Map(true); }
    void unmap(const Handle& handle) { handle.Unmap(); }
    unsigned import_flags(Handle& handle) { return handle.GetImportFlags(); }
    void copy_in(Handle& handle, const void* bytes) { handle.CopyInFrom(bytes); }
    void copy_out(Handle& handle, void* bytes) { handle.CopyOutTo(bytes); }
    Shape shape(Handle& handle) { return from_armnn(handle.GetShape()); }
    Shape strides(Handle& handle) { return from_armnn(handle.GetStrides()); }
    const Handle* parent(Handle& handle) { return handle.GetParent(); }

    bool import_memory(Handle& handle, void* memory, Source from) {
        return handle.Import(memory, to_armnn(from));
    }

    // serve_armnn withholds each of the rest where its `if` does not hold.

    bool can_import([[maybe_unused]] Handle& handle, [[maybe_unused]] void* memory,
                    [[maybe_unused]] Source from) {
        if constexpr (has<CanBeImported, Handle>) {
            return handle.CanBeImported(memory, to_armnn(from));
        }
        return false;
    }

    void unimport([[maybe_unused]] Handle& handle) {
        if constexpr (has<Unimport, Handle>) handle.Unimport();
    }

    std::shared_ptr<Handle> decorate([[maybe_unused]] Handle& handle, const Description& tensor) {
        if constexpr (has<Decorate, Handle>) return handle.DecorateTensorHandle(to_armnn(tensor));
        return nullptr;
    }

    std::shared_ptr<Handle> subtensor([[maybe_unused]] Handle& handle, const Shape& extents,
                                      const Shape& origin) {
        if constexpr (has<Factory, Backend>) {
            return backend.factory().CreateSubTensorHandle(handle, to_armnn(extents),
                                                           origin.data());
        }
        return nullptr;
    }
};

}  // namespace detail

inline Options all_of_armnn() { return {}; }

template <class Backend, class Interface = armnn::ITensorHandle>
[[noreturn]] void serve_armnn(Options options = {}) {
    using namespace detail;
    if (!has<CanBeImported, Interface>) options.without.push_back("can_import");
    if (!has<Unimport, Interface>) options.without.push_back("unimport");
    if (!has<Decorate, Interface>) options.without.push_back("decorate");
    if (!has<Signed64, armnn::DataType>) options.without.push_back("int64");
    if (!has<Factory, Backend>) options.without.push_back("subtensor");
    serve_handles<ArmnnAdapter<Backend, Interface>>(options);
}

}  // namespace handlecheck
