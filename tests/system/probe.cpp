// A driver whose operations work the kit directly, in ways that no handle family call does.
#include <handlecheck/driver.hpp>
#include <thread>

using namespace handlecheck;

namespace outer {
template <class T>
struct Failure {};
}  // namespace outer

struct World {
    static std::align_val_t alignment(const Request& request) {
        return std::align_val_t(number(request.find("alignment").value_or("16")));
    }

    Reply take(const Request& request) {
        const Text form = request.word(1);
        const std::size_t size = number(request.value("size"));
        const auto aligned = alignment(request);
        void* memory = form == "plain"             ? operator new(size)
                       : form == "array"           ? operator new[](size)
                       : form == "nothrow"         ? operator new(size, std::nothrow)
                       : form == "array-nothrow"   ? operator new[](size, std::nothrow)
                       : form == "aligned"         ? operator new(size, aligned)
                       : form == "array-aligned"   ? operator new[](size, aligned)
                       : form == "aligned-nothrow" ? operator new(size, aligned, std::nothrow)
                                                   : operator new[](size, aligned, std::nothrow);
        return address_reply(memory, 0, 0);
    }

    Reply give(const Request& request) { return operator delete(address(request.word(1))), "ok"; }

    Reply scribble(const Request& request) {
        return write_bytes(address(request.word(1)), request.word(2)), "ok";
    }

    Reply show(const Request& request) {
        return address_reply(address(request.word(1)), number(request.value("size")), 4);
    }

    Reply raise(const Request& request) {
        if (request.word(1) == "number") throw 1;
        if (request.word(1) == "template") throw outer::Failure<std::vector<int>>();
        throw std::runtime_error(std::string(100, 'x'));
    }

    Reply churn(const Request&) {
        std::vector<std::thread> threads;
        for (int i = 0; i < 4; ++i) {
            threads.emplace_back([] {
                for (int round = 0; round < 500; ++round) {
                    void* volatile memory = operator new(8);
                    operator delete(memory);
                }
            });
        }
        for (std::thread& thread : threads) thread.join();
        return "ok";
    }
};

int main() {
    serve<World>("handle",
                 {{"take", &World::take},
                  {"give", &World::give},
                  {"scribble", &World::scribble},
                  {"show", &World::show},
                  {"raise", &World::raise},
                  {"churn", &World::churn}},
                 {"uint8"}, {});
}
