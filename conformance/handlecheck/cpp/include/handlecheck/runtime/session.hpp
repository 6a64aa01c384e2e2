// Answers requests: the caller's own operations here, and the family's through ServedCall.
#pragma once

#ifdef __linux__
#include <sys/syscall.h>
#endif

#include <cstdio>

#include "call.hpp"
#include "descriptors.hpp"

namespace handlecheck::detail {

class Session {
public:
    Session(const Family& family, const Options& options)
        : family_(family), takes_managers_(options.adds("managers")) {
        for (const AnyOperation& each : family.operations) {
            const Declared operation(each);
            if (operation.name == "make_dmabuf") make_dmabuf_ = operation;
            else if (Declared* earlier = find(operation.name)) *earlier = operation;
            else if (options.offers(operation.name)) operations_.push_back(operation);
        }
        for (const NamedDataType& type : data_types) {
            const bool listed =
                std::count(family.dtypes.begin(), family.dtypes.end(), type.name) > 0;
            if ((listed || options.adds(type.name)) && options.offers(type.name)) {
                dtypes_.push_back(type.name);
            }
        }
        if (options.offers("descriptors")) descriptors_.emplace();
    }

    std::string offer() const {
        std::string text = "ops=";
        for (const Declared& operation : operations_) text.append(operation.name) += ',';
        if (text.back() == ',') text.pop_back();
        text += " dtypes=";
        for (const Text dtype : dtypes_) text.append(dtype) += ',';
        if (text.back() == ',') text.pop_back();
        return text;
    }

    bool makes_dmabufs() const { return has_memfd || make_dmabuf_; }

    Reply answer(const Request& request) {
        const Text name = request.operation();
        if (name == "feedback") return Feedback::report();
        const bool allowed =
            stage_ == Stage::running || (stage_ == Stage::starved && name == "end");
        if (!allowed && name != "trace") return "skipped";
        ++calls_;
        Feedback::start_request(name == "end" || name == "trace" ? 0 : calls_);
        Reply reply = attempt(request);
        caller->check_descriptors();
        if (const char* fault = tracker->fault()) {
            stage_ = Stage::over;
            return Reply("fault ") + fault;
        }
        if (is_out_of_memory(reply)) {
            stage_ = Stage::starved;
            return "out-of-memory";
        }
        if (reply[0] == '@' && request.size() > 1 && name != "inspect") {
            caller->remember(request.word(1),
                             address(Text(reply).substr(0, reply.find_first_of("/ "))));
        }
        return reply;
    }

private:
    enum class Stage { running, starved, over };

#ifdef SYS_memfd_create
    static constexpr bool has_memfd = true;
    static int memfd() {
        return static_cast<int>(syscall(SYS_memfd_create, "dmabuf", 1 /* MFD_CLOEXEC */));
    }
#else
    static constexpr bool has_memfd = false;
    static int memfd() { return -1; }
#endif

    Declared* find(Text name) {
        for (Declared& operation : operations_) {
            if (operation.name == name) return &operation;
        }
        return nullptr;
    }

    Reply attempt(const Request& request) {
        try {
            return run(request);
        } catch (const Skipped&) {
            return "skipped";
        } catch (const wire::Refused&) {
            return "error";
        } catch (const Unsupported& refusal) {
            std::fprintf(stderr, "handlecheck driver: %s\n", refusal.reason.c_str());
            return "unsupported";
        } catch (...) {
            return "throws " + exception_name();
        }
    }

    bool is_out_of_memory(Text reply) const {
        const bool refused = failures.take_refusal();
        if (!refused && !failures.refuses_all()) return false;
        if (reply == "error" || reply.substr(0, 7) == "throws ") return true;
        return refused && (reply == "null" || reply == "false");
    }

    Reply run(const Request& request) {
        const Text name = request.operation();
        if (const Declared* operation = find(name)) {
            const auto dtype = request.find("dtype");
            if (dtype && !std::count(dtypes_.begin(), dtypes_.end(), *dtype)) {
                reject("no data type", *dtype);
            }
            return ServedCall(*world_, *operation, request, takes_managers_, words_).run();
        }
        if (name == "end") return end();
        if (name == "inspect") return address_reply(address(request.word(1)), 0, 0);
        if (name == "peek") {
            const std::size_t size = number(request.value("size"));
            return read_bytes(reachable(request.word(1), size), size);
        }
        if (name == "trace") start();
        else if (name == "buffer") make_buffer(request);
        else if (name == "poke") poke(request.word(1), request.word(2));
        else if (name == "drop") caller->drop(request.word(1));
        else if (name == "fail") fail(request);
        else reject("no operation", name);
        return "ok";
    }

    void start() {
        if (world_) world_->abandon();
        world_.reset();
        const bool abandoned = !std::exchange(swept_, false);
        delete std::exchange(caller, new Caller);
        if (abandoned && descriptors_) descriptors_->abandon_trace(calls_);
        failures.stop();
        tracker->start_trace();
        Feedback::start_trace();
        calls_ = 0;
        stage_ = Stage::over;
        world_.emplace(family_).adapter(0);
        stage_ = Stage::running;
    }

    // What is kept once, as by a cache or an arena, is no leak once the total has stopped growing.
    Reply end() {
        stage_ = Stage::over;
        failures.stop();
        world_->destroy_all();
        caller->close_descriptors();
        std::size_t held = tracker->end_trace(), total = tracker->held_by_ended_traces();
        if (descriptors_) {
            held += descriptors_->end_trace(calls_);
            total += descriptors_->held_by_ended_traces();
        }
        swept_ = true;
        const bool grows = total > peak_;
        peak_ = std::max(peak_, total);
        return held > 0 && grows ? "leak" : "clean";
    }

    // The caller keeps off bytes that are known to be freed or outside their block.
    static void* reachable(Text text, std::size_t size) {
        const std::uintptr_t at = address_of(address(text));
        const auto block = tracker->find(address_of(address(Caller::start_of(text))));
        if (block && (block->freed || at < block->base || at + size > block->end())) {
            throw Skipped{};
        }
        return bytes_at(at);
    }

    static void poke(Text at, Text hex) { write_bytes(reachable(at, hex.size() / 2), hex); }

    static void fail(const Request& request) {
        failures.start(number(request.value("size")), number(request.find("nth").value_or("0")));
    }

    void make_buffer(const Request& request) {
        const std::size_t size = number(request.value("size"));
        const Text space = request.find("space").value_or("host");
        if (space == "host") caller->make_buffer(request.word(1), size);
        else if (space == "dmabuf") caller->make_dmabuf(request.word(1), size, descriptor(size));
        else reject("no space", space);
    }

    int descriptor(std::size_t size) {
        if (make_dmabuf_) {
            const Untracked untracked;  // The adapter acts for the caller here.
            const std::string line = "make_dmabuf " + std::to_string(size);
            Request asked;
            asked.read(line);
            return number<int>(ServedCall(*world_, *make_dmabuf_, asked, false, words_).run());
        }
        const int made = memfd();
        if (made < 0 || ftruncate(made, static_cast<off_t>(size)) == 0) return made;
        close(made);
        return -1;
    }

    const Family& family_;
    const bool takes_managers_;
    std::vector<Declared> operations_;
    std::optional<Declared> make_dmabuf_;
    std::vector<Text> dtypes_, words_;
    std::optional<Descriptors> descriptors_;
    std::optional<World> world_;
    Stage stage_ = Stage::over;
    bool swept_ = true;  // Whether the last trace's descriptors have been accounted for.
    std::size_t calls_ = 0, peak_ = 0;
};

}  // namespace handlecheck::detail
