// Loads a dynamic backend, once it is known to fit the headers that the driver was built with.
// Every release calls its backend API 1.0, though the classes' virtual functions differ. So the
// version in libarmnn's file name is compared as well.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <armnn/Version.hpp>
#include <armnn/backends/IBackendInternal.hpp>
#include <cstring>
#include <fstream>
#include <stdexcept>

namespace loading {

using MakeBackend = void*();

template <class Record>
Record read_at(std::istream& file, std::uint64_t offset) {
    Record record{};
    file.seekg(static_cast<std::streamoff>(offset));
    file.read(reinterpret_cast<char*>(&record), sizeof record);
    return record;
}

// The libraries that an ELF file is linked with. None for any other file, which dlopen reports.
inline std::vector<std::string> needed_libraries(const char* path) {
    std::ifstream file(path, std::ios::binary);
    const auto header = read_at<ElfW(Ehdr)>(file, 0);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
    const auto section = [&](unsigned index) {
        return read_at<ElfW(Shdr)>(file, header.e_shoff + index * sizeof(ElfW(Shdr)));
    };
    std::vector<std::string> names;
    for (unsigned index = 0; index < header.e_shnum; ++index) {
        const auto dynamic = section(index);
        if (dynamic.sh_type != SHT_DYNAMIC) continue;
        const auto strings = section(dynamic.sh_link);
        for (std::uint64_t at = 0; file && at < dynamic.sh_size; at += sizeof(ElfW(Dyn))) {
            const auto entry = read_at<ElfW(Dyn)>(file, dynamic.sh_offset + at);
            if (entry.d_tag != DT_NEEDED) continue;
            file.seekg(static_cast<std::streamoff>(strings.sh_offset + entry.d_un.d_val));
            std::getline(file, names.emplace_back(), '\0');
        }
    }
    return names;
}

inline std::vector<std::string> loaded_libraries() {
    std::vector<std::string> paths;
    const auto note = [](dl_phdr_info* library, std::size_t, void* into) {
        static_cast<std::vector<std::string>*>(into)->push_back(library->dlpi_name);
        return 0;
    };
    dl_iterate_phdr(note, &paths);
    return paths;
}

inline void require_our_version(const std::string& who, const std::vector<std::string>& libraries) {
    const std::string stem = "libarmnn.so.";
    for (const std::string& library : libraries) {
        const std::string name = library.substr(library.rfind('/') + 1);
        if (name.rfind(stem, 0) != 0) continue;
        if (std::atoi(name.c_str() + stem.size()) == ARMNN_MAJOR_VERSION) continue;
        throw std::runtime_error(
            who + " linked with " + name + ", but the Arm NN headers are those of " + stem +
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
    require_our_version("it is", needed_libraries(path));
    require_our_version("the driver is", loaded_libraries());
    void* library = dlopen(path, RTLD_LAZY);
    if (!library) throw std::runtime_error(dlerror());
    MakeBackend* make = entry_point<MakeBackend>(library, "BackendFactory");
    require_our_api(library);
    return make;
}

}  // namespace loading
