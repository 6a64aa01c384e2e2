// Arm NN's WorkingMemHandle over RefTensorHandle, from an Arm NN source tree.
#include <handlecheck/armnn_workmem.hpp>

#include "ref_backend.hpp"

int main() { handlecheck::serve_armnn_workmem<RefBackend>(); }
