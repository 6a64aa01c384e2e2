// Receives the calls that -fsanitize-coverage puts in the implementation, and answers `feedback`.
// The counters are not locked: threads that race may lose a count, and nothing worse.
#pragma once

#include <utility>

#include "../request.hpp"
#include "watching.hpp"

namespace handlecheck::detail {

// Plain arrays and built-in operations only: a library function might be instrumented itself.
class Feedback {
public:
    static inline bool instrumented = false;

    static void start_trace() { ++trace; }
    static void start_call() { previous = 0; }

    HANDLECHECK_BARE static void on_edge(const void* code) {
        instrumented = true;
        if (!implementation_runs()) return;
        const unsigned here = slot_of(code);
        Counter& counter = counters[here ^ previous];
        previous = here >> 1;
        if (counter.trace != trace) counter.trace = trace, counter.count = 0;
        // A count's class is its length in bits, so it changes at each power of two.
        const std::uint32_t count = ++counter.count;
        if ((count & (count - 1)) || (counter.classes & count)) return;
        counter.classes |= count;
        ++(count == 1 ? new_features : new_counts);
    }

    HANDLECHECK_BARE static void on_comparison(const void* code, std::uint64_t left,
                                               std::uint64_t right, bool left_is_constant) {
        if (!implementation_runs()) return;
        Site& site = sites[slot_of(code)];
        const unsigned char order = left < right ? 1 : left == right ? 2 : 4;
        // The search tries a constant first on the trace that reached its comparison.
        if (left_is_constant && !site.orders && !constants.add(left)) constants.repeat(left);
        if (!(site.orders & order)) {
            site.orders |= order;
            ++new_features;
        }
        if (left_is_constant) {
            constants.add(left);
        } else if (site.operands < operands_per_site && (left | right) < pointers_start) {
            if (operands.add(left)) ++site.operands;
            if (operands.add(right)) ++site.operands;
        }
    }

    // `cases` holds their number, their width, and then the values.
    HANDLECHECK_BARE static void on_switch(const std::uint64_t* cases) {
        if (!implementation_runs()) return;
        for (std::uint64_t i = 0; i < cases[0]; ++i) constants.add(cases[2 + i]);
    }

    static Reply report() {
        std::size_t room = numbers_per_reply;
        Reply reply = "edges=" + std::to_string(std::exchange(new_features, 0));
        reply += " counts=" + std::to_string(std::exchange(new_counts, 0));
        reply += " values=" + constants.take(room);
        return reply + " operands=" + operands.take(room);
    }

private:
    static constexpr unsigned slot_bits = 16, operands_per_site = 16, numbers_per_reply = 256;
    static constexpr std::uint64_t pointers_start = std::uint64_t{1} << 33;

    struct Counter {
        std::uint32_t trace, count, classes;
    };

    struct Site {
        unsigned char orders, operands;
    };

    // A set that remembers the order of arrival.
    struct Values {
        static constexpr unsigned bits = 14, capacity = 1 << (bits - 1);
        std::uint64_t table[1 << bits];  // Each value plus one, so that 0 is a free slot.
        std::uint64_t arrived[capacity];
        unsigned size, reported;

        HANDLECHECK_BARE bool add(std::uint64_t value) {
            const unsigned place = size;
            if (place >= capacity || value + 1 == 0) return false;
            for (unsigned slot = hash(value, bits); table[slot] != value + 1;
                 slot = (slot + 1) % (1 << bits)) {
                if (table[slot]) continue;
                table[slot] = value + 1;
                arrived[place] = value;
                size = place + 1;
                return true;
            }
            return false;
        }

        HANDLECHECK_BARE void repeat(std::uint64_t value) {
            const unsigned place = size;
            if (place >= capacity / 2) return;  // The rest is kept for new values.
            arrived[place] = value;
            size = place + 1;
        }

        std::string take(std::size_t& room) {
            std::string text;
            for (; reported < size && room > 0; --room) {
                if (!text.empty()) text += ',';
                text += std::to_string(arrived[reported++]);
            }
            return text;
        }
    };

    HANDLECHECK_BARE static unsigned hash(std::uint64_t value, unsigned bits) {
        return static_cast<unsigned>(value * 0x9e3779b97f4a7c15u >> (64 - bits));
    }

    // Relative to the program, so that the same places collide on every run.
    HANDLECHECK_BARE static unsigned slot_of(const void* code) {
        return hash(
            reinterpret_cast<std::uintptr_t>(code) - reinterpret_cast<std::uintptr_t>(&trace),
            slot_bits);
    }

    static inline Counter counters[1 << slot_bits];
    static inline Site sites[1 << slot_bits];
    static inline Values constants, operands;
    static inline std::uint32_t trace = 0, previous = 0, new_features = 0, new_counts = 0;
};

}  // namespace handlecheck::detail

#define HANDLECHECK_CALLBACK(name) extern "C" HANDLECHECK_EXPORTED void __sanitizer_cov_trace_##name
#define HANDLECHECK_COMPARISONS(bytes, Value)                                                  \
    HANDLECHECK_CALLBACK(cmp##bytes)(Value left, Value right) {                                \
        handlecheck::detail::Feedback::on_comparison(__builtin_return_address(0), left, right, \
                                                     false);                                   \
    }                                                                                          \
    HANDLECHECK_CALLBACK(const_cmp##bytes)(Value left, Value right) {                          \
        handlecheck::detail::Feedback::on_comparison(__builtin_return_address(0), left, right, \
                                                     true);                                    \
    }

HANDLECHECK_CALLBACK(pc)() { handlecheck::detail::Feedback::on_edge(__builtin_return_address(0)); }
HANDLECHECK_COMPARISONS(1, std::uint8_t)
HANDLECHECK_COMPARISONS(2, std::uint16_t)
HANDLECHECK_COMPARISONS(4, std::uint32_t)
HANDLECHECK_COMPARISONS(8, std::uint64_t)
HANDLECHECK_CALLBACK(cmpf)(float, float) {}
HANDLECHECK_CALLBACK(cmpd)(double, double) {}
HANDLECHECK_CALLBACK(switch)(std::uint64_t, void* cases) {
    handlecheck::detail::Feedback::on_switch(static_cast<std::uint64_t*>(cases));
}

#undef HANDLECHECK_COMPARISONS
#undef HANDLECHECK_CALLBACK
