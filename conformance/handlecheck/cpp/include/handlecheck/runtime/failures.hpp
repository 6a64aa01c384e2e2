// Which allocations the operation `fail` has asked to refuse.
#pragma once

#include <atomic>
#include <cstdint>

#include "watching.hpp"

namespace handlecheck::detail {

class Failures {
public:
    // Of the allocations of `size` bytes or more, refuses the nth, or all if that is 0.
    void start(std::size_t size, std::size_t nth) {
        nth_ = nth;
        count_ = 0;
        refused_ = false;
        size_ = size;
    }

    void stop() { size_ = never; }

    bool refuses(std::size_t size) {
        if (size_ == never || size < size_ || !implementation_runs()) return false;
        if (nth_ && ++count_ != nth_) return false;
        return refused_ = true;
    }

    // Whether one was refused since this was last asked.
    bool take_refusal() { return size_ != never && refused_.exchange(false); }
    bool refuses_all() const { return size_ != never && nth_ == 0; }

private:
    static constexpr std::size_t never = SIZE_MAX;

    std::atomic<std::size_t> size_{never}, nth_{0}, count_{0};
    std::atomic<bool> refused_{false};
};

inline Failures failures;

}  // namespace handlecheck::detail
