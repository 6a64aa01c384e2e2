// A dynamic backend for Arm NN 23.08. The variable MOCK says how it hands out its handles:
// `paired` has an import factory beside its preferred one, `manager` has no factory at all, and
// `crash` dies as a backend does whose virtual functions lie elsewhere.
#include <unistd.h>

#include <armnn/backends/IBackendInternal.hpp>
#include <armnn/backends/WorkloadFactory.hpp>
#include <csignal>
#include <cstring>

#include "registry.hpp"

using namespace armnn;

namespace {

using Made = std::unique_ptr<ITensorHandle>;

bool is(const std::string& behaviour) { return behaviour == std::getenv("MOCK"); }

struct Manager : IMemoryManager {
    void Acquire() override { acquired = true; }
    void Release() override { acquired = false; }
    bool acquired = false;
};

// Its storage shows only while its manager is acquired.
struct Handle : ITensorHandle {
    Handle(const TensorInfo& info, std::shared_ptr<Manager> owner, unsigned import_flags)
        : bytes(info.GetNumBytes()), manager(std::move(owner)), flags(import_flags) {}

    void Manage() override {}
    void Allocate() override {}
    ITensorHandle* GetParent() const override { return nullptr; }
    const void* Map(bool) const override { return manager->acquired ? bytes.data() : nullptr; }
    void Unmap() const override {}
    TensorShape GetStrides() const override { return {}; }
    TensorShape GetShape() const override { return {}; }
    void CopyOutTo(void* to) const override { std::memcpy(to, bytes.data(), bytes.size()); }
    void CopyInFrom(const void* from) override { std::memcpy(bytes.data(), from, bytes.size()); }
    unsigned GetImportFlags() const override { return flags; }

    // Reads the tensor from the descriptor, so a test can tell that it got the right one.
    bool Import(void* memory, MemorySource source) override {
        if (!CheckFlag(flags, source)) return false;
        return pread(*static_cast<int*>(memory), bytes.data(), bytes.size(), 0) > 0;
    }

    std::vector<char> bytes;
    std::shared_ptr<Manager> manager;
    unsigned flags;
};

struct Factory : ITensorHandleFactory {
    Factory(FactoryId name, std::shared_ptr<Manager> owner, MemorySource source)
        : id(std::move(name)), manager(std::move(owner)), flags(static_cast<unsigned>(source)) {}

    Made CreateTensorHandle(const TensorInfo& info) const override {
        return std::make_unique<Handle>(info, manager, flags);
    }
    Made CreateTensorHandle(const TensorInfo&, DataLayout) const override { return nullptr; }
    Made CreateSubTensorHandle(ITensorHandle&, const TensorShape&, const unsigned*) const override {
        return nullptr;
    }
    const FactoryId& GetId() const override { return id; }
    bool SupportsSubTensors() const override { return false; }
    MemorySourceFlags GetImportFlags() const override { return flags; }

    std::vector<Capability> GetCapabilities(const IConnectableLayer* layer,
                                            const IConnectableLayer*,
                                            CapabilityClass wanted) override {
        const bool pooling = layer->GetType() == LayerType::Pooling2d;
        return {Capability(wanted, pooling && wanted == CapabilityClass::PaddingRequired)};
    }

    FactoryId id;
    std::shared_ptr<Manager> manager;
    unsigned flags;
};

struct Workloads : IWorkloadFactory {
    explicit Workloads(std::shared_ptr<Manager> owner) : manager(std::move(owner)) {}

    Made CreateTensorHandle(const TensorInfo& info, bool) const override {
        return std::make_unique<Handle>(info, manager, 0);
    }
    Made CreateTensorHandle(const TensorInfo&, DataLayout, bool) const override { return nullptr; }
    Made CreateSubTensorHandle(ITensorHandle&, const TensorShape&, const unsigned*) const override {
        return nullptr;
    }
    std::unique_ptr<IWorkload> CreateWorkload(LayerType, const QueueDescriptor&,
                                              const WorkloadInfo&) const override {
        return nullptr;
    }
    const BackendId& GetBackendId() const override { return id; }
    bool SupportsSubTensors() const override { return false; }

    BackendId id = "Mock";
    std::shared_ptr<Manager> manager;
};

struct Backend : IBackendInternal {
    const BackendId& GetId() const override { return id; }
    ILayerSupportSharedPtr GetLayerSupport() const override { return nullptr; }

    IMemoryManagerUniquePtr CreateMemoryManager() const override {
        return std::make_unique<Manager>();
    }
    IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr& owner) const override {
        return std::make_unique<Workloads>(std::static_pointer_cast<Manager>(owner));
    }

    std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const override {
        if (is("crash")) std::raise(SIGSEGV);
        if (is("manager")) return {};
        return {"absent", "copying"};
    }
    void RegisterTensorHandleFactories(TensorHandleFactoryRegistry& registry) override {
        const auto manager = std::make_shared<Manager>();
        registry.RegisterMemoryManager(manager);
        const auto add = [&](const char* name, MemorySource source) {
            registry.RegisterFactory(std::make_unique<Factory>(name, manager, source));
        };
        add("importing", MemorySource::DmaBuf);
        add("copying", MemorySource::Undefined);
        registry.RegisterCopyAndImportFactoryPair("copying", "importing");
    }

    BackendId id = "Mock";
};

}  // namespace

extern "C" void* BackendFactory() { return new Backend; }

extern "C" void GetVersion(uint32_t* major, uint32_t* minor) {
    *major = IBackendInternal::GetApiVersion().m_Major;
    *minor = IBackendInternal::GetApiVersion().m_Minor;
}
