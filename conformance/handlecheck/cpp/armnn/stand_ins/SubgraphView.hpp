// Arm NN's installed IBackendInternal.hpp includes three headers that some versions do not install.
// The driver calls nothing that uses their classes, so empty ones will do.
#pragma once

namespace armnn {
class Graph {};
class SubGraph {};
class SubgraphView {};
}  // namespace armnn
