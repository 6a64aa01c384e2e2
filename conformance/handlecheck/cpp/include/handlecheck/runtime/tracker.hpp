// The memory tracker: every block that the implementation takes, and what has become of it.
#pragma once

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "../heap.hpp"
#include "block.hpp"

namespace handlecheck::detail {

// Set while the implementation runs. Not for each thread, so that its workers are seen too.
inline bool watching = false;
// Set while this thread is in the tracker, whose own containers must go straight to the system.
inline thread_local bool in_tracker = false;

inline void watch(bool on) { __atomic_store_n(&watching, on, __ATOMIC_RELAXED); }

HANDLECHECK_BARE inline bool implementation_runs() {
    return __atomic_load_n(&watching, __ATOMIC_RELAXED) && Untracked::depth == 0;
}

struct Watching {
    Watching() { watch(true); }
    ~Watching() { watch(false); }
};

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
        if (refuses(size)) return errno = ENOMEM, nullptr;
        while (alignment & (alignment - 1)) alignment += alignment & -alignment;  // As memalign does.
        const std::optional<Block> block = Block::make(size, alignment, origin, zeroed);
        if (!block) return errno = ENOMEM, nullptr;
        const Lock lock(*this);
        return bytes_at(add(*block).base);
    }

    // False if the memory is not the tracker's. `by` says whether `delete` or `free` was called.
    bool release(void* pointer, Origin by) {
        const Lock lock(*this);
        Block* block = blocks_.around(address_of(pointer), *this);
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
        const Block* block = blocks_.around(address_of(pointer), *this);
        size = block && !block->freed && block->base == address_of(pointer) ? block->size : 0;
        return block;
    }

    void note_allocation(const void* pointer, std::size_t size) override {
        const Block block{address_of(pointer), size};
        const Lock lock(*this);
        // That allocator may reuse addresses, so the block replaces those that it overlaps.
        for (const Block* old : noted_.overlapping(block.base, block.end() + !size, *this)) {
            if (old->end() > block.base || old->base == block.base) noted_.current.erase(old->start());
        }
        add(block);
    }

    bool note_release(const void* pointer) override {
        const std::uintptr_t address = address_of(pointer);
        const Lock lock(*this);
        Block* block = noted_.around(address, *this);
        if (block && (address < block->end() || address == block->base)) {
            if (!may_free(*block, address)) return false;
            retire(*block);
            return true;
        }
        block = blocks_.around(address, *this);
        return !(block && block->callers) || report("foreign-free");
    }

    // Whether `fail` asks that an allocation of this size be refused.
    bool refuses(std::size_t size) {
        if (!__atomic_load_n(&failing_, __ATOMIC_RELAXED) || !implementation_runs()) return false;
        const Lock lock(*this);
        if (size < failing_size_ || (failing_nth_ && ++failing_count_ != failing_nth_)) return false;
        return refused_ = true;
    }

    void add_mapping(const void* pointer, std::size_t size) {
        const Lock lock(*this);
        add(Block::mapping(address_of(pointer), size));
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
            blocks_.current.erase(block->start());
        }
        return any;
    }

    // Does what munmap does, but keeps the addresses of tracked mappings until the trace is over.
    int unmap(void* pointer, std::size_t size) {
        const std::uintptr_t start = address_of(pointer);
        const Lock lock(*this);
        const Block* first = blocks_.around(start, *this);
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
        return bytes_at(add(*block).base);
    }

    void drop(const void* buffer) {
        const Lock lock(*this);
        Block* block = blocks_.around(address_of(buffer), *this);
        if (block && !block->freed) retire(*block);
    }

    // The block that holds the address, ends at it, or has it in one of its guards.
    std::optional<Block> find(std::uintptr_t address) {
        const Lock lock(*this);
        // An allocator's word from an earlier trace is trusted least: it never says what it reuses.
        Block* noted = noted_.around(address, *this);
        Block* block = noted && noted->age == Age::current ? noted : blocks_.around(address, *this);
        if (!block) block = noted;
        if (!block) return std::nullopt;
        block->shown = true;
        return *block;
    }

    // Of the allocations of `size` bytes or more, refuses the nth, or all if that is 0.
    void start_failing(std::size_t size, std::size_t nth) {
        const Lock lock(*this);
        failing_size_ = size, failing_nth_ = nth, failing_count_ = 0;
        __atomic_store_n(&failing_, true, __ATOMIC_RELAXED);
    }

    void stop_failing() { __atomic_store_n(&failing_, false, __ATOMIC_RELAXED); }

    // Whether a call that has just failed may have done so for want of memory.
    bool starved() {
        if (!failing_) return false;
        const Lock lock(*this);
        return std::exchange(refused_, false);
    }

    bool refuses_all() const { return failing_ && failing_nth_ == 0; }

    void report_fault(const char* fault) {
        const Lock lock(*this);
        report(fault);
    }

    // The trace's first fault, or null.
    const char* fault() {
        const Lock lock(*this);
        // A few guards at a time, in turn, so that a call costs the same however many blocks live.
        for (std::size_t left = std::min(live_.size(), guards_per_call); left > 0; --left) {
            if (++turn_ >= live_.size()) turn_ = 0;
            if (!live_[turn_]->guards_intact()) report("overrun");
        }
        return fault_;
    }

    // Checks every block of the trace, and says how many of its own it still holds.
    std::size_t end_trace() {
        const Lock lock(*this);
        for (const Block* block : live_) {
            if (!block->guards_intact()) report("overrun");
        }
        std::size_t held = 0;
        for (Index* index : {&blocks_, &noted_}) {
            for (auto& [start, block] : index->current) {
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
        stop_failing();
        const Lock lock(*this);
        for (Index* index : {&blocks_, &noted_}) {
            while (!index->current.empty()) {
                auto node = index->current.extract(index->current.begin());
                if (survives(node.mapped())) index->kept.insert(std::move(node));
                else node.mapped().give_back();
            }
        }
        live_.clear();
        turn_ = quarantined_ = 0;
        refused_ = false;
        fault_ = nullptr;
    }

private:
    static constexpr std::size_t guards_per_call = 32;
    // Limits on the bytes of a trace's freed blocks, and on those of blocks that outlive a trace.
    // Past the first of each, a block loses its inner pages. Past the second it is given back.
    static constexpr std::size_t quarantine_limits[] = {16 << 20, 96 << 20};
    static constexpr std::size_t survivor_limits[] = {48 << 20, 96 << 20};

    class Lock {
    public:
        explicit Lock(Tracker& tracker) : held_(tracker.mutex_) { in_tracker = true; }
        ~Lock() { in_tracker = false; }

    private:
        Untracked untracked_;
        std::lock_guard<std::mutex> held_;
    };

    // Blocks by their `start`. One that an earlier trace kept becomes current when it is looked up,
    // so the work of a trace depends only on the blocks that it uses.
    struct Index {
        using Blocks = std::map<std::uintptr_t, Block>;
        Blocks current, kept;

        static Blocks::iterator first_from(Blocks& blocks, std::uintptr_t address) {
            const auto next = blocks.upper_bound(address);
            if (next == blocks.begin()) return next;
            const auto before = std::prev(next);
            return address < before->second.limit() ? before : next;
        }

        void revive(std::uintptr_t from, std::uintptr_t to, Tracker& tracker) {
            for (auto at = first_from(kept, from); at != kept.end() && at->first < to;) {
                tracker.revived(current.insert(kept.extract(at++)).position->second);
            }
        }

        Block* around(std::uintptr_t address, Tracker& tracker) {
            revive(address, address + 1, tracker);
            const auto found = first_from(current, address);
            return found != current.end() && found->first <= address ? &found->second : nullptr;
        }

        std::vector<Block*> overlapping(std::uintptr_t from, std::uintptr_t to, Tracker& tracker) {
            revive(from, to, tracker);
            std::vector<Block*> found;
            for (auto at = first_from(current, from); at != current.end() && at->first < to; ++at) {
                found.push_back(&at->second);
            }
            return found;
        }
    };

    Block& add(const Block& block) {
        Index& index = block.origin == Origin::noted ? noted_ : blocks_;
        Block& added = index.current[block.start()] = block;
        check_guards_of(added);
        return added;
    }

    void check_guards_of(Block& block) {
        if (!block.guarded()) return;
        block.position = live_.size();
        live_.push_back(&block);
    }

    void revived(Block& block) {
        survivor_bytes_ -= block.charge;
        check_guards_of(block);
    }

    // A global may still point at a block that was never freed, so such blocks survive. Globals are
    // made early: past the limits, what is left is leaks and abandoned objects.
    bool survives(Block& block) {
        if (block.freed || block.callers) return false;
        if (block.age == Age::current) {
            if (block.origin == Origin::noted) return false;
            block.age = Age::abandoned;
        }
        if (block.charge == 0) {
            if (survivor_bytes_ > survivor_limits[1]) return false;
            // A huge block is charged as if only a little of it had been touched.
            block.charge = sizeof block + std::min(block.backing_size, 8 * Block::lazy_size);
            if (survivor_bytes_ > survivor_limits[0]) {
                block.charge = sizeof block + block.backing_size - block.drop_pages();
            }
        }
        survivor_bytes_ += block.charge;
        return true;
    }

    // The mappings in a range, after splitting those that reach out of it.
    std::vector<Block*> mappings_in(std::uintptr_t from, std::size_t size) {
        const std::uintptr_t to = from + whole_pages(size);
        std::vector<Block*> inside;
        for (Block* block : blocks_.overlapping(from, to, *this)) {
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
        return add(upper);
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
            live_.back()->position = block.position;
            live_[block.position] = live_.back();
            live_.pop_back();
        }
        if (block.lazy()) block.seal();
        else if (block.guarded()) quarantine(block);
    }

    void quarantine(Block& block) {
        if (quarantined_ > quarantine_limits[1] && !block.shown) {
            block.give_back();
            blocks_.current.erase(block.start());
            return;
        }
        const std::size_t dropped = quarantined_ > quarantine_limits[0] ? block.drop_pages() : 0;
        if (dropped) block.poison();
        else block.spoil();
        quarantined_ += block.backing_size - dropped;
    }

    bool report(const char* fault) {
        if (!fault_) fault_ = fault;
        return false;
    }

    std::mutex mutex_;
    Index blocks_, noted_;
    std::vector<Block*> live_;
    std::size_t turn_ = 0, quarantined_ = 0, survivor_bytes_ = 0, held_by_ended_ = 0;
    bool failing_ = false, refused_ = false;
    std::size_t failing_size_ = 0, failing_nth_ = 0, failing_count_ = 0;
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
