#pragma once

#include <armnn/Version.hpp>
#include <array>

// Before 21.08, Types.hpp defines the class.
#if ARMNN_MAJOR_VERSION >= 26
#include <common/include/ProfilingGuid.hpp>
#endif

namespace armnn {
enum class LayerType;
}  // namespace armnn
