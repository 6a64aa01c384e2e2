// A driver whose operations take and free memory in every way that C and POSIX offer.
// With ALLOCATORS_LIBRARY it is only the part that does so, to be loaded by the rest.
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

extern "C" void* take_by(const char* name, std::size_t size) {
    const std::string_view way = name;
    void* memory = nullptr;
    if (way == "new") return ::operator new(size, std::nothrow);
    if (way == "malloc") return std::malloc(size);
    if (way == "calloc") return std::calloc(size, 1);
    if (way == "realloc") return std::realloc(memory, size);
    if (way == "aligned_alloc") return aligned_alloc(64, size);
    if (way == "memalign") return memalign(64, size);
    if (way == "posix_memalign") return posix_memalign(&memory, 64, size) ? nullptr : memory;
    memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? nullptr : memory;
}

#ifndef ALLOCATORS_LIBRARY

#include <dlfcn.h>

#include <ctime>
#include <deque>
#include <handlecheck/driver.hpp>
#include <iostream>
#include <thread>

using namespace handlecheck;

namespace {

auto* take_from = take_by;

// Names a block, so that `b0+4` can refer to it after `map b0`.
struct Held {
    std::string way;
    std::size_t size;
    void* memory;
};

std::deque<void*> cache;

struct Adapter {
    static std::unique_ptr<Held> take(const std::string& way, std::size_t size) {
        void* memory = take_from(way.c_str(), size);
        if (!memory) return nullptr;
        const Untracked untracked;
        return std::make_unique<Held>(Held{way, size, memory});
    }

    static void give(const Held& held) {
        if (held.way == "mmap") munmap(held.memory, held.size);
        else if (held.way == "new") ::operator delete(held.memory);
        else std::free(held.memory);
    }

    static void grow(Held& held, std::size_t size) {
        held.memory = held.way == "mmap" ? mremap(held.memory, held.size, size, MREMAP_MAYMOVE)
                                         : std::realloc(held.memory, size);
        held.size = size;
    }

    // Keeps the three newest blocks.
    static void keep(const Held& held) {
        const Untracked untracked;
        cache.push_back(held.memory);
        if (cache.size() <= 3) return;
        std::free(cache.front());
        cache.pop_front();
    }

    // Maps `size` bytes at a multiple of `size`, by mapping twice that and trimming.
    static std::unique_ptr<Held> trim(std::size_t size) {
        char* whole = static_cast<char*>(take_by("mmap", 2 * size));
        const std::size_t before = -reinterpret_cast<std::uintptr_t>(whole) % size;
        if (before) munmap(whole, before);
        munmap(whole + before + size, size - before);
        return std::make_unique<Held>(Held{"mmap", size, whole + before});
    }

    static void use_the_libraries() {
        const auto use = [] {
            thread_local std::string name(100, 'x');
            static const std::vector<int> table(100);
            const std::time_t now = 0;
            std::printf("%d %f\n", std::localtime(&now)->tm_year, 1e300);
            std::cout << name << table.size() << std::endl;
            std::fclose(std::fopen("/dev/null", "r"));
        };
        for (int i = 0; i < 2; ++i) std::thread(use).join();
    }
};

}  // namespace

int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) {
#ifdef LOADS_LIBRARY
    take_from = reinterpret_cast<decltype(take_from)>(dlsym(dlopen(argv[1], RTLD_NOW), "take_by"));
#endif
    serve<Adapter>(
        "memory",
        {{"take", &Adapter::take},
         {"give", &Adapter::give},
         {"grow", &Adapter::grow},
         {"keep", &Adapter::keep},
         {"trim", &Adapter::trim},
         {"libraries", &Adapter::use_the_libraries},
         {"map", [](const Held& held) { return held.memory; }},
         {"usable", [](const Held& held) { return malloc_usable_size(held.memory); }},
         {"cached", [] { return cache.back(); }},
         {"free", [](void* memory) { std::free(memory); }},
         {"munmap", [](void* memory) { munmap(memory, 1); }},
         {"fill", [](void* memory, std::size_t size) { std::memset(memory, 1, size); }},
         {"open", [] { return open("/dev/null", O_RDONLY); }},
         {"close", [](int descriptor) { close(descriptor); }},
         {"raise", [] { throw 1; }}});
}

#endif
