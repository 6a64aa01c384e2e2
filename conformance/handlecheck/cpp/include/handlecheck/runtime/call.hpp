// Serves one request of the family: hands its arguments to the operation, and keeps what it makes.
#pragma once

#include "../family.hpp"
#include "../objects.hpp"
#include "caller.hpp"
#include "feedback.hpp"

namespace handlecheck::detail {

// An operation, with its usage taken apart.
struct Declared : AnyOperation {
    explicit Declared(const AnyOperation& operation) : AnyOperation(operation) {
        split(usage, ' ', [&](Text word) { keys.push_back(word); });
        name = keys.at(0);
        keys.erase(keys.begin());
    }

    Text name;
    std::vector<Text> keys;  // Each is `key`, or `key=default`.
};

// All that the implementation has in one trace. It is never destroyed unless the trace ends.
class World {
public:
    struct Object {
        Call::Owner owner;
        Call::Type type;
        void* adapter;
        std::optional<Description> tensor;
    };

    explicit World(const Family& family) : family_(family) {}

    // Each memory manager has an adapter of its own.
    void* adapter(std::size_t manager) {
        for (const auto& [number, known] : adapters_) {
            if (number == manager) return known;
        }
        void* made = (Watching(), family_.make_adapter());
        adapters_.emplace_back(manager, made);
        return made;
    }

    bool has_several_adapters() const { return adapters_.size() > 1; }

    Object* find(Text name) { return objects_->find(name); }

    void add(Text name, Object object) {
        names_.emplace(object.owner.get(), name);
        objects_->add(name, std::move(object));
    }

    void destroy(Text name) {
        auto named = names_.lower_bound((*objects_)[name].owner.get());
        while (named->second != name) ++named;
        names_.erase(named);
        const Watching scope;
        objects_->destroy(name);
    }

    Reply name_of(const void* object) const {
        const auto found = names_.lower_bound(object);
        return found != names_.end() && found->first == object ? found->second : "wild";
    }

    // The objects, newest first, and then the managers.
    void destroy_all() {
        const Watching scope;
        objects_.reset();
        for (; !adapters_.empty(); adapters_.pop_back())
            family_.destroy_adapter(adapters_.back().second);
    }

    // Forgets the objects without running their destructors, which might crash.
    void abandon() {
        if (!objects_) return;
        objects_->for_each([](Object& object) {
            alignas(Call::Owner) unsigned char forgotten[sizeof(Call::Owner)];
            new (forgotten) Call::Owner(std::move(object.owner));
        });
    }

private:
    const Family& family_;
    std::vector<std::pair<std::size_t, void*>> adapters_;
    std::optional<Objects<Object>> objects_{std::in_place};
    std::multimap<const void*, std::string> names_;
};

class ServedCall final : public Call {
public:
    // `words` is only room to work in, which outlasts the call so as not to be allocated anew.
    ServedCall(World& world, const Declared& operation, const Request& request, bool takes_managers,
               std::vector<Text>& words)
        : world_(world), operation_(operation), request_(request), words_(words) {
        words_.clear();
        for (std::size_t i = operation.makes ? 2 : 1; i < request.size(); ++i) {
            const Text word = request.word(i), key = key_of(word);
            if (takes_managers && key == "manager") manager_ = number(value_of(word));
            else if (operation.describes && (key == "dtype" || key == "shape")) continue;
            else if (key.empty() || !names_key(key)) words_.push_back(word);
        }
        for (const Text declared : operation.keys) words_.push_back(keyed(declared));
    }

    ~ServedCall() {
        watch(false);
        if (input_) tracker->drop(input_);
        if (output_) tracker->drop(output_);
    }

    Reply run() {
        Reply reply = operation_.run(operation_.function, *this);
        if (reply == "error" || reply == "false" || reply == "null") return reply;
        if (operation_.name == "destroy" && subject_) world_.destroy(subject_name_);
        else if (subject_may_change_ && !operation_.makes) redescribe(subject_->tensor);
        return output_ ? hex_reply(output_, tensor_bytes()) : reply;
    }

    Text word() override {
        if (next_ == words_.size()) reject("too few arguments to", operation_.name);
        return value_of(words_[next_++]);
    }

    bool absent() override {
        if (next_ == words_.size()) return true;
        if (!value_of(words_[next_]).empty()) return false;
        ++next_;
        return true;
    }

    Shape shape() override {
        const Text text = word(), key = key_of(words_[next_ - 1]);
        if (text.find(',') != Text::npos) return numbers<unsigned>(text);
        Shape read = read_shape(text);
        if (!shape_ && (key.empty() || key == "shape")) shape_ = read;
        return read;
    }

