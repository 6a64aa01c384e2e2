// How to make Arm NN's RefTensorHandle and its manager. Change this for a backend of your own.
#pragma once

#include <reference/RefMemoryManager.hpp>
#include <reference/RefTensorHandle.hpp>

struct RefBackend {
    std::shared_ptr<armnn::RefMemoryManager> manager = std::make_shared<armnn::RefMemoryManager>();

    std::unique_ptr<armnn::ITensorHandle> create(const armnn::TensorInfo& info, bool managed) {
        if (managed) return std::make_unique<armnn::RefTensorHandle>(info, manager);
        // Up to 21.08 this constructor also takes the import flags.
        return std::make_unique<armnn::RefTensorHandle>(info);
    }

    void acquire() { manager->Acquire(); }
    void release() { manager->Release(); }
};
