// The driver's line to the harness, out of reach of whatever the implementation prints.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "../request.hpp"

namespace handlecheck::detail {

class Channel {
public:
    Channel() : in_(fcntl(0, F_DUPFD_CLOEXEC, 3)), out_(fcntl(1, F_DUPFD_CLOEXEC, 3)) {
        const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
        dup2(nothing, 0);
        close(nothing);
        dup2(2, 1);
        // The last words before a crash must not be lost in a buffer.
        std::setvbuf(stdout, nullptr, _IONBF, 0);
        const rlimit no_core{0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
#ifdef __linux__
        prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    }

    // The next line, valid until the next call, or nothing once the input has ended.
    std::optional<Text> receive() {
        std::size_t newline, searched = start_;
        while ((newline = input_.find('\n', searched)) == std::string::npos) {
            flush();
            input_.erase(0, start_);
            start_ = 0;
            searched = input_.size();
            char chunk[1 << 16];
            const ssize_t count = read(in_, chunk, sizeof chunk);
            if (count < 0 && errno == EINTR) continue;
            if (count <= 0) return std::nullopt;
            input_.append(chunk, static_cast<std::size_t>(count));
        }
        const Text line = Text(input_).substr(start_, newline - start_);
        start_ = newline + 1;
        return line;
    }

    void send(Text line) { output_.append(line).push_back('\n'); }

    void flush() {
        for (Text rest = output_; !rest.empty();) {
            const ssize_t count = write(out_, rest.data(), rest.size());
            if (count < 0 && errno == EINTR) continue;
            if (count < 0) std::_Exit(1);  // The harness has gone.
            rest.remove_prefix(static_cast<std::size_t>(count));
        }
        output_.clear();
    }

private:
    int in_, out_;
    std::string input_, output_;
    std::size_t start_ = 0;
};

}  // namespace handlecheck::detail
