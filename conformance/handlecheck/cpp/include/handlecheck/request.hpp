// One line of the protocol, the values in it, and the text of replies.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "heap.hpp"

namespace handlecheck {

using Text = std::string_view;
using Reply = std::string;
using Bytes = std::vector<unsigned char>;
using Shape = std::vector<unsigned>;

// Thrown to answer `skipped`: the call names an object that does not exist.
struct Skipped {};

// Thrown to answer `unsupported`. The reason goes to standard error.
struct Unsupported {
    std::string reason;
};

[[noreturn]] inline void reject(Text problem, Text word) {
    const Untracked untracked;
    throw Unsupported{std::string(problem) + " '" + std::string(word) + "'"};
}

template <class Visit>
void split(Text text, char separator, Visit visit) {
    while (!text.empty()) {
        const std::size_t length = std::min(text.find(separator), text.size());
        visit(text.substr(0, length));
        text.remove_prefix(std::min(length + 1, text.size()));
    }
}

template <class Number = std::size_t>
Number number(Text text, int base = 10) {
    Number value{};
    const char* end = text.data() + text.size();
    const auto result = std::from_chars(text.data(), end, value, base);
    if (result.ec != std::errc() || result.ptr != end) reject("bad number", text);
    return value;
}

template <class Number>
std::vector<Number> numbers(Text text, char separator = ',') {
    const Untracked untracked;
    std::vector<Number> values;
    split(text, separator, [&](Text word) { values.push_back(number<Number>(word)); });
    return values;
}

// Writes half as many bytes as `text` has digits.
inline void from_hex(Text text, unsigned char* bytes) {
    if (text.size() % 2) reject("odd number of hex digits in", text);
    // No branch for each digit: a copy may have a million.
    bool wrong = false;
    const auto digit = [&wrong](unsigned letter) {
        wrong |= (letter - '0' > 9) & ((letter | 32) - 'a' > 5);
        return (letter & 15) + 9 * (letter >> 6);
    };
    const auto* letters = reinterpret_cast<const unsigned char*>(text.data());
    for (std::size_t i = 0, size = text.size() / 2; i < size; ++i) {
        bytes[i] =
            static_cast<unsigned char>(digit(letters[2 * i]) * 16 + digit(letters[2 * i + 1]));
    }
    if (wrong) reject("bad hex digit in", text);
}

inline Bytes from_hex(Text text) {
    const Untracked untracked;
    Bytes bytes(text.size() / 2);
    from_hex(text, bytes.data());
    return bytes;
}

class Request {
public:
    void read(Text line) {
        words_.clear();
        split(line, ' ', [&](Text word) { words_.push_back(word); });
    }

    Text operation() const { return words_.empty() ? Text() : words_[0]; }

    std::size_t size() const { return words_.size(); }

    // Positional arguments count from 1.
    Text word(std::size_t position) const {
        if (position >= words_.size()) reject("too few arguments to", operation());
        return words_[position];
    }

    std::optional<Text> find(Text key) const {
        for (const Text word : words_) {
            if (word.size() > key.size() && word[key.size()] == '=' &&
                word.substr(0, key.size()) == key) {
                return word.substr(key.size() + 1);
            }
        }
        return std::nullopt;
    }

    Text value(Text key) const {
        const auto found = find(key);
        if (!found) reject("missing key", key);
        return *found;
    }

    Text list(Text key) const { return find(key).value_or(""); }
    bool flag(Text key) const { return find(key) == "true"; }

private:
    std::vector<Text> words_;
};

enum class DataType {
    uint8,
    float16,
    int32,
    float32,
    int64,
    int8,
    qsymm8,
    int16,
    bfloat16,
    boolean
};

namespace detail {

struct NamedDataType {
    Text name;
    DataType dtype;
    std::size_t element_size;
};

inline constexpr NamedDataType data_types[] = {
    {"uint8", DataType::uint8, 1},       {"float16", DataType::float16, 2},
    {"int32", DataType::int32, 4},       {"float32", DataType::float32, 4},
    {"int64", DataType::int64, 8},       {"int8", DataType::int8, 1},
    {"qsymm8", DataType::qsymm8, 1},     {"int16", DataType::int16, 2},
    {"bfloat16", DataType::bfloat16, 2}, {"bool", DataType::boolean, 1}};

inline const NamedDataType& data_type(Text name) {
    for (const NamedDataType& known : data_types) {
        if (known.name == name) return known;
    }
    reject("no data type", name);
}

inline Shape read_shape(Text text) {
    return text == "scalar" ? Shape() : numbers<unsigned>(text, 'x');
}

}  // namespace detail

// What a handle or tensor is made from.
struct Description {
    DataType dtype = DataType::uint8;
    std::size_t element_size = 1;
    Shape shape;

    std::size_t bytes() const {
        std::size_t total = element_size;
        for (const unsigned extent : shape) total *= extent;
        return total;
    }
};

inline Description description(const Request& request) {
    const detail::NamedDataType& type = detail::data_type(request.value("dtype"));
    return {type.dtype, type.element_size, detail::read_shape(request.value("shape"))};
}

inline Reply flag_reply(bool value) { return value ? "true" : "false"; }

inline Reply hex_reply(const unsigned char* bytes, std::size_t size) {
    if (size == 0) return "ok";
    const Untracked untracked;
    Reply text(2 * size, '0');
    char* letters = text.data();
    for (std::size_t i = 0; i < size; ++i) {
        letters[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
        letters[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
    }
    return text;
}

inline Reply hex_reply(const Bytes& bytes) { return hex_reply(bytes.data(), bytes.size()); }

template <class Items, class Show>
Reply list_reply(const Items& items, Show show, char separator = ',') {
    const Untracked untracked;
    Reply text;
    for (const auto& item : items) {
        if (!text.empty()) text += separator;
        text += show(item);
    }
    return text.empty() ? "ok" : text;
}

}  // namespace handlecheck
