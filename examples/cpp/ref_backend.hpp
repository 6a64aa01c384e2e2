// How to make Arm NN's RefTensorHandle and its manager. Change this for a backend of your own.
#pragma once

#include <memory>
#include <reference/RefMemoryManager.hpp>
#include <reference/RefTensorHandle.hpp>
#include <type_traits>

struct RefBackend {
    using Manager = std::shared_ptr<armnn::RefMemoryManager>;

    Manager manager = std::make_shared<armnn::RefMemoryManager>();

    std::unique_ptr<armnn::ITensorHandle> create(const armnn::TensorInfo& info, bool managed) {
        if (managed) return std::make_unique<armnn::RefTensorHandle>(info, manager);
        return importable(info);
    }

    void acquire() { manager->Acquire(); }
    void release() { manager->Release(); }

private:
    // The constructor has changed twice. As a template, this compiles only the one that exists.
    template <class Handle = armnn::RefTensorHandle>
    std::unique_ptr<Handle> importable(const armnn::TensorInfo& info) {
        using Flags = armnn::MemorySourceFlags;
        [[maybe_unused]] const auto flags = static_cast<Flags>(armnn::MemorySource::Malloc);
        if constexpr (std::is_constructible_v<Handle, armnn::TensorInfo>) {
            return std::make_unique<Handle>(info);  // From 23.02.
        } else if constexpr (std::is_constructible_v<Handle, armnn::TensorInfo, Flags>) {
            return std::make_unique<Handle>(info, flags);  // From 20.08.
        } else {
            return std::make_unique<Handle>(info, manager, flags);
        }
    }
};
