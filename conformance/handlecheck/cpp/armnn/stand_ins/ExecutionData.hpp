#pragma once

namespace armnn::experimental {
struct ExecutionData {
    void* m_Data;
};
}  // namespace armnn::experimental
