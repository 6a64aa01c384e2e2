// The real CLTensor over other OpenCL devices than PoCL, whose mapping is the buffer itself.
//
//   shared          as it comes: shared virtual memory
//   buffers         ordinary buffers, as on a device without that
//   copying         ordinary buffers, and a map that stages a copy, as on a discrete device
//   no-write-back   `copying`, but its unmap loses the host's writes
#include <arm_compute/runtime/CL/CLBufferAllocator.h>

#include <handlecheck/acl_opencl.hpp>

namespace {

template <class Value>
Value property(cl_mem buffer, cl_mem_info name) {
    Value value{};
    clGetMemObjectInfo(buffer, name, sizeof value, &value, nullptr);
    return value;
}

// OpenCL promises that a buffer over the caller's memory maps to that memory, and not to a copy.
void stage_mappings(bool write_back) {
    auto& opencl = arm_compute::CLSymbols::get();
    opencl.clEnqueueMapBuffer_ptr = [](cl_command_queue queue, cl_mem buffer, cl_bool, cl_map_flags,
                                       size_t, size_t size, cl_uint, const cl_event*, cl_event*,
                                       cl_int* status) {
        *status = CL_SUCCESS;
        if (void* lent = property<void*>(buffer, CL_MEM_HOST_PTR)) return lent;
        void* copy = ::operator new(size);
        *status = clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, copy, 0, {}, {});
        return copy;
    };
    opencl.clEnqueueUnmapMemObject_ptr = [write_back](cl_command_queue queue, cl_mem buffer,
                                                      void* copy, cl_uint, const cl_event*,
                                                      cl_event*) {
        if (property<void*>(buffer, CL_MEM_HOST_PTR)) return CL_SUCCESS;
        const auto size = property<size_t>(buffer, CL_MEM_SIZE);
        if (write_back) clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, size, copy, 0, {}, {});
        ::operator delete(copy);
        return CL_SUCCESS;
    };
}

}  // namespace

int main(int, char** argv) {
    const std::string variant = argv[1];
    arm_compute::CLBufferAllocator buffers;
    if (variant != "shared") arm_compute::CLTensorAllocator::set_global_allocator(&buffers);
    if (variant != "shared" && variant != "buffers" && arm_compute::opencl_is_available()) {
        stage_mappings(variant == "copying");
    }
    handlecheck::serve_acl_opencl();
}
