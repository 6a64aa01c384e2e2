#pragma once

#include <Layer.hpp>

namespace armnn {
class Graph {};
}  // namespace armnn
