// What the Compute Library adapters share.
#pragma once

#include <arm_compute/core/TensorInfo.h>
#include <arm_compute/runtime/Tensor.h>

#include "driver.hpp"

namespace handlecheck::detail {

namespace acl = arm_compute;

inline std::vector<Text> acl_dtypes() { return {"uint8", "float16", "int32", "float32"}; }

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

inline acl::TensorInfo acl_info(const Description& tensor, bool from_format = false) {
    const acl::TensorInfo info(acl_shape(tensor.shape), acl_format(tensor.dtype));
    return from_format ? info : acl::TensorInfo(info.tensor_shape(), 1, info.data_type());
}

inline acl::TensorInfo acl_info(const Request& request, bool from_format = false) {
    return acl_info(description(request), from_format);
}

inline Reply acl_import(acl::Tensor& tensor, const Request& request) {
    if (request.flag("owning")) reject("no option", "owning");
    return tensor.allocator()->import_memory(address(request.word(2))) ? "ok" : "error";
}

}  // namespace handlecheck::detail
