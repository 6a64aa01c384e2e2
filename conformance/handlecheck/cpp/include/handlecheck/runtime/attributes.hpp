// How the functions that replace the system's are compiled.
#pragma once

#ifdef __has_feature
#define HANDLECHECK_HAS_FEATURE(name) __has_feature(name)
#else
#define HANDLECHECK_HAS_FEATURE(name) 0
#endif

// Not instrumented: such a function may run before a sanitizer is ready, or be called by one.
#if __has_attribute(disable_sanitizer_instrumentation)
#define HANDLECHECK_BARE                              \
    __attribute__((disable_sanitizer_instrumentation, \
                   no_sanitize("address", "thread", "undefined", "coverage")))
#elif __has_attribute(no_sanitize_coverage)
#define HANDLECHECK_BARE \
    __attribute__((no_sanitize_coverage, no_sanitize("address", "thread", "undefined")))
#else
#define HANDLECHECK_BARE __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

#define HANDLECHECK_EXPORTED __attribute__((used, visibility("default"))) HANDLECHECK_BARE

#if defined(__SANITIZE_THREAD__) || HANDLECHECK_HAS_FEATURE(thread_sanitizer)
#define HANDLECHECK_TSAN 1
#else
#define HANDLECHECK_TSAN 0
#endif

// A C function gives way to a program's own, but not to a sanitizer's, which is weak too.
#if defined(__SANITIZE_ADDRESS__) || HANDLECHECK_HAS_FEATURE(address_sanitizer) || HANDLECHECK_TSAN
#define HANDLECHECK_C_HOOK extern "C" HANDLECHECK_EXPORTED
#else
#define HANDLECHECK_C_HOOK extern "C" HANDLECHECK_EXPORTED __attribute__((weak))
#endif

// Clang's ThreadSanitizer links definitions of its own that do not give way.
#if defined(__clang__) && HANDLECHECK_TSAN
#define HANDLECHECK_CXX_HOOK __attribute__((weak))
#else
#define HANDLECHECK_CXX_HOOK
#endif
