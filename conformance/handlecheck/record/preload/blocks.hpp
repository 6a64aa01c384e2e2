// The program's heap blocks, by address.
#pragma once

#include <atomic>
#include <map>

#include "log.hpp"

namespace handlecheck::recorder {

// Counts the calls under way on all threads, as an implementation may have workers.
inline std::atomic<int> calls_under_way{0};

class Blocks {
public:
    // Not before this library's constructor: a sanitizer allocates before its locks work.
    bool started = false;

    void* note(void* pointer, std::size_t size) {
        if (!pointer || !started || inside_) return pointer;
        const std::uintptr_t base = address_of(pointer);
        const std::lock_guard lock(*this);
        auto next = table().lower_bound(base);
        if (next != table().begin() && end_of(*std::prev(next)) > base) --next;
        while (next != table().end() && next->first < base + std::max<std::size_t>(size, 1)) {
            next = table().erase(next);
        }
        const State state = calls_under_way > 0 ? State::taken_during_a_call : State::live;
        table().emplace_hint(next, base, Block{size, ++count_, state});
        return pointer;
    }

    // Call this first and free afterwards, or another thread could be given the address between.
    // A block that is `remembered` is known as freed until its memory is handed out again.
    void forget(void* pointer, bool remembered) {
        if (!pointer || !started || inside_) return;
        std::size_t named = 0;
        {
            const std::lock_guard lock(*this);
            const auto found = table().find(address_of(pointer));
            if (found == table().end() || found->second.state == State::freed) return;
            Block& block = found->second;
            if (block.named) named = block.number;
            block.state = State::freed;
            if (!remembered || block.size >= smallest_mapping) table().erase(found);
        }
        if (named) events.write("free " + std::to_string(named));
    }

    // `ADDRESS`, or in a block `ADDRESS:BLOCK:OFFSET:SIZE:STATE`.
    std::string describe(const void* pointer) {
        const std::uintptr_t address = address_of(pointer);
        std::string text = std::to_string(address);
        if (const auto found = name_block_at(address)) {
            const auto& [base, block] = *found;
            const auto state = static_cast<std::size_t>(block.state);
            for (const std::size_t field : {block.number, address - base, block.size, state}) {
                text += ':' + std::to_string(field);
            }
        }
        return text;
    }

    // The thread that holds the lock may allocate, and the table does: that goes unnoted.
    void lock() {
        mutex_.lock();
        inside_ = true;
    }

    void unlock() {
        inside_ = false;
        mutex_.unlock();
    }

private:
    enum class State : char { live, taken_during_a_call, freed };

    struct Block {
        std::size_t size, number;
        State state;
        bool named = false;
    };
    using Entry = std::pair<const std::uintptr_t, Block>;

    // From this size glibc may unmap a freed block, and anything could then take its addresses.
    static constexpr std::size_t smallest_mapping = 128 << 10;

    // Not by `new`, which the program may have replaced with code that takes locks of its own.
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
    using Table = std::map<std::uintptr_t, Block, std::less<>, Malloc<Entry>>;

    static std::uintptr_t address_of(const void* pointer) {
        return reinterpret_cast<std::uintptr_t>(pointer);
    }

    static std::uintptr_t end_of(const Entry& entry) { return entry.first + entry.second.size; }

    Table& table() {
        if (!table_) table_ = new (storage_) Table;
        return *table_;
    }

    std::optional<Entry> name_block_at(std::uintptr_t address) {
        const std::lock_guard lock(*this);
        const auto next = table().upper_bound(address);
        if (next == table().begin() || address > end_of(*std::prev(next))) return std::nullopt;
        std::prev(next)->second.named = true;
        return *std::prev(next);
    }

    static inline thread_local bool inside_ = false;
    std::mutex mutex_;
    alignas(Table) unsigned char storage_[sizeof(Table)] = {};
    Table* table_ = nullptr;
    std::size_t count_ = 0;
};

inline Blocks blocks;

}  // namespace handlecheck::recorder
