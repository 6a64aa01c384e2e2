#pragma once

#include <list>
#include <unordered_set>

namespace armnn {
class InputSlot;
class Layer;
class OutputSlot;
}  // namespace armnn
