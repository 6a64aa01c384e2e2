// Addresses as the protocol reads and writes them. The runtime defines these.
#pragma once

#include "request.hpp"

namespace handlecheck {

// Reads `null`, `u0+4`, `h0+4`, `@7f00` or `@7f00+4`.
void* address(Text text);

// Where a tensor of `needed` bytes lies, and what is wrong there. An alignment of 0 asks for none.
Reply address_reply(const void* pointer, std::size_t needed, std::size_t alignment);

// A null address faults in these, at every level of optimisation.
Reply read_bytes(const void* source, std::size_t size);
void write_bytes(void* target, Text hex);

}  // namespace handlecheck
