// Finds blocks by address, and keeps those that outlive their trace.
#pragma once

#include <map>
#include <vector>

#include "block.hpp"

namespace handlecheck::detail {

// A block that an earlier trace kept becomes current when it is looked up, so the work of a trace
// depends only on the blocks that it uses.
class BlockIndex {
public:
    using Blocks = std::map<std::uintptr_t, Block>;  // By their `start`.

    Block& add(const Block& block) {
        Block& added = current_[block.start()] = block;
        start_guarding(added);
        return added;
    }

    // For a block that has been freed, or has no guards.
    void erase(const Block& block) { current_.erase(block.start()); }

    Blocks& current() { return current_; }

    Block* around(std::uintptr_t address) {
        revive(address, address + 1);
        const auto found = first_from(current_, address);
        return found != current_.end() && found->first <= address ? &found->second : nullptr;
    }

    std::vector<Block*> overlapping(std::uintptr_t from, std::uintptr_t to) {
        revive(from, to);
        std::vector<Block*> found;
        for (auto at = first_from(current_, from); at != current_.end() && at->first < to; ++at) {
            found.push_back(&at->second);
        }
        return found;
    }

    // Checks the next `count` live blocks in turn.
    bool guards_intact(std::size_t count) {
        for (count = std::min(count, guarded_.size()); count > 0; --count) {
            if (++turn_ >= guarded_.size()) turn_ = 0;
            if (!guarded_[turn_]->guards_intact()) return false;
        }
        return true;
    }

    void stop_guarding(const Block& block) {
        guarded_.back()->position = block.position;
        guarded_[block.position] = guarded_.back();
        guarded_.pop_back();
    }

    void start_trace() {
        while (!current_.empty()) {
            auto node = current_.extract(current_.begin());
            if (survives(node.mapped())) kept_.insert(std::move(node));
            else node.mapped().give_back();
        }
        guarded_.clear();
        turn_ = 0;
    }

private:
    // When so many bytes are kept, a further block loses its inner pages; and then is given back.
    struct Budget {
        std::size_t drop_pages_after, give_back_after, used = 0;
    };

    static Blocks::iterator first_from(Blocks& blocks, std::uintptr_t address) {
        const auto next = blocks.upper_bound(address);
        if (next == blocks.begin()) return next;
        const auto before = std::prev(next);
        return address < before->second.limit() ? before : next;
    }

    Budget& budget_of(const Block& block) { return block.age == Age::ended ? ended_ : abandoned_; }

    void start_guarding(Block& block) {
        if (!block.guarded()) return;
        block.position = guarded_.size();
        guarded_.push_back(&block);
    }

    void revive(std::uintptr_t from, std::uintptr_t to) {
        for (auto at = first_from(kept_, from); at != kept_.end() && at->first < to;) {
            Block& block = current_.insert(kept_.extract(at++)).position->second;
            budget_of(block).used -= block.charge;
            start_guarding(block);
        }
    }

    // A global may still point at a block that was never freed, so such blocks survive. Globals are
    // made early: past the limits, what is left is leaks and abandoned objects.
    bool survives(Block& block) {
        if (block.freed || block.callers) return false;
        if (block.age == Age::current) {
            if (block.origin == Origin::noted) return false;
            block.age = Age::abandoned;
        }
        Budget& budget = budget_of(block);
        if (block.charge == 0) {
            if (budget.used > budget.give_back_after) return false;
            const std::size_t dropped =
                budget.used > budget.drop_pages_after ? block.drop_pages() : 0;
            // A huge block is charged as if only a little of it had been touched.
            block.charge =
                sizeof block + std::min(block.backing_size - dropped, 8 * Block::lazy_size);
        }
        budget.used += block.charge;
        return true;
    }

    Blocks current_, kept_;
    std::vector<Block*> guarded_;
    std::size_t turn_ = 0;
    Budget ended_{48 << 20, 96 << 20}, abandoned_{16 << 20, 128 << 20};
};

}  // namespace handlecheck::detail
