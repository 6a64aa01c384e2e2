#pragma once

#include <Graph.hpp>

namespace armnn {
class SubGraph {};
class SubgraphView {};
}  // namespace armnn
