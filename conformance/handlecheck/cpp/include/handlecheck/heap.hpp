// The heap tracker: every block that a trace takes, and what has become of it.
// Any number of source files may include this header.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <map>
#include <mutex>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>  // Its macros do nothing in a build without the sanitizer.
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

namespace handlecheck {

// While one of these lives, memory that this thread takes with `new` belongs to no trace.
// Use it round a cache that is meant to outlive its handles.
class Untracked {
public:
    Untracked() { ++depth; }
    ~Untracked() { --depth; }
    Untracked(const Untracked&) = delete;
    Untracked& operator=(const Untracked&) = delete;

    static inline thread_local int depth = 0;
};

struct Block {
    std::uintptr_t base = 0;
    std::size_t size = 0;
    void* backing = nullptr;  // From malloc, guards included. Null for another allocator's block.
    std::size_t backing_size = 0;
    bool callers = false;
    bool freed = false;
    std::size_t position = 0;  // In the list of live blocks.

    std::uintptr_t end() const { return base + size; }
};

class Heap {
public:
    // Set while the implementation runs, so that its worker threads are seen too.
    static inline std::atomic<bool> watching{false};

    // A guarded block filled with a5, at an odd multiple of max(alignment, 16), or null.
    void* allocate(std::size_t size, std::size_t alignment) { return take(size, alignment, false); }

    // Frees what `allocate` or malloc gave. A bad free is noted as a fault and frees nothing.
    void deallocate(void* pointer) {
        if (!pointer) return;
        const auto address = reinterpret_cast<std::uintptr_t>(pointer);
        const std::lock_guard lock(mutex_);
        if (Block* block = around(blocks_, address, guard_size)) {
            if (!mark_freed(*block, address)) return;
            check_guards(*block);
            live_.back()->position = block->position;
            live_[block->position] = live_.back();
            live_.pop_back();
            spoil(*block);
        } else if (const auto survivor = survivors_.find(address); survivor != survivors_.end()) {
            survivor_bytes_ -= survivor->second.backing_size;
            give_back(survivor->second);
            survivors_.erase(survivor);
        } else {
            std::free(pointer);
        }
    }

    // Tells of a block from another allocator: mmap, a device, a slice of an arena.
    void note_allocation(const void* pointer, std::size_t size) {
        const Block block{reinterpret_cast<std::uintptr_t>(pointer), size};
        const std::lock_guard lock(mutex_);
        // That allocator may reuse addresses, so the block replaces those that it overlaps.
        auto first = noted_.lower_bound(block.base);
        if (first != noted_.begin() && std::prev(first)->second.end() > block.base) --first;
        noted_.erase(first, noted_.lower_bound(block.end()));
        noted_[block.base] = block;
    }

    // Call this before the other allocator frees. False means a fault: do not free.
    bool note_release(const void* pointer) {
        const auto address = reinterpret_cast<std::uintptr_t>(pointer);
        const std::lock_guard lock(mutex_);
        Block* block = around(noted_, address, 0);
        if (block && (address < block->end() || address == block->base)) {
            return mark_freed(*block, address);
        }
        block = around(blocks_, address, 0);
        return !(block && block->callers) || mark_freed(*block, address);
    }

    // The rest is for the driver's loop.

    void* make_buffer(std::size_t size) { return take(size, 256, true); }

    void drop_buffer(std::uintptr_t base) {
        const std::lock_guard lock(mutex_);
        Block& buffer = blocks_.at(base);
        buffer.freed = true;
        spoil(buffer);
    }

    // The block that holds the address, ends at it, or has it in one of its guards.
    std::optional<Block> find(std::uintptr_t address) {
        const std::lock_guard lock(mutex_);
        const Block* block = around(noted_, address, 0);
        if (!block) block = around(blocks_, address, guard_size);
        return block ? std::optional(*block) : std::nullopt;
    }

    // The trace's first fault, or null.
    const char* fault() {
        const std::lock_guard lock(mutex_);
        // A few at a time, in turn, so that a call costs the same however many blocks are live.
        for (std::size_t left = std::min(live_.size(), guards_per_call); left > 0; --left) {
            if (++turn_ >= live_.size()) turn_ = 0;
            check_guards(*live_[turn_]);
        }
        return fault_;
    }

    bool holds_memory() {
        const std::lock_guard lock(mutex_);
        for (const Block* block : live_) check_guards(*block);
        const auto held = [](const auto& entry) {
            return !entry.second.freed && !entry.second.callers;
        };
        return std::any_of(blocks_.begin(), blocks_.end(), held) ||
               std::any_of(noted_.begin(), noted_.end(), held);
    }

