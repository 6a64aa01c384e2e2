// Finds the descriptors that a trace leaves open.
#pragma once

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <vector>

#include "block.hpp"

namespace handlecheck::detail {

class Descriptors {
public:
    Descriptors() {
        rlimit limit{};
        getrlimit(RLIMIT_NOFILE, &limit);
        // A trace may hold hundreds of buffers and handles, each with a descriptor.
        limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, most));
        setrlimit(RLIMIT_NOFILE, &limit);
        getrlimit(RLIMIT_NOFILE, &limit);
        owners_.resize(static_cast<std::size_t>(std::min<rlim_t>(limit.rlim_cur, most)));
        sweep(Owner::process, owners_.size());
    }

    // Says how many descriptors the trace, of so many calls, has left open.
    std::size_t end_trace(std::size_t calls) { return sweep(Owner::ended, reach(calls)); }
    void abandon_trace(std::size_t calls) { sweep(Owner::abandoned, reach(calls)); }

    std::size_t held_by_ended_traces() const { return kept(Owner::ended) + closed_leaks_; }

private:
    enum class Owner : unsigned char { nobody, process, ended, abandoned };

    static constexpr std::size_t most = 1 << 14, margin = 16;
    // A global may hold a descriptor that its trace left open. Past so many, they are closed.
    static constexpr std::size_t keep_limit = 256;

    std::size_t& kept(Owner owner) { return kept_[static_cast<int>(owner)]; }
    std::size_t kept(Owner owner) const { return kept_[static_cast<int>(owner)]; }

    // The system hands out the lowest free number, so a short trace cannot get far up.
    std::size_t reach(std::size_t calls) const { return highest_kept_ + margin + 2 * calls; }

    std::size_t sweep(Owner finder, std::size_t wanted) {
        std::size_t found = 0;
        highest_kept_ = 0;
        for (std::size_t from = 0; from < std::min(wanted, owners_.size());) {
            const std::size_t count =
                std::min({wanted - from, owners_.size() - from, std::size(polled_)});
            for (std::size_t i = 0; i < count; ++i) polled_[i] = {static_cast<int>(from + i), 0, 0};
            while (poll(polled_, static_cast<nfds_t>(count), 0) < 0 && errno == EINTR) continue;
            for (std::size_t i = 0; i < count; ++i, ++from) {
                const bool open = !(polled_[i].revents & POLLNVAL);
                if (open && from + margin / 2 > wanted) wanted = from + 4 * margin;
                found += update(from, open, finder);
            }
        }
        return found;
    }

    // Says whether the descriptor is newly open.
    bool update(std::size_t descriptor, bool open, Owner finder) {
        Owner& owner = owners_[descriptor];
        const bool fresh = open && owner == Owner::nobody;
        if (!open && owner != Owner::nobody) {
            --kept(std::exchange(owner, Owner::nobody));
        } else if (fresh && (finder == Owner::process || kept(finder) < keep_limit)) {
            ++kept(owner = finder);
        } else if (fresh) {
            close(static_cast<int>(descriptor));
            if (finder == Owner::ended) ++closed_leaks_;
        }
        if (owner == Owner::ended || owner == Owner::abandoned) highest_kept_ = descriptor;
        return fresh;
    }

    std::vector<Owner> owners_;
    pollfd polled_[256];
    std::size_t kept_[4] = {}, highest_kept_ = 0, closed_leaks_ = 0;
};

}  // namespace handlecheck::detail
