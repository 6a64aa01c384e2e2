#pragma once

#include <vector>

namespace armnn {
class ITensorHandle;

namespace experimental {
struct WorkingMemDescriptor {
    std::vector<ITensorHandle*> m_Inputs, m_Outputs;
};
}  // namespace experimental
}  // namespace armnn
