// Receives the calls that -fsanitize-coverage puts in the implementation, and answers `feedback`.
// The counters are not locked: threads that race may lose a count, and nothing worse.
#pragma once

#include <initializer_list>
#include <utility>

#include "../request.hpp"
#include "watching.hpp"

namespace handlecheck::detail {

// Plain arrays and built-in operations only: a library function might be instrumented itself.
class Feedback {
public:
    static inline bool instrumented = false;

    // Measuring takes time, so it pauses while nobody asks.
    static void start_trace() {
        ++trace, rare.size = climbing.size = misses.size = 0;
        is_wanted = ++unasked <= most_unasked;
    }

    // Requests count from 1. Nothing can follow `end`, so it has the number 0 and is not reported.
    static void start_request(std::size_t number) { request = static_cast<std::uint32_t>(number); }
    static void start_call() { previous = 0; }

    HANDLECHECK_BARE static void on_edge(const void* code) {
        instrumented = true;
        if (!is_wanted || !implementation_runs()) return;
        const unsigned here = slot_of(code), slot = here ^ previous;
        Counter& counter = counters[slot];
        previous = here >> 1;
        if (counter.visits.last_trace != trace) counter.count = 0, visit(counter.visits, 4 * slot);
        // A count's class is its length in bits, so it changes at each power of two.
        const std::uint32_t count = ++counter.count;
        if ((count & (count - 1)) || (counter.classes & count)) return;
        counter.classes |= count;
        ++(count == 1 ? new_features : new_counts);
    }

