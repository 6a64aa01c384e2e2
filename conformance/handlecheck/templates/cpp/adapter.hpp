// Connects a handle class to handlecheck. Point each call at your own class, and delete those that
// it does not have. include/handlecheck/handle.hpp lists all that an adapter can offer.
#pragma once

#include <handlecheck/handle.hpp>

// CMakeLists.txt chooses the folder, which may be an old revision's. Quotes would look here first.
#ifdef IMPLEMENTATION_ON_PATH
#include <tensor_handle.hpp>
#else
#include "tensor_handle.hpp"
#endif

// One adapter is constructed for each trace.
struct Adapter {
    using Handle = TensorHandle;
    using Source = handlecheck::Source;

    MemoryManager manager;

    std::unique_ptr<Handle> create(const handlecheck::Description& tensor, handlecheck::Kind kind) {
        MemoryManager* pools = kind == handlecheck::Kind::managed ? &manager : nullptr;
        return std::make_unique<Handle>(tensor.shape, tensor.element_size, pools);
    }

    void acquire() { manager.acquire(); }
    void release() { manager.release(); }
    void manage(Handle& handle) { handle.manage(); }
    void allocate(Handle& handle) { handle.allocate(); }
    const void* map(Handle& handle) { return handle.map(); }
    void unmap(Handle&) {}
    void unimport(Handle&) {}
    void copy_in(Handle& handle, const void* bytes) { handle.copy_in(bytes); }
    void copy_out(Handle& handle, void* bytes) { handle.copy_out(bytes); }
    handlecheck::Shape shape(Handle& handle) { return handle.shape(); }
    std::vector<std::size_t> strides(Handle& handle) { return handle.strides(); }
    const Handle* parent(Handle&) { return nullptr; }

    unsigned import_flags(Handle&) { return 1; }  // The bit for malloc.

    bool can_import(Handle& handle, void* memory, Source source) {
        return source == Source::malloc && handle.can_import(memory);
    }

    bool import_memory(Handle& handle, void* memory, Source source) {
        return source == Source::malloc && handle.import_memory(memory);
    }
};
