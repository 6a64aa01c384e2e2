// The `handle` family for Compute Library's CLTensor, on the machine's default OpenCL device.
// Call serve_acl_opencl() from main, and link with a build of the library that has OpenCL.
#pragma once

#include <arm_compute/runtime/CL/CLScheduler.h>
#include <arm_compute/runtime/CL/CLTensor.h>

#include <stdexcept>

#include "acl.hpp"
#include "handle.hpp"

namespace handlecheck {
namespace detail {

// The library guards its preconditions by assertions, which release builds lack. This adapter keeps
// them, as a backend must: maps and unmaps alternate, and only a tensor with memory is mapped.
struct OpenClAdapter {
    struct Handle : acl::CLTensor {
        ~Handle() override {
            if (buffer()) unmap();
            queue().finish();
        }

        bool imported = false;
    };

    std::unique_ptr<Handle> create(const Description& tensor, Kind) {
        auto made = std::make_unique<Handle>();
        made->allocator()->init(acl_info(tensor.dtype, tensor.shape));
        return made;
    }

    // The library would drop an import here. Arm NN's own handles keep it, and so does this one.
    void allocate(Handle& tensor) {
        if (!tensor.imported) tensor.allocator()->allocate();
    }

    unsigned import_flags(Handle&) { return 1; }

    bool import_memory(Handle& tensor, void* memory, Source from) {
        const auto misalignment = std::uintptr_t(memory) % tensor.info()->element_size();
        if (from != Source::malloc || !memory || misalignment) return false;
        const std::size_t bytes = std::max<std::size_t>(size(tensor), 1);  // No buffer is empty.
        const cl::Buffer lent(acl::CLScheduler::get().context(),
                              CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes, memory);
        if (!tensor.allocator()->import_memory(lent)) return false;
        tensor.imported = true;
        return true;
    }

    const void* map(Handle& tensor) {
        if (tensor.buffer()) throw std::logic_error("mapped already");
        if (has_memory(tensor)) tensor.map(true);
        return tensor.buffer();
    }

    void unmap(Handle& tensor) {
        if (!tensor.buffer()) throw std::logic_error("not mapped");
        tensor.unmap();
        queue().finish();
    }

    void device_write(Handle& tensor, const void* bytes) {
        queue().enqueueWriteBuffer(tensor.cl_buffer(), CL_TRUE, 0, size(tensor), bytes);
    }

    void device_read(Handle& tensor, void* bytes) {
        queue().enqueueReadBuffer(tensor.cl_buffer(), CL_TRUE, 0, size(tensor), bytes);
    }

private:
    static cl::CommandQueue& queue() { return acl::CLScheduler::get().queue(); }
    static std::size_t size(const Handle& tensor) { return tensor.info()->total_size(); }
    static bool has_memory(const Handle& tensor) { return tensor.cl_buffer().get() != nullptr; }
};

}  // namespace detail

[[noreturn]] inline void serve_acl_opencl(Options options = {}) {
    if (!arm_compute::opencl_is_available()) {
        std::fputs("Compute Library found no libOpenCL.so\n", stderr);
        std::exit(2);
    }
    arm_compute::CLScheduler::get().default_init();
    // The OpenCL driver's memory is not the tensor's doing, and its threads free it when they like.
    options.without.insert(options.without.end(), {"int64", "malloc", "mmap", "descriptors"});
    const cl::Device device = arm_compute::CLScheduler::get().queue().getInfo<CL_QUEUE_DEVICE>();
    const cl_ulong limit = device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
    if (options.largest == 0) options.largest = std::min<cl_ulong>(detail::acl_largest, limit);
    serve_handles<detail::OpenClAdapter>(options);
}

}  // namespace handlecheck
