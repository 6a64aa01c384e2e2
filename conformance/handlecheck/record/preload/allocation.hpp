// Passes each allocation on to the allocator that the program would have used, and notes it.
#pragma once

#include <dlfcn.h>

#include <utility>

#include "blocks.hpp"
#include "malloc_family.hpp"

namespace handlecheck::recorder {

struct Allocator {
    decltype(&::malloc) malloc;
    decltype(&::calloc) calloc;
    decltype(&::memalign) memalign;
    decltype(&::realloc) realloc;
    decltype(&::free) free;
    // Any other has an `operator new` of its own, which would reuse freed memory unseen.
    bool is_glibc;
};

template <class Function>
void find_next(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

// Null while it is being looked up: dlsym may allocate, and does without if refused. That is at
// the first allocation, before there can be a second thread.
inline const Allocator* next_allocator() {
    static Allocator next{};
    static bool looking = false, found = false;
    if (!found && !std::exchange(looking, true)) {
        find_next(next.malloc, "malloc");
        find_next(next.calloc, "calloc");
        find_next(next.memalign, "memalign");
        find_next(next.realloc, "realloc");
        find_next(next.free, "free");
        next.is_glibc = reinterpret_cast<void*>(next.malloc) == dlsym(RTLD_NEXT, "__libc_malloc");
        found = true;
    }
    return found ? &next : nullptr;
}

void* on_allocate(std::size_t size, std::size_t alignment, bool zeroed) {
    const Allocator* next = next_allocator();
    if (!next) return nullptr;
    if (alignment) return blocks.note(next->memalign(alignment, size), size);
    return blocks.note(zeroed ? next->calloc(1, size) : next->malloc(size), size);
}

void* on_reallocate(void* memory, std::size_t size) {
    const Allocator* next = next_allocator();
    if (!next) return nullptr;
    blocks.forget(memory, false);
    return blocks.note(next->realloc(memory, size), size);
}

void on_free(void* memory) {
    if (const Allocator* next = next_allocator()) {
        blocks.forget(memory, next->is_glibc);
        next->free(memory);
    }
}

}  // namespace handlecheck::recorder