    void start_trace() {
        const std::lock_guard lock(mutex_);
        for (const auto& [base, block] : blocks_) {
            // A global may still point at a block that was never freed, so such blocks survive.
            // Globals are made early: past the limit, what is left is only abandoned worlds.
            if (block.freed || block.callers || survivor_bytes_ > survivor_limit) {
                give_back(block);
            } else {
                survivors_[base] = block;
                survivor_bytes_ += block.backing_size;
            }
        }
        blocks_.clear();
        noted_.clear();
        live_.clear();
        turn_ = 0;
        fault_ = nullptr;
    }

private:
    // The tracker's own containers cannot use the `new` that it replaces.
    template <class T>
    struct Malloc {
        using value_type = T;
        Malloc() = default;
        template <class U>
        Malloc(const Malloc<U>&) {}
        T* allocate(std::size_t count) {
            void* memory = std::malloc(count * sizeof(T));
            return memory ? static_cast<T*>(memory) : throw std::bad_alloc();
        }
        void deallocate(T* memory, std::size_t) { std::free(memory); }
        bool operator==(const Malloc&) const { return true; }
        bool operator!=(const Malloc&) const { return false; }
    };
    using Blocks = std::map<std::uintptr_t, Block, std::less<>,
                            Malloc<std::pair<const std::uintptr_t, Block>>>;

    static constexpr std::size_t guard_size = 64;
    static constexpr std::size_t guards_per_call = 64;
    static constexpr std::size_t survivor_limit = std::size_t{128} << 20;
    // Read as a malloc header this is an impossible size, so a C free() of a buffer aborts.
    static constexpr unsigned char guard_byte = 0xf9;

    static unsigned char* bytes(std::uintptr_t address) {
        return reinterpret_cast<unsigned char*>(address);
    }

    static Block* around(Blocks& blocks, std::uintptr_t address, std::size_t margin) {
        const auto next = blocks.upper_bound(address + margin);
        if (next == blocks.begin()) return nullptr;
        Block& block = std::prev(next)->second;
        return address <= block.end() + margin ? &block : nullptr;
    }

    static void spoil(const Block& block) {
        // A sanitized container may have poisoned its own spare capacity.
        ASAN_UNPOISON_MEMORY_REGION(bytes(block.base), block.size);
        std::memset(bytes(block.base), 0xdd, block.size);
        ASAN_POISON_MEMORY_REGION(block.backing, block.backing_size);
    }

    static void give_back(const Block& block) {
        ASAN_UNPOISON_MEMORY_REGION(block.backing, block.backing_size);
        std::free(block.backing);
    }

    void* take(std::size_t size, std::size_t alignment, bool callers) {
        alignment = std::max<std::size_t>(alignment, 16);
        // One fixed residue: code that aligns inside its block gets the same offset on every run.
        const std::size_t period = std::max<std::size_t>(2 * alignment, 512);
        const std::size_t backing_size = size + period + 2 * guard_size;
        void* backing = backing_size > size ? std::malloc(backing_size) : nullptr;
        if (!backing) return nullptr;
        const auto lowest = reinterpret_cast<std::uintptr_t>(backing) + guard_size;
        const std::uintptr_t base = lowest + (alignment - lowest) % period;
        std::memset(bytes(base - guard_size), guard_byte, guard_size);
        std::memset(bytes(base), callers ? 0 : 0xa5, size);
        std::memset(bytes(base + size), guard_byte, guard_size);
        ASAN_POISON_MEMORY_REGION(backing, backing_size);
        ASAN_UNPOISON_MEMORY_REGION(bytes(base), size);
        const std::lock_guard lock(mutex_);
        live_.push_back(&(blocks_[base] = Block{base, size, backing, backing_size, callers}));
        live_.back()->position = live_.size() - 1;
        return bytes(base);
    }

    bool mark_freed(Block& block, std::uintptr_t address) {
        if (block.callers || address != block.base) return report("foreign-free");
        if (block.freed) return report("double-free");
        return block.freed = true;
    }

    __attribute__((no_sanitize("address"))) void check_guards(const Block& block) {
        const unsigned char* before = bytes(block.base - guard_size);
        const unsigned char* after = bytes(block.end());
        unsigned char damage = 0;
        for (std::size_t i = 0; i < guard_size; ++i) {
            damage |= static_cast<unsigned char>(before[i] ^ guard_byte);
            damage |= static_cast<unsigned char>(after[i] ^ guard_byte);
        }
        if (damage) report("overrun");
    }

    bool report(const char* fault) {
        if (!fault_) fault_ = fault;
        return false;
    }

    std::mutex mutex_;
    Blocks blocks_, noted_, survivors_;
    std::vector<Block*, Malloc<Block*>> live_;
    std::size_t survivor_bytes_ = 0, turn_ = 0;
    const char* fault_ = nullptr;
};

// Never destroyed: `delete` is still called while the process exits.
inline Heap& heap() {
    alignas(Heap) static unsigned char storage[sizeof(Heap)];
    static Heap* const instance = new (storage) Heap;
    return *instance;
}

}  // namespace handlecheck
