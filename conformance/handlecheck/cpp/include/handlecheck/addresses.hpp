// The caller's buffers, and addresses as the protocol reads and writes them.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <unordered_map>

#include "heap.hpp"
#include "request.hpp"

namespace handlecheck {

namespace detail {

inline std::unordered_map<std::string, std::uintptr_t> buffers;
inline std::unordered_map<std::uintptr_t, std::string> buffer_names;
// For each object, the last address in the implementation's memory that a call on it gave.
inline std::unordered_map<std::string, std::uintptr_t> references;

inline std::uintptr_t buffer_base(Text name) {
    const auto found = buffers.find(std::string(name));
    return found != buffers.end() ? found->second : throw Skipped{};
}

inline std::uintptr_t named_address(Text name) {
    const auto found = references.find(std::string(name));
    return found != references.end() ? found->second : buffer_base(name);
}

inline bool is_mapped(std::uintptr_t address) {
    const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    void* start = reinterpret_cast<void*>(address - address % page);
    return msync(start, page, MS_ASYNC) == 0 || errno != ENOMEM;
}

inline Reply raw_address(std::uintptr_t address) {
    char text[1 + 2 * sizeof address] = {'@'};
    return Reply(text, std::to_chars(text + 1, std::end(text), address, 16).ptr);
}

inline Reply place_in(const Block& block, std::uintptr_t address) {
    const std::string offset = '+' + std::to_string(address - block.base);
    if (block.callers) return buffer_names.at(block.base) + offset;
    return raw_address(block.base) + offset + '/' + std::to_string(block.size);
}

}  // namespace detail

// Reads `null`, `u0+4`, `h0+4`, `@7f00` or `@7f00+4`.
inline void* address(Text text) {
    if (text == "null") return nullptr;
    const std::size_t sign = std::min(text.find_first_of("+-"), text.size());
    const Text start = text.substr(0, sign);
    std::uintptr_t value = start.substr(0, 1) == "@" ? number<std::uintptr_t>(start.substr(1), 16)
                                                     : detail::named_address(start);
    if (sign < text.size()) {
        const auto offset = number<std::uintptr_t>(text.substr(sign + 1));
        value = text[sign] == '+' ? value + offset : value - offset;
    }
    return reinterpret_cast<void*>(value);
}

// Where a tensor of `needed` bytes lies, and what is wrong there. An alignment of 0 asks for none.
inline Reply address_reply(const void* pointer, std::size_t needed, std::size_t alignment) {
    if (!pointer) return "null";
    const Untracked untracked;
    const auto at = reinterpret_cast<std::uintptr_t>(pointer);
    const std::optional<Block> block = heap().find(at);
    if (!block && !detail::is_mapped(at)) return "wild";
    const bool inside = block && block->base <= at && at <= block->end();
    Reply reply = inside ? detail::place_in(*block, at) : detail::raw_address(at);
    if (block && block->freed) reply += " freed";
    if (block && (inside ? block->end() - at : 0) < needed) reply += " short";
    if (alignment && at % alignment && !(block && block->callers)) reply += " misaligned";
    return reply;
}

// These go through volatile so that a null address faults at every level of optimisation.
inline Reply read_bytes(const void* source, std::size_t size) {
    const volatile unsigned char* volatile from = static_cast<const unsigned char*>(source);
    Bytes bytes(size);
    for (std::size_t i = 0; i < size; ++i) bytes[i] = from[i];
    return hex_reply(bytes);
}

inline void write_bytes(void* target, Text hex) {
    volatile unsigned char* volatile to = static_cast<unsigned char*>(target);
    const Bytes bytes = from_hex(hex);
    for (std::size_t i = 0; i < bytes.size(); ++i) to[i] = bytes[i];
}

}  // namespace handlecheck
