// What an allocator can tell the driver's memory tracker.
// Any number of source files may include this header, also in a program that is no driver.
#pragma once

#include <cstddef>
#include <cstdlib>

namespace handlecheck {

// While one of these lives, memory that this thread takes belongs to no trace and is never refused.
class Untracked {
public:
    Untracked() { ++depth; }
    ~Untracked() { --depth; }
    Untracked(const Untracked&) = delete;
    Untracked& operator=(const Untracked&) = delete;

    static inline thread_local int depth = 0;
};

// A driver replaces this with its tracker. Elsewhere it checks nothing.
class Heap {
public:
    // A block with all the tracker's checks, or null.
    virtual void* allocate(std::size_t size, std::size_t alignment) {
        void* memory = nullptr;
        if (alignment < sizeof memory) alignment = sizeof memory;
        return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
    }

    // Frees what `allocate` or malloc gave. A bad free is noted as a fault and frees nothing.
    virtual void deallocate(void* pointer) { std::free(pointer); }

    // Tells of a block that the tracker cannot see: a device's, or a slice of an arena.
    virtual void note_allocation(const void* /* pointer */, std::size_t /* size */) {}

    // Call this before such a block is freed. False means a fault: do not free.
    virtual bool note_release(const void* /* pointer */) { return true; }

protected:
    ~Heap() = default;
};

namespace detail {
struct PlainHeap final : Heap {};
inline PlainHeap plain_heap;
inline Heap* current_heap = &plain_heap;
}  // namespace detail

inline Heap& heap() { return *detail::current_heap; }

}  // namespace handlecheck
