// The named objects of one trace.
#pragma once

#include <memory>

#include "request.hpp"

namespace handlecheck {

template <class Object>
class Objects {
public:
    Objects() = default;
    Objects(const Objects&) = delete;
    Objects& operator=(const Objects&) = delete;

    // Newest first, as `end` promises.
    ~Objects() {
        while (!entries_.empty()) entries_.pop_back();
    }

    Object& add(Text name, Object object) {
        entries_.push_back(std::make_unique<Entry>(Entry{std::string(name), std::move(object)}));
        return entries_.back()->object;
    }

    Object& operator[](Text name) { return (*position(name))->object; }
    void destroy(Text name) { entries_.erase(position(name)); }

    template <class Matches>
    std::optional<Reply> name_of(Matches matches) const {
        for (const auto& entry : entries_) {
            if (matches(entry->object)) return entry->name;
        }
        return std::nullopt;
    }

private:
    // Held by pointer: an implementation may remember where an object is.
    struct Entry {
        std::string name;
        Object object;
    };

    auto position(Text name) {
        const auto found = std::find_if(entries_.begin(), entries_.end(),
                                        [&](const auto& entry) { return entry->name == name; });
        if (found == entries_.end()) throw Skipped{};
        return found;
    }

    std::vector<std::unique_ptr<Entry>> entries_;
};

}  // namespace handlecheck
