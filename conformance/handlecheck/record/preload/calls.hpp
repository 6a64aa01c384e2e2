// Logging a virtual call on either side of the function that it was meant for.
#pragma once

#include <csignal>
#include <handlecheck/process.hpp>
#include <type_traits>

#include "blocks.hpp"
#include "virtuals.hpp"

namespace handlecheck::recorder {

// A call that a hooked function makes in turn is the implementation's own business.
inline thread_local bool in_call = false;

class UnderWay {
public:
    explicit UnderWay(const std::string& request) {
        events.write("call " + thread_ + ' ' + request);
        in_call = true;
        ++calls_under_way;
    }
    ~UnderWay() {
        --calls_under_way;
        in_call = false;
    }
    void returns(const std::string& outcome) { events.write("return " + thread_ + ' ' + outcome); }

private:
    const std::string thread_ = std::to_string(thread_id());
};

// `Call` says how one function is logged. It has a `name`; `arguments(self, args...)`, the rest of
// the request; and `outcome(result)`, or `outcome(self, args...)` if the function returns nothing.
template <class Call, class Result, class Self, class... Args>
struct Hook {
    static inline std::size_t slot = 0;

    static void install(const Self* object, std::size_t at) {
        slot = at;
        virtuals.replace(object, at, &run);
    }

    static Result run(Self* self, Args... args) {
        const auto original = virtuals.original<Result(Self*, Args...)>(self, slot);
        if (in_call) return original(self, args...);
        UnderWay call(std::string(Call::name) + ' ' + blocks.describe(self) +
                      Call::arguments(self, args...));
        try {
            if constexpr (std::is_void_v<Result>) {
                original(self, args...);
                call.returns(Call::outcome(self, args...));
            } else {
                return logged(call, [&] { return original(self, args...); });
            }
        } catch (...) {
            call.returns("throws " + detail::exception_name());
            throw;
        }
    }

    // Apart, so that the result is made in place: copying a shape would need Arm NN's own code.
    template <class Original>
    static Result logged(UnderWay& call, Original original) {
        Result result = original();
        call.returns(Call::outcome(result));
        return result;
    }
};

template <class Call, class Result, class Self, class... Args>
void hook(const Self* object, Result (Self::*member)(Args...)) {
    Hook<Call, Result, Self, Args...>::install(object, slot_of(member));
}

template <class Call, class Result, class Self, class... Args>
void hook(const Self* object, Result (Self::*member)(Args...) const) {
    Hook<Call, Result, Self, Args...>::install(object, slot_of(member));
}

// Says which thread died, so that a call under way on another is not blamed.
inline void log_signal(int number) {
    char line[64] = "signal ";
    char* end = std::to_chars(line + std::strlen(line), line + 32, thread_id()).ptr;
    *end++ = ' ';
    end = std::to_chars(end, line + 48, number).ptr;
    *end++ = '\n';
    events.append(Text(line, static_cast<std::size_t>(end - line)));
    raise(number);
}

// Only those that the program has left alone. The handler gives way to the default at once.
inline void watch_fatal_signals() {
    for (const int number : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP}) {
        struct sigaction action {};
        if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
        action.sa_handler = log_signal;
        action.sa_flags = static_cast<int>(SA_RESETHAND);
        sigaction(number, &action, nullptr);
    }
}

}  // namespace handlecheck::recorder
