// The caller's side of one trace: its buffers, and the addresses that it has been given.
#pragma once

#include <sys/stat.h>

#include <unordered_map>

#include "../addresses.hpp"
#include "tracker.hpp"

namespace handlecheck {
namespace detail {

class Caller {
public:
    Caller() = default;
    Caller(const Caller&) = delete;

    ~Caller() { close_descriptors(); }

    void make_buffer(Text name, std::size_t size) {
        void* base = tracker->lend(size, 256, true);
        if (!base) reject("no memory for the buffer", name);
        name_buffer(name, base);
    }

    // Takes over the descriptor.
    void make_dmabuf(Text name, std::size_t size, int descriptor) {
        void* mapping =
            system::map(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        struct stat file;
        if (mapping == MAP_FAILED || fstat(descriptor, &file) != 0) {
            if (descriptor >= 0) close(descriptor);
            reject("cannot make and map a descriptor for", name);
        }
        name_buffer(name, tracker->lend(size, 0, true, mapping));
        int* lent = static_cast<int*>(tracker->lend(sizeof(int), 256, true));
        *lent = descriptor;
        buffers_[std::string(name)].dmabuf = dmabufs_.size();
        dmabufs_.push_back({descriptor, lent, file.st_dev, file.st_ino});
    }

    void drop(Text name) {
        const Buffer& dropped = buffer(name);
        tracker->drop(bytes_at(dropped.base));
        if (dropped.dmabuf) close_descriptor(dmabufs_[*dropped.dmabuf]);
    }

    // A pointer to the descriptor of the buffer that `text` is an address in, if it has one.
    int* descriptor_of(Text text) const {
        const auto found = buffers_.find(std::string(start_of(text)));
        if (found == buffers_.end() || !found->second.dmabuf) return nullptr;
        return dmabufs_[*found->second.dmabuf].lent;
    }

    // A few at a time, in turn. Each is checked again when it is closed.
    void check_descriptors() {
        for (std::size_t left = std::min<std::size_t>(dmabufs_.size(), 4); left > 0; --left) {
            still_open(dmabufs_[turn_++ % dmabufs_.size()]);
        }
    }

    void close_descriptors() {
        for (Dmabuf& dmabuf : dmabufs_) close_descriptor(dmabuf);
    }

    void remember(Text name, const void* given) {
        references_[std::string(name)] = address_of(given);
    }

    static Text start_of(Text address) { return address.substr(0, address.find_first_of("+-")); }

    std::uintptr_t named_address(Text name) const {
        const auto found = references_.find(std::string(name));
        return found != references_.end() ? found->second : buffer(name).base;
    }

    const std::string* name_of_buffer(std::uintptr_t base) const {
        const auto found = names_.find(base);
        return found != names_.end() ? &found->second : nullptr;
    }

private:
    struct Buffer {
        std::uintptr_t base = 0;
        std::optional<std::size_t> dmabuf;
    };

    struct Dmabuf {
        int descriptor;  // -1 once it is closed.
        int* lent;
        dev_t device;
        ino_t inode;
    };

    void name_buffer(Text name, const void* base) {
        buffers_[std::string(name)] = {address_of(base), std::nullopt};
        names_[address_of(base)] = name;
    }

    const Buffer& buffer(Text name) const {
        const auto found = buffers_.find(std::string(name));
        return found != buffers_.end() ? found->second : throw Skipped{};
    }

    // The file is compared too, since a number that was closed is soon used again.
    static bool still_open(Dmabuf& dmabuf) {
        if (dmabuf.descriptor < 0) return false;
        struct stat file;
        if (fstat(dmabuf.descriptor, &file) == 0 && file.st_dev == dmabuf.device &&
            file.st_ino == dmabuf.inode) {
            return true;
        }
        tracker->report_fault("foreign-free");
        dmabuf.descriptor = -1;
        return false;
    }

    static void close_descriptor(Dmabuf& dmabuf) {
        if (still_open(dmabuf)) close(dmabuf.descriptor);
        *dmabuf.lent = dmabuf.descriptor = -1;
    }

    std::unordered_map<std::string, Buffer> buffers_;
    std::unordered_map<std::uintptr_t, std::string> names_;
    // For each object, the last address in the implementation's memory that a call on it gave.
    std::unordered_map<std::string, std::uintptr_t> references_;
    std::vector<Dmabuf> dmabufs_;
    std::size_t turn_ = 0;
};

inline Caller* caller = nullptr;

inline Reply raw_address(std::uintptr_t address) {
    char text[1 + 2 * sizeof address] = {'@'};
    return Reply(text, std::to_chars(text + 1, std::end(text), address, 16).ptr);
}

inline Reply place_in(const Block& block, std::uintptr_t address) {
    const std::string offset = '+' + std::to_string(address - block.base);
    if (const std::string* name = block.callers ? caller->name_of_buffer(block.base) : nullptr) {
        return *name + offset;
    }
    return raw_address(block.base) + offset + '/' + std::to_string(block.size);
}

// Through volatile pointers, so that the compiler cannot drop a copy to or from null.
inline void copy_bytes(void* target, const void* source, std::size_t size) {
    void* volatile to = target;
    const void* volatile from = source;
    if (size) std::memcpy(to, from, size);
}

}  // namespace detail

void* address(Text text) {
    if (text == "null") return nullptr;
    const Untracked untracked;
    const Text start = detail::Caller::start_of(text);
    std::uintptr_t value = start.substr(0, 1) == "@" ? number<std::uintptr_t>(start.substr(1), 16)
                                                     : detail::caller->named_address(start);
    if (start.size() < text.size()) {
        const auto offset = number<std::uintptr_t>(text.substr(start.size() + 1));
        value = text[start.size()] == '+' ? value + offset : value - offset;
    }
    return reinterpret_cast<void*>(value);
}

Reply address_reply(const void* pointer, std::size_t needed, std::size_t alignment) {
    if (!pointer) return "null";
    const Untracked untracked;
    const std::uintptr_t at = detail::address_of(pointer);
    const std::optional<detail::Block> block = detail::tracker->find(at);
    if (!block && !detail::is_mapped(at)) return "wild";
    const bool inside = block && block->base <= at && at <= block->end();
    Reply reply = inside ? detail::place_in(*block, at) : detail::raw_address(at);
    if (block && block->freed) reply += " freed";
    if (block && (inside ? block->end() - at : 0) < needed) reply += " short";
    if (alignment && at % alignment && !(block && block->callers)) reply += " misaligned";
    return reply;
}

Reply read_bytes(const void* source, std::size_t size) {
    const Untracked untracked;
    Bytes bytes(size);
    detail::copy_bytes(bytes.data(), source, size);
    return hex_reply(bytes);
}

void write_bytes(void* target, Text hex) {
    const Bytes bytes = from_hex(hex);
    detail::copy_bytes(target, bytes.data(), bytes.size());
}

}  // namespace handlecheck
