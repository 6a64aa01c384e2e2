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
    std::vector<Number> values;
    split(text, separator, [&](Text word) { values.push_back(number<Number>(word)); });
    return values;
}

inline Bytes from_hex(Text text) {
    if (text.size() % 2) reject("odd number of hex digits in", text);
    Bytes bytes(text.size() / 2);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        bytes[i] = number<unsigned char>(text.substr(2 * i, 2), 16);
    }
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

enum class DataType { uint8, float16, int32, float32, int64 };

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
    const Text dtype = request.value("dtype");
    Shape shape = numbers<unsigned>(request.value("shape"), 'x');
    if (dtype == "uint8") return {DataType::uint8, 1, std::move(shape)};
    if (dtype == "float16") return {DataType::float16, 2, std::move(shape)};
    if (dtype == "int32") return {DataType::int32, 4, std::move(shape)};
    if (dtype == "float32") return {DataType::float32, 4, std::move(shape)};
    if (dtype == "int64") return {DataType::int64, 8, std::move(shape)};
    reject("no data type", dtype);
}

inline Reply flag_reply(bool value) { return value ? "true" : "false"; }

inline Reply hex_reply(const Bytes& bytes) {
    Reply text;
    for (const unsigned char byte : bytes) {
        text += "0123456789abcdef"[byte >> 4];
        text += "0123456789abcdef"[byte & 15];
    }
    return text.empty() ? "ok" : text;
}

template <class Items, class Show>
Reply list_reply(const Items& items, Show show, char separator = ',') {
    Reply text;
    for (const auto& item : items) {
        if (!text.empty()) text += separator;
        text += show(item);
    }
    return text.empty() ? "ok" : text;
}

}  // namespace handlecheck
