#pragma once

namespace armnn::profiling {
class IProfilingGuidGenerator;
}  // namespace armnn::profiling
