// Serves the line protocol for any family.
//
// This header brings in the kit's runtime, so only one source file of a program may include it, or
// an adapter built on it. To compile the runtime apart, and only once, define
// HANDLECHECK_SEPARATE_RUNTIME and include <handlecheck/runtime.hpp> in a source file of its own.
#pragma once

#include <cstring>

#include "family.hpp"
#include "objects.hpp"

#ifndef HANDLECHECK_SEPARATE_RUNTIME
#include "runtime.hpp"
#endif

namespace handlecheck {

// Serves requests until the input ends, then ends the process.
template <class Adapter>
[[noreturn]] void serve(Text family, const Operations<Adapter>& operations,
                        std::vector<Text> dtypes, const Options& options) {
    detail::Family served{family,
                          {operations.begin(), operations.end()},
                          std::move(dtypes),
                          []() -> void* { return new Adapter(); },
                          [](void* adapter) { delete static_cast<Adapter*>(adapter); }};
    detail::serve_family(served, options);
}

template <class Adapter>
[[noreturn]] void serve(Text family, const Operations<Adapter>& operations,
                        const Options& options = {}) {
    serve(family, operations, {"uint8", "float16", "int32", "float32", "int64"}, options);
}

}  // namespace handlecheck
