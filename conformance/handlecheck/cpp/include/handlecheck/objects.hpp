// The named objects of one trace.
#pragma once

#include <list>
#include <memory>
#include <unordered_map>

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
        const Untracked untracked;
        Entry& added = entries_.emplace_back(Entry{std::string(name), std::move(object)});
        positions_.emplace(added.name, std::prev(entries_.end()));
        return added.object;
    }

    Object& operator[](Text name) { return position(name)->object; }

    Object* find(Text name) {
        const auto found = positions_.find(name);
        return found != positions_.end() ? &found->second->object : nullptr;
    }

    void destroy(Text name) {
        const auto doomed = position(name);
        positions_.erase(name);
        entries_.erase(doomed);
    }

    template <class Visit>
    void for_each(Visit visit) {
        for (Entry& entry : entries_) visit(entry.object);
    }

    template <class Matches>
    std::optional<Reply> name_of(Matches matches) const {
        for (const Entry& entry : entries_) {
            if (matches(entry.object)) return entry.name;
        }
        return std::nullopt;
    }

private:
    struct Entry {
        std::string name;
        Object object;
    };

    auto position(Text name) {
        const auto found = positions_.find(name);
        return found != positions_.end() ? found->second : throw Skipped{};
    }

    std::list<Entry> entries_;  // A list: an implementation may remember where an object is.
    std::unordered_map<Text, typename std::list<Entry>::iterator> positions_;
};

}  // namespace handlecheck
