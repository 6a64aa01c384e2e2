// The `handle` family for a class of your own. Write an adapter and call serve_handles<Adapter>().
//
// One adapter is constructed for each trace, so it is the place for the memory manager. It needs:
//
//     using Handle = YourClass;
//     std::unique_ptr<Handle> create(const Description&, Kind);
//     const void* map(Handle&);
//
// Each of these that it has, as a public member that is not overloaded, is offered as well:
//
//     void acquire();                 void release();
//     void manage(Handle&);           void allocate(Handle&);
//     void unmap(Handle&);            void unimport(Handle&);
//     bool import_memory(Handle&, void*, Source);
//     bool can_import(Handle&, void*, Source);
//     unsigned import_flags(Handle&);
//     void copy_in(Handle&, const void*);
//     void copy_out(Handle&, void*);
//     Shape shape(Handle&);           Shape strides(Handle&);
//     const Handle* parent(Handle&);
//     std::unique_ptr<Handle> decorate(Handle&, const Description&);
//     std::unique_ptr<Handle> subtensor(Handle&, const Shape& shape, const Shape& origin);
//
// A shared_ptr will do wherever a unique_ptr is shown.
#pragma once

#include "driver.hpp"

namespace handlecheck {

enum class Kind { managed, importable };
enum class Source { undefined, malloc, dmabuf, dmabuf_protected };

inline Kind kind(Text word) {
    if (word == "managed") return Kind::managed;
    if (word == "importable") return Kind::importable;
    reject("no kind", word);
}

inline Source source(Text word) {
    if (word == "malloc") return Source::malloc;
    if (word == "dmabuf") return Source::dmabuf;
    if (word == "dmabuf-protected") return Source::dmabuf_protected;
    if (word == "undefined") return Source::undefined;
    reject("no source", word);
}

namespace detail {

template <class Adapter>
class HandleWorld {
public:
    static Operations<HandleWorld> operations() {
        Operations<HandleWorld> table{{"new", &HandleWorld::create},
                                      {"map", &HandleWorld::map},
                                      {"destroy", &HandleWorld::destroy}};
        // `member` is detected by name alone, so a wrong signature fails to compile.
#define HANDLECHECK_OFFER(name, member)                                                          \
    if constexpr (accepts([](auto* adapter) -> decltype(                                         \
                              &std::remove_pointer_t<decltype(adapter)>::member) { return {}; })) \
    table.push_back({name, &HandleWorld::member})
        HANDLECHECK_OFFER("manage", manage);
        HANDLECHECK_OFFER("allocate", allocate);
        HANDLECHECK_OFFER("acquire", acquire);
        HANDLECHECK_OFFER("release", release);
        HANDLECHECK_OFFER("unmap", unmap);
        HANDLECHECK_OFFER("import", import_memory);
        HANDLECHECK_OFFER("can_import", can_import);
        HANDLECHECK_OFFER("import_flags", import_flags);
        HANDLECHECK_OFFER("unimport", unimport);
        HANDLECHECK_OFFER("copy_in", copy_in);
        HANDLECHECK_OFFER("copy_out", copy_out);
        HANDLECHECK_OFFER("decorate", decorate);
        HANDLECHECK_OFFER("subtensor", subtensor);
        HANDLECHECK_OFFER("parent", parent);
        HANDLECHECK_OFFER("shape", shape);
        HANDLECHECK_OFFER("strides", strides);
#undef HANDLECHECK_OFFER
        return table;
    }

private:
    using Handle = typename Adapter::Handle;

    struct Entry {
        std::shared_ptr<Handle> handle;
        Description description;
    };

    template <class Probe>
    static constexpr bool accepts(Probe) {
        return std::is_invocable_v<Probe, Adapter*>;
    }

    static Reply numbers_reply(const Shape& values, char separator) {
        return list_reply(values, [](unsigned value) { return std::to_string(value); }, separator);
    }

    Entry& entry(const Request& request) { return handles_[request.word(1)]; }
    Handle& handle(const Request& request) { return *entry(request).handle; }

