// How each function of Arm NN's handles, factories and memory managers is logged.
#pragma once

#include <sys/stat.h>

#include <armnn/Tensor.hpp>
#include <armnn/TypesUtils.hpp>
#include <armnn/backends/IMemoryManager.hpp>
#include <armnn/backends/ITensorHandleFactory.hpp>

#include "calls.hpp"

namespace handlecheck::recorder {

using armnn::ITensorHandle;
using armnn::TensorInfo;
using armnn::TensorShape;

// The recorder is not linked with Arm NN, which a program may load late or not at all.
inline std::atomic<unsigned (*)(const TensorShape*)> rank_of;
inline std::atomic<unsigned (*)(const TensorShape*, unsigned)> extent_of;

inline Shape extents(const TensorShape& shape) try {
    Shape found(rank_of.load()(&shape));
    for (unsigned i = 0; i < found.size(); ++i) found[i] = extent_of.load()(&shape, i);
    return found;
} catch (const std::exception&) {
    return {};  // Arm NN throws for a shape that is not specified yet.
}

inline std::string numbers_text(const Shape& values, char separator) {
    return list_reply(values, [](unsigned value) { return std::to_string(value); }, separator);
}

// The bytes of each handle's tensor, which a copy moves and no call of the interface gives.
class Sizes {
public:
    struct Tensor {
        std::size_t element = 0, bytes = 0;
    };

    Tensor of(const ITensorHandle* handle) {
        const std::lock_guard lock(mutex);
        const auto found = known().find(handle);
        return found == known().end() ? Tensor{} : found->second;
    }

    // Describes the handle that this thread's call is about to make.
    static void expect(std::size_t element, const Shape& shape) {
        expected_ = {element, element};
        for (const unsigned extent : shape) expected_.bytes *= extent;
    }

    void add(const ITensorHandle* handle) {
        const std::lock_guard lock(mutex);
        known()[handle] = expected_;
    }

    void remove(const ITensorHandle* handle) {
        const std::lock_guard lock(mutex);
        known().erase(handle);
    }

    std::mutex mutex;

private:
    using Known = std::map<const ITensorHandle*, Tensor>;
    Known& known() { return *(known_ ? known_ : known_ = new Known); }

    static thread_local Tensor expected_;
    Known* known_ = nullptr;
};

inline thread_local Sizes::Tensor Sizes::expected_;
inline Sizes sizes;

void hook_handle(ITensorHandle* handle);

struct Plain {
    template <class... Args>
    static std::string arguments(const Args&...) {
        return "";
    }
    static std::string outcome(const void*) { return "ok"; }
};

struct Manage : Plain { static constexpr Text name = "manage"; };
struct Allocate : Plain { static constexpr Text name = "allocate"; };
struct Unmap : Plain { static constexpr Text name = "unmap"; };
struct Unimport : Plain { static constexpr Text name = "unimport"; };
struct Acquire : Plain { static constexpr Text name = "acquire"; };
struct Release : Plain { static constexpr Text name = "release"; };

// A class has two destructors: one for an object in place, and one that also frees it.
template <std::size_t slot>
struct Destroy : Plain {
    static constexpr Text name = "destroy";
    static std::string arguments(const ITensorHandle* handle) {
        sizes.remove(handle);
        return "";
    }
};

struct GivesAddress : Plain {
    static std::string outcome(const void* address) { return blocks.describe(address); }
};
struct Map : GivesAddress { static constexpr Text name = "map"; };
struct GetParent : GivesAddress { static constexpr Text name = "parent"; };

struct GetShape : Plain {
    static constexpr Text name = "shape";
    static std::string outcome(const TensorShape& all) { return numbers_text(extents(all), 'x'); }
};

struct GetStrides : Plain {
    static constexpr Text name = "strides";
    static std::string outcome(const TensorShape& all) { return numbers_text(extents(all), ','); }
};

struct GetImportFlags : Plain {
    static constexpr Text name = "import_flags";
    static std::string outcome(unsigned flags) { return std::to_string(flags); }
};

// The bytes are read once the call has returned, so that a bad address faults in the call.
struct Copies : Plain {
    static std::string outcome(const ITensorHandle* handle, const void* memory) {
        const auto* first = static_cast<const unsigned char*>(memory);
        return hex_reply(Bytes(first, first + (first ? sizes.of(handle).bytes : 0)));
    }
};
struct CopyIn : Copies { static constexpr Text name = "copy_in"; };
struct CopyOut : Copies { static constexpr Text name = "copy_out"; };

// `ADDRESS SOURCE`, and for a descriptor its file's `INODE SIZE` as well.
struct Offers {
    static std::string arguments(const ITensorHandle*, void* memory, armnn::MemorySource source) {
        const auto bits = static_cast<unsigned>(source);
        std::string text = ' ' + blocks.describe(memory) + ' ' + std::to_string(bits);
        const bool by_descriptor =
            source == armnn::MemorySource::DmaBuf || source == armnn::MemorySource::DmaBufProtected;
        const auto address = reinterpret_cast<std::uintptr_t>(memory);
        if (!by_descriptor || !detail::is_mapped(address)) return text;
        int descriptor;
        std::memcpy(&descriptor, memory, sizeof descriptor);
        struct stat file {};
        if (descriptor <= STDERR_FILENO || fstat(descriptor, &file) != 0) return text;
        return text + ' ' + std::to_string(file.st_ino) + ' ' + std::to_string(file.st_size);
    }
    static std::string outcome(bool accepted) { return flag_reply(accepted); }
};
struct Import : Offers { static constexpr Text name = "import"; };
struct CanBeImported : Offers { static constexpr Text name = "can_import"; };

struct Makes {
    // `TYPE SHAPE`.
    static std::string describe(const TensorInfo& tensor) {
        const Shape shape = extents(tensor.GetShape());
        Sizes::expect(armnn::GetDataTypeSize(tensor.GetDataType()), shape);
        return std::string(" ") + armnn::GetDataTypeName(tensor.GetDataType()) + ' ' +
               numbers_text(shape, 'x');
    }

