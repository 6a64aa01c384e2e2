// A handle with the calls that later versions of Arm NN added to ITensorHandle.
#include <handlecheck/armnn.hpp>

struct Later : armnn::ITensorHandle {
    explicit Later(const armnn::TensorInfo& described) : info(described) {}

    void Manage() override {}
    void Allocate() override {}
    Later* GetParent() const override { return nullptr; }
    const void* Map(bool) const override { return imported; }
    void Unmap() const override {}
    armnn::TensorShape GetStrides() const override { return {}; }
    armnn::TensorShape GetShape() const override { return info.GetShape(); }
    void CopyOutTo(void*) const override {}
    void CopyInFrom(const void*) override {}
    bool Import(void* memory, armnn::MemorySource) override { return (imported = memory); }

    bool CanBeImported(void*, armnn::MemorySource source) {
        return source == armnn::MemorySource::DmaBuf;
    }
    void Unimport() { imported = nullptr; }
    std::shared_ptr<Later> DecorateTensorHandle(const armnn::TensorInfo& view) {
        return std::make_shared<Later>(view);
    }

    armnn::TensorInfo info;
    void* imported = nullptr;
};

struct Backend {
    std::unique_ptr<Later> create(const armnn::TensorInfo& info, bool) {
        return std::make_unique<Later>(info);
    }
    void acquire() {}
    void release() {}
};

int main() { handlecheck::serve_armnn<Backend, Later>(); }
