// The `workmem` family for Arm NN's WorkingMemHandle, from 21.11 on. Call
// serve_armnn_workmem<Backend>() from main, where Backend has the `create` of armnn.hpp.
// WorkingMemHandle.hpp is not installed, so build this with the include path of Arm NN's own tests.
#pragma once

#include <WorkingMemHandle.hpp>
#include <armnn/Exceptions.hpp>
#include <backendsCommon/MemoryManager.hpp>

#include "armnn_workmem_parts.hpp"

namespace handlecheck {
namespace detail {

// Up to 22.05, a layer's descriptor is also kept by its guid.
template <class T>
using ByGuid = decltype(&T::GetWorkingMemDescriptor);

// The class is a parameter so that what this version lacks is never compiled.
template <class Backend, class Memory = armnn::experimental::WorkingMemHandle>
class WorkmemWorld {
public:
    Reply create(const Request& request) {
        const Description tensor = description(request);
        const bool managed = kind(request.find("kind").value_or("managed")) == Kind::managed;
        auto real = backend_.create(to_armnn(tensor), managed);
        loose_.add(request.word(1),
                   std::make_unique<WatchedHandle>(request.word(1), tensor, std::move(real), log_));
        return "ok";
    }

    Reply import_memory(const Request& request) {
        const auto from = to_armnn(source(request.word(3)));
        return flag_reply(named(request.word(1)).Import(address(request.word(2)), from));
    }

    Reply map(const Request& request) {
        const WatchedHandle& mapped = named(request.word(1));
        return address_reply(mapped.Map(true), mapped.tensor.bytes(), mapped.tensor.element_size);
    }

    Reply layer(const Request& request) {
        Descriptor added;
        split(request.list("in"), ',', [&](Text h) { added.m_Inputs.push_back(&named(h)); });
        split(request.list("out"), ',', [&](Text h) { added.m_Outputs.push_back(&named(h)); });
        layers_.push_back(added);
        return "ok";
    }

    Reply input(const Request& request) {
        inputs_.push_back({number<int>(request.value("id")), slot_list(request.list("reads"))});
        return "ok";
    }

    Reply output(const Request& request) {
        outputs_.push_back({numbers<int>(request.list("ids")), slot(request.value("from")),
                            slot_list(request.list("reads"))});
        return "ok";
    }

    Reply block(const Request& request) {
        PlannedBlock added{std::string(request.word(1)), {}, {}};
        added.storage.m_BufferSize = number(request.value("size"));
        added.allocator = std::make_shared<BlockAllocator>(
            to_armnn(source(request.find("source").value_or("malloc"))));
        blocks_.push_back(added);
        return "ok";
    }

    Reply place(const Request& request) {
        PlannedBlock& within = planned(request.word(1));
        const auto memory = std::make_shared<armnn::TensorMemory>();
        memory->m_Offset = number(request.value("offset"));
        within.storage.m_TensorMemoryVector.push_back(memory);
        places_.emplace_back(memory, within.allocator->memory_source);
        return "ok";
    }

    Reply construct(const Request& request) {
        // A skipped call must not have taken any handle yet.
        for (const Text key : {"managed", "unmanaged"}) {
            split(request.list(key), ',', [&](Text name) { loose_[name]; });
        }
        auto manager = std::make_unique<armnn::MemoryManager>();
        for (const PlannedBlock& each : blocks_) {
            manager->StoreMemToAllocate({each.storage}, each.allocator);
        }
        memories_.add(request.word(1),
                      make_memory(std::move(manager), places_, hand_over(request.list("managed")),
                                  hand_over(request.list("unmanaged"))));
        return "ok";
    }

    Reply allocate(const Request& request) {
        if (log_.alive.count(request.word(1))) return named(request.word(1)).Allocate(), "ok";
        const auto failing = request.find("fail");
        for (PlannedBlock& each : blocks_) each.allocator->failing = failing == each.name;
        return memory(request).Allocate(), "ok";
    }

