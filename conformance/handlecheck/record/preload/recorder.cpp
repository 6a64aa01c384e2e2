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
    const char* suffix = library.dli_fname ? std::strstr(library.dli_fname, "libarmnn.so.") : nullptr;
    const int theirs = suffix ? std::atoi(suffix + std::strlen("libarmnn.so.")) : ARMNN_MAJOR_VERSION;
    if (!rank || !extent || theirs != ARMNN_MAJOR_VERSION) {
        log.write("unseen version " + std::to_string(theirs) + ' ' +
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

// In the order in which one may be taken while another is held.
std::mutex* const locks[] = {&sizes.mutex, &virtuals.mutex, &log.mutex, &blocks.mutex};

void lock_all() {
    for (std::mutex* lock : locks) lock->lock();
}

void unlock_all() {
    for (std::mutex* lock : locks) lock->unlock();
}

__attribute__((constructor)) void start() {
    log.find_folder();
    pthread_atfork(lock_all, unlock_all, [] {
        log.leave_to_parent();
        unlock_all();
    });
}

}  // namespace
}  // namespace handlecheck::recorder

namespace recorder = handlecheck::recorder;

void armnn::TensorHandleFactoryRegistry::RegisterFactory(
    std::unique_ptr<ITensorHandleFactory> factory) {
    const void* caller = __builtin_return_address(0);
    if (factory && recorder::prepare(caller)) {
        recorder::hook_factory(factory.get());
        const std::string& id = factory->GetId();
        recorder::log.write("factory " + recorder::number_of(this) + ' ' +
                            recorder::number_of(factory.get()) + ' ' + id.substr(0, id.find('\n')));
    }
    recorder::behind(&TensorHandleFactoryRegistry::RegisterFactory, caller)(this, std::move(factory));
}

void armnn::TensorHandleFactoryRegistry::RegisterMemoryManager(
    std::shared_ptr<IMemoryManager> manager) {
    const void* caller = __builtin_return_address(0);
    if (manager && recorder::prepare(caller)) {
        recorder::hook_manager(manager.get());
        recorder::log.write("manager " + recorder::number_of(this) + ' ' +
                            recorder::blocks.describe(manager.get()));
    }
    recorder::behind(&TensorHandleFactoryRegistry::RegisterMemoryManager, caller)(this, std::move(manager));
}

void armnn::OutputHandler::CreateTensorHandles(const IWorkloadFactory& factory, bool managed) {
    recorder::log.write("unseen workload_factory");
    recorder::behind(&OutputHandler::CreateTensorHandles, __builtin_return_address(0))(this, factory, managed);
}
