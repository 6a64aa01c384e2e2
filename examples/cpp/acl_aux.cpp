// Compute Library's CpuAuxTensorHandler. Put the library's source tree on the include path.
#include <handlecheck/acl_aux.hpp>

int main() { handlecheck::serve_acl_aux(); }
