// Passes each allocation on to the allocator that the program would have used, and notes it.
#pragma once

#include <dlfcn.h>

#include <handlecheck/runtime/malloc_family.hpp>
#include <utility>

#include "blocks.hpp"

namespace handlecheck::recorder {

struct Allocator {
    decltype(&::malloc) malloc;
    decltype(&::calloc) calloc;
    decltype(&::memalign) memalign;
    decltype(&::realloc) realloc;
    decltype(&::free) free;
    decltype(&::malloc_usable_size) usable_size;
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
        find_next(next.usable_size, "malloc_usable_size");
        next.is_glibc = reinterpret_cast<void*>(next.malloc) == dlsym(RTLD_NEXT, "__libc_malloc");
        found = true;
    }
    return found ? &next : nullptr;
}

}  // namespace handlecheck::recorder

namespace handlecheck::detail {

using recorder::Allocator, recorder::blocks, recorder::next_allocator;

void* on_allocate(std::size_t size, std::size_t alignment, bool zeroed, void*) {
    const Allocator* next = next_allocator();
    if (!next) return nullptr;
    if (alignment) return blocks.note(next->memalign(alignment, size), size);
    return blocks.note(zeroed ? next->calloc(1, size) : next->malloc(size), size);
}

void* on_reallocate(void* memory, std::size_t size, void*) {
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

std::size_t on_usable_size(void* memory) { return next_allocator()->usable_size(memory); }

}  // namespace handlecheck::detail
