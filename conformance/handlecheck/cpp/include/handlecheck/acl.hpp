// What the Compute Library adapters share.
#pragma once

#include <arm_compute/core/TensorInfo.h>
#include <arm_compute/runtime/Tensor.h>

#include "driver.hpp"

namespace handlecheck::detail {

namespace acl = arm_compute;

// Only the constructor keeps an extent of 0; TensorShape::set would clear the whole shape.
inline acl::TensorShape acl_shape(const Shape& n) {
    switch (n.size()) {
        case 1: return acl::TensorShape(n[0]);
        case 2: return acl::TensorShape(n[0], n[1]);
        case 3: return acl::TensorShape(n[0], n[1], n[2]);
        case 4: return acl::TensorShape(n[0], n[1], n[2], n[3]);
        case 5: return acl::TensorShape(n[0], n[1], n[2], n[3], n[4]);
        case 6: return acl::TensorShape(n[0], n[1], n[2], n[3], n[4], n[5]);
        default: reject("no shape of rank", std::to_string(n.size()));
    }
}

inline acl::Format acl_format(DataType dtype) {
    if (dtype == DataType::uint8) return acl::Format::U8;
    if (dtype == DataType::float16) return acl::Format::F16;
    return dtype == DataType::int32 ? acl::Format::S32 : acl::Format::F32;
}

inline acl::TensorInfo acl_info(DataType dtype, const Shape& shape, bool from_format = false) {
    const acl::TensorInfo info(acl_shape(shape), acl_format(dtype));
    return from_format ? info : acl::TensorInfo(info.tensor_shape(), 1, info.data_type());
}

// The library throws if asked this of a tensor that has no description yet.
inline std::size_t element_size(const acl::ITensor& tensor) {
    return tensor.info()->data_type() == acl::DataType::UNKNOWN ? 0 : tensor.info()->element_size();
}

inline wire::Status acl_import(acl::Tensor& tensor, void* memory, bool owning) {
    if (owning) reject("no option", "owning");
    return tensor.allocator()->import_memory(memory) ? wire::Status::ok : wire::Status::error;
}

// An offset into a tensor is an int32_t.
inline constexpr std::size_t acl_largest = INT32_MAX;

template <class Adapter>
[[noreturn]] void serve_acl(Text family, const Operations<Adapter>& operations, Options options) {
    if (options.largest == 0) options.largest = acl_largest;
    serve(family, operations, {"uint8", "float16", "int32", "float32"}, options);
}

}  // namespace handlecheck::detail
