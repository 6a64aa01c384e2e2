// A driver's life: it finds out what it can see, greets, answers until the input ends, and exits.
#pragma once

#include "channel.hpp"
#include "hooks.hpp"
#include "session.hpp"

namespace handlecheck::detail {

// Something else may have taken over an allocator, as Valgrind does, so each is tried.
inline bool sees(void* (*take)(), void (*give)(void*)) {
    void* probe = (Watching(), take());
    const bool seen = tracker->find(address_of(probe)).has_value();
    give(probe);
    return seen;
}

// Starts the tracker, and gives the words of `observes=`.
inline std::vector<Text> start_observing(const Options& options) {
    // In a static program the first throw allocates tables that stay.
    try {
        throw Skipped{};
    } catch (const Skipped&) {
    }
    __atomic_store_n(&tracker, new Tracker, __ATOMIC_RELEASE);
    current_heap = tracker;
    std::vector<Text> seen;
    static void* (*volatile const plain_new)(std::size_t) = ::operator new;
    if (sees([] { return plain_new(1); }, [](void* probe) { ::operator delete(probe); })) {
        seen.push_back("heap");
    }
#ifdef __GLIBC__
    SystemCode::locate();
    static void* (*volatile const plain_malloc)(std::size_t) = std::malloc;
    tracks_malloc = options.offers("malloc");
    tracks_malloc = sees([] { return plain_malloc(1); }, std::free);
    if (tracks_malloc) seen.push_back("malloc");
    tracks_mmap = options.offers("mmap");
    tracks_mmap =
        sees([] { return mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); },
             [](void* probe) { munmap(probe, 1); });
    if (tracks_mmap) seen.push_back("mmap");
#endif
    if (options.offers("descriptors")) seen.push_back("descriptors");
    return seen;
}

inline void check_options(const Options& options) {
    std::string known = "scalars managers kept";
    for (const NamedDataType& type : data_types) (known += ' ') += type.name;
    for (const std::string& word : options.with) {
        bool found = false;
        split(known, ' ', [&](Text each) { found |= each == word; });
        if (found) continue;
        std::fprintf(stderr, "handlecheck driver: Options::with has '%s', which is none of: %s\n",
                     word.c_str(), known.c_str());
        std::exit(2);
    }
}

inline std::string greeting(const Family& family, const Options& options, const Session& session,
                            const std::vector<Text>& seen) {
    std::string text = "handlecheck 1 family=" + std::string(family.name) + ' ' + session.offer();
    const bool sees_heap = !seen.empty() && seen[0] == "heap";
    // Tests that were exported for version 0.1 look for this very word. The last `observes` counts.
    if (sees_heap) text += " observes=heap";
    if (!seen.empty()) text += " observes=" + list_reply(seen, [](Text word) { return word; });
    text += " accepts=references,inspect";
    if (sees_heap && options.offers("failures")) text += ",failures";
    if (session.makes_dmabufs() && options.offers("dmabuf")) text += ",dmabuf";
    if (options.adds("scalars")) text += ",scalars";
    if (options.adds("managers")) text += ",managers";
    if (Feedback::instrumented) text += ",feedback";
    // On a 32-bit machine a larger size cannot even be handed to the adapter.
    const std::size_t largest =
        options.largest || sizeof(void*) > 4 ? options.largest : PTRDIFF_MAX;
    if (largest) text += " largest=" + std::to_string(largest);
    if (!options.spec.empty()) text += " spec=" + options.spec;
    return text;
}

// A normal exit, so that coverage data is written. But a static destructor may wait for, or trip
// over, the objects of an abandoned trace, and that is no finding.
[[noreturn]] inline void exit_cleanly() {
    std::fflush(nullptr);
    for (const int number : {SIGSEGV, SIGBUS, SIGABRT, SIGALRM})
        std::signal(number, [](int) { std::_Exit(0); });
    alarm(2);
    std::exit(0);
}

void serve_family(const Family& family, const Options& options) {
    check_options(options);
    Channel channel;
    const std::vector<Text> seen = start_observing(options);
    Session session(family, options);
    channel.send('\n' + greeting(family, options, session, seen));
    Request request;
    while (const auto line = channel.receive()) {
        request.read(line->substr(0, line->find(" ->")));  // Test vectors carry their outcomes.
        if (request.operation() == "trace") channel.flush();
        channel.send(session.answer(request));
    }
    exit_cleanly();
}

}  // namespace handlecheck::detail
