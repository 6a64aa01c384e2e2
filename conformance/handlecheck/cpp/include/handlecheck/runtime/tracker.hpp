// The memory tracker: every block that the implementation takes, and what has become of it.
#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "block_index.hpp"
#include "failures.hpp"

namespace handlecheck::detail {

// Set while this thread is in the tracker, whose own containers must go straight to the system.
inline thread_local bool in_tracker = false;

class Tracker final : public Heap {
public:
    // What the implementation does.

    void* allocate(std::size_t size, std::size_t alignment) override {
        return take(size, std::max(alignment, alignof(std::max_align_t)), Origin::malloc, false);
    }

    void deallocate(void* pointer) override {
        if (!release(pointer, Origin::operator_new)) std::free(pointer);
    }

    void* take(std::size_t size, std::size_t alignment, Origin origin, bool zeroed) {
        if (failures.refuses(size)) return errno = ENOMEM, nullptr;
        const Untracked untracked;
        while (alignment & (alignment - 1))
            alignment += alignment & -alignment;  // As memalign does.
        const std::optional<Block> block = Block::make(size, alignment, origin, zeroed);
        if (!block) return errno = ENOMEM, nullptr;
        const Lock lock(*this);
        return bytes_at(blocks_.add(*block).base);
    }

    // False if the memory is not the tracker's. `by` says whether `delete` or `free` was called.
    bool release(void* pointer, Origin by) {
        const Lock lock(*this);
        Block* block = blocks_.around(address_of(pointer));
        if (!block) return false;
        if (!block->guarded() || (by == Origin::malloc && block->origin == Origin::operator_new)) {
            report("foreign-free");
        } else if (may_free(*block, address_of(pointer))) {
            retire(*block);
        }
        return true;
    }

    // False if the memory is not the tracker's. The size is 0 unless a live block starts there.
    bool size_of(const void* pointer, std::size_t& size) {
        const Lock lock(*this);
        const Block* block = blocks_.around(address_of(pointer));
        size = block && !block->freed && block->base == address_of(pointer) ? block->size : 0;
        return block;
    }

    void note_allocation(const void* pointer, std::size_t size) override {
        const Block block{address_of(pointer), size};
        const Lock lock(*this);
        // That allocator may reuse addresses, so the block replaces those that it overlaps.
        for (const Block* old : noted_.overlapping(block.base, block.end() + !size)) {
            if (old->end() > block.base || old->base == block.base) noted_.erase(*old);
        }
        noted_.add(block);
    }

    bool note_release(const void* pointer) override {
        const std::uintptr_t address = address_of(pointer);
        const Lock lock(*this);
        Block* block = noted_.around(address);
        if (block && (address < block->end() || address == block->base)) {
            if (!may_free(*block, address)) return false;
            retire(*block);
            return true;
        }
        block = blocks_.around(address);
        return !(block && block->callers) || report("foreign-free");
    }

    void add_mapping(const void* pointer, std::size_t size) {
        const Lock lock(*this);
        blocks_.add(Block::mapping(address_of(pointer), size));
    }

    // Forgets the mappings in a range that is about to be mapped anew, or to move.
    // Says whether any was live. Those that were freed are really unmapped now.
    bool forget_mappings(const void* pointer, std::size_t size, bool only_freed) {
        const Lock lock(*this);
        bool any = false;
        for (Block* block : mappings_in(address_of(pointer), size)) {
            if (block->freed) block->give_back();
            else if (only_freed) continue;
            else any = true, stop_holding(*block);
            blocks_.erase(*block);
        }
        return any;
    }

    // Does what munmap does, but keeps the addresses of tracked mappings until the trace is over.
    int unmap(void* pointer, std::size_t size) {
        const std::uintptr_t start = address_of(pointer);
        const Lock lock(*this);
        const Block* first = blocks_.around(start);
        if (first && (first->callers || first->guarded())) return report("foreign-free"), 0;
        if (start % page_size() || size == 0) return errno = EINVAL, -1;
        const std::vector<Block*> inside = mappings_in(start, size);
        if (inside.empty()) return system::unmap(pointer, size);
        bool any_live = false;
        std::uintptr_t done = start;
        for (Block* block : inside) {
            if (done < block->base) system::unmap(bytes_at(done), block->base - done);
            done = block->limit();
            if (!block->freed) any_live = true, retire(*block);
        }
        if (done < start + size) system::unmap(bytes_at(done), start + size - done);
        if (!any_live) report("double-free");
        return 0;
    }

    // What the driver does.

    // A caller's buffer. It is zero-filled, or else `mapping` is adopted.
    void* lend(std::size_t size, std::size_t alignment, bool shown, void* mapping = nullptr) {
        std::optional<Block> block = mapping ? Block::mapping(address_of(mapping), size)
                                             : Block::make(size, alignment, Origin::malloc, true);
        if (!block) return nullptr;
        block->callers = true;
        block->shown = shown;
        const Lock lock(*this);
        return bytes_at(blocks_.add(*block).base);
    }

