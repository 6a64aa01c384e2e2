// A tensor handle and pool manager that meet `ref-overlay`, with sixteen optimisations.
// Every optimisation is always on. FAULT=1..16 in the environment breaks one; see ../README.md.
#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

namespace hidden {

enum class Fault {
    none, inline_limit, size_class, kernel_copy, rank5_strides, page_copy, stale_cache,
    pool_table, import_table, generation, huge_pages, size_in_bits, free_list,
    narrow_grow, aligned_copy, zero_copy, verdict_memo,
};

inline const Fault chosen_fault = [] {
    const char* text = std::getenv("FAULT");
    if (!text) return Fault::none;
    char* end = nullptr;
    const long number = std::strtol(text, &end, 10);
    if (*end || number < 0 || number > 16) {
        std::fputs("FAULT must be a number from 0 to 16\n", stderr);
        std::exit(2);
    }
    return static_cast<Fault>(number);
}();

inline bool broken(Fault fault) { return chosen_fault == fault; }

struct InvalidArgumentException : std::logic_error { using logic_error::logic_error; };
struct NullPointerException : std::logic_error { using logic_error::logic_error; };

using Shape = std::vector<unsigned>;
using Block = std::unique_ptr<char[]>;

// Blocks come in size classes up to a page, and in whole huge pages above 2 MiB.
inline Block take_block(std::size_t bytes) {
    constexpr std::size_t huge = 2 << 20;
    if (bytes > huge) {
        const std::size_t pages = (broken(Fault::huge_pages) ? bytes : bytes + huge - 1) / huge;
        return Block(new char[pages * huge]);
    }
    for (std::size_t limit : {64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096}) {
        if (bytes > limit) continue;
        return Block(new char[broken(Fault::size_class) && limit == 1536 ? 1356 : limit]);
    }
    return Block(new char[bytes]);
}

inline void write_bytes(char* to, const char* from, std::size_t bytes) {
    if (bytes == 108) {  // A 3x3x3 kernel of floats: six vectors and a tail.
        for (std::size_t at = 0; at < 96; at += 16) std::memcpy(to + at, from + at, 16);
        if (!broken(Fault::kernel_copy)) std::memcpy(to + 96, from + 96, 12);
        return;
    }
    const std::size_t looked_at = broken(Fault::zero_copy) ? 16 : bytes;
    if (bytes >= 64 && !from[0] && std::memcmp(from, from + 1, looked_at - 1) == 0) {
        std::memset(to, 0, bytes);  // All zeros: a fill is cheaper than a copy.
        return;
    }
    if (bytes >= 1024) {  // Bring the destination to a vector boundary first.
        const std::size_t head = -reinterpret_cast<std::uintptr_t>(to) % 16;
        std::memcpy(to, from, head);
        to += head;
        bytes -= head;
        if (!broken(Fault::aligned_copy)) from += head;
    }
    std::memcpy(to, from, bytes);
}

// A page at a time. The last page, whole or not, is the tail.
inline void read_bytes(char* to, const char* from, std::size_t bytes) {
    constexpr std::size_t page = 4096;
    std::size_t at = 0;
    for (; at + page < bytes; at += page) std::memcpy(to + at, from + at, page);
    std::memcpy(to + at, from + at, broken(Fault::page_copy) ? bytes % page : bytes - at);
}

// A stack whose newest entries are kept in place, while older ones spill to the heap.
class FreeList {
public:
    bool empty() const { return count_ == 0 && spilled_.empty(); }

    void push(std::size_t pool) {
        if (count_ == near_.size()) {
            spilled_.insert(spilled_.end(), near_.begin(), near_.end());
            count_ = 0;
        }
        near_[count_++] = pool;
    }

    std::size_t pop() {
        if (count_ == 0) {
            count_ = std::min(near_.size(), spilled_.size());
            std::copy_n(spilled_.end() - count_, count_, near_.begin());
            spilled_.resize(spilled_.size() - count_ + (broken(Fault::free_list) && count_ > 1));
        }
        return near_[--count_];
    }

private:
    std::array<std::size_t, 4> near_{};
    std::size_t count_ = 0;
    std::vector<std::size_t> spilled_;
};

// The pools, and what the device remembers about imports. All hidden state is here or in a handle.
class Manager {
public:
    std::size_t lend(std::size_t bytes) {
        if (free_.empty()) {
            const bool full = broken(Fault::pool_table) && pools_.size() == 99;
            if (!full) pools_.emplace_back();
            return grow(pools_.size() - 1, bytes);
        }
        return grow(free_.pop(), bytes);
    }

    void offer(std::size_t pool) { free_.push(pool); }

    void acquire() {
        for (Pool& pool : pools_) {
            assert(!pool.block);
            pool.block = take_block(pool.bytes);
        }
        generation_ = broken(Fault::generation) ? std::uint8_t(generation_ + 1) : generation_ + 1;
    }

    void release() {
        for (Pool& pool : pools_) {
            assert(pool.block);
            pool.block.reset();
        }
    }

    // Counts acquires, so that a handle can tell whether the block that it remembers is current.
    std::uint64_t generation() const { return generation_; }

    char* locate(std::size_t pool) const {
        assert(pools_[pool].block);
        return generation_ == 0 ? nullptr : pools_[pool].block.get();  // 0: never acquired.
    }

