#pragma once

namespace arm::pipe {
class IBackendProfiling;
}  // namespace arm::pipe
