// The allocator and the mmap that lie under the kit's replacements: a sanitizer's if there is one,
// and otherwise the C library's. Only glibc's are replaced.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "attributes.hpp"

#ifdef __GLIBC__
#include <dlfcn.h>
#include <sched.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>

// Weak, so that a static link does not pull in glibc's allocator, which would displace the kit's.
extern "C" {
[[gnu::weak]] void* __libc_malloc(std::size_t);
[[gnu::weak]] void* __libc_calloc(std::size_t, std::size_t);
[[gnu::weak]] void* __libc_realloc(void*, std::size_t);
[[gnu::weak]] void* __libc_memalign(std::size_t, std::size_t);
[[gnu::weak]] void __libc_free(void*);
[[gnu::weak]] void* __interceptor_malloc(std::size_t);
[[gnu::weak]] void* __interceptor_calloc(std::size_t, std::size_t);
[[gnu::weak]] void* __interceptor_realloc(void*, std::size_t);
[[gnu::weak]] void* __interceptor_memalign(std::size_t, std::size_t);
[[gnu::weak]] void __interceptor_free(void*);
[[gnu::weak]] std::size_t __interceptor_malloc_usable_size(void*);
[[gnu::weak]] void* __interceptor_mmap64(void*, std::size_t, int, int, int, std::int64_t);
[[gnu::weak]] int __interceptor_munmap(void*, std::size_t);
static void* handlecheck_dlsym(void*, const char*) __attribute__((weakref("dlsym")));
}

namespace handlecheck::detail::system {

HANDLECHECK_BARE inline void* map(void* at, std::size_t size, int access, int flags, int descriptor,
                                  std::int64_t offset) {
    if (__interceptor_mmap64)
        return __interceptor_mmap64(at, size, access, flags, descriptor, offset);
#ifdef SYS_mmap2
    if (offset % 4096) return errno = EINVAL, MAP_FAILED;
    const auto pages = static_cast<long>(offset / 4096);
    return reinterpret_cast<void*>(syscall(SYS_mmap2, at, size, access, flags, descriptor, pages));
#else
    return reinterpret_cast<void*>(syscall(SYS_mmap, at, size, access, flags, descriptor, offset));
#endif
}

HANDLECHECK_BARE inline int unmap(void* at, std::size_t size) {
    if (__interceptor_munmap) return __interceptor_munmap(at, size);
    return static_cast<int>(syscall(SYS_munmap, at, size));
}

// A static program has no other malloc than the kit's, so this stands in: a list of free chunks
// for each power of two, and a mapping for each large one.
class StaticAllocator {
public:
    static void* allocate(std::size_t size, std::size_t alignment) {
        if (alignment < sizeof(Header)) alignment = sizeof(Header);
        std::size_t length;
        if (__builtin_add_overflow(size, 2 * alignment, &length)) return errno = ENOMEM, nullptr;
        if (length <= largest_chunk) length = std::size_t{1} << size_class(length);
        char* chunk = length <= largest_chunk ? take_chunk(length) : take_pages(length);
        if (!chunk) return nullptr;
        char* memory = chunk + sizeof(Header);
        memory += -reinterpret_cast<std::uintptr_t>(memory) % alignment;
        header(memory) = {chunk, length};
        return memory;
    }

    static void release(void* memory) {
        const Header found = header(memory);
        if (found.length > largest_chunk) return void(unmap(found.chunk, found.length));
        const Lock lock;
        push(found.chunk, found.length);
    }

    static std::size_t usable_size(void* memory) {
        const Header found = header(memory);
        return static_cast<std::size_t>(found.chunk + found.length - static_cast<char*>(memory));
    }

private:
    struct alignas(std::max_align_t) Header {
        char* chunk;
        std::size_t length;
    };

    struct Lock {
        Lock() {
            while (__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE)) sched_yield();
        }
        ~Lock() { __atomic_clear(&busy, __ATOMIC_RELEASE); }
    };

    static constexpr std::size_t largest_chunk = 1 << 16;
    static inline char* free_chunks[17];
    static inline bool busy;

    static Header& header(void* memory) { return static_cast<Header*>(memory)[-1]; }
    static int size_class(std::size_t length) { return 64 - __builtin_clzll(length - 1); }

    static char* take_pages(std::size_t length) {
        void* pages =
            map(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        return pages == MAP_FAILED ? nullptr : static_cast<char*>(pages);
    }

    static void push(char* chunk, std::size_t length) {
        char*& first = free_chunks[size_class(length)];
        std::memcpy(chunk, &first, sizeof first);
        first = chunk;
    }

    static char* take_chunk(std::size_t length) {
        const Lock lock;
        char*& first = free_chunks[size_class(length)];
        if (!first) {
            char* pages = take_pages(largest_chunk);
            if (!pages) return nullptr;
            for (std::size_t at = 0; at < largest_chunk; at += length) push(pages + at, length);
        }
        char* chunk = first;
        std::memcpy(&first, chunk, sizeof first);
        return chunk;
    }
};

// An alignment of 0 is malloc's own. Only such a block can be zeroed.
HANDLECHECK_BARE inline void* allocate(std::size_t size, std::size_t alignment = 0,
                                       bool zeroed = false) {
    if (__interceptor_malloc) {
        if (alignment) return __interceptor_memalign(alignment, size);
        return zeroed ? __interceptor_calloc(1, size) : __interceptor_malloc(size);
    }
    if (__libc_malloc) {
        if (alignment) return __libc_memalign(alignment, size);
        return zeroed ? __libc_calloc(1, size) : __libc_malloc(size);
    }
    void* memory = StaticAllocator::allocate(size, alignment);
    return memory && zeroed ? std::memset(memory, 0, size) : memory;
}

HANDLECHECK_BARE inline void release(void* memory) {
    if (__interceptor_malloc) __interceptor_free(memory);
    else if (__libc_malloc) __libc_free(memory);
    else if (memory) StaticAllocator::release(memory);
}

HANDLECHECK_BARE inline void* reallocate(void* memory, std::size_t size) {
    if (__interceptor_malloc) return __interceptor_realloc(memory, size);
    if (__libc_malloc) return __libc_realloc(memory, size);
    const std::size_t held = StaticAllocator::usable_size(memory);
    if (size <= held) return memory;
    void* moved = StaticAllocator::allocate(size, 0);
    if (!moved) return nullptr;
    std::memcpy(moved, memory, held);
    StaticAllocator::release(memory);
    return moved;
}

HANDLECHECK_BARE inline std::size_t usable_size(void* memory) {
    if (__interceptor_malloc) return __interceptor_malloc_usable_size(memory);
    if (!__libc_malloc) return StaticAllocator::usable_size(memory);
    // glibc has no second name for this one.
    static void* original;
    if (!original && handlecheck_dlsym)
        original = handlecheck_dlsym(RTLD_NEXT, "malloc_usable_size");
    return original ? reinterpret_cast<std::size_t (*)(void*)>(original)(memory) : 0;
}

}  // namespace handlecheck::detail::system

#else

namespace handlecheck::detail::system {

inline void* map(void* at, std::size_t size, int access, int flags, int descriptor, off_t offset) {
    return mmap(at, size, access, flags, descriptor, offset);
}

inline int unmap(void* at, std::size_t size) { return munmap(at, size); }

inline void* allocate(std::size_t size, std::size_t alignment = 0) {
    void* memory = nullptr;
    if (!alignment) return std::malloc(size);
    return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
}

inline void release(void* memory) { std::free(memory); }

}  // namespace handlecheck::detail::system

#endif
