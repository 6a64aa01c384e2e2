// The log of one process. Each event is one line, written at once, so a crash loses none:
//
//     forked LOG BYTES              a copy of the process whose log then had this length
//     program NAME
//     manager REGISTRY MANAGER      a backend registered a memory manager
//     factory REGISTRY FACTORY ID   a backend registered a tensor handle factory
//     call THREAD OPERATION OBJECT ARGUMENT...
//     return THREAD OUTCOME         of that thread's call
//     free BLOCK                    of a block that an earlier event named
//     signal THREAD NUMBER          the thread got a fatal signal
//     unseen REASON                 something could not be recorded
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <handlecheck/request.hpp>
#include <mutex>

namespace handlecheck::recorder {

inline long thread_id() { return syscall(SYS_gettid); }

class Log {
public:
    void write(std::string event) {
        const int programs_errno = errno;
        event += '\n';
        {
            const std::lock_guard lock(mutex);
            if (descriptor_ < 0) open();
            append(event);
        }
        errno = programs_errno;
    }

    // Safe in a signal handler.
    void append(Text text) {
        while (descriptor_ >= 0 && !text.empty()) {
            const ssize_t count = ::write(descriptor_, text.data(), text.size());
            if (count < 0 && errno == EINTR) continue;
            if (count <= 0) return abandon();
            text.remove_prefix(static_cast<std::size_t>(count));
            length_ += count;
        }
    }

    // The child of a fork gets a file of its own, once it has something to say.
    void leave_to_parent() {
        if (descriptor_ < 0) return;
        close(descriptor_);
        descriptor_ = -1;
        std::snprintf(origin_, sizeof origin_, "forked %s %ld\n", path_ + name_at_, length_);
        length_ = 0;
    }

    // Read early, as the program may change its environment. Another library's constructor can
    // still come first, so `open` reads it too.
    void find_folder() {
        const char* folder = std::getenv("HANDLECHECK_RECORDING");
        if (name_at_ || !folder || std::strlen(folder) + 16 > sizeof path_) return;
        name_at_ = std::snprintf(path_, sizeof path_, "%s/", folder);
    }

    std::mutex mutex;

private:
    static constexpr char name_pattern[] = "XXXXXX";
    // Far from the numbers that the program gets, so that those stay as they were.
    static constexpr int lowest_descriptor = 512;

    void open() {
        find_folder();
        if (failed_ || !name_at_) return;
        std::strcpy(path_ + name_at_, name_pattern);
        descriptor_ = mkostemp(path_, O_CLOEXEC);
        failed_ = descriptor_ < 0;
        if (const int high = fcntl(descriptor_, F_DUPFD_CLOEXEC, lowest_descriptor); high >= 0) {
            close(descriptor_);
            descriptor_ = high;
        }
        append(origin_);
        append("program ");
        append(program_invocation_short_name);
        append("\n");
    }

    // A log with a gap would blame the wrong party, so it ends here, and its name says so.
    void abandon() {
        char marked[sizeof path_ + 8];
        std::strcat(std::strcpy(marked, path_), ".cut");
        rename(path_, marked);
        failed_ = true;
        descriptor_ = -1;
    }

    char path_[4096] = "", origin_[64] = "";
    int name_at_ = 0, descriptor_ = -1;
    long length_ = 0;
    bool failed_ = false;
};

// Initialised at compile time and never destroyed, like all of the recorder's state: the program
// allocates before this library's constructors run, and frees after its destructors.
inline Log events;

}  // namespace handlecheck::recorder
