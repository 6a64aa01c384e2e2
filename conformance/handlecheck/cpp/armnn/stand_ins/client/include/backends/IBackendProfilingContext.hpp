#pragma once

namespace arm::pipe {
class IBackendProfilingContext;
}  // namespace arm::pipe
