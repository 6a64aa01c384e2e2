#pragma once

#include <memory>

namespace arm::pipe {
class ILocalPacketHandler;
using ILocalPacketHandlerSharedPtr = std::shared_ptr<ILocalPacketHandler>;
}  // namespace arm::pipe
