// One block of memory: its layout, its guards, and what becomes of its bytes when it is freed.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>

#include "../process.hpp"
#include "system.hpp"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>  // Its macros do nothing in a build without the sanitizer.
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

namespace handlecheck::detail {

enum class Origin : unsigned char { operator_new, malloc, mmap, noted };

// Whether the trace that took something is running, reached `end`, or did not.
enum class Age : unsigned char { current, ended, abandoned };

inline unsigned char* bytes_at(std::uintptr_t address) {
    return reinterpret_cast<unsigned char*>(address);
}

inline std::uintptr_t address_of(const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

inline std::uintptr_t whole_pages(std::uintptr_t size) { return size + -size % page_size(); }

HANDLECHECK_BARE inline bool all_equal(std::uintptr_t start, std::size_t size, unsigned char byte) {
    typedef std::uint64_t __attribute__((may_alias, aligned(1))) Word;
    const std::uint64_t pattern = byte * 0x0101010101010101u;
    std::uint64_t damage = 0;
    for (; size >= 8; start += 8, size -= 8) damage |= *reinterpret_cast<Word*>(start) ^ pattern;
    for (; size > 0; ++start, --size) damage |= *reinterpret_cast<unsigned char*>(start) ^ byte;
    return damage == 0;
}

struct Block {
    static constexpr std::size_t guard_size = 64;
    // From this size on a block is mapped, and neither filled nor scanned, so it costs no memory.
    static constexpr std::size_t lazy_size = 1 << 20;
    // Read as a malloc header this is an impossible size, so an unseen free() of a block aborts.
    static constexpr unsigned char guard_byte = 0xf9;
    static constexpr unsigned char fresh_byte = 0xa5, freed_byte = 0xdd;

    std::uintptr_t base = 0;
    std::size_t size = 0;
    Origin origin = Origin::noted;
    std::uintptr_t backing = 0;  // What the system gave, guards included.
    std::size_t backing_size = 0;
    Age age = Age::current;
    bool callers = false, freed = false;
    bool spoiled = false;      // Filled with `freed_byte`.
    bool shown = false;        // The harness knows its address.
    std::size_t position = 0;  // In the list of blocks whose guards are checked.
    std::size_t charge = 0;    // What it counts against the limit on blocks that outlive a trace.

    // At an odd multiple of `alignment`, a power of two.
    static std::optional<Block> make(std::size_t size, std::size_t alignment, Origin origin,
                                     bool zeroed) {
        // One fixed residue: code that aligns inside its block gets the same offset on every run.
        const std::size_t period = std::max<std::size_t>(2 * alignment, 512);
        if (size > PTRDIFF_MAX || alignment > PTRDIFF_MAX / 4) return std::nullopt;
        Block block{0, size, origin, 0, size + period + 2 * guard_size};
        void* memory =
            block.lazy() ? map_lazily(block.backing_size) : system::allocate(block.backing_size);
        if (!memory) return std::nullopt;
        block.backing = address_of(memory);
        const std::uintptr_t lowest = block.backing + guard_size;
        block.base = lowest + (alignment - lowest) % period;
        std::memset(bytes_at(block.start()), guard_byte, guard_size);
        std::memset(bytes_at(block.end()), guard_byte, guard_size);
        if (!block.lazy()) std::memset(bytes_at(block.base), zeroed ? 0 : fresh_byte, size);
        ASAN_POISON_MEMORY_REGION(memory, block.base - block.backing);
        ASAN_POISON_MEMORY_REGION(bytes_at(block.end()), block.backing_end() - block.end());
        return block;
    }

    static Block mapping(std::uintptr_t base, std::size_t size) {
        return {base, size, Origin::mmap, base, whole_pages(size)};
    }

    bool guarded() const { return origin == Origin::operator_new || origin == Origin::malloc; }
    bool lazy() const { return origin == Origin::mmap || (guarded() && size >= lazy_size); }
    std::uintptr_t end() const { return base + size; }
    std::uintptr_t backing_end() const { return backing + backing_size; }

    // An address from `start` up to `limit` is described by this block.
    std::uintptr_t start() const { return guarded() ? base - guard_size : base; }
    std::uintptr_t limit() const {
        if (origin == Origin::mmap) return backing_end();
        return end() + 1 + (guarded() ? guard_size : 0);
    }

    bool guards_intact() const {
        return all_equal(base - guard_size, guard_size, guard_byte) &&
               all_equal(base + size, guard_size, guard_byte);
    }

    bool written_after_free() const { return spoiled && !all_equal(base, size, freed_byte); }

    void spoil() {
        // A sanitized container may have poisoned its own spare capacity.
        ASAN_UNPOISON_MEMORY_REGION(bytes_at(base), size);
        std::memset(bytes_at(base), freed_byte, size);
        spoiled = true;
        poison();
    }

    void poison() const { ASAN_POISON_MEMORY_REGION(bytes_at(backing), backing_size); }

    // Keeps the addresses of a lazy block from being reused, and makes any access to them a crash.
    void seal() const {
        system::map(bytes_at(backing), backing_size, PROT_NONE, lazily | MAP_FIXED, -1, 0);
    }

    // Returns the inner pages to the system, and says how many bytes that was. They read as zero.
    std::size_t drop_pages() const {
        const std::uintptr_t first = whole_pages(base + 1), last = end() - end() % page_size();
        if (origin == Origin::noted || first >= last) return 0;
        madvise(bytes_at(first), last - first, MADV_DONTNEED);
        return last - first;
    }

    void give_back() const {
        if (origin == Origin::noted) return;
        if (guarded()) {
            ASAN_UNPOISON_MEMORY_REGION(bytes_at(backing), base - backing);
            ASAN_UNPOISON_MEMORY_REGION(bytes_at(end()), backing_end() - end());
            if (!lazy()) ASAN_UNPOISON_MEMORY_REGION(bytes_at(base), size);
        }
        if (lazy()) system::unmap(bytes_at(backing), backing_size);
        else system::release(bytes_at(backing));
    }

private:
    static constexpr int lazily = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

    static void* map_lazily(std::size_t length) {
        void* memory = system::map(nullptr, length, PROT_READ | PROT_WRITE, lazily, -1, 0);
        if (memory == MAP_FAILED) return nullptr;
#ifdef MADV_NOHUGEPAGE
        madvise(memory, length, MADV_NOHUGEPAGE);  // Or each guard might cost a huge page.
#endif
        return memory;
    }
};

}  // namespace handlecheck::detail