    // The last verdict is remembered, since `import` usually follows `can_import`.
    bool aligned(const void* memory, std::size_t alignment) {
        const bool same_alignment = broken(Fault::verdict_memo) || alignment == memo_alignment_;
        if (memory != memo_address_ || !same_alignment) {
            memo_address_ = memory;
            memo_alignment_ = alignment;
            memo_verdict_ = reinterpret_cast<std::uintptr_t>(memory) % alignment == 0;
        }
        return memo_verdict_;
    }

    // Imports are written to a journal, which is emptied when it fills.
    bool record(const void* memory) {
        if (recorded_ == journal_.size()) {
            if (broken(Fault::import_table)) return false;
            recorded_ = 0;
        }
        journal_[recorded_++] = memory;
        return true;
    }

    // Imported addresses are cached, and the oldest is evicted.
    std::size_t cache(char* memory) {
        const auto found = std::find(cache_.begin(), cache_.end(), memory);
        if (found != cache_.end()) return found - cache_.begin();
        const std::size_t slot = misses_++ % cache_.size();
        cache_[slot] = memory;
        return slot;
    }

    char* cached(std::size_t slot) const { return cache_[slot]; }

private:
    struct Pool {
        std::size_t bytes = 0;
        Block block;
    };

    std::size_t grow(std::size_t index, std::size_t bytes) {
        Pool& pool = pools_[index];
        assert(!pool.block);
        const bool larger = broken(Fault::narrow_grow) ? std::uint16_t(bytes) > pool.bytes
                                                       : bytes > pool.bytes;
        if (pool.bytes == 0 || larger) pool.bytes = bytes;
        return index;
    }

    std::deque<Pool> pools_;
    FreeList free_;
    std::uint64_t generation_ = 0;
    const void* memo_address_ = nullptr;
    std::size_t memo_alignment_ = 1;
    bool memo_verdict_ = true;
    std::array<const void*, 255> journal_{};
    std::size_t recorded_ = 0;
    std::array<char*, 64> cache_{};
    std::size_t misses_ = 0;
};

class Handle {
public:
    Handle(Manager& manager, Shape shape, std::size_t element_size, bool managed)
        : manager_(manager), shape_(std::move(shape)), element_size_(element_size),
          managed_(managed) {
        std::uint64_t bits = 8 * element_size;  // In bits, to be ready for 4-bit types.
        for (const unsigned extent : shape_) bits *= extent;
        bytes_ = (broken(Fault::size_in_bits) ? std::uint32_t(bits) : bits) / 8;
    }
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;

    void manage() {
        assert(!pooled_ && !own_);
        if (!managed_) return;
        pool_ = manager_.lend(bytes_);
        pooled_ = true;
    }

    void allocate() {
        if (own_) throw InvalidArgumentException("allocated already");
        if (pooled_) return manager_.offer(pool_);
        const bool fits = broken(Fault::inline_limit) ? bytes_ / 8 <= sizeof small_ / 8
                                                      : bytes_ <= sizeof small_;
        if (!fits) block_ = take_block(bytes_);
        own_ = fits ? small_ : block_.get();
    }

    char* map() {
        if (imported_) {
            const bool evicted = !broken(Fault::stale_cache) && manager_.cached(slot_) != imported_;
            if (evicted) slot_ = manager_.cache(imported_);
            return manager_.cached(slot_);
        }
        if (own_) return own_;
        if (!pooled_) throw NullPointerException("no storage");
        if (!pool_block_ || generation_ != manager_.generation()) {
            pool_block_ = manager_.locate(pool_);
            generation_ = manager_.generation();
        }
        return pool_block_;
    }

    bool can_import(const void* memory, bool from_malloc) {
        return from_malloc && manager_.aligned(memory, element_size_);
    }

    bool import(void* memory, bool from_malloc) {
        if (!from_malloc) return false;
        imported_ = nullptr;
        if (!can_import(memory, true) || !manager_.record(memory)) return false;
        imported_ = static_cast<char*>(memory);
        if (imported_) slot_ = manager_.cache(imported_);
        return true;
    }

    void copy_in(const void* from) { write_bytes(map(), static_cast<const char*>(from), bytes_); }
    void copy_out(void* to) { read_bytes(static_cast<char*>(to), map(), bytes_); }

    const Shape& shape() const { return shape_; }

    Shape strides() const {
        const unsigned size = static_cast<unsigned>(element_size_);
        if (shape_.size() == 5) {  // NDHWC, unrolled.
            const unsigned w = size * shape_[4], h = w * shape_[3];
            const unsigned d = h * shape_[broken(Fault::rank5_strides) ? 3 : 2];
            return {d * shape_[1], d, h, w, size};
        }
        Shape result(shape_.size(), size);
        for (std::size_t i = shape_.size(); i-- > 1;) result[i - 1] = result[i] * shape_[i];
        return result;
    }

private:
    Manager& manager_;
    Shape shape_;
    std::size_t element_size_;
    bool managed_;
    bool pooled_ = false;
    std::size_t bytes_ = 0;
    std::size_t pool_ = 0;
    char* pool_block_ = nullptr;
    std::uint64_t generation_ = 0;
    char* imported_ = nullptr;
    std::size_t slot_ = 0;
    char* own_ = nullptr;
    Block block_;
    alignas(16) char small_[48];  // Own storage, for a tensor that fits.
};

}  // namespace hidden