    DataType dtype() override { return (dtype_ = &data_type(word()))->dtype; }

    Description description() override {
        dtype_ = &data_type(request_.value("dtype"));
        shape_ = read_shape(request_.value("shape"));
        return {dtype_->dtype, dtype_->element_size, *shape_};
    }

    void* address() override {
        const Text text = word();
        const bool as_dmabuf =
            next_ < words_.size() && value_of(words_[next_]).substr(0, 6) == "dmabuf";
        int* descriptor = as_dmabuf ? caller->descriptor_of(text) : nullptr;
        return descriptor ? descriptor : handlecheck::address(text);
    }

    const void* input() override {
        const Text hex = absent() ? "" : word();
        if (hex.size() != 2 * tensor_bytes()) reject("not the tensor's size:", hex);
        input_ = lend_block();
        from_hex(hex, input_);
        return input_;
    }

    void* output() override { return output_ = lend_block(); }

    const Owner& object(Type type, bool may_change) override {
        const Text name = word();
        World::Object* found = world_.find(name);
        if (!found) throw Skipped{};
        if (type && found->type != type)
            reject("the operation takes another class than that of", name);
        if (!subject_) subject_ = found, subject_name_ = name, subject_may_change_ = may_change;
        return found->owner;
    }

    const Request& request() override {
        next_ = words_.size();
        return request_;
    }

    // That of the first object named, or else that of the manager.
    void* adapter() override {
        for (std::size_t i = 0; world_.has_several_adapters() && i < words_.size(); ++i) {
            if (const World::Object* named = world_.find(value_of(words_[i])))
                return named->adapter;
        }
        return world_.adapter(manager_);
    }

    void enter() override {
        if (next_ < words_.size()) reject("no parameter for", words_[next_]);
        Feedback::start_call();
        watch(true);
    }

    void leave() override { watch(false); }

    Reply keep(Owner made, Type type) override {
        if (!made) return "null";
        World::Object object{std::move(made), type, adapter(),
                             subject_ ? subject_->tensor : std::nullopt};
        redescribe(object.tensor);
        world_.add(request_.word(1), std::move(object));
        return "ok";
    }

    Reply name_of(const void* object) override { return object ? world_.name_of(object) : "null"; }

    Reply place_of(const void* memory) override {
        if (!subject_ || !subject_->tensor) return address_reply(memory, 0, 0);
        return address_reply(memory, subject_->tensor->bytes(), subject_->tensor->element_size);
    }

private:
    // A key is short, and a positional word may be megabytes of hex.
    static Text key_of(Text word) {
        const std::size_t sign = word.substr(0, 64).find('=');
        return sign == Text::npos ? Text() : word.substr(0, sign);
    }

    static Text value_of(Text word) {
        const Text key = key_of(word);
        return key.empty() ? word : word.substr(key.size() + 1);
    }

    static Text bare_key(Text declared) { return declared.substr(0, declared.find('=')); }

    bool names_key(Text key) const {
        for (const Text declared : operation_.keys) {
            if (bare_key(declared) == key) return true;
        }
        return false;
    }

    // The request's `key=value`, or else the declared one.
    Text keyed(Text declared) const {
        for (std::size_t i = 1; i < request_.size(); ++i) {
            if (key_of(request_.word(i)) == bare_key(declared)) return request_.word(i);
        }
        if (key_of(declared).empty()) reject("missing key", declared);
        return declared;
    }

    void redescribe(std::optional<Description>& tensor) const {
        if (!tensor && dtype_ && shape_) tensor.emplace();
        if (tensor && shape_) tensor->shape = *shape_;
        if (tensor && dtype_)
            tensor->dtype = dtype_->dtype, tensor->element_size = dtype_->element_size;
    }

    std::size_t tensor_bytes() const {
        if (!subject_ || !subject_->tensor) reject("no tensor of a known size in", operation_.name);
        return subject_->tensor->bytes();
    }

    unsigned char* lend_block() const {
        void* block = tracker->lend(tensor_bytes(), alignof(std::max_align_t), false);
        if (!block) reject("no memory for the bytes of", operation_.name);
        return static_cast<unsigned char*>(block);
    }

    World& world_;
    const Declared& operation_;
    const Request& request_;
    std::vector<Text>& words_;
    std::size_t next_ = 0, manager_ = 0;
    World::Object* subject_ = nullptr;  // The first object that was named.
    Text subject_name_;
    bool subject_may_change_ = false;
    std::optional<Shape> shape_;
    const NamedDataType* dtype_ = nullptr;
    unsigned char *input_ = nullptr, *output_ = nullptr;
};

}  // namespace handlecheck::detail
