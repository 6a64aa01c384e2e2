// The C allocation functions, which funnel into three that the including file defines.
#pragma once

#include <malloc.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace handlecheck::recorder {

void* on_allocate(std::size_t size, std::size_t alignment, bool zeroed);
void* on_reallocate(void* memory, std::size_t size);
void on_free(void* memory);

}  // namespace handlecheck::recorder

#pragma GCC visibility push(default)
extern "C" {
void* malloc(std::size_t size) noexcept { return handlecheck::recorder::on_allocate(size, 0, false); }
void* calloc(std::size_t count, std::size_t size) noexcept {
    if (__builtin_mul_overflow(count, size, &size)) return errno = ENOMEM, nullptr;
    return handlecheck::recorder::on_allocate(size, 0, true);
}
void* memalign(std::size_t alignment, std::size_t size) noexcept {
    return handlecheck::recorder::on_allocate(size, alignment, false);
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept { return memalign(alignment, size); }
int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
    if (alignment < sizeof(void*) || alignment & (alignment - 1)) return EINVAL;
    void* taken = memalign(alignment, size);
    return taken ? (*memory = taken, 0) : ENOMEM;
}
void* realloc(void* memory, std::size_t size) noexcept { return handlecheck::recorder::on_reallocate(memory, size); }
void free(void* memory) noexcept { handlecheck::recorder::on_free(memory); }
}
#pragma GCC visibility pop
