// The `aux` family for Compute Library's CpuAuxTensorHandler and ITensorPack.
// Call serve_acl_aux() from main. The handler's header is not installed, so put the root of the
// library's source tree on the include path.
#pragma once

#include <arm_compute/core/ITensorPack.h>
#include <src/cpu/utils/CpuAuxTensorHandler.h>

#include <list>
#include <map>

#include "acl.hpp"

namespace handlecheck {
namespace detail {

// The handler is a parameter so that a constructor which this version lacks is never compiled.
template <class Handler>
class AuxWorld {
public:
    Reply create(const Request& request) {
        const auto made = std::make_shared<acl::Tensor>();
        made->allocator()->init(described(request));
        return keep(request, {made, made.get(), made.get(), &made->allocator()->info()});
    }

    Reply handler(const Request& request) {
        acl::TensorInfo& info = requested(request);
        const auto make = [&](auto... last) {
            return std::make_shared<Handler>(slot(request), info, pack_,
                                             request.flag("pack_inject"),
                                             request.flag("bypass_alloc"), last...);
        };
        if constexpr (std::is_constructible_v<Handler, int, acl::TensorInfo&, acl::ITensorPack&,
                                              bool, bool, bool>) {
            return keep_handler(request, info, make(request.flag("bypass_import")));
        } else {
            if (request.flag("bypass_import")) reject("no option", "bypass_import");
            return keep_handler(request, info, make());
        }
    }

    Reply wrap(const Request& request) {
        acl::TensorInfo& info = requested(request);
        acl::ITensor& source = *objects_[request.word(2)].tensor;
        if constexpr (std::is_constructible_v<Handler, acl::TensorInfo&, acl::ITensor&, bool>) {
            const bool bypass = request.flag("bypass_import");
            return keep_handler(request, info, std::make_shared<Handler>(info, source, bypass));
        } else {
            if (request.flag("bypass_import")) reject("no option", "bypass_import");
            return keep_handler(request, info, std::make_shared<Handler>(info, source));
        }
    }

    Reply add(const Request& request) {
        if (request.flag("const")) {
            pack_.add_const_tensor(slot(request), &tensor(request));
        } else {
            pack_.add_tensor(slot(request), &tensor(request));
        }
        return "ok";
    }

    Reply get(const Request& request) {
        const acl::ITensor* packed = request.flag("const") ? pack_.get_const_tensor(slot(request))
                                                           : pack_.get_tensor(slot(request));
        if (!packed) return "null";
        const auto known = names_.find(packed);
        if (known == names_.end()) return "wild";
        const auto is_packed = [&](const Object& object) { return object.tensor == packed; };
        return objects_.name_of(is_packed).value_or(known->second + " freed");
    }

    Reply remove(const Request& request) { return pack_.remove_tensor(slot(request)), "ok"; }
    Reply allocate(const Request& request) { return plain(request).allocator()->allocate(), "ok"; }
    Reply free(const Request& request) { return plain(request).allocator()->free(), "ok"; }
    Reply destroy(const Request& request) { return objects_.destroy(request.word(1)), "ok"; }

    wire::Status import_memory(const Request& request) {
        return acl_import(plain(request), address(request.word(2)), request.flag("owning"));
    }

    wire::Mapping map(const Request& request) {
        const acl::ITensor& mapped = tensor(request);
        return {mapped.buffer(), mapped.info()->total_size(), element_size(mapped)};
    }

    Reply resizable(const Request& request) {
        return flag_reply(tensor(request).info()->is_resizable());
    }

private:
    struct Object {
        std::shared_ptr<void> owner;
        acl::ITensor* tensor;
        acl::Tensor* plain;  // Null for a handler.
        acl::TensorInfo* info;
    };

    static acl::TensorInfo described(const Request& request) {
        const Description tensor = description(request);
        return acl_info(tensor.dtype, tensor.shape);
    }

    static int slot(const Request& request) { return number<int>(request.value("slot")); }

    acl::ITensor& tensor(const Request& request) { return *objects_[request.word(1)].tensor; }

    acl::Tensor& plain(const Request& request) {
        acl::Tensor* found = objects_[request.word(1)].plain;
        if (!found) reject("not a plain tensor:", request.word(1));
        return *found;
    }

    acl::TensorInfo& requested(const Request& request) {
        if (const auto name = request.find("info")) return *objects_[*name].info;
        return descriptions_.emplace_back(described(request));
    }

    Reply keep(const Request& request, Object object) {
        const Untracked untracked;
        names_[object.tensor] = request.word(1);
        objects_.add(request.word(1), std::move(object));
        return "ok";
    }

    Reply keep_handler(const Request& request, acl::TensorInfo& info,
                       const std::shared_ptr<Handler>& made) {
        return keep(request, {made, made->get(), nullptr, &info});
    }

    acl::ITensorPack pack_;
    std::list<acl::TensorInfo> descriptions_;
    std::map<const acl::ITensor*, std::string> names_;  // Of destroyed objects too.
    Objects<Object> objects_;
};

}  // namespace detail

[[noreturn]] inline void serve_acl_aux(const Options& options = {}) {
    using World = detail::AuxWorld<arm_compute::cpu::CpuAuxTensorHandler>;
    detail::serve_acl<World>("aux",
                             {{"new", &World::create},
                              {"allocate", &World::allocate},
                              {"free", &World::free},
                              {"import", &World::import_memory},
                              {"add", &World::add},
                              {"remove", &World::remove},
                              {"get", &World::get},
                              {"handler", &World::handler},
                              {"wrap", &World::wrap},
                              {"map", &World::map},
                              {"resizable", &World::resizable},
                              {"destroy", &World::destroy}},
                             options);
}

}  // namespace handlecheck
