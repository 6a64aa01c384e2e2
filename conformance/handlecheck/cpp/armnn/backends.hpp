// The two ways in which Arm NN's runtime gets tensor handles from a backend.
#pragma once

#include "loading.hpp"
#include "registry.hpp"

// Only a backend without handle factories needs this header, which is installed from 22.02 on.
#ifdef HANDLECHECK_WORKLOAD_FACTORY
#if ARMNN_MAJOR_VERSION < 28
#include <backendsCommon/WorkloadFactory.hpp>
#else
#include <armnn/backends/WorkloadFactory.hpp>
#endif
#endif

inline loading::MakeBackend* make_backend = nullptr;

inline std::unique_ptr<armnn::IBackendInternal> new_backend() {
    std::unique_ptr<armnn::IBackendInternal> made(
        static_cast<armnn::IBackendInternal*>(make_backend()));
    if (!made) throw std::runtime_error("its BackendFactory returned null");
    return made;
}

// A backend that prefers some tensor handle factory.
class FactoryBackend {
public:
    FactoryBackend() {
        backend_->RegisterTensorHandleFactories(registry_);
        for (const auto& id : backend_->GetHandleFactoryPreferences()) {
            if (!preferred_) preferred_ = registry_.GetFactory(id);
        }
        if (!preferred_) {
            throw std::runtime_error("it registers no tensor handle factory that it prefers");
        }
        const auto pair = registry_.import_factories.find(preferred_->GetId());
        if (pair != registry_.import_factories.end()) paired_ = registry_.GetFactory(pair->second);
    }

    std::unique_ptr<armnn::ITensorHandle> create(const armnn::TensorInfo& info, bool managed) {
        return (managed ? factory() : import_factory()).CreateTensorHandle(info, managed);
    }

    void acquire() {
        for (const auto& manager : registry_.managers) manager->Acquire();
    }

    void release() {
        for (const auto& manager : registry_.managers) manager->Release();
    }

    armnn::ITensorHandleFactory& factory() { return *preferred_; }
    armnn::ITensorHandleFactory& import_factory() { return paired_ ? *paired_ : *preferred_; }

private:
    std::unique_ptr<armnn::IBackendInternal> backend_ = new_backend();
    armnn::TensorHandleFactoryRegistry registry_;
    armnn::ITensorHandleFactory* preferred_ = nullptr;
    armnn::ITensorHandleFactory* paired_ = nullptr;
};

#ifdef HANDLECHECK_WORKLOAD_FACTORY
// A backend that has at most a memory manager, and whose workload factory makes the handles.
class ManagerBackend {
public:
    ManagerBackend() {
        if (!workloads_) throw std::runtime_error("its CreateWorkloadFactory returned null");
    }

    std::unique_ptr<armnn::ITensorHandle> create(const armnn::TensorInfo& info, bool managed) {
        return workloads_->CreateTensorHandle(info, managed);
    }

    void acquire() {
        if (manager_) manager_->Acquire();
    }

    void release() {
        if (manager_) manager_->Release();
    }

    armnn::IWorkloadFactory& factory() { return *workloads_; }

private:
    std::unique_ptr<armnn::IBackendInternal> backend_ = new_backend();
    std::shared_ptr<armnn::IMemoryManager> manager_ = backend_->CreateMemoryManager();
    std::unique_ptr<armnn::IWorkloadFactory> workloads_ = backend_->CreateWorkloadFactory(manager_);
};
#endif
