// Sends glibc's malloc family and mmap through the tracker, from the program and its libraries.
#pragma once

#include <link.h>

#include <cstdarg>

#include "malloc_family.hpp"
#include "tracker.hpp"

namespace handlecheck::detail {

// The C library and the loader allocate for themselves: stdio's buffers, thread-local storage.
// That is not the implementation's memory, and to refuse it can kill the process.
class SystemCode {
public:
    static void locate() { dl_iterate_phdr(note_library, nullptr); }

    HANDLECHECK_BARE static bool holds(const void* code) {
        for (std::size_t i = 0; i < count; ++i) {
            if (reinterpret_cast<std::uintptr_t>(code) - starts[i] < sizes[i]) return true;
        }
        return false;
    }

private:
    static int note_library(dl_phdr_info* library, std::size_t, void*) {
        std::string_view name = library->dlpi_name;
        name.remove_prefix(name.rfind('/') + 1);
        for (const std::string_view prefix :
             {"libc.so", "ld-", "ld64.", "libpthread.so", "libdl.so"}) {
            if (name.substr(0, prefix.size()) != prefix) continue;
            for (int i = 0; i < library->dlpi_phnum && count < capacity; ++i) {
                const auto& segment = library->dlpi_phdr[i];
                if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
                starts[count] = library->dlpi_addr + segment.p_vaddr;
                sizes[count++] = segment.p_memsz;
            }
        }
        return 0;
    }

    static constexpr std::size_t capacity = 8;
    static inline std::uintptr_t starts[capacity], sizes[capacity], count = 0;
};

inline bool tracks_malloc = false, tracks_mmap = false;

void* on_allocate(std::size_t size, std::size_t alignment, bool zeroed, void* caller) {
    if (!implementation_runs() || !tracks_malloc || SystemCode::holds(caller)) {
        return system::allocate(size, alignment, zeroed);
    }
    return tracker->take(size, std::max(alignment, alignof(std::max_align_t)), Origin::malloc,
                         zeroed);
}

// The tracker, if the memory may be one of its blocks.
HANDLECHECK_BARE inline Tracker* tracker_for(void* memory) {
    Tracker* const ready = memory ? ready_tracker() : nullptr;
    // glibc frees as a thread starts and ends, when ThreadSanitizer cannot run instrumented code.
    // That sanitizer knows a size only for the blocks that it handed out itself.
    return ready && HANDLECHECK_TSAN && system::usable_size(memory) != 0 ? nullptr : ready;
}

void on_free(void* memory) {
    Tracker* const ready = tracker_for(memory);
    if (!ready || !ready->release(memory, Origin::malloc)) system::release(memory);
}

HANDLECHECK_BARE inline bool tracked_size(void* memory, std::size_t& size) {
    Tracker* const ready = tracker_for(memory);
    return ready && ready->size_of(memory, size);
}

// A tracked block always moves, so that a pointer into the old one is seen to be stale.
void* on_reallocate(void* memory, std::size_t size, void* caller) {
    std::size_t held = 0;
    if (!tracked_size(memory, held)) return system::reallocate(memory, size);
    void* moved = size ? on_allocate(size, 0, false, caller) : nullptr;
    if (size && !moved) return nullptr;
    if (moved) std::memcpy(moved, memory, std::min(size, held));
    on_free(memory);
    return moved;
}

std::size_t on_usable_size(void* memory) {
    std::size_t held = 0;
    return tracked_size(memory, held) ? held : system::usable_size(memory);
}

HANDLECHECK_BARE inline void* on_mmap(void* at, std::size_t size, int access, int flags,
                                      int descriptor, std::int64_t offset) {
    Tracker* const ready = ready_tracker();
    const bool tracked = ready && tracks_mmap && implementation_runs();
    if (tracked && failures.refuses(size)) return errno = ENOMEM, MAP_FAILED;
    if (ready && at) ready->forget_mappings(at, size, true);
    void* memory = system::map(at, size, access, flags, descriptor, offset);
    if (!ready || memory == MAP_FAILED) return memory;
    // To map over part of an untracked reservation is to take nothing new.
    const bool replaces = ready->forget_mappings(memory, size, false);
    if (replaces || (tracked && !(flags & MAP_FIXED))) ready->add_mapping(memory, size);
    return memory;
}

// The names are given as labels, since <sys/mman.h> may make `mmap` mean `mmap64`.
extern "C" {
void* handlecheck_mmap(void*, std::size_t, int, int, int, long) __asm__("mmap");
void* handlecheck_mmap64(void*, std::size_t, int, int, int, std::int64_t) __asm__("mmap64");
}

HANDLECHECK_C_HOOK void* handlecheck_mmap(void* at, std::size_t size, int access, int flags,
                                          int descriptor, long offset) {
    return on_mmap(at, size, access, flags, descriptor, offset);
}

HANDLECHECK_C_HOOK void* handlecheck_mmap64(void* at, std::size_t size, int access, int flags,
                                            int descriptor, std::int64_t offset) {
    return on_mmap(at, size, access, flags, descriptor, offset);
}

}  // namespace handlecheck::detail

HANDLECHECK_C_HOOK int munmap(void* at, std::size_t size) noexcept {
    using namespace handlecheck::detail;
    Tracker* const ready = ready_tracker();
    return ready && tracks_mmap ? ready->unmap(at, size) : system::unmap(at, size);
}

HANDLECHECK_C_HOOK void* mremap(void* from, std::size_t old_size, std::size_t size, int flags,
                                ...) noexcept {
    using namespace handlecheck::detail;
    std::va_list rest;
    va_start(rest, flags);
    void* to = flags & MREMAP_FIXED ? va_arg(rest, void*) : nullptr;
    va_end(rest);
    Tracker* const ready = tracks_mmap ? ready_tracker() : nullptr;
    if (ready && size > old_size) {
        if (failures.refuses(size)) return errno = ENOMEM, MAP_FAILED;
        ready->forget_mappings(bytes_at(address_of(from) + whole_pages(old_size)), size - old_size,
                               true);
    }
    void* moved = reinterpret_cast<void*>(syscall(SYS_mremap, from, old_size, size, flags, to));
    if (!ready || moved == MAP_FAILED) return moved;
    const bool tracked = ready->forget_mappings(from, old_size, false);
    if (ready->forget_mappings(moved, size, false) || tracked) ready->add_mapping(moved, size);
    return moved;
}
