// The `allocator` family for Compute Library's CPU tensor and memory group.
// Call serve_acl_allocator() from main, and link with your build of the library.
#pragma once

#include <arm_compute/runtime/Allocator.h>
#include <arm_compute/runtime/BlobLifetimeManager.h>
#include <arm_compute/runtime/MemoryGroup.h>
#include <arm_compute/runtime/MemoryManagerOnDemand.h>
#include <arm_compute/runtime/PoolManager.h>

#include "acl.hpp"

namespace handlecheck {

template <>
struct wire::Argument<arm_compute::Coordinates> {
    static arm_compute::Coordinates read(Call& call) {
        const Text text = call.word();
        const std::vector<int> values = numbers<int>(text);
        if (values.size() > arm_compute::MAX_DIMS) reject("too many coordinates in", text);
        arm_compute::Coordinates position;
        for (std::size_t i = 0; i < values.size(); ++i) position.set(i, values[i]);
        return position;
    }
};

namespace detail {

class AllocatorAdapter {
public:
    using Tensor = acl::Tensor;

    static std::unique_ptr<Tensor> create(std::optional<DataType> dtype, std::optional<Shape> shape,
                                          std::size_t alignment,
                                          std::optional<std::shared_ptr<Tensor>> from) {
        auto made = from ? std::make_unique<Tensor>(std::move(**from)) : std::make_unique<Tensor>();
        if (dtype) made->allocator()->init(acl_info(*dtype, shape.value()), alignment);
        return made;
    }

    static void subtensor(Tensor& view, Tensor& parent, acl::Coordinates origin, DataType dtype,
                          const Shape& shape, bool from_format) {
        acl::TensorInfo info = acl_info(dtype, shape, from_format);
        view.allocator()->init(*parent.allocator(), origin, info);
    }

    static wire::Mapping map(Tensor& tensor) { return placed(tensor, tensor.buffer()); }

    static wire::Mapping lock(Tensor& tensor) {
        const void* memory = (tensor.allocator()->*&Unprotected::lock)();
        (tensor.allocator()->*&Unprotected::unlock)();
        return placed(tensor, memory);
    }

    static std::size_t info(const Tensor& tensor, Text fact, std::size_t dimension) {
        const acl::ITensorInfo& about = *tensor.info();
        if (fact == "size") return about.total_size();
        if (fact == "offset") return about.offset_first_element_in_bytes();
        if (fact == "rank") return about.num_dimensions();
        if (fact != "stride") reject("no field", fact);
        if (dimension >= acl::MAX_DIMS) reject("no dimension", std::to_string(dimension));
        return about.strides_in_bytes()[dimension];
    }

    static Reply read(const Tensor& tensor, std::size_t size, acl::Coordinates at) {
        return read_bytes(tensor.ptr_to_element(at), size);
    }

    static void write(const Tensor& tensor, Text hex, acl::Coordinates at) {
        write_bytes(tensor.ptr_to_element(at), hex);
    }

    void manage(Tensor& tensor) { group_.manage(&tensor); }
    void populate() { manager_->populate(pool_allocator_, 1); }
    void acquire() { group_.acquire(); }
    void release() { group_.release(); }

private:
    struct Unprotected : acl::ITensorAllocator {
        using acl::ITensorAllocator::lock;
        using acl::ITensorAllocator::unlock;
    };

    static wire::Mapping placed(Tensor& tensor, const void* memory) {
        const std::size_t alignment = tensor.allocator()->alignment();
        return {memory, tensor.info()->total_size(), std::max(alignment, element_size(tensor))};
    }

    acl::Allocator pool_allocator_;
    std::shared_ptr<acl::MemoryManagerOnDemand> manager_ =
        std::make_shared<acl::MemoryManagerOnDemand>(std::make_shared<acl::BlobLifetimeManager>(),
                                                     std::make_shared<acl::PoolManager>());
    acl::MemoryGroup group_{manager_};
};

}  // namespace detail

[[noreturn]] inline void serve_acl_allocator(const Options& options = {}) {
    using Adapter = detail::AllocatorAdapter;
    using arm_compute::Tensor;
    detail::serve_acl<Adapter>(
        "allocator",
        {{"new dtype= shape= alignment=0 from=", &Adapter::create},
         {"move from", [](Tensor& target, Tensor& from) { target = std::move(from); }},
         {"allocate", [](Tensor& tensor) { tensor.allocator()->allocate(); }},
         {"free", [](Tensor& tensor) { tensor.allocator()->free(); }},
         {"destroy"},
         {"import owning=", &detail::acl_import},
         {"subtensor coords= dtype shape format=true", &Adapter::subtensor},
         {"manage", &Adapter::manage},
         {"acquire", &Adapter::acquire},
         {"release", &Adapter::release},
         {"populate", &Adapter::populate},
         {"map", &Adapter::map},
         {"lock", &Adapter::lock},
         {"resizable", [](const Tensor& tensor) { return tensor.info()->is_resizable(); }},
         {"info dim=0", &Adapter::info},
         {"read size at=", &Adapter::read},
         {"write at=", &Adapter::write}},
        options);
}

}  // namespace handlecheck
