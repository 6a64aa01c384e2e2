// Questions about the running process. This header replaces nothing in it.
#pragma once

#include <cxxabi.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>

namespace handlecheck::detail {

inline std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

inline bool is_mapped(std::uintptr_t address) {
    void* start = reinterpret_cast<void*>(address - address % page_size());
    return msync(start, page_size(), MS_ASYNC) == 0 || errno != ENOMEM;
}

// The class of the exception being handled, without namespace or template arguments.
inline std::string exception_name() {
    const std::type_info* type = abi::__cxa_current_exception_type();
    if (!type) return "unknown";
    const std::unique_ptr<char, void (*)(void*)> demangled(
        abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), std::free);
    std::string name;
    int nesting = 0;
    for (const char letter : std::string_view(demangled ? demangled.get() : type->name())) {
        if (letter == '<' || letter == '[') ++nesting;
        else if (letter == '>' || letter == ']') --nesting;
        else if (nesting) continue;
        else if (letter == ':') name.clear();
        else name += std::isalnum(static_cast<unsigned char>(letter)) ? letter : '_';
    }
    return name;
}

}  // namespace handlecheck::detail
