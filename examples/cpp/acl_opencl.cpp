// Compute Library's CLTensor on the default OpenCL device. Link with -larm_compute.
#include <handlecheck/acl_opencl.hpp>

int main() { handlecheck::serve_acl_opencl(); }
