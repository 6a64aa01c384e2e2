#pragma once

namespace armnn {
class Optimization {};
}  // namespace armnn
