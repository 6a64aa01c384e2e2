// The driver behind `armnn:BACKEND.so`: serves the tensor handles of an Arm NN dynamic backend.

// A workload factory's handles are deprecated, but the runtime still asks for them.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#include <handlecheck/armnn_factory.hpp>

#include "backends.hpp"

namespace {

// Exit statuses. `_armnn.py` answers the second by building the driver again.
constexpr int unusable = 2;
constexpr int needs_workload_factory = 3;

template <class Backend>
[[noreturn]] void serve(const handlecheck::ArmnnOperations<Backend>& own) {
    // Fails now, and not in every trace, if the backend has no handles to offer.
    Backend{};
    handlecheck::serve_armnn<Backend>(handlecheck::all_of_armnn(), own);
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 2) {
        std::fprintf(stderr, "usage: %s BACKEND.so\n", argv[0]);
        return unusable;
    }
    try {
        make_backend = loading::load(argv[1]);
        if (!new_backend()->GetHandleFactoryPreferences().empty()) {
            serve<FactoryBackend>(handlecheck::armnn_factory_questions<FactoryBackend>());
        }
#ifdef HANDLECHECK_WORKLOAD_FACTORY
        serve<ManagerBackend>({});
#endif
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s is not a usable Arm NN backend: %s\n", argv[1], error.what());
        return unusable;
    }
    std::fprintf(stderr, "%s has no tensor handle factory: build this driver with %s\n", argv[1],
                 "-DHANDLECHECK_WORKLOAD_FACTORY");
    return needs_workload_factory;
}
