// One more operation on the handle family. examples/specs/resize.py:RESIZABLE specifies it.
#include <handlecheck/handle.hpp>

struct Array {
    std::vector<std::uint32_t> elements;

    void resize(const handlecheck::Shape& shape) {
        std::size_t count = 1;
        for (const unsigned extent : shape) count *= extent;
        elements = std::vector<std::uint32_t>(std::max<std::size_t>(count, 1));
    }
};

struct Adapter {
    using Handle = Array;

    std::unique_ptr<Array> create(const handlecheck::Description& tensor, handlecheck::Kind) {
        auto made = std::make_unique<Array>();
        made->resize(tensor.shape);
        return made;
    }
    void* map(Array& array) { return array.elements.data(); }
    bool import_memory(Array&, void*, handlecheck::Source) { return false; }
};

int main() { handlecheck::serve_handles<Adapter>({}, {{"resize", &Array::resize}}); }
