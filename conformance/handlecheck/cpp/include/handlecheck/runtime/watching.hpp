// Tells the implementation's doings from the driver's.
#pragma once

#include "../heap.hpp"
#include "attributes.hpp"

namespace handlecheck::detail {

// Set while the implementation runs. Not for each thread, so that its workers are seen too.
inline bool watching = false;

inline void watch(bool on) { __atomic_store_n(&watching, on, __ATOMIC_RELAXED); }

HANDLECHECK_BARE inline bool implementation_runs() {
    return __atomic_load_n(&watching, __ATOMIC_RELAXED) && Untracked::depth == 0;
}

struct Watching {
    Watching() { watch(true); }
    ~Watching() { watch(false); }
};

}  // namespace handlecheck::detail