    Reply free(const Request& request) { return memory(request).Free(), "ok"; }
    Reply destroy(const Request& request) { return memories_.destroy(request.word(1)), "ok"; }
    Reply is_allocated(const Request& request) { return flag_reply(memory(request).IsAllocated()); }

    Reply held(const Request&) {
        std::size_t total = 0;
        for (const PlannedBlock& each : blocks_) {
            for (const auto& given : each.allocator->given_out) total += given.second;
        }
        return std::to_string(total);
    }

    Reply handle(const Request& request) {
        const int id = number<int>(request.word(3));
        return name_of(request.word(2) == "input" ? memory(request).GetInputHandle(id)
                                                  : memory(request).GetOutputHandle(id));
    }

    Reply connections(const Request& request) {
        return list_reply(connected(request), [&](auto position) -> Reply {
            for (unsigned index = 0; index < layers_.size(); ++index) {
                const auto& reads = memory(request).GetWorkingMemDescriptorAt(index).m_Inputs;
                for (std::size_t i = 0; i < reads.size(); ++i) {
                    if (&reads[i] != &*position) continue;
                    return std::to_string(index) + ':' + std::to_string(i);
                }
            }
            return "wild";
        });
    }

    Reply swap(const Request& request) {
        WatchedHandle& replacement = named(request.word(4));
        for (const auto position : connected(request)) *position = &replacement;
        return "ok";
    }

    Reply slots(const Request& request) {
        const auto index = number<unsigned>(request.word(2));
        const Descriptor& found = descriptor(memory(request), index, request.find("by") == "guid");
        return list_reply(request.word(3) == "in" ? found.m_Inputs : found.m_Outputs,
                          [&](const armnn::ITensorHandle* each) { return name_of(each); });
    }

    Reply validate(const Request& request) {
        const std::vector<int> ids = numbers<int>(request.list("ids"));
        auto& vector = memory(request).GetBindingIdVector();
        if (ids.size() > vector.size()) reject("more ids than bindings in", request.list("ids"));
        std::copy(ids.begin(), ids.end(), vector.begin());
        message_.clear();
        try {
            return memory(request).ValidateBindingIds(), "ok";
        } catch (const armnn::Exception& error) {
            message_ = error.what();
            throw;
        }
    }

    // "Unknown Output LayerBindingId: 5" reads unknown,output,5.
    Reply complaint(const Request& request) {
        memory(request);
        std::string lower = message_;
        for (char& letter : lower) {
            letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
        }
        std::vector<Text> words;
        split(lower, ' ', [&](Text word) {
            if (word != "layerbindingid:") words.push_back(word);
        });
        return list_reply(words, [](Text word) { return word; });
    }

    Reply sync(const Request& request) {
        log_.mapped.clear();
        log_.unmapped.clear();
        memory(request).MemSyncOutputs();
        std::vector<std::string> both;
        std::set_intersection(log_.mapped.begin(), log_.mapped.end(), log_.unmapped.begin(),
                              log_.unmapped.end(), std::back_inserter(both), ByNumber());
        return list_reply(both, [](const std::string& name) { return name; });
    }

private:
    using Descriptor = armnn::experimental::WorkingMemDescriptor;
    using Slot = std::pair<unsigned, unsigned>;

    struct PlannedBlock {
        std::string name;
        armnn::BufferStorage storage;
        std::shared_ptr<BlockAllocator> allocator;
    };

    static Slot slot(Text text) {
        const auto parts = numbers<unsigned>(text, ':');
        if (parts.size() != 2) reject("bad slot", text);
        return {parts[0], parts[1]};
    }

    static std::vector<Slot> slot_list(Text text) {
        std::vector<Slot> list;
        split(text, ',', [&](Text word) { list.push_back(slot(word)); });
        return list;
    }

