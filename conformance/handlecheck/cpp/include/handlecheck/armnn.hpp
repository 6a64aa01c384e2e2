// The `handle` family for any armnn::ITensorHandle. Say how to make a handle and its manager:
//
//     struct Backend {  // One for each trace and memory manager.
//         std::unique_ptr<armnn::ITensorHandle> create(const armnn::TensorInfo&, bool managed);
//         void acquire();
//         void release();
//
//         // Optional:
//         armnn::ITensorHandleFactory& factory();         // Offers `subtensor`.
//         armnn::ITensorHandleFactory& import_factory();  // If another makes importable handles.
//         void device_write(armnn::ITensorHandle&, const void*);  // As a workload would.
//         void device_read(armnn::ITensorHandle&, void*);
//         int make_dmabuf(std::size_t size);              // If a memfd will not do.
//     };
//     int main() { handlecheck::serve_armnn<Backend>(handlecheck::all_of_armnn()); }
#pragma once

// Up to 19.11 the header was private.
#if __has_include(<backendsCommon/ITensorHandle.hpp>)
#include <backendsCommon/ITensorHandle.hpp>
#else
#include <armnn/backends/ITensorHandle.hpp>
#endif

#include <map>

#include "armnn_types.hpp"

namespace handlecheck {
namespace detail {

// What only some releases have.
template <class Handle>
using CanBeImported = decltype(&Handle::CanBeImported);
template <class Handle>
using Unimport = decltype(&Handle::Unimport);
template <class Handle>
using Decorate = decltype(&Handle::DecorateTensorHandle);

// What only some backends have.
template <class Backend>
using Factory = decltype(&Backend::factory);
template <class Backend>
using ImportFactory = decltype(&Backend::import_factory);
template <class Backend>
using DeviceWrite = decltype(&Backend::device_write);
template <class Backend>
using DeviceRead = decltype(&Backend::device_read);
template <class Backend>
using MakeDmabuf = decltype(&Backend::make_dmabuf);

template <class Backend, class Interface = armnn::ITensorHandle>
struct ArmnnAdapter {
    using Handle = Interface;

    auto create(const Description& tensor, Kind chosen) {
        return noting_kind(backend.create(to_armnn(tensor), chosen == Kind::managed), chosen);
    }
    void acquire() { backend.acquire(); }
    void release() { backend.release(); }
    void manage(Handle& handle) { handle.Manage(); }
    void allocate(Handle& handle) { handle.Allocate(); }
    const void* map(const Handle& handle) { return handle.Map(true); }
    void unmap(const Handle& handle) { handle.Unmap(); }
    unsigned import_flags(Handle& handle) { return handle.GetImportFlags(); }
    void copy_in(Handle& handle, const void* bytes) { handle.CopyInFrom(bytes); }
    void copy_out(Handle& handle, void* bytes) { handle.CopyOutTo(bytes); }
    Shape shape(Handle& handle) { return from_armnn(handle.GetShape()); }
    const Handle* parent(Handle& handle) { return handle.GetParent(); }

    Shape strides(Handle& handle) {
        const armnn::TensorShape steps = handle.GetStrides();
        return is_scalar(handle.GetShape()) ? Shape() : from_armnn(steps);
    }

    bool import_memory(Handle& handle, void* memory, Source from) {
        return handle.Import(memory, to_armnn(from));
    }

    auto& factory_of([[maybe_unused]] Kind kind) {
        if constexpr (has<ImportFactory, Backend>) {
            if (kind == Kind::importable) return backend.import_factory();
        }
        return backend.factory();
    }

    // A factory casts a parent down to its own class, so a view must come from the parent's.
    auto view_of(Handle& whole, const Shape& extents, const Shape& origin) {
        if (origin.size() != extents.size()) reject("another rank in", "origin");
        const auto found = kinds.find(&whole);
        const Kind kind = found != kinds.end() ? found->second : Kind::managed;
        auto view = factory_of(kind).CreateSubTensorHandle(whole, to_armnn(extents), origin.data());
        return noting_kind(std::move(view), kind);
    }

    template <class Owner>
    Owner noting_kind(Owner made, Kind kind) {
        const Untracked untracked;
        kinds[made.get()] = kind;
        return made;
    }

    Backend backend{};
    std::map<const void*, Kind> kinds;
};

// These are lambdas in a template, so that a call which is missing is never compiled.
template <class Backend, class Handle, class Adapter = ArmnnAdapter<Backend, Handle>>
void add_optional_operations(Operations<Adapter>& table) {
    if constexpr (has<CanBeImported, Handle>) {
        table.push_back({"can_import", [](Handle& handle, void* memory, Source from) {
                             return handle.CanBeImported(memory, to_armnn(from));
                         }});
    }
    if constexpr (has<Unimport, Handle>) {
        table.push_back({"unimport", [](Handle& handle) { handle.Unimport(); }});
    }
    if constexpr (has<Decorate, Handle>) {
        table.push_back({"decorate of", [](Handle& whole, const Description& tensor) {
                             return shared<Handle>(whole.DecorateTensorHandle(to_armnn(tensor)));
                         }});
    }
    if constexpr (has<Factory, Backend>) {
        table.push_back({"subtensor of shape origin=",
                         [](Adapter& adapter, Handle& whole, Shape extents, Shape origin) {
                             return shared<Handle>(adapter.view_of(whole, extents, origin));
                         }});
    }
    if constexpr (has<DeviceWrite, Backend>) {
        table.push_back({"device_write",
                         [](Adapter& adapter, Handle& handle, wire::TensorInput bytes) {
                             adapter.backend.device_write(handle, bytes.data);
                         }});
    }
    if constexpr (has<DeviceRead, Backend>) {
        table.push_back({"device_read",
                         [](Adapter& adapter, Handle& handle, wire::TensorOutput bytes) {
                             adapter.backend.device_read(handle, bytes.data);
                         }});
    }
    if constexpr (has<MakeDmabuf, Backend>) {
        table.push_back({"make_dmabuf", [](Adapter& adapter, std::size_t size) {
                             return adapter.backend.make_dmabuf(size);
                         }});
    }
}

}  // namespace detail

template <class Backend, class Interface = armnn::ITensorHandle>
using ArmnnOperations = Operations<detail::ArmnnAdapter<Backend, Interface>>;

// Offers every data type of this release, scalars, several memory managers, and `kept`.
inline Options all_of_armnn() {
    using namespace detail;
    Options options;
    for (const NamedDataType& type : data_types) options.with.emplace_back(type.name);
    options.with.push_back("managers");
    if (has<Dimensionality, armnn::TensorShape>) options.with.push_back("scalars");
    if (has<Decorate, armnn::ITensorHandle>) options.with.push_back("kept");
    return options;
}

// `own` adds operations, as in serve_handles.
template <class Backend, class Interface = armnn::ITensorHandle>
[[noreturn]] void serve_armnn(Options options = {},
                              const ArmnnOperations<Backend, Interface>& own = {}) {
    using namespace detail;
    for (const NamedDataType& type : data_types) {
        if (!armnn_data_type(type.dtype)) options.without.emplace_back(type.name);
    }
    if (options.largest == 0) options.largest = armnn_largest;
    ArmnnOperations<Backend, Interface> operations;
    add_optional_operations<Backend, Interface>(operations);
    operations.insert(operations.end(), own.begin(), own.end());
    serve_handles(options, operations);
}

}  // namespace handlecheck
