// Replaces glibc's malloc family with calls to four functions, which the includer defines.
// These are definitions, so only one source file of a program may include this header.
#pragma once

#include <malloc.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>

#include "attributes.hpp"

namespace handlecheck::detail {

// `caller` is the return address. An alignment of 0 is malloc's own.
HANDLECHECK_BARE void* on_allocate(std::size_t size, std::size_t alignment, bool zeroed,
                                   void* caller);
HANDLECHECK_BARE void* on_reallocate(void* memory, std::size_t size, void* caller);
HANDLECHECK_BARE void on_free(void* memory);
HANDLECHECK_BARE std::size_t on_usable_size(void* memory);

}  // namespace handlecheck::detail

#define HANDLECHECK_ALLOCATE(size, alignment, zeroed) \
    handlecheck::detail::on_allocate(size, alignment, zeroed, __builtin_return_address(0))

HANDLECHECK_C_HOOK void* malloc(std::size_t size) noexcept {
    return HANDLECHECK_ALLOCATE(size, 0, false);
}

HANDLECHECK_C_HOOK void* calloc(std::size_t count, std::size_t size) noexcept {
    if (__builtin_mul_overflow(count, size, &size)) return errno = ENOMEM, nullptr;
    return HANDLECHECK_ALLOCATE(size, 0, true);
}

HANDLECHECK_C_HOOK void* realloc(void* memory, std::size_t size) noexcept {
    if (!memory) return HANDLECHECK_ALLOCATE(size, 0, false);
    return handlecheck::detail::on_reallocate(memory, size, __builtin_return_address(0));
}

HANDLECHECK_C_HOOK void* reallocarray(void* memory, std::size_t count, std::size_t size) noexcept {
    if (__builtin_mul_overflow(count, size, &size)) return errno = ENOMEM, nullptr;
    if (!memory) return HANDLECHECK_ALLOCATE(size, 0, false);
    return handlecheck::detail::on_reallocate(memory, size, __builtin_return_address(0));
}

HANDLECHECK_C_HOOK void* memalign(std::size_t alignment, std::size_t size) noexcept {
    return HANDLECHECK_ALLOCATE(size, alignment, false);
}

HANDLECHECK_C_HOOK void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
    return HANDLECHECK_ALLOCATE(size, alignment, false);
}

HANDLECHECK_C_HOOK int posix_memalign(void** result, std::size_t alignment,
                                      std::size_t size) noexcept {
    if (alignment < sizeof(void*) || (alignment & (alignment - 1))) return EINVAL;
    void* memory = HANDLECHECK_ALLOCATE(size, alignment, false);
    if (!memory) return ENOMEM;
    *result = memory;
    return 0;
}

HANDLECHECK_C_HOOK void* valloc(std::size_t size) noexcept {
    return HANDLECHECK_ALLOCATE(size, static_cast<std::size_t>(getpagesize()), false);
}

HANDLECHECK_C_HOOK void* pvalloc(std::size_t size) noexcept {
    const auto page = static_cast<std::size_t>(getpagesize());
    if (__builtin_add_overflow(size, page - 1, &size)) return errno = ENOMEM, nullptr;
    return HANDLECHECK_ALLOCATE(size - size % page, page, false);
}

HANDLECHECK_C_HOOK void free(void* memory) noexcept { handlecheck::detail::on_free(memory); }

HANDLECHECK_C_HOOK std::size_t malloc_usable_size(void* memory) noexcept {
    return memory ? handlecheck::detail::on_usable_size(memory) : 0;
}

#undef HANDLECHECK_ALLOCATE
