// An operation is a name and a function. Its arguments are decoded, and its result is encoded,
// from the function's signature:
//
//     {"resize", &Adapter::resize}       // void resize(Tensor&, const Shape&)
//     {"retain", &Tensor::retain}        // a member of the object that the call names
//     {"rank", [](Tensor& tensor) { return tensor.shape().size(); }}
//     {"pad by=1", &Adapter::pad}        // the last parameter is `by=`, or 1 if that is absent
//     {"destroy"}                        // ends the object, as any operation of that name does
//
// Parameters take the call's arguments in their declared order. docs/cpp.md has the types.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include "addresses.hpp"

namespace handlecheck {

// Apart, since these are common names and drivers often say `using namespace handlecheck`.
namespace wire {

// Thrown to answer `error`: the implementation refused the call with a status.
struct Refused {};

// A result: `ok` or `error`.
enum class Status { ok, error };

// A result: memory that must hold `size` bytes at a multiple of `alignment`.
struct Mapping {
    const void* data;
    std::size_t size, alignment;
};

// Parameters: a guarded block of exactly the size of the call's first tensor. The input holds the
// call's bytes, and what the function leaves in the output is the reply.
struct TensorInput {
    const void* data;
};
struct TensorOutput {
    void* data;
};

// One request, as it is being served.
class Call {
public:
    using Type = const void*;
    using Owner = std::shared_ptr<const void>;

    // Each of these takes the next argument.
    virtual Text word() = 0;
    virtual bool absent() = 0;  // Takes it only if it was left out.
    virtual Shape shape() = 0;
    virtual DataType dtype() = 0;
    virtual void* address() = 0;
    virtual const void* input() = 0;
    virtual const Owner& object(Type type, bool may_change) = 0;  // A null type allows any.

    virtual void* output() = 0;
    virtual Description description() = 0;
    virtual const Request& request() = 0;  // Takes all the arguments.
    virtual void* adapter() = 0;

    // What happens between these is the implementation's doing.
    virtual void enter() = 0;
    virtual void leave() = 0;

    virtual Reply keep(Owner made, Type type) = 0;
    virtual Reply name_of(const void* object) = 0;
    virtual Reply place_of(const void* memory) = 0;

protected:
    ~Call() = default;
};

// Specialise this with `static T read(Call&)` to take a type of your own as a parameter.
template <class T>
struct Argument {
    static constexpr bool built_in = true;
};

// The enumerator that has the place of `word` among `names`.
template <class Enum>
Enum choice(Text word, std::initializer_list<Text> names) {
    int place = 0;
    for (const Text name : names) {
        if (name == word) return static_cast<Enum>(place);
        ++place;
    }
    reject("no choice", word);
}

}  // namespace wire

namespace detail {

using wire::Call;

template <class Numbers>
Reply numbers_reply(const Numbers& values, char separator = ',') {
    return list_reply(values, [](auto value) { return std::to_string(value); }, separator);
}

inline Reply shape_reply(const Shape& shape) {
    return shape.empty() ? "scalar" : numbers_reply(shape, 'x');
}

template <class T>
inline char type_tag;

template <class T>
Call::Type type_of() {
    return &type_tag<std::remove_const_t<T>>;
}

template <class T>
T* object_in(const Call::Owner& owner) {
    return static_cast<T*>(const_cast<void*>(owner.get()));
}

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Parts>
inline constexpr bool is_a<Template<Parts...>, Template> = true;

template <class T>
inline constexpr bool is_owner = is_a<T, std::unique_ptr> || is_a<T, std::shared_ptr>;

// Whether Probe<T> names a type.
template <template <class> class Probe, class T, class = void>
inline constexpr bool has = false;
template <template <class> class Probe, class T>
inline constexpr bool has<Probe, T, std::void_t<Probe<T>>> = true;

template <class T>
using BuiltIn = decltype(wire::Argument<T>::built_in);

template <class Adapter, class Parameter, class T = std::decay_t<Parameter>>
decltype(auto) decode(Call& call) {
    using std::is_same_v;
    if constexpr (!has<BuiltIn, T>) return wire::Argument<T>::read(call);
    else if constexpr (std::is_base_of_v<T, Adapter>) return *static_cast<Adapter*>(call.adapter());
    else if constexpr (is_same_v<T, Request>) return call.request();
    else if constexpr (is_same_v<T, Description>) return call.description();
    else if constexpr (is_same_v<T, DataType>) return call.dtype();
    else if constexpr (is_same_v<T, Shape>) return call.shape();
    else if constexpr (is_same_v<T, Bytes>) return from_hex(call.word());
    else if constexpr (is_same_v<T, wire::TensorInput>) return wire::TensorInput{call.input()};
    else if constexpr (is_same_v<T, wire::TensorOutput>) return wire::TensorOutput{call.output()};
    else if constexpr (is_same_v<T, Text> || is_same_v<T, std::string>) return T(call.word());
    else if constexpr (is_same_v<T, bool>) return !call.absent() && call.word() == "true";
    else if constexpr (std::is_integral_v<T>) return number<T>(call.word());
    else if constexpr (is_a<T, std::vector>) return numbers<typename T::value_type>(call.word());
    else if constexpr (std::is_pointer_v<T>) return static_cast<T>(call.address());
    else if constexpr (is_a<T, std::optional>) {
        return call.absent() ? T() : T(decode<Adapter, typename T::value_type>(call));
    } else if constexpr (is_a<T, std::shared_ptr>) {
        using Object = typename T::element_type;
        const Call::Owner& owner = call.object(type_of<Object>(), !std::is_const_v<Object>);
        return T(owner, object_in<Object>(owner));
    } else {
        static_assert(std::is_class_v<T> && std::is_lvalue_reference_v<Parameter>,
                      "take an object by reference; for another type, specialise Argument");
        return *object_in<T>(call.object(type_of<T>(), is_same_v<Parameter, T&>));
    }
}

template <class T>
Reply encode(Call& call, T& result) {
    using std::is_same_v;
    if constexpr (is_same_v<T, wire::Status>) return result == wire::Status::ok ? "ok" : "error";
    else if constexpr (is_same_v<T, bool>) return flag_reply(result);
    else if constexpr (std::is_integral_v<T>) return std::to_string(result);
    else if constexpr (is_same_v<T, Bytes>) return hex_reply(result);
    else if constexpr (is_same_v<T, Shape>) return shape_reply(result);
    else if constexpr (is_a<T, std::vector>) return numbers_reply(result);
    else if constexpr (is_same_v<T, wire::Mapping>) {
        return address_reply(result.data, result.size, result.alignment);
    } else if constexpr (is_owner<T>) {
        return call.keep(std::move(result), type_of<typename T::element_type>());
    } else if constexpr (!std::is_pointer_v<T>) {
        return Reply(std::move(result));
    } else if constexpr (std::is_class_v<std::remove_pointer_t<T>>) {
        return call.name_of(result);
    } else {
        return call.place_of(result);
    }
}

template <class Member, class Object, class... Values>
decltype(auto) call_member(Member member, Object& object, Values&... values) {
    return (object.*member)(values...);
}

// A class, because only braces evaluate arguments from left to right.
template <class Result>
struct Invocation {
    template <class Function, class... Values>
    Invocation(Call& call, const Function& function, Values&&... values) {
        // Copied and not moved, so that what the function keeps of an argument is tracked.
        const auto invoke = [&]() -> Result {
            if constexpr (std::is_member_pointer_v<Function>) {
                return call_member(function, values...);
            } else {
                return function(values...);
            }
        };
        call.enter();
        if constexpr (std::is_void_v<Result>) {
            invoke();
            call.leave();
            reply = "ok";
        } else {
            std::decay_t<Result> result = invoke();
            call.leave();
            reply = encode(call, result);
        }
    }