    template <class... Owned>
    std::unique_ptr<Memory> make_memory(Owned... owned) {
        if constexpr (has<ByGuid, Memory>) {
            using namespace armnn;  // LayerGuid left this namespace in 22.05.
            std::unordered_map<LayerGuid, Descriptor> by_guid;
            for (std::uint64_t i = 0; i < layers_.size(); ++i) by_guid.emplace(i, layers_[i]);
            return std::make_unique<Memory>(0, inputs_, outputs_, layers_, by_guid,
                                            std::move(owned)...);
        } else {
            // With no execution data, it needs no backends.
            return std::unique_ptr<Memory>(
                new Memory(0, inputs_, outputs_, layers_, std::move(owned)..., {}, nullptr));
        }
    }

    static const Descriptor& descriptor(Memory& within, unsigned index, bool by_guid) {
        if (!by_guid) return within.GetWorkingMemDescriptorAt(index);
        if constexpr (has<ByGuid, Memory>) return within.GetWorkingMemDescriptor(index);
        reject("this Arm NN has no descriptors", "by=guid");
    }

    Memory& memory(const Request& request) { return *memories_[request.word(1)]; }

    WatchedHandle& named(Text name) {
        const auto found = log_.alive.find(name);
        return found != log_.alive.end() ? *found->second : throw Skipped{};
    }

    Reply name_of(const armnn::ITensorHandle* wanted) const {
        for (const auto& [name, each] : log_.alive) {
            if (each == wanted) return name;
        }
        return wanted ? "wild" : "null";
    }

    PlannedBlock& planned(Text name) {
        for (PlannedBlock& each : blocks_) {
            if (each.name == name) return each;
        }
        throw Skipped{};
    }

    const auto& connected(const Request& request) {
        const int id = number<int>(request.word(3));
        return request.word(2) == "input" ? memory(request).GetInputConnections(id)
                                          : memory(request).GetOutputConnection(id);
    }

    std::vector<std::unique_ptr<armnn::ITensorHandle>> hand_over(Text names) {
        std::vector<std::unique_ptr<armnn::ITensorHandle>> handles;
        split(names, ',', [&](Text name) {
            handles.push_back(std::move(loose_[name]));
            loose_.destroy(name);
        });
        return handles;
    }

    Backend backend_{};
    HandleLog log_;
    std::vector<Descriptor> layers_;
    std::vector<typename Memory::InputMemDescriptorCoords> inputs_;
    std::vector<typename Memory::OutputMemDescriptorCoords> outputs_;
    std::vector<PlannedBlock> blocks_;
    std::vector<std::pair<std::shared_ptr<armnn::TensorMemory>, armnn::MemorySource>> places_;
    std::string message_;
    Objects<std::unique_ptr<WatchedHandle>> loose_;  // Those that no working memory owns.
    Objects<std::unique_ptr<Memory>> memories_;
};

}  // namespace detail

template <class Backend>
[[noreturn]] void serve_armnn_workmem(Options options = {}) {
    if (options.largest == 0) options.largest = detail::armnn_largest;
    using World = detail::WorkmemWorld<Backend>;
    serve<World>("workmem",
                 {{"new", &World::create},
                  {"import", &World::import_memory},
                  {"map", &World::map},
                  {"layer", &World::layer},
                  {"input", &World::input},
                  {"output", &World::output},
                  {"block", &World::block},
                  {"place", &World::place},
                  {"construct", &World::construct},
                  {"allocate", &World::allocate},
                  {"free", &World::free},
                  {"destroy", &World::destroy},
                  {"is_allocated", &World::is_allocated},
                  {"held", &World::held},
                  {"handle", &World::handle},
                  {"connections", &World::connections},
                  {"swap", &World::swap},
                  {"slots", &World::slots},
                  {"validate", &World::validate},
                  {"complaint", &World::complaint},
                  {"sync", &World::sync}},
                 {"uint8", "float16", "int32", "float32"}, options);
}

}  // namespace handlecheck
