// A small backend and a caller that uses its handles directly, for the calls that no inference on
// Arm NN's own backend makes. Built as a program, and as a library that `run` is called in.
#include <sys/mman.h>
#include <unistd.h>

#include <armnn/Exceptions.hpp>
#include <armnn/Tensor.hpp>
#include <armnn/backends/IMemoryManager.hpp>
#include <armnn/backends/ITensorHandleFactory.hpp>
#include <atomic>
#include <cstring>
#include <thread>

namespace armnn {

// The library's class, whose header is not installed. It holds a few vectors, here empty.
class TensorHandleFactoryRegistry {
public:
    void RegisterFactory(std::unique_ptr<ITensorHandleFactory> factory);
    void RegisterMemoryManager(std::shared_ptr<IMemoryManager> manager);
    void AquireMemory();
    void* members[32] = {};
};

}  // namespace armnn

using namespace armnn;

static std::string scenario;
static std::atomic<bool> stuck{false};

struct Handle : ITensorHandle {
    Handle(const TensorInfo& info, Handle* parent = nullptr, unsigned offset = 0)
        : info(info), parent(parent), offset(offset) {}
    void Manage() override {}
    void Allocate() override {
        if (scenario == "abort") std::abort();
        if (scenario == "stuck") stuck = true, pause();
        if (storage.size()) throw InvalidArgumentException("twice");
        storage.resize(info.GetNumBytes() - (scenario == "short"));
    }
    ITensorHandle* GetParent() const override { return parent; }
    const void* Map(bool) const override {
        if (parent) return static_cast<const char*>(parent->Map(true)) + offset;
        return imported ? imported : storage.data();
    }
    void Unmap() const override {}
    TensorShape GetStrides() const override { return TensorShape({1}); }
    TensorShape GetShape() const override { return info.GetShape(); }
    void CopyOutTo(void* to) const override { std::memcpy(to, Map(true), info.GetNumBytes()); }
    void CopyInFrom(const void* from) override {
        std::memcpy(const_cast<void*>(Map(true)), from, info.GetNumBytes());
    }
    unsigned GetImportFlags() const override { return 3; }
    bool Import(void* memory, MemorySource source) override {
        if (source == MemorySource::DmaBuf) {
            memory = mmap(nullptr, 4, PROT_READ, MAP_SHARED, *static_cast<int*>(memory), 0);
        }
        return (imported = memory);
    }

    TensorInfo info;
    Handle* parent;
    unsigned offset;
    std::vector<char> storage;
    void* imported = nullptr;
};

struct Factory : ITensorHandleFactory {
    using Made = std::unique_ptr<ITensorHandle>;
    explicit Factory(FactoryId id) : id(id) {}
    Made CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                               const unsigned* origin) const override {
        const TensorInfo info(shape, DataType::QAsymmU8);
        return std::make_unique<Handle>(info, &dynamic_cast<Handle&>(parent), origin[0]);
    }
    Made CreateTensorHandle(const TensorInfo& info) const override {
        return std::make_unique<Handle>(info);
    }
    Made CreateTensorHandle(const TensorInfo& info, DataLayout) const override {
        return CreateTensorHandle(info);
    }
    const FactoryId& GetId() const override { return id; }
    bool SupportsSubTensors() const override { return true; }
    FactoryId id;
};

struct Manager : IMemoryManager {
    void Acquire() override {}
    void Release() override {}
};

static TensorHandleFactoryRegistry registry;

static ITensorHandleFactory& add_factory(const char* id) {
    auto* factory = new Factory(id);
    registry.RegisterFactory(std::unique_ptr<ITensorHandleFactory>(factory));
    return *factory;
}

extern "C" void run(const char* name) {
    scenario = name;
    const TensorInfo info({4}, DataType::QAsymmU8);
    ITensorHandleFactory& factory = add_factory("Own");
    registry.RegisterMemoryManager(std::make_shared<Manager>());
    const auto handle = factory.CreateTensorHandle(info, DataLayout::NHWC, true);
    char bytes[4] = {1, 2, 3, 4};
    if (scenario == "stuck") {
        std::thread([&] { handle->Allocate(); }).detach();
        while (!stuck) std::this_thread::yield();
        std::abort();
    } else if (scenario == "freed") {
        char* buffer = new char[5000];
        delete[] buffer;
        handle->Import(buffer, MemorySource::Malloc);
    } else if (scenario == "stale") {
        handle->Import(std::vector<char>(5000).data(), MemorySource::Malloc);
        const std::vector<char> at_the_same_address(5000);
        handle->Map();
    } else if (scenario == "dmabuf") {
        int descriptor = memfd_create("tensor", 0);
        if (ftruncate(descriptor, 4096) == 0) handle->Import(&descriptor, MemorySource::DmaBuf);
    } else if (scenario == "two") {
        add_factory("Other #2").CreateTensorHandle(info, false)->Allocate();
    } else {
        handle->Allocate();
        try {
            handle->Allocate();
        } catch (const InvalidArgumentException&) {
            registry.AquireMemory();
        }
        handle->CopyInFrom(bytes);
        handle->CopyOutTo(bytes);
        *static_cast<char*>(handle->Map()) = 9;
        handle->CopyOutTo(bytes);
        const unsigned origin = 1;
        const auto view = factory.CreateSubTensorHandle(*handle, TensorShape({2}), &origin);
        view->GetParent(), view->GetShape(), view->GetStrides(), view->Map(), view->Unmap();
    }
}

int main(int, char** argv) { run(argv[1]); }
