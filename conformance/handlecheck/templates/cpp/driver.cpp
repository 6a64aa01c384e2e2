#include "adapter.hpp"

int main() {
    handlecheck::Options options;
    options.spec = "ref-overlay";  // Remove this line to be checked against the laws alone.
    handlecheck::serve_handles<Adapter>(options);
}