    Reply keep(const Request& request, std::shared_ptr<Handle> made, Description tensor) {
        if (!made) return "null";
        handles_.add(request.word(1), {std::move(made), std::move(tensor)});
        return "ok";
    }

    Reply create(const Request& request) {
        const Description tensor = description(request);
        const Kind chosen = kind(request.find("kind").value_or("managed"));
        return keep(request, adapter_.create(tensor, chosen), tensor);
    }

    Reply decorate(const Request& request) {
        const Description tensor = description(request);
        Handle& whole = *handles_[request.value("of")].handle;
        return keep(request, adapter_.decorate(whole, tensor), tensor);
    }

    Reply subtensor(const Request& request) {
        const Entry& whole = handles_[request.value("of")];
        Description tensor = whole.description;
        tensor.shape = numbers<unsigned>(request.value("shape"), 'x');
        const Shape origin = numbers<unsigned>(request.value("origin"));
        if (origin.size() != tensor.shape.size()) {
            reject("the shape's rank differs from that of origin", request.value("origin"));
        }
        return keep(request, adapter_.subtensor(*whole.handle, tensor.shape, origin), tensor);
    }

    Reply destroy(const Request& request) { return handles_.destroy(request.word(1)), "ok"; }
    Reply acquire(const Request&) { return adapter_.acquire(), "ok"; }
    Reply release(const Request&) { return adapter_.release(), "ok"; }
    Reply manage(const Request& request) { return adapter_.manage(handle(request)), "ok"; }
    Reply allocate(const Request& request) { return adapter_.allocate(handle(request)), "ok"; }
    Reply unmap(const Request& request) { return adapter_.unmap(handle(request)), "ok"; }
    Reply unimport(const Request& request) { return adapter_.unimport(handle(request)), "ok"; }

    Reply map(const Request& request) {
        const auto& [mapped, tensor] = entry(request);
        return address_reply(adapter_.map(*mapped), tensor.bytes(), tensor.element_size);
    }

    Reply import_memory(const Request& request) {
        return flag_reply(adapter_.import_memory(handle(request), address(request.word(2)),
                                                 source(request.word(3))));
    }

    Reply can_import(const Request& request) {
        return flag_reply(adapter_.can_import(handle(request), address(request.word(2)),
                                              source(request.word(3))));
    }

    Reply import_flags(const Request& request) {
        return std::to_string(adapter_.import_flags(handle(request)));
    }

    // Both copies use a tracked block of exactly the tensor's size, whose guards catch a long one.
    Reply copy_in(const Request& request) {
        const auto& [target, tensor] = entry(request);
        const Bytes bytes = from_hex(request.word(2));
        if (bytes.size() != tensor.bytes()) reject("not the tensor's size:", request.word(2));
        adapter_.copy_in(*target, bytes.data());
        return "ok";
    }

    Reply copy_out(const Request& request) {
        const auto& [origin, tensor] = entry(request);
        Bytes bytes(tensor.bytes());
        adapter_.copy_out(*origin, bytes.data());
        return hex_reply(bytes);
    }

    Reply parent(const Request& request) {
        const Handle* found = adapter_.parent(handle(request));
        if (!found) return "null";
        return handles_.name_of([&](const Entry& other) { return other.handle.get() == found; })
            .value_or("wild");
    }

    Reply shape(const Request& request) {
        return numbers_reply(adapter_.shape(handle(request)), 'x');
    }

    Reply strides(const Request& request) {
        return numbers_reply(adapter_.strides(handle(request)), ',');
    }

    Adapter adapter_{};  // First, so that the manager outlives the handles.
    Objects<Entry> handles_;
};

}  // namespace detail

template <class Adapter>
[[noreturn]] void serve_handles(const Options& options = {}) {
    serve("handle", detail::HandleWorld<Adapter>::operations(),
          {"uint8", "float16", "int32", "float32", "int64"}, options);
}

}  // namespace handlecheck
