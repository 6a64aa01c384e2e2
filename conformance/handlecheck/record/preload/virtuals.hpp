// Replacing a class's virtual functions, given one of its objects and no header (Itanium ABI).
// The class's table is changed in place, so its objects, their casts and RTTI stay as they were.
#pragma once

#include <sys/mman.h>

#include <handlecheck/process.hpp>
#include <map>

#include "log.hpp"

namespace handlecheck::recorder {

// The position of a virtual function in its table.
template <class Member>
std::size_t slot_of(Member member) {
    std::uintptr_t offset;  // In bytes. Some platforms add 1, which the division drops.
    std::memcpy(&offset, &member, sizeof offset);
    return offset / sizeof(void*);
}

class Virtuals {
public:
    template <class Function>
    void replace(const void* object, std::size_t slot, Function* hook) {
        void** entry = entry_of(object, slot);
        const std::lock_guard lock(mutex);
        if (*entry == reinterpret_cast<void*>(hook)) return;
        const std::uintptr_t page = detail::page_size();
        void* start = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(entry) & -page);
        // Code may share the page.
        if (mprotect(start, page, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
            return events.write("unseen protected");
        }
        if (!originals_) originals_ = new Originals;
        (*originals_)[entry] = *entry;
        __atomic_store_n(entry, reinterpret_cast<void*>(hook), __ATOMIC_RELEASE);
    }

    template <class Function>
    Function* original(const void* object, std::size_t slot) {
        const std::lock_guard lock(mutex);
        return reinterpret_cast<Function*>(originals_->at(entry_of(object, slot)));
    }

    std::mutex mutex;

private:
    using Originals = std::map<void**, void*>;

    static void** entry_of(const void* object, std::size_t slot) {
        return *static_cast<void** const*>(object) + slot;
    }

    Originals* originals_ = nullptr;
};

inline Virtuals virtuals;

}  // namespace handlecheck::recorder
