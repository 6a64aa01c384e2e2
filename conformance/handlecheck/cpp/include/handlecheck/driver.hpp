// The loop that serves the line protocol for any family.
// Only one source file of a program may include this header, or an adapter built on it.
#pragma once

#include <cctype>
#include <type_traits>
#include <typeinfo>

#include "addresses.hpp"
#include "channel.hpp"
#include "hooks.hpp"
#include "objects.hpp"

namespace handlecheck {

struct Options {
    std::string spec = {};                  // The specification that the implementation claims.
    std::vector<std::string> without = {};  // Operations and data types not to offer.

    bool offers(Text name) const {
        return std::find(without.begin(), without.end(), name) == without.end();
    }
};

// A World holds one trace's objects: `trace` constructs it and `end` destroys it.
template <class World>
struct Operation {
    Text name;
    Reply (World::*run)(const Request&);
};

template <class World>
using Operations = std::vector<Operation<World>>;

namespace detail {

// Whether Probe<T> names a type.
template <template <class> class Probe, class T, class = void>
inline constexpr bool has = false;
template <template <class> class Probe, class T>
inline constexpr bool has<Probe, T, std::void_t<Probe<T>>> = true;

// The class of the exception being handled, without namespace or template arguments.
inline std::string exception_name() {
    const std::type_info* type = abi::__cxa_current_exception_type();
    if (!type) return "unknown";
    const std::unique_ptr<char, void (*)(void*)> demangled(
        abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), std::free);
    std::string name;
    int nesting = 0;
    for (const char letter : Text(demangled ? demangled.get() : type->name())) {
        if (letter == '<' || letter == '[') ++nesting;
        else if (letter == '>' || letter == ']') --nesting;
        else if (nesting) continue;
        else if (letter == ':') name.clear();
        else name += std::isalnum(static_cast<unsigned char>(letter)) ? letter : '_';
    }
    return name;
}

struct Watching {
    Watching() { Heap::watching = true; }
    ~Watching() { Heap::watching = false; }
};

// False if something else has taken over `new`, as Valgrind does.
inline bool sees_the_heap() {
    const Watching watching;
    void* (*volatile take)(std::size_t) = ::operator new;
    void* probe = take(1);
    const bool seen = heap().holds_memory();
    ::operator delete(probe);
    return seen;
}

template <class World>
class Session {
public:
    Session(Operations<World> operations, std::vector<Text> dtypes, const Options& options) {
        for (const auto& operation : operations) {
            if (options.offers(operation.name)) operations_.push_back(operation);
        }
        for (const Text dtype : dtypes) {
            if (options.offers(dtype)) dtypes_.push_back(dtype);
        }
    }

    std::string offer() const {
        return "ops=" + list_reply(operations_, [](const auto& entry) { return entry.name; }) +
               " dtypes=" + list_reply(dtypes_, [](Text dtype) { return dtype; });
    }

    Reply answer(const Request& request) {
        if (!world_ && request.operation() != "trace") return "skipped";
        Reply reply;
        try {
            reply = run(request);
        } catch (const Skipped&) {
            reply = "skipped";
        } catch (const Unsupported& refusal) {
            std::fprintf(stderr, "handlecheck driver: %s\n", refusal.reason.c_str());
            reply = "unsupported";
        } catch (...) {
            reply = "throws " + exception_name();
        }
        if (const char* fault = heap().fault()) {
            world_ = nullptr;
            return Reply("fault ") + fault;
        }
        if (reply[0] == '@') remember(request, reply);
        return reply;
    }

private:
    static void remember(const Request& request, Text reply) {
        if (request.size() < 2) return;
        const void* given = address(reply.substr(0, reply.find_first_of("/ ")));
        references[std::string(request.word(1))] = reinterpret_cast<std::uintptr_t>(given);
    }

    // The caller keeps off bytes that are known to be freed or outside their block.
    static void* reachable(Text text, std::size_t size) {
        void* pointer = address(text);
        const auto at = reinterpret_cast<std::uintptr_t>(pointer);
        const auto start = address(text.substr(0, text.find_first_of("+-")));
        const auto block = heap().find(reinterpret_cast<std::uintptr_t>(start));
        if (block && (block->freed || at < block->base || at + size > block->end())) throw Skipped{};
        return pointer;
    }

    Reply run(const Request& request) {
        const Text name = request.operation();
        for (const auto& operation : operations_) {
            if (operation.name != name) continue;
            const auto dtype = request.find("dtype");
            if (dtype && std::find(dtypes_.begin(), dtypes_.end(), *dtype) == dtypes_.end()) {
                reject("no data type", *dtype);
            }
            const Watching watching;
            return (world_->*operation.run)(request);
        }
        if (name == "end") return end();
        if (name == "peek") {
            const std::size_t size = number(request.value("size"));
            return read_bytes(reachable(request.word(1), size), size);
        }
        if (name == "trace") start();
        else if (name == "buffer") make_buffer(request.word(1), request.value("size"));
        else if (name == "poke") poke(request.word(1), request.word(2));
        else if (name == "drop") heap().drop_buffer(buffer_base(request.word(1)));
        else reject("no operation", name);
        return "ok";
    }

    static void poke(Text at, Text hex) { write_bytes(reachable(at, hex.size() / 2), hex); }

    void start() {
        world_ = nullptr;  // An unfinished world is abandoned: its destructors might crash.
        buffers.clear();
        buffer_names.clear();
        references.clear();
        heap().start_trace();
        const Watching watching;
        world_ = new World();
    }

    Reply end() {
        const Watching watching;
        delete std::exchange(world_, nullptr);
        return heap().holds_memory() ? "leak" : "clean";
    }

    static void make_buffer(Text name, Text size) {
        void* base = heap().make_buffer(number(size));
        if (!base) reject("no memory for a buffer of size", size);
        buffers[std::string(name)] = reinterpret_cast<std::uintptr_t>(base);
        buffer_names[reinterpret_cast<std::uintptr_t>(base)] = name;
    }

    Operations<World> operations_;
    std::vector<Text> dtypes_;
    World* world_ = nullptr;
};

}  // namespace detail

// Serves requests until the input ends, then ends the process.
template <class World>
[[noreturn]] void serve(Text family, Operations<World> operations, std::vector<Text> dtypes,
                        const Options& options) {
    detail::Channel channel;
    detail::Session<World> session(std::move(operations), std::move(dtypes), options);
    channel.send("\nhandlecheck 1 family=" + std::string(family) + ' ' + session.offer() +
                 " accepts=references" +
                 (detail::sees_the_heap() ? " observes=heap" : "") +
                 (options.spec.empty() ? "" : " spec=" + options.spec));
    Request request;
    while (const auto line = channel.receive()) {
        request.read(*line);
        if (request.operation() == "trace") channel.flush();
        channel.send(session.answer(request));
    }
    // No static destructors: they might wait for, or trip over, an abandoned world.
    std::fflush(nullptr);
    std::_Exit(0);
}

}  // namespace handlecheck
