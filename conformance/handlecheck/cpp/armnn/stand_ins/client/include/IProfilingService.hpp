#pragma once

namespace arm::pipe {
struct IProfilingService {
    static int GetNextGuid();
};
}  // namespace arm::pipe
