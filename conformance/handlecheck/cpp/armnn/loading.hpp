// Loads a dynamic backend, once it is known to fit the headers that the driver was built with.
// Every release calls its backend API 1.0, though the classes' virtual functions differ. So the
// version in libarmnn's file name is compared as well.
#pragma once

#include <dlfcn.h>

#include <armnn/Version.hpp>
#include <armnn/backends/IBackendInternal.hpp>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace loading {

using MakeBackend = void*();

// A file that is linked with libarmnn holds that library's name among its first strings.
inline void require_our_armnn(const std::string& who, const char* path) {
    const std::string stem = "libarmnn.so.";
    std::ifstream file(path, std::ios::binary);
    for (std::string name; std::getline(file, name, '\0');) {
        if (name.rfind(stem, 0) != 0) continue;
        const int major = std::atoi(name.c_str() + stem.size());
        if (major == 0 || major == ARMNN_MAJOR_VERSION) return;
        throw std::runtime_error(
            who + " is linked with " + name + ", but the Arm NN headers are those of " + stem +
            std::to_string(ARMNN_MAJOR_VERSION) + ". Point CXXFLAGS=-I... and LDFLAGS=-L... at " +
            "the Arm NN that the backend was built with");
    }
}

template <class Function>
Function* entry_point(void* library, const std::string& name) {
    void* symbol = dlsym(library, name.c_str());
    if (!symbol) throw std::runtime_error("it does not export " + name);
    return reinterpret_cast<Function*>(symbol);
}

inline std::string show(const armnn::BackendVersion& version) {
    return std::to_string(version.m_Major) + '.' + std::to_string(version.m_Minor);
}

inline void require_our_api(void* library) {
    armnn::BackendVersion theirs;
    const auto get_version = entry_point<void(uint32_t*, uint32_t*)>(library, "GetVersion");
    get_version(&theirs.m_Major, &theirs.m_Minor);
    const armnn::BackendVersion ours = armnn::IBackendInternal::GetApiVersion();
    if (theirs.m_Major != ours.m_Major || theirs.m_Minor > ours.m_Minor) {
        throw std::runtime_error("it was built for backend API " + show(theirs) +
                                 ", but the Arm NN headers have " + show(ours));
    }
}

inline MakeBackend* load(const char* path) {
    require_our_armnn("it", path);
    require_our_armnn("the driver", "/proc/self/exe");
    void* library = dlopen(path, RTLD_LAZY);
    if (!library) throw std::runtime_error(dlerror());
    MakeBackend* make = entry_point<MakeBackend>(library, "BackendFactory");
    require_our_api(library);
    return make;
}

}  // namespace loading
