// Operations of every signature. argv[1] is `own` for a family of one's own. Otherwise this is a
// handle on a device, and the arguments are the words of Options::with.
#include <handlecheck/handle.hpp>

using namespace handlecheck;

// The kit must not take names that a driver written with `using namespace` may have.
struct Status {};
struct Mapping {};
struct Call {};
static_assert(sizeof(Status) + sizeof(Mapping) + sizeof(Call) == 3);

enum class Colour { red, green };

template <>
struct handlecheck::wire::Argument<Colour> {
    static Colour read(wire::Call& call) { return choice<Colour>(call.word(), {"red", "green"}); }
};

struct Storage {
    explicit Storage(std::size_t size) : bytes(size) {}
    void resize(const Shape& shape) { bytes = Bytes(shape.at(0)); }
    std::size_t size() const noexcept { return bytes.size(); }

    Bytes bytes;
};

struct Export {
    std::shared_ptr<Storage> storage;
};

struct Own {
    int total = 0;

    int add(int amount) { return total += amount; }
    std::unique_ptr<Storage> create(const Description& tensor) {
        return std::make_unique<Storage>(tensor.bytes());
    }
};

Operations<Own> own_operations() {
    return {
        {"new", &Own::create},
        {"add by=1", &Own::add},
        {"resize", &Storage::resize},
        {"size", &Storage::size},
        {"fits", [](const Storage& storage, Shape shape) { return shape[0] <= storage.size(); }},
        {"map", [](Storage& storage) { return storage.bytes.data(); }},
        {"store", [](Storage& storage, Bytes bytes) { storage.bytes = std::move(bytes); }},
        {"load", [](const Storage& storage) { return storage.bytes; }},
        {"export",
         [](std::shared_ptr<Storage> of) { return std::make_unique<Export>(Export{of}); }},
        {"source", [](Export& made) { return made.storage.get(); }},
        {"window",
         [](Export& made) {
             return wire::Mapping{&made.storage->bytes[1], 8, 4};
         }},
        {"echo_list", [](std::vector<int> numbers) { return numbers; }},
        {"echo_shape", [](Shape shape) { return shape; }},
        {"echo_text", [](Text word) { return word; }},
        {"either",
         [](bool first, std::optional<int> number) { return first ? number.value_or(7) : 0; }},
        {"green", [](Colour colour) { return colour == Colour::green; }},
        {"status", [](bool good) { return good ? wire::Status::ok : wire::Status::error; }},
        {"destroy"}};
}

struct Tensor {
    Bytes device;
    int descriptor = -1;
};

struct Device {
    using Handle = Tensor;

    bool acquired = false;
    std::shared_ptr<Tensor> view;

    std::unique_ptr<Tensor> create(const Description& tensor, Kind) {
        if (tensor.dtype == DataType::boolean) throw wire::Refused{};
        return std::make_unique<Tensor>(Tensor{Bytes(tensor.bytes())});
    }
    bool acquire() { return !std::exchange(acquired, true); }
    void* map(Tensor& tensor) { return acquired ? tensor.device.data() : nullptr; }
    void device_write(Tensor& tensor, const void* bytes) {
        std::copy_n(static_cast<const unsigned char*>(bytes), tensor.device.size(),
                    tensor.device.begin());
    }
    void device_read(Tensor& tensor, void* bytes) {
        std::copy(tensor.device.begin(), tensor.device.end(), static_cast<unsigned char*>(bytes));
    }
    bool import_memory(Tensor& tensor, void* memory, Source source) {
        if (source != Source::dmabuf) return false;
        tensor.descriptor = *static_cast<int*>(memory);
        return pread(tensor.descriptor, tensor.device.data(), tensor.device.size(), 0) > 0;
    }
    void unimport(Tensor& tensor) { close(tensor.descriptor); }  // A fault: it is the caller's.
    std::shared_ptr<Tensor> decorate(Tensor&, const Description&) {
        return view = std::make_shared<Tensor>();
    }
    unsigned factory_flags(wire::Side side) { return side == wire::Side::import_side ? 2 : 0; }
    bool capability(wire::Capability asked) { return asked == wire::Capability::map_unmap; }
};

struct DeviceWithItsOwnBuffers : Device {
    int make_dmabuf(std::size_t size) {
        const int made = memfd_create("own", 0);
        return write(made, std::string(size, 'x').data(), size) > 0 ? made : -1;
    }
};

int main(int argc, char** argv) {
    Options options;
    options.with.assign(argv + 1, argv + argc);
    options.largest = 4096;
    if (options.adds("own")) serve("own", own_operations());
    if (options.adds("buffers")) serve_handles<DeviceWithItsOwnBuffers>();
    serve_handles<Device>(options);
}
