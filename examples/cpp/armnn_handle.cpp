// An armnn::ITensorHandle from an Arm NN source tree.
#include <handlecheck/armnn.hpp>

#include "ref_backend.hpp"

int main() { handlecheck::serve_armnn<RefBackend>(handlecheck::all_of_armnn()); }
