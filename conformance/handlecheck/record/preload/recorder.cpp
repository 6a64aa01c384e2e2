// The library that `handlecheck record` preloads. Every backend hands its factories and memory
// managers to Arm NN's registry, so standing in front of that finds them with no class named.
#include <pthread.h>

#include <armnn/Version.hpp>

#include "allocation.hpp"
#include "handles.hpp"

// Arm NN does not install the headers of these classes.
#pragma GCC visibility push(default)
namespace armnn {

class IWorkloadFactory;

class TensorHandleFactoryRegistry {
public:
    void RegisterFactory(std::unique_ptr<ITensorHandleFactory> factory);
    void RegisterMemoryManager(std::shared_ptr<IMemoryManager> manager);
};

class OutputHandler {
public:
    void CreateTensorHandles(const IWorkloadFactory& factory, bool managed);
};

}  // namespace armnn
#pragma GCC visibility pop

namespace handlecheck::recorder {
namespace {

// Arm NN as the code at `caller` sees it. RTLD_NEXT alone misses a library loaded with RTLD_LOCAL.
void* armnn_symbol(const char* name, const void* caller) {
    void* symbol = dlsym(RTLD_NEXT, name);
    Dl_info found;
    if (symbol || !dladdr(caller, &found)) return symbol;
    dlerror();  // The program must not find this failure waiting.
    if (void* library = dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) {
        symbol = dlsym(library, name);
        dlclose(library);
    }
    return symbol;
}

// Arm NN's own definition of the function that `ours` stands in for.
template <class Self, class... Args>
auto behind(void (Self::*ours)(Args...), const void* caller) {
    void* address;
    std::memcpy(&address, &ours, sizeof address);
    Dl_info found;
    dladdr(address, &found);
    return reinterpret_cast<void (*)(Self*, Args...)>(armnn_symbol(found.dli_sname, caller));
}

// False if the program's Arm NN is not the one whose headers laid out the tables of functions.
bool prepare(const void* caller) {
    void* rank = armnn_symbol("_ZNK5armnn11TensorShape16GetNumDimensionsEv", caller);
    void* extent = armnn_symbol("_ZNK5armnn11TensorShapeixEj", caller);
    Dl_info library{};
    dladdr(rank, &library);
    constexpr char stem[] = "libarmnn.so.";
    const char* name = library.dli_fname ? std::strstr(library.dli_fname, stem) : nullptr;
    const int theirs = name ? std::atoi(name + std::strlen(stem)) : ARMNN_MAJOR_VERSION;
    if (!rank || !extent || theirs != ARMNN_MAJOR_VERSION) {
        events.write("unseen version " + std::to_string(theirs) + ' ' +
                  std::to_string(ARMNN_MAJOR_VERSION));
        return false;
    }
    rank_of = reinterpret_cast<decltype(rank_of.load())>(rank);
    extent_of = reinterpret_cast<decltype(extent_of.load())>(extent);
    watch_fatal_signals();
    return true;
}

std::string number_of(const void* object) {
    return std::to_string(reinterpret_cast<std::uintptr_t>(object));
}

// Round a fork, so that the child finds none held. Each may be taken while those before it are.
void lock_all() {
    sizes.mutex.lock();
    virtuals.mutex.lock();
    events.mutex.lock();
    blocks.lock();
}

void unlock_all() {
    blocks.unlock();
    events.mutex.unlock();
    virtuals.mutex.unlock();
    sizes.mutex.unlock();
}

__attribute__((constructor)) void start() {
    events.find_folder();
    blocks.started = true;
    pthread_atfork(lock_all, unlock_all, [] {
        events.leave_to_parent();
        unlock_all();
    });
}

}  // namespace
}  // namespace handlecheck::recorder

using namespace handlecheck::recorder;

void armnn::TensorHandleFactoryRegistry::RegisterFactory(
    std::unique_ptr<ITensorHandleFactory> factory) {
    const void* caller = __builtin_return_address(0);
    if (factory && prepare(caller)) {
        hook_factory(factory.get());
        const std::string& id = factory->GetId();
        events.write("factory " + number_of(this) + ' ' + number_of(factory.get()) + ' ' +
                     id.substr(0, id.find('\n')));
    }
    behind(&TensorHandleFactoryRegistry::RegisterFactory, caller)(this, std::move(factory));
}

void armnn::TensorHandleFactoryRegistry::RegisterMemoryManager(
    std::shared_ptr<IMemoryManager> manager) {
    const void* caller = __builtin_return_address(0);
    if (manager && prepare(caller)) {
        hook_manager(manager.get());
        events.write("manager " + number_of(this) + ' ' + blocks.describe(manager.get()));
    }
    behind(&TensorHandleFactoryRegistry::RegisterMemoryManager, caller)(this, std::move(manager));
}

// Such handles are only counted: their manager is in no registry, so its calls would be missing.
void armnn::OutputHandler::CreateTensorHandles(const IWorkloadFactory& factory, bool managed) {
    const void* caller = __builtin_return_address(0);
    events.write("unseen workload_factory");
    behind(&OutputHandler::CreateTensorHandles, caller)(this, factory, managed);
}