    Reply reply;
};

template <class Result, class... Parameters>
struct Signature {
    static constexpr bool makes = is_owner<std::decay_t<Result>>;
    static constexpr bool describes =
        (std::is_same_v<std::decay_t<Parameters>, Description> || ...);

    template <class Adapter, class Function>
    static Reply run(const void* function, Call& call) {
        return Invocation<Result>{call, *static_cast<const Function*>(function),
                                  decode<Adapter, Parameters>(call)...}
            .reply;
    }
};

template <class Result, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (*)(Parameters...));
template <class Result, class Class, class... Parameters>
Signature<Result, Class&, Parameters...> signature_of(Result (Class::*)(Parameters...));
template <class Result, class Class, class... Parameters>
Signature<Result, const Class&, Parameters...> signature_of(Result (Class::*)(Parameters...) const);
template <class Result, class Lambda, class... Parameters>
Signature<Result, Parameters...> signature_of_lambda(Result (Lambda::*)(Parameters...) const);
template <class Lambda>
auto signature_of(const Lambda&) -> decltype(signature_of_lambda(&Lambda::operator()));

struct AnyOperation {
    Text usage;  // The name, and then the keys of the last parameters.
    bool makes = false, describes = false;
    const void* function = nullptr;
    Reply (*run)(const void* function, Call&) = nullptr;
};

}  // namespace detail

// One Adapter is constructed for each trace. A function gets it by taking a reference to it.
template <class Adapter>
struct Operation : detail::AnyOperation {
    template <class Function,
              class Signature = decltype(detail::signature_of(std::declval<Function>()))>
    Operation(Text name, Function called)
        : AnyOperation{name, Signature::makes, Signature::describes, new Function(called),
                       &Signature::template run<Adapter, Function>} {}

    // Does nothing but name an object.
    Operation(const char* name) : AnyOperation{name} {
        run = [](const void*, wire::Call& call) -> Reply {
            return call.object(nullptr, false), "ok";
        };
    }
};

template <class Adapter>
using Operations = std::vector<Operation<Adapter>>;

}  // namespace handlecheck
