// Compute Library's Tensor, TensorAllocator and MemoryGroup. Link with -larm_compute.
#include <handlecheck/acl_allocator.hpp>

int main() { handlecheck::serve_acl_allocator(); }
