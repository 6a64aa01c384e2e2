// The driver behind `armnn:BACKEND.so`: serves the tensor handles of an Arm NN dynamic backend.
// Link it with -rdynamic, so that the backend finds the registry below and not the library's.
#include <dlfcn.h>

#include <armnn/backends/IBackendInternal.hpp>
#include <handlecheck/armnn.hpp>
#include <stdexcept>

namespace armnn {

// A backend hands its factories and managers to this class, whose header is not installed.
class TensorHandleFactoryRegistry {
public:
    void RegisterFactory(std::unique_ptr<ITensorHandleFactory> factory);
    void RegisterMemoryManager(std::shared_ptr<IMemoryManager> manager);
    void RegisterCopyAndImportFactoryPair(std::string, std::string);

    std::vector<std::shared_ptr<IMemoryManager>> managers;
    std::vector<std::unique_ptr<ITensorHandleFactory>> factories;
};

void TensorHandleFactoryRegistry::RegisterFactory(std::unique_ptr<ITensorHandleFactory> factory) {
    factories.push_back(std::move(factory));
}

void TensorHandleFactoryRegistry::RegisterMemoryManager(std::shared_ptr<IMemoryManager> manager) {
    managers.push_back(std::move(manager));
}

void TensorHandleFactoryRegistry::RegisterCopyAndImportFactoryPair(std::string, std::string) {}

}  // namespace armnn

namespace {

void* (*make_backend)() = nullptr;

class DynamicBackend {
public:
    DynamicBackend() : backend_(static_cast<armnn::IBackendInternal*>(make_backend())) {
        if (!backend_) throw std::runtime_error("its BackendFactory returned null");
        backend_->RegisterTensorHandleFactories(registry_);
        factory_ = &preferred_factory();
    }

    std::unique_ptr<armnn::ITensorHandle> create(const armnn::TensorInfo& info, bool managed) {
        return factory_->CreateTensorHandle(info, managed);
    }

    void acquire() {
        for (const auto& manager : registry_.managers) manager->Acquire();
    }

    void release() {
        for (const auto& manager : registry_.managers) manager->Release();
    }

    armnn::ITensorHandleFactory& factory() { return *factory_; }

private:
    armnn::ITensorHandleFactory& preferred_factory() {
        for (const auto& id : backend_->GetHandleFactoryPreferences()) {
            for (const auto& candidate : registry_.factories) {
                if (candidate->GetId() == id) return *candidate;
            }
        }
        throw std::runtime_error("it registers no tensor handle factory that it prefers");
    }

    std::unique_ptr<armnn::IBackendInternal> backend_;
    armnn::TensorHandleFactoryRegistry registry_;
    armnn::ITensorHandleFactory* factory_ = nullptr;
};

template <class Function>
Function* entry_point(void* library, const std::string& name) {
    void* symbol = dlsym(library, name.c_str());
    if (!symbol) throw std::runtime_error("it does not export " + name);
    return reinterpret_cast<Function*>(symbol);
}

std::string show(const armnn::BackendVersion& version) {
    return std::to_string(version.m_Major) + '.' + std::to_string(version.m_Minor);
}

void load(const char* path) {
    void* library = dlopen(path, RTLD_LAZY);
    if (!library) throw std::runtime_error(dlerror());
    make_backend = entry_point<void*()>(library, "BackendFactory");
    armnn::BackendVersion theirs;
    const auto get_version = entry_point<void(uint32_t*, uint32_t*)>(library, "GetVersion");
    get_version(&theirs.m_Major, &theirs.m_Minor);
    const armnn::BackendVersion ours = armnn::IBackendInternal::GetApiVersion();
    if (theirs.m_Major != ours.m_Major || theirs.m_Minor > ours.m_Minor) {
        throw std::runtime_error("it was built for backend API " + show(theirs) +
                                 ", but the Arm NN headers have " + show(ours));
    }
    // Fails now, and not in every trace, if the backend has no handles to offer.
    DynamicBackend trial;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 2) {
        std::fprintf(stderr, "usage: %s BACKEND.so\n", argv[0]);
        return 2;
    }
    try {
        load(argv[1]);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s is not a usable Arm NN backend: %s\n", argv[1], error.what());
        return 2;
    }
    handlecheck::serve_armnn<DynamicBackend>();
}
