// The template's implementation, changed in the one way that argv[1] names.
//
// Correct:  correct, malloc, mmap, noted, arena, over-allocated, reusing, threads, statics, flood
// new, allocate, map:  segfault, abort, hang, exit, use-after-free (seen only by a sanitizer), and
//     unstable, which answers wrongly once a process, or once ever if argv[2] names a marker file
// new, allocate, end:  leak, noted-leak, thread-leak
// new, allocate, copy_in:  overrun
// buffer, new, import, end:  free-callers-buffer, c-free-callers-buffer
// Six calls or more:  third-import-ignored, second-acquire-lost, refusal-wipes-storage
#include <sys/mman.h>

#include <memory_resource>
#include <set>
#include <thread>

#include "../../conformance/handlecheck/templates/cpp/adapter.hpp"

namespace {

std::string behaviour;
const char* marker = nullptr;

const std::set<std::string> behaviours{
    "correct", "malloc", "mmap", "noted", "arena", "over-allocated", "reusing", "threads",
    "statics", "flood", "segfault", "abort", "hang", "exit", "use-after-free", "unstable", "leak",
    "noted-leak", "thread-leak", "overrun", "free-callers-buffer", "c-free-callers-buffer",
    "third-import-ignored", "second-acquire-lost", "refusal-wipes-storage"};

bool is(const char* name) { return behaviour == name; }

class Memory : public Allocator {
public:
    Memory() { tensor_allocator = this; }

private:
    static constexpr std::size_t padding = 48;

    static bool noted() { return is("noted") || is("noted-leak"); }

    // A large tensor would be alone in a block of the arena, which must then be given back.
    static bool in_arena(std::size_t size) { return is("arena") && size < 4096; }

    void* allocate(std::size_t size) override {
        size += !size;  // mmap refuses a size of 0.
        if (in_arena(size)) return arena_.allocate(size);
        if (is("reusing")) return recycler_.allocate(size);
        if (is("over-allocated")) return new char[size + 2 * padding] + padding;
        void* memory = nullptr;
        if (is("malloc")) {
            memory = std::malloc(size);
        } else if (is("mmap") || noted()) {
            memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
            if (memory == MAP_FAILED) throw std::bad_alloc();
            if (noted()) handlecheck::heap().note_allocation(memory, size);
        } else if (is("threads") || is("thread-leak")) {
            std::thread([&] { memory = ::operator new(size); }).join();
        } else {
            memory = ::operator new(size);
        }
        if (!memory) throw std::bad_alloc();
        return memory;
    }

    void deallocate(void* memory, std::size_t size) override {
        size += !size;
        if (is("leak") || is("noted-leak") || is("thread-leak") || in_arena(size)) return;
        if (noted() && !handlecheck::heap().note_release(memory)) return;
        if (is("malloc")) std::free(memory);
        else if (is("reusing")) recycler_.deallocate(memory, size);
        else if (is("over-allocated")) delete[] (static_cast<char*>(memory) - padding);
        else if (is("mmap") || noted()) munmap(memory, size);
        else if (is("threads")) std::thread([&] { ::operator delete(memory); }).join();
        else ::operator delete(memory);
    }

    std::pmr::monotonic_buffer_resource arena_{std::pmr::new_delete_resource()};
    std::pmr::unsynchronized_pool_resource recycler_{std::pmr::new_delete_resource()};
};

// A handle with the hidden state that the faults depend on.
struct Remembering : TensorHandle {
    using TensorHandle::TensorHandle;

    ~Remembering() {
        if (is("free-callers-buffer")) ::operator delete(imported);
        if (is("c-free-callers-buffer")) std::free(imported);
    }

    bool managed = false, allocated = false;
    int imports = 0;
    void* imported = nullptr;
};

bool first_time() {
    static bool happened = false;
    if (std::exchange(happened, true)) return false;
    return !marker || open(marker, O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0;
}

// Megabytes in all, some of which look like replies, but not so much that a search takes long.
void flood() {
    static int rounds = 0;
    const std::string noise = "ok\n" + std::string(rounds++ < 4 ? 1 << 20 : 16, 'x') + '\n';
    std::fputs(noise.c_str(), stdout);
    std::fputs(noise.c_str(), stderr);
}

// A base that comes first, so that the memory outlives the manager's pools.
struct Owner {
    Memory memory;
};

struct Variant : Owner, Adapter {
    using Handle = Remembering;

    int acquires = 0;

    std::unique_ptr<Handle> create(const handlecheck::Description& tensor, handlecheck::Kind kind) {
        if (is("statics")) static const std::string made_on_first_use(100, 'x');
        MemoryManager* pools = kind == handlecheck::Kind::managed ? &manager : nullptr;
        return std::make_unique<Handle>(tensor.shape, tensor.element_size, pools);
    }

    const Handle* parent(Handle&) { return nullptr; }

    void acquire() {
        manager.acquire();
        acquires += any_managed_;
    }

    void manage(Handle& handle) {
        handle.manage();
        any_managed_ = handle.managed = true;
    }

    void allocate(Handle& handle) {
        handle.allocate();
        handle.allocated = true;
        if (is("flood")) flood();
    }

    const void* map(Handle& handle) {
        if (handle.allocated) {
            if (is("segfault")) handlecheck::write_bytes(nullptr, "00");
            if (is("abort")) std::fputs("giving up\n", stdout), std::abort();
            if (is("exit")) std::exit(3);
            while (is("hang")) pause();
            if (is("unstable") && first_time()) return nullptr;
            if (is("use-after-free")) {
                void* volatile scratch = ::operator new(1);
                ::operator delete(scratch);
                handlecheck::read_bytes(scratch, 1);
            }
        }
        const void* memory = handle.map();
        const bool pooled = handle.managed && !handle.imported;
        return is("second-acquire-lost") && pooled && acquires > 1 ? nullptr : memory;
    }

    void copy_in(Handle& handle, const void* bytes) {
        handle.copy_in(bytes);
        if (is("overrun") && handle.allocated && !handle.imported) {
            static_cast<char*>(handle.map())[handle.size()] = 0;
        }
    }

    bool import_memory(Handle& handle, void* memory, Source source) {
        if (source != Source::malloc) return false;
        const bool good = memory && handle.can_import(memory);
        if (good && ++handle.imports == 3 && is("third-import-ignored")) return true;
        const bool accepted = handle.import_memory(memory);
        const bool uncovered = !accepted && handle.imported && handle.allocated && !handle.managed;
        if (uncovered && is("refusal-wipes-storage")) std::memset(handle.map(), 0, handle.size());
        handle.imported = good ? memory : nullptr;
        return accepted;
    }

private:
    bool any_managed_ = false;
};

}  // namespace

int main(int argc, char** argv) {
    if (argc < 2 || !behaviours.count(argv[1])) {
        std::fputs("the first argument must be a behaviour listed in variants.cpp\n", stderr);
        return 2;
    }
    behaviour = argv[1];
    marker = argv[2];
    handlecheck::serve_handles<Variant>({"ref-overlay"});
}
