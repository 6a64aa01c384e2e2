// Replaces the parts of the C++ runtime through which the tracker sees memory come and go.
// These are definitions, so only one source file of a program may include this header.
#pragma once

#include <cxxabi.h>
#include <sched.h>

#include "heap.hpp"

namespace handlecheck::detail {

inline void* try_new(std::size_t size, std::align_val_t wanted) noexcept {
    const auto alignment = std::max(static_cast<std::size_t>(wanted), alignof(std::max_align_t));
    if (Untracked::depth == 0 && Heap::watching) return heap().allocate(size, alignment);
    void* memory = nullptr;
    return posix_memalign(&memory, alignment, size ? size : 1) == 0 ? memory : nullptr;
}

inline void* must_new(std::size_t size, std::align_val_t alignment) {
    void* memory = try_new(size, alignment);
    return memory ? memory : throw std::bad_alloc();
}

// In the Itanium ABI the first byte of a guard says "initialised"; the others are the runtime's.
template <class Guard>
Guard guard_of(int (*)(Guard*));
using StaticGuard = decltype(guard_of(&__cxxabiv1::__cxa_guard_acquire));

inline char* initialised(StaticGuard* guard) { return reinterpret_cast<char*>(guard); }
inline char* busy(StaticGuard* guard) { return initialised(guard) + 1; }

}  // namespace handlecheck::detail

#define HANDLECHECK_REPLACE(NEW, DELETE)                                                          \
    void* NEW(std::size_t size) { return handlecheck::detail::must_new(size, {}); }               \
    void* NEW(std::size_t size, std::align_val_t alignment) {                                     \
        return handlecheck::detail::must_new(size, alignment);                                    \
    }                                                                                             \
    void* NEW(std::size_t size, const std::nothrow_t&) noexcept {                                 \
        return handlecheck::detail::try_new(size, {});                                            \
    }                                                                                             \
    void* NEW(std::size_t size, std::align_val_t alignment, const std::nothrow_t&) noexcept {     \
        return handlecheck::detail::try_new(size, alignment);                                     \
    }                                                                                             \
    void DELETE(void* memory) noexcept { handlecheck::heap().deallocate(memory); }                \
    void DELETE(void* memory, std::size_t) noexcept { DELETE(memory); }                           \
    void DELETE(void* memory, std::align_val_t) noexcept { DELETE(memory); }                      \
    void DELETE(void* memory, std::size_t, std::align_val_t) noexcept { DELETE(memory); }         \
    void DELETE(void* memory, const std::nothrow_t&) noexcept { DELETE(memory); }                 \
    void DELETE(void* memory, std::align_val_t, const std::nothrow_t&) noexcept { DELETE(memory); }

HANDLECHECK_REPLACE(operator new, operator delete)
HANDLECHECK_REPLACE(operator new[], operator delete[])
#undef HANDLECHECK_REPLACE

// The compiler brackets the initialisation of a function's static variable with these. What it
// takes lasts as long as the process, and must not count as a leak of the trace that came first.
namespace __cxxabiv1 {

extern "C" int __cxa_guard_acquire(handlecheck::detail::StaticGuard* guard) {
    using namespace handlecheck::detail;
    while (__atomic_test_and_set(busy(guard), __ATOMIC_ACQUIRE)) sched_yield();
    if (*initialised(guard)) {
        __atomic_clear(busy(guard), __ATOMIC_RELEASE);
        return 0;
    }
    ++handlecheck::Untracked::depth;
    return 1;
}

extern "C" void __cxa_guard_abort(handlecheck::detail::StaticGuard* guard) noexcept {
    --handlecheck::Untracked::depth;
    __atomic_clear(handlecheck::detail::busy(guard), __ATOMIC_RELEASE);
}

extern "C" void __cxa_guard_release(handlecheck::detail::StaticGuard* guard) noexcept {
    __atomic_store_n(handlecheck::detail::initialised(guard), 1, __ATOMIC_RELEASE);
    __cxa_guard_abort(guard);
}

}  // namespace __cxxabiv1

// A sanitizer's report ends the process, which pins it to the call. Abandoned worlds are no leaks.
extern "C" const char* __asan_default_options() { return "abort_on_error=1:detect_leaks=0"; }
extern "C" const char* __ubsan_default_options() { return "halt_on_error=1:abort_on_error=1"; }