    void drop(const void* buffer) {
        const Lock lock(*this);
        Block* block = blocks_.around(address_of(buffer));
        if (block && !block->freed) retire(*block);
    }

    // The block that holds the address, ends at it, or has it in one of its guards.
    std::optional<Block> find(std::uintptr_t address) {
        const Lock lock(*this);
        // An allocator's word from an earlier trace is trusted least: it never says what it reuses.
        Block* noted = noted_.around(address);
        Block* block = noted && noted->age == Age::current ? noted : blocks_.around(address);
        if (!block) block = noted;
        if (!block) return std::nullopt;
        block->shown = true;
        return *block;
    }

    void report_fault(const char* fault) {
        const Lock lock(*this);
        report(fault);
    }

    // The trace's first fault, or null.
    const char* fault() {
        const Lock lock(*this);
        // Only a few, so that a call costs the same however many blocks are live.
        if (!blocks_.guards_intact(guards_per_call)) report("overrun");
        return fault_;
    }

    // Checks every block of the trace, and says how many of its own it still holds.
    std::size_t end_trace() {
        const Lock lock(*this);
        if (!blocks_.guards_intact(SIZE_MAX)) report("overrun");
        std::size_t held = 0;
        for (BlockIndex* index : {&blocks_, &noted_}) {
            for (auto& [start, block] : index->current()) {
                if (block.written_after_free()) report("use-after-free");
                if (block.freed || block.callers || block.age != Age::current) continue;
                block.age = Age::ended;
                ++held;
            }
        }
        held_by_ended_ += held;
        return held;
    }

    std::size_t held_by_ended_traces() {
        const Lock lock(*this);
        return held_by_ended_;
    }

    void start_trace() {
        const Lock lock(*this);
        blocks_.start_trace();
        noted_.start_trace();
        quarantined_ = 0;
        fault_ = nullptr;
    }

private:
    static constexpr std::size_t guards_per_call = 32;
    // When a trace has freed so many bytes, a freed block loses its inner pages; and then, unless
    // the harness knows its address, is given back.
    static constexpr std::size_t drop_pages_after = 16 << 20, give_back_after = 96 << 20;

    class Lock {
    public:
        explicit Lock(Tracker& tracker) : held_(tracker.mutex_) { in_tracker = true; }
        ~Lock() { in_tracker = false; }

    private:
        Untracked untracked_;
        std::lock_guard<std::mutex> held_;
    };

    // The mappings in a range, after splitting those that reach out of it.
    std::vector<Block*> mappings_in(std::uintptr_t from, std::size_t size) {
        const std::uintptr_t to = from + whole_pages(size);
        std::vector<Block*> inside;
        for (Block* block : blocks_.overlapping(from, to)) {
            if (block->origin != Origin::mmap || block->callers) continue;
            if (block->base < from) block = &split(*block, from);
            if (block->limit() > to) split(*block, to);
            inside.push_back(block);
        }
        return inside;
    }

    // Returns the upper part.
    Block& split(Block& block, std::uintptr_t at) {
        Block upper = block;
        upper.base = upper.backing = at;
        block.size = block.backing_size = at - block.base;
        upper.size -= block.size;
        upper.backing_size -= block.size;
        if (block.age == Age::ended && !block.freed) ++held_by_ended_;
        return blocks_.add(upper);
    }

    bool may_free(const Block& block, std::uintptr_t address) {
        if (block.callers || address != block.base) return report("foreign-free");
        return !block.freed || report("double-free");
    }

    void stop_holding(const Block& block) {
        if (block.age == Age::ended) --held_by_ended_;
    }

    // A freed block keeps its address until the trace is over, so that later uses of it are seen.
    void retire(Block& block) {
        block.freed = true;
        stop_holding(block);
        if (block.guarded()) {
            if (!block.guards_intact()) report("overrun");
            blocks_.stop_guarding(block);
        }
        if (block.lazy()) block.seal();
        else if (block.guarded()) quarantine(block);
    }

    void quarantine(Block& block) {
        if (quarantined_ > give_back_after && !block.shown) {
            block.give_back();
            blocks_.erase(block);
            return;
        }
        const std::size_t dropped = quarantined_ > drop_pages_after ? block.drop_pages() : 0;
        if (dropped) block.poison();
        else block.spoil();
        quarantined_ += block.backing_size - dropped;
    }

    bool report(const char* fault) {
        if (!fault_) fault_ = fault;
        return false;
    }

    std::mutex mutex_;
    BlockIndex blocks_, noted_;
    std::size_t quarantined_ = 0, held_by_ended_ = 0;
    const char* fault_ = nullptr;
};

// Null until the driver serves. Never destroyed: memory is still freed while the process exits.
inline Tracker* tracker = nullptr;

// Null also where a free must not be looked up.
HANDLECHECK_BARE inline Tracker* ready_tracker() {
    Tracker* const found = __atomic_load_n(&tracker, __ATOMIC_ACQUIRE);
    return found && !in_tracker ? found : nullptr;
}

}  // namespace handlecheck::detail
