#pragma once

namespace armnn {
class ISubGraphConverter {};
}  // namespace armnn