    HANDLECHECK_BARE static void on_comparison(const void* code, std::uint64_t left,
                                               std::uint64_t right, bool left_is_constant) {
        if (!is_wanted || !implementation_runs()) return;
        const unsigned slot = slot_of(code), order = left < right ? 0 : left == right ? 1 : 2;
        Site& site = sites[slot];
        // The search tries a constant first on the trace that reached its comparison.
        if (left_is_constant && !site.orders && !constants.add(left)) constants.repeat(left);
        if (!(site.orders >> order & 1)) {
            site.orders |= 1 << order;
            ++new_features;
        }
        if (site.visits[order].last_trace != trace) {
            visit(site.visits[order], 4 * slot + 1 + order);
            if (request) note_miss(slot, left, right, left_is_constant);
        }
        if (request && !is_often_passed(site)) {
            approach(site, left < right ? right - left : left - right);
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
        if (!is_wanted || !implementation_runs()) return;
        for (std::uint64_t i = 0; i < cases[0]; ++i) constants.add(cases[2 + i]);
    }

    static Reply report() {
        unasked = 0;
        std::size_t room = numbers_per_reply;
        Reply reply = "edges=" + std::to_string(std::exchange(new_features, 0));
        reply += " counts=" + std::to_string(std::exchange(new_counts, 0));
        const unsigned first = constants.reported;
        reply += " values=" + constants.take(room) + " at=";
        for (unsigned i = first; i < constants.reported; ++i) {
            (reply += i > first ? "," : "") += std::to_string(constants.requests[i]);
        }
        reply += " operands=" + operands.take(room) + " rare=";
        for (unsigned i = 0, size = std::exchange(rare.size, 0); i < size; ++i) {
            const Visit& visit = rare.items[i];
            append(reply, {visit.place, visit.traces, visit.request});
        }
        reply += " climbs=";
        for (unsigned i = 0, size = std::exchange(climbing.size, 0); i < size; ++i) {
            Site& site = *climbing.items[i];
            const std::uint64_t gain = site.before - site.closest;
            const std::uint64_t rounds = gain ? site.closest / gain : 0;
            const std::uint32_t span = site.request - site.earlier_request;
            if (!rounds || rounds > most_rounds) continue;
            // After the first few, only a shorter round is news.
            if (site.climbs >= (span <= site.shortest_span + 1 ? 3 : 1) * climbs_per_site) continue;
            if (!site.climbs++ || span < site.shortest_span) site.shortest_span = span;
            append(reply, {std::uint64_t(&site - sites), site.earlier_request, site.request, rounds});
        }
        reply += " misses=";
        for (unsigned i = 0, size = std::exchange(misses.size, 0); i < size; ++i) {
            const Miss& miss = misses.items[i];
            append(reply, {miss.place, miss.wanted, miss.had, miss.request});
        }
        return reply;
    }

private:
    static constexpr unsigned slot_bits = 16, operands_per_site = 16, numbers_per_reply = 256;
    static constexpr unsigned few_traces = 8, climbs_per_site = 4, most_rounds = 100'000;
    static constexpr unsigned most_unasked = 16, widest_near_miss = 1 << 16;
    static constexpr std::uint64_t pointers_start = std::uint64_t{1} << 33;

    struct Visits {
        std::uint32_t last_trace, traces;
    };

    struct Counter {
        Visits visits;
        std::uint32_t count, classes;
    };

    struct Site {
        unsigned char orders, operands, climbs;
        bool is_climbing;
        Visits visits[3];  // For each order of the operands.
        // In one trace: the last two requests that brought the operands closer, how close they
        // were before the last and are now, and how much the one before gained.
        std::uint32_t trace, earlier_request, request;
        std::uint64_t before, closest, last_gain;
        std::uint32_t shortest_span;
        // How often the operands were found another distance apart, far and near, and the last.
        std::uint32_t gaps[2];
        std::uint64_t last_gap;
    };

    struct Miss {
        std::uint32_t place, request;
        std::uint64_t wanted, had;
    };

    struct Visit {
        std::uint32_t place, traces, request;
    };

    template <class Item>
    struct List {
        static constexpr unsigned capacity = 1024;
        Item items[capacity];
        unsigned size;

        HANDLECHECK_BARE void add(const Item& item) {
            const unsigned place = size;
            if (place < capacity) items[place] = item, size = place + 1;
        }
    };

    HANDLECHECK_BARE static void visit(Visits& visits, unsigned place) {
        visits.last_trace = trace;
        if (!request) return;
        const std::uint32_t traces = ++visits.traces;
        if (traces <= few_traces || !(traces & (traces - 1))) rare.add({place, traces, request});
    }

    // What an operand would have had to be, for an order that the comparison has never had.
    HANDLECHECK_BARE static void note_miss(unsigned slot, std::uint64_t left, std::uint64_t right,
                                           bool left_is_constant) {
        Site& site = sites[slot];
        const unsigned order = !(site.orders & 2) ? 1 : !(site.orders & 1) ? 0 : 2;
        const std::uint64_t gap = left - right;
        if (site.orders >> order & 1 || (order == 2 && !left)) return;
        const bool is_near = gap + widest_near_miss <= 2 * widest_near_miss;
        if (!left_is_constant && !(order == 1 && is_near)) return;
        if (site.last_gap == gap) return;
        site.last_gap = gap;
        const std::uint32_t gaps = ++site.gaps[is_near];
        if (gaps > 3 && (gaps & (gaps - 1))) return;
        misses.add({4 * slot + 1 + order, request, left + 1 - order, right});
        if (!left_is_constant) misses.add({4 * slot + 1 + order, request, right, left});
    }

    // Operands that come closer by equal steps are a count and its limit.
    HANDLECHECK_BARE static void approach(Site& site, std::uint64_t gap) {
        if (site.trace != trace) {
            site.trace = trace, site.request = request, site.is_climbing = false;
            site.before = site.closest = gap, site.last_gain = 0;
        }
        if (gap >= site.closest) return;
        if (site.request != request) {
            site.last_gain = site.before - site.closest;
            site.earlier_request = site.request, site.request = request;
            site.before = site.closest;
        }
        site.closest = gap;
        if (site.before - gap == site.last_gain && !site.is_climbing) {
            site.is_climbing = true;
            climbing.add(&site);
        }
    }

    HANDLECHECK_BARE static bool is_often_passed(const Site& site) {
        unsigned usual_orders = 0;
        for (const Visits& each : site.visits) usual_orders += each.traces > few_traces;
        return usual_orders > 1;
    }

    static void append(Reply& reply, std::initializer_list<std::uint64_t> numbers) {
        if (reply.back() != '=') reply += ',';
        for (const std::uint64_t number : numbers) (reply += std::to_string(number)) += ':';
        reply.pop_back();
    }

    // A set that remembers the order of arrival.
    struct Values {
        static constexpr unsigned bits = 14, capacity = 1 << (bits - 1);
        std::uint64_t table[1 << bits];  // Each value plus one, so that 0 is a free slot.
        std::uint64_t arrived[capacity];
        std::uint32_t requests[capacity];
        unsigned size, reported;

        HANDLECHECK_BARE bool add(std::uint64_t value) {
            const unsigned place = size;
            if (place >= capacity || value + 1 == 0) return false;
            for (unsigned slot = hash(value, bits); table[slot] != value + 1;
                 slot = (slot + 1) % (1 << bits)) {
                if (table[slot]) continue;
                table[slot] = value + 1;
                arrived[place] = value, requests[place] = request;
                size = place + 1;
                return true;
            }
            return false;
        }

        HANDLECHECK_BARE void repeat(std::uint64_t value) {
            const unsigned place = size;
            if (place >= capacity / 2) return;  // The rest is kept for new values.
            arrived[place] = value, requests[place] = request;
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
    static inline List<Visit> rare;
    static inline List<Site*> climbing;
    static inline List<Miss> misses;
    static inline std::uint32_t trace = 0, request = 0, previous = 0;
    static inline std::uint32_t new_features = 0, new_counts = 0, unasked = 0;
    static inline bool is_wanted = true;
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
