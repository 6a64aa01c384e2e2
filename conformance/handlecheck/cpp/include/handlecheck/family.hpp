// What a driver hands to the runtime: a family's operations, and the user's options.
#pragma once

#include "operation.hpp"

namespace handlecheck {

struct Options {
    std::string spec = {};                  // The specification that the implementation claims.
    std::vector<std::string> without = {};  // Operations, data types and features not to offer.
    std::vector<std::string> with = {};     // Those that are offered only on request.
    std::size_t largest = 0;                // The bytes of the largest tensor, if there is a limit.

    bool offers(Text name) const { return !among(without, name); }
    bool adds(Text name) const { return among(with, name); }

private:
    static bool among(const std::vector<std::string>& names, Text wanted) {
        for (const std::string& name : names) {
            if (name == wanted) return true;
        }
        return false;
    }
};

namespace detail {

struct Family {
    Text name;
    std::vector<AnyOperation> operations;
    std::vector<Text> dtypes;
    void* (*make_adapter)();
    void (*destroy_adapter)(void*);
};

[[noreturn]] void serve_family(const Family& family, const Options& options);

}  // namespace detail
}  // namespace handlecheck
