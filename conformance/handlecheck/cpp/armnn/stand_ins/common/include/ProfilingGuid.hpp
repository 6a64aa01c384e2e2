#pragma once

#include <armnn/Version.hpp>

// The class moved to another namespace in 22.05.
#if ARMNN_MAJOR_VERSION < 29
namespace armnn::profiling {
#else
namespace arm::pipe {
#endif
class ProfilingGuid {
public:
    ProfilingGuid(int = 0);
};
}