    template <class Pointer>
    static std::string outcome(const Pointer& made) {
        if (made) hook_handle(made.get());
        return blocks.describe(made.get());
    }
};

// With no flag, a factory makes a managed handle.
struct Create : Makes {
    static constexpr Text name = "new";
    static std::string arguments(const void*, const TensorInfo& tensor, bool managed = true) {
        return describe(tensor) + (managed ? " managed" : " importable");
    }
    static std::string arguments(const void* factory, const TensorInfo& tensor, armnn::DataLayout,
                                 bool managed = true) {
        return arguments(factory, tensor, managed);
    }
};

struct Decorate : Makes {
    static constexpr Text name = "decorate";
    static std::string arguments(const void*, const TensorInfo& tensor) { return describe(tensor); }
};

struct CreateSubTensor : Makes {
    static constexpr Text name = "subtensor";
    static std::string arguments(const void*, const ITensorHandle& parent, const TensorShape& part,
                                 const unsigned* origin) {
        const Shape shape = extents(part);
        Sizes::expect(sizes.of(&parent).element, shape);
        return ' ' + blocks.describe(&parent) + ' ' + numbers_text(shape, 'x') + ' ' +
               numbers_text(origin ? Shape(origin, origin + shape.size()) : Shape(), ',');
    }
};

// Hooks `member` if this version of Arm NN has it.
#define HOOK_IF_PRESENT(Call, member)                                                     \
    template <class Handle>                                                               \
    auto hook_##member(Handle* handle, int) -> decltype(void(&Handle::member)) {          \
        hook<Call>(handle, &Handle::member);                                              \
    }                                                                                     \
    inline void hook_##member(ITensorHandle*, long) {}
HOOK_IF_PRESENT(CanBeImported, CanBeImported)
HOOK_IF_PRESENT(Unimport, Unimport)
HOOK_IF_PRESENT(Decorate, DecorateTensorHandle)
#undef HOOK_IF_PRESENT

inline void hook_handle(ITensorHandle* handle) {
    using Handle = ITensorHandle;
    sizes.add(handle);
    // The destructor is the interface's first virtual function.
    Hook<Destroy<0>, void, Handle>::install(handle, 0);
    Hook<Destroy<1>, void, Handle>::install(handle, 1);
    hook<Manage>(handle, &Handle::Manage);
    hook<Allocate>(handle, &Handle::Allocate);
    hook<GetParent>(handle, &Handle::GetParent);
    hook<Map>(handle, static_cast<const void* (Handle::*)(bool) const>(&Handle::Map));
    hook<Unmap>(handle, static_cast<void (Handle::*)() const>(&Handle::Unmap));
    hook<GetStrides>(handle, &Handle::GetStrides);
    hook<GetShape>(handle, &Handle::GetShape);
    hook<CopyOut>(handle, &Handle::CopyOutTo);
    hook<CopyIn>(handle, &Handle::CopyInFrom);
    hook<GetImportFlags>(handle, &Handle::GetImportFlags);
    hook<Import>(handle, &Handle::Import);
    hook_CanBeImported(handle, 0);
    hook_Unimport(handle, 0);
    hook_DecorateTensorHandle(handle, 0);
}

template <class... Args>
void hook_create(const armnn::ITensorHandleFactory* factory) {
    using Factory = armnn::ITensorHandleFactory;
    using Overload = std::unique_ptr<ITensorHandle> (Factory::*)(const TensorInfo&, Args...) const;
    hook<Create>(factory, static_cast<Overload>(&Factory::CreateTensorHandle));
}

inline void hook_factory(const armnn::ITensorHandleFactory* factory) {
    hook_create<>(factory);
    hook_create<bool>(factory);
    hook_create<armnn::DataLayout>(factory);
    hook_create<armnn::DataLayout, bool>(factory);
    hook<CreateSubTensor>(factory, &armnn::ITensorHandleFactory::CreateSubTensorHandle);
}

inline void hook_manager(const armnn::IMemoryManager* manager) {
    hook<Acquire>(manager, &armnn::IMemoryManager::Acquire);
    hook<Release>(manager, &armnn::IMemoryManager::Release);
}

}  // namespace handlecheck::recorder
