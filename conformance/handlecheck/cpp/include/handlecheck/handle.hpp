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
//     bool import_memory(Handle&, void*, Source);    // For dma-buf, it points at a descriptor.
//     bool can_import(Handle&, void*, Source);
//     unsigned import_flags(Handle&);
//     void copy_in(Handle&, const void*);            void copy_out(Handle&, void*);
//     void device_write(Handle&, const void*);       void device_read(Handle&, void*);
//     Shape shape(Handle&);                          Shape strides(Handle&);
//     const Handle* parent(Handle&);
//     std::unique_ptr<Handle> decorate(Handle&, const Description&);
//     std::unique_ptr<Handle> subtensor(Handle&, const Shape& shape, const Shape& origin);
//     unsigned factory_flags(wire::Side);            bool capability(wire::Capability);
//     int make_dmabuf(std::size_t size);             // A caller's buffer, in place of a memfd.
//
// A shared_ptr will do wherever a unique_ptr is shown, and strides may be of any integer type.
// To refuse a call by status, return false from a member shown as void, or throw wire::Refused{}.
#pragma once

#include "driver.hpp"

namespace handlecheck {

enum class Kind { managed, importable };
enum class Source { undefined, malloc, dmabuf, dmabuf_protected };

inline Kind kind(Text word) { return wire::choice<Kind>(word, {"managed", "importable"}); }

inline Source source(Text word) {
    return wire::choice<Source>(word, {"undefined", "malloc", "dmabuf", "dmabuf-protected"});
}

namespace wire {

enum class Side { import_side, export_side };
enum class Capability {
    subtensors,
    map_unmap,
    in_place,
    padding_required,
    fallback_import_disabled
};

template <>
struct Argument<Kind> {
    static Kind read(Call& call) { return kind(call.word()); }
};

template <>
struct Argument<Source> {
    static Source read(Call& call) { return source(call.word()); }
};

template <>
struct Argument<Side> {
    static Side read(Call& call) { return choice<Side>(call.word(), {"import", "export"}); }
};

template <>
struct Argument<Capability> {
    static Capability read(Call& call) {
        return choice<Capability>(call.word(), {"subtensors", "map-unmap", "in-place",
                                                "padding-required", "fallback-import-disabled"});
    }
};

}  // namespace wire

namespace detail {

template <class Function>
wire::Status status_of(Function function) {
    using wire::Status;
    using Result = decltype(function());
    if constexpr (std::is_same_v<Result, Status>) return function();
    else if constexpr (std::is_same_v<Result, bool>) return function() ? Status::ok : Status::error;
    else return void(function()), Status::ok;
}

template <class Handle, class Made>
std::shared_ptr<Handle> shared(Made made) {
    const Untracked untracked;
    return std::shared_ptr<Handle>(std::move(made));
}

template <class Adapter, class Probe>
constexpr bool compiles(Probe) {
    return std::is_invocable_v<Probe, Adapter*>;
}

// A member is detected by name alone, so a wrong signature fails to compile. It is called through
// a lambda, so it may take a base class, or give a type that converts.
#define HANDLECHECK_OFFER(usage, member, ...)                                                     \
    if constexpr (compiles<Adapter>([](auto* adapter) -> decltype(                                \
                      &std::remove_pointer_t<decltype(adapter)>::member) { return {}; }))         \
    table.push_back({usage, __VA_ARGS__})
#define HANDLECHECK_STATUS(call) return status_of([&] { return call; })

template <class Adapter>
Operations<Adapter> handle_operations(const Options& options) {
    using A = Adapter;
    using H = typename Adapter::Handle;
    Operations<Adapter> table{
        {"new kind=managed",
         [](A& a, const Description& tensor, Kind k) { return shared<H>(a.create(tensor, k)); }},
        {"map", [](A& a, H& h) -> const void* { return a.map(h); }},
        {"destroy"}};
    HANDLECHECK_OFFER("manage", manage, [](A& a, H& h) { HANDLECHECK_STATUS(a.manage(h)); });
    HANDLECHECK_OFFER("allocate", allocate, [](A& a, H& h) { HANDLECHECK_STATUS(a.allocate(h)); });
    HANDLECHECK_OFFER("acquire", acquire, [](A& a) { HANDLECHECK_STATUS(a.acquire()); });
    HANDLECHECK_OFFER("release", release, [](A& a) { HANDLECHECK_STATUS(a.release()); });
    HANDLECHECK_OFFER("unmap", unmap, [](A& a, H& h) { HANDLECHECK_STATUS(a.unmap(h)); });
    HANDLECHECK_OFFER("import", import_memory, [](A& a, H& h, void* memory, Source from) -> bool {
        return a.import_memory(h, memory, from);
    });
    HANDLECHECK_OFFER("can_import", can_import, [](A& a, H& h, void* memory, Source from) -> bool {
        return a.can_import(h, memory, from);
    });
    HANDLECHECK_OFFER("import_flags", import_flags, [](A& a, H& h) { return +a.import_flags(h); });
    HANDLECHECK_OFFER("unimport", unimport, [](A& a, H& h) { HANDLECHECK_STATUS(a.unimport(h)); });
    HANDLECHECK_OFFER("copy_in", copy_in, [](A& a, H& h, wire::TensorInput bytes) {
        HANDLECHECK_STATUS(a.copy_in(h, static_cast<const unsigned char*>(bytes.data)));
    });
    HANDLECHECK_OFFER("copy_out", copy_out, [](A& a, H& h, wire::TensorOutput bytes) {
        HANDLECHECK_STATUS(a.copy_out(h, static_cast<unsigned char*>(bytes.data)));
    });
    HANDLECHECK_OFFER("device_write", device_write, [](A& a, H& h, wire::TensorInput bytes) {
        HANDLECHECK_STATUS(a.device_write(h, bytes.data));
    });
    HANDLECHECK_OFFER("device_read", device_read, [](A& a, H& h, wire::TensorOutput bytes) {
        HANDLECHECK_STATUS(a.device_read(h, bytes.data));
    });
    HANDLECHECK_OFFER("decorate of", decorate, [](A& a, H& whole, const Description& tensor) {
        return shared<H>(a.decorate(whole, tensor));
    });
    HANDLECHECK_OFFER("subtensor of shape origin=", subtensor,
                      [](A& a, H& whole, const Shape& shape, const Shape& origin) {
                          if (origin.size() != shape.size()) reject("another rank in", "origin");
                          return shared<H>(a.subtensor(whole, shape, origin));
                      });
    HANDLECHECK_OFFER("parent", parent, [](A& a, H& h) -> const H* { return a.parent(h); });
    HANDLECHECK_OFFER("shape", shape, [](A& a, H& h) -> Shape { return a.shape(h); });
    HANDLECHECK_OFFER("strides", strides, [](A& a, H& h) { return numbers_reply(a.strides(h)); });
    HANDLECHECK_OFFER("factory_flags", factory_flags, &A::factory_flags);
    HANDLECHECK_OFFER("capability", capability, &A::capability);
    HANDLECHECK_OFFER("make_dmabuf", make_dmabuf, &A::make_dmabuf);
    if (options.adds("kept")) {
        // Two of the owners are the driver's: the handle's name, and this parameter.
        table.push_back(
            {"kept", [](const std::shared_ptr<H>& view) { return view.use_count() > 2; }});
    }
    return table;
}

#undef HANDLECHECK_STATUS
#undef HANDLECHECK_OFFER

}  // namespace detail

// `own` adds operations to the family, or replaces some of it: see operation.hpp.
template <class Adapter>
[[noreturn]] void serve_handles(const Options& options = {}, const Operations<Adapter>& own = {}) {
    Operations<Adapter> operations = detail::handle_operations<Adapter>(options);
    for (const auto& operation : own) operations.push_back(operation);
    serve("handle", operations, options);
}

}  // namespace handlecheck
