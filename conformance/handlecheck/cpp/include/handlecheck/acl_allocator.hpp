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
namespace detail {

class AllocatorWorld {
public:
    Reply create(const Request& request) {
        auto made = request.find("from")
                        ? std::make_unique<acl::Tensor>(std::move(*tensors_[request.value("from")]))
                        : std::make_unique<acl::Tensor>();
        if (request.find("dtype")) {
            const std::size_t alignment = number(request.find("alignment").value_or("0"));
            made->allocator()->init(acl_info(request), alignment);
        }
        tensors_.add(request.word(1), std::move(made));
        return "ok";
    }

    Reply move(const Request& request) {
        acl::Tensor& target = tensor(request);
        target = std::move(*tensors_[request.value("from")]);
        return "ok";
    }

    Reply subtensor(const Request& request) {
        acl::TensorAllocator& parent = *tensors_[request.word(2)]->allocator();
        acl::TensorInfo view = acl_info(request, request.find("format") != "false");
        allocator(request).init(parent, coordinates(request.list("coords")), view);
        return "ok";
    }

    Reply allocate(const Request& request) { return allocator(request).allocate(), "ok"; }
    Reply free(const Request& request) { return allocator(request).free(), "ok"; }
    Reply destroy(const Request& request) { return tensors_.destroy(request.word(1)), "ok"; }
    Reply import_memory(const Request& request) { return acl_import(tensor(request), request); }
    Reply manage(const Request& request) { return group_.manage(&tensor(request)), "ok"; }
    Reply acquire(const Request&) { return group_.acquire(), "ok"; }
    Reply release(const Request&) { return group_.release(), "ok"; }
    Reply populate(const Request&) { return manager_->populate(pool_allocator_, 1), "ok"; }
    Reply map(const Request& request) { return placed(request, tensor(request).buffer()); }

    Reply lock(const Request& request) {
        const void* memory = (allocator(request).*&Unprotected::lock)();
        (allocator(request).*&Unprotected::unlock)();
        return placed(request, memory);
    }

    Reply resizable(const Request& request) {
        return flag_reply(tensor(request).info()->is_resizable());
    }

    Reply info(const Request& request) {
        const acl::ITensorInfo& about = *tensor(request).info();
        const Text field = request.word(2);
        if (field == "size") return std::to_string(about.total_size());
        if (field == "offset") return std::to_string(about.offset_first_element_in_bytes());
        if (field == "rank") return std::to_string(about.num_dimensions());
        if (field != "stride") reject("no field", field);
        const std::size_t dimension = number(request.value("dim"));
        if (dimension >= acl::MAX_DIMS) reject("no dimension", request.value("dim"));
        return std::to_string(about.strides_in_bytes()[dimension]);
    }

    Reply read(const Request& request) {
        return read_bytes(element(request), number(request.value("size")));
    }

    Reply write(const Request& request) {
        return write_bytes(element(request), request.word(2)), "ok";
    }

private:
    struct Unprotected : acl::ITensorAllocator {
        using acl::ITensorAllocator::lock;
        using acl::ITensorAllocator::unlock;
    };

    static acl::Coordinates coordinates(Text text) {
        const std::vector<int> values = numbers<int>(text);
        if (values.size() > acl::MAX_DIMS) reject("too many coordinates in", text);
        acl::Coordinates position;
        for (std::size_t i = 0; i < values.size(); ++i) position.set(i, values[i]);
        return position;
    }

    acl::Tensor& tensor(const Request& request) { return *tensors_[request.word(1)]; }
    acl::TensorAllocator& allocator(const Request& request) { return *tensor(request).allocator(); }

    void* element(const Request& request) {
        return tensor(request).ptr_to_element(coordinates(request.list("at")));
    }

    Reply placed(const Request& request, const void* memory) {
        return address_reply(memory, tensor(request).info()->total_size(),
                             allocator(request).alignment());
    }

    acl::Allocator pool_allocator_;
    std::shared_ptr<acl::MemoryManagerOnDemand> manager_ =
        std::make_shared<acl::MemoryManagerOnDemand>(std::make_shared<acl::BlobLifetimeManager>(),
                                                     std::make_shared<acl::PoolManager>());
    acl::MemoryGroup group_{manager_};
    Objects<std::unique_ptr<acl::Tensor>> tensors_;
};

}  // namespace detail

[[noreturn]] inline void serve_acl_allocator(const Options& options = {}) {
    using World = detail::AllocatorWorld;
    serve<World>("allocator",
                 {{"new", &World::create},
                  {"move", &World::move},
                  {"allocate", &World::allocate},
                  {"free", &World::free},
                  {"destroy", &World::destroy},
                  {"import", &World::import_memory},
                  {"subtensor", &World::subtensor},
                  {"manage", &World::manage},
                  {"acquire", &World::acquire},
                  {"release", &World::release},
                  {"populate", &World::populate},
                  {"map", &World::map},
                  {"lock", &World::lock},
                  {"resizable", &World::resizable},
                  {"info", &World::info},
                  {"read", &World::read},
                  {"write", &World::write}},
                 detail::acl_dtypes(), options);
}

}  // namespace handlecheck
