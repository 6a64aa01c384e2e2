#pragma once

namespace armnn::profiling {
struct ProfilingService {
    static int GetNextGuid();
};
}  // namespace armnn::profiling
