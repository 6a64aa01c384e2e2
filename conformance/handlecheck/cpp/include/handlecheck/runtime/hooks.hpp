// Replaces the parts of the C++ runtime through which the tracker sees memory come and go.
// These are definitions, so only one source file of a program may include this header.
#pragma once

#include <cxxabi.h>
#include <sched.h>

#include <new>

#include "tracker.hpp"
#ifdef __GLIBC__
#include "glibc_hooks.hpp"
#endif

namespace handlecheck::detail {

inline void* try_new(std::size_t size, std::align_val_t wanted) noexcept {
    const auto alignment = static_cast<std::size_t>(wanted);
    if (implementation_runs()) {
        const std::size_t promised = alignment ? alignment : __STDCPP_DEFAULT_NEW_ALIGNMENT__;
        return tracker->take(size, promised, Origin::operator_new, false);
    }
    return system::allocate(size ? size : 1, alignment > alignof(std::max_align_t) ? alignment : 0);
}

inline void* must_new(std::size_t size, std::align_val_t alignment) {
    void* memory = try_new(size, alignment);
    return memory ? memory : throw std::bad_alloc();
}

inline void on_delete(void* memory) noexcept {
    Tracker* const ready = memory ? ready_tracker() : nullptr;
    if (!ready || !ready->release(memory, Origin::operator_new)) system::release(memory);
}

// In the Itanium ABI the first byte of a guard says "initialised"; the others are the runtime's.
template <class Guard>
Guard guard_of(int (*)(Guard*));
using StaticGuard = decltype(guard_of(&__cxxabiv1::__cxa_guard_acquire));
// libstdc++ declares them `noexcept`, and libc++ does not.
inline constexpr bool guards_never_throw = noexcept(__cxxabiv1::__cxa_guard_abort(nullptr));

inline char* initialised(StaticGuard* guard) { return reinterpret_cast<char*>(guard); }
inline char* busy(StaticGuard* guard) { return initialised(guard) + 1; }

}  // namespace handlecheck::detail

#define HANDLECHECK_REPLACE(NEW, DELETE)                                                           \
    HANDLECHECK_CXX_HOOK void* NEW(std::size_t size) {                                             \
        return handlecheck::detail::must_new(size, {});                                            \
    }                                                                                              \
    HANDLECHECK_CXX_HOOK void* NEW(std::size_t size, std::align_val_t alignment) {                 \
        return handlecheck::detail::must_new(size, alignment);                                     \
    }                                                                                              \
    HANDLECHECK_CXX_HOOK void* NEW(std::size_t size, const std::nothrow_t&) noexcept {             \
        return handlecheck::detail::try_new(size, {});                                             \
    }                                                                                              \
    HANDLECHECK_CXX_HOOK void* NEW(std::size_t size, std::align_val_t alignment,                   \
                                   const std::nothrow_t&) noexcept {                               \
        return handlecheck::detail::try_new(size, alignment);                                      \
    }                                                                                              \
    HANDLECHECK_CXX_HOOK void DELETE(void* p) noexcept { handlecheck::detail::on_delete(p); }      \
    HANDLECHECK_CXX_HOOK void DELETE(void* p, std::size_t) noexcept { DELETE(p); }                 \
    HANDLECHECK_CXX_HOOK void DELETE(void* p, std::align_val_t) noexcept { DELETE(p); }            \
    HANDLECHECK_CXX_HOOK void DELETE(void* p, const std::nothrow_t&) noexcept { DELETE(p); }       \
    HANDLECHECK_CXX_HOOK void DELETE(void* p, std::size_t, std::align_val_t) noexcept {            \
        DELETE(p);                                                                                 \
    }                                                                                              \
    HANDLECHECK_CXX_HOOK void DELETE(void* p, std::align_val_t, const std::nothrow_t&) noexcept {  \
        DELETE(p);                                                                                 \
    }

HANDLECHECK_REPLACE(operator new, operator delete)
HANDLECHECK_REPLACE(operator new[], operator delete[])
#undef HANDLECHECK_REPLACE

// The compiler brackets the initialisation of a function's static variable with these. What it
// takes lasts as long as the process, and must not count as a leak of the trace that came first.
namespace __cxxabiv1 {

extern "C" HANDLECHECK_CXX_HOOK int __cxa_guard_acquire(handlecheck::detail::StaticGuard* guard) {
    using namespace handlecheck::detail;
    while (__atomic_test_and_set(busy(guard), __ATOMIC_ACQUIRE)) sched_yield();
    if (__atomic_load_n(initialised(guard), __ATOMIC_ACQUIRE)) {
        __atomic_clear(busy(guard), __ATOMIC_RELEASE);
        return 0;
    }
    ++handlecheck::Untracked::depth;
    return 1;
}

extern "C" HANDLECHECK_CXX_HOOK void __cxa_guard_abort(handlecheck::detail::StaticGuard* guard)
    noexcept(handlecheck::detail::guards_never_throw) {
    --handlecheck::Untracked::depth;
    __atomic_clear(handlecheck::detail::busy(guard), __ATOMIC_RELEASE);
}

extern "C" HANDLECHECK_CXX_HOOK void __cxa_guard_release(handlecheck::detail::StaticGuard* guard)
    noexcept(handlecheck::detail::guards_never_throw) {
    __atomic_store_n(handlecheck::detail::initialised(guard), 1, __ATOMIC_RELEASE);
    __cxa_guard_abort(guard);
}

}  // namespace __cxxabiv1

// A sanitizer's report ends the process, which pins it to the call. Abandoned worlds are no leaks.
extern "C" HANDLECHECK_EXPORTED const char* __asan_default_options() {
    return "abort_on_error=1:detect_leaks=0:quarantine_size_mb=16:allocator_may_return_null=1";
}
extern "C" HANDLECHECK_EXPORTED const char* __ubsan_default_options() {
    return "halt_on_error=1:abort_on_error=1";
}
extern "C" HANDLECHECK_EXPORTED const char* __tsan_default_options() {
    return "halt_on_error=1:abort_on_error=1:report_thread_leaks=0";
}
