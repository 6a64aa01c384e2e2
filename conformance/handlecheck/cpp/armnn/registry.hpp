// Exported tests carry a copy of this file's namespace.
#pragma once

#include <armnn/backends/IMemoryManager.hpp>
#include <armnn/backends/ITensorHandleFactory.hpp>
#include <map>

namespace armnn {

// A backend hands its factories and managers to this class, whose header is not installed. With
// -rdynamic it calls the functions below and not the library's. The members lie as Arm NN's do all
// the same, since a backend may also reach them by an inline function.
class TensorHandleFactoryRegistry {
public:
    using Id = ITensorHandleFactory::FactoryId;

    void RegisterFactory(std::unique_ptr<ITensorHandleFactory> factory);
    void RegisterMemoryManager(std::shared_ptr<IMemoryManager> manager);
    void RegisterCopyAndImportFactoryPair(Id copying, Id importing);
    ITensorHandleFactory* GetFactory(Id id) const;

    std::vector<std::unique_ptr<ITensorHandleFactory>> factories;
    std::vector<std::shared_ptr<IMemoryManager>> managers;
    std::map<Id, Id> import_factories;
};

void TensorHandleFactoryRegistry::RegisterFactory(std::unique_ptr<ITensorHandleFactory> factory) {
    if (factory) factories.push_back(std::move(factory));
}

void TensorHandleFactoryRegistry::RegisterMemoryManager(std::shared_ptr<IMemoryManager> manager) {
    managers.push_back(std::move(manager));
}

void TensorHandleFactoryRegistry::RegisterCopyAndImportFactoryPair(Id copying, Id importing) {
    import_factories[copying] = importing;
}

ITensorHandleFactory* TensorHandleFactoryRegistry::GetFactory(Id id) const {
    for (const auto& factory : factories) {
        if (factory->GetId() == id) return factory.get();
    }
    return nullptr;
}

}  // namespace armnn
