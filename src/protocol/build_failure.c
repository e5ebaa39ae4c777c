#include "protocol/build_failure.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static const char *const signs_of_host[] = {
    "No space left on device",
    "Disk quota exceeded",
    "File too large",
    "File size limit exceeded",
    "Read-only file system",
    "Input/output error",
    "Stale file handle",
    "Too many open files",
    "Permission denied",
    "error while writing",
    "when writing output to",
    "Could not open output file",
    "Cannot allocate memory",
    "out of memory",
    "memory exhausted",
    "Memory allocation failure",
    "std::bad_alloc",
    "MemoryError",
    "failed to map segment",
    "Resource temporarily unavailable",
    "Killed signal",
    "Terminated signal",
    "terminated with signal 9",
    "terminated with signal 15",
    "unable to execute command: Killed",
    "died due to signal 9",
    "died due to signal 15",
    "error while loading shared libraries",
    "cannot execute '",
    "cannot find 'ld'",
    NULL,
};

enum build_failure build_failure_of_line(const char *line) {
    static const char *const users_words[] = {"#error", "static assert", "warning", NULL};
    if (isspace((unsigned char)*line) || text_any(text_holds, line, users_words))
        return BUILD_FAILURE_OF_CODE;
    if (text_any(text_holds, line, signs_of_host) || text_equal(line, "Killed"))
        return BUILD_FAILURE_OF_HOST;
    bool is_missing = strcasestr(line, "no such file or directory");
    if (strstr(line, "open source file") ||
        (strstr(line, "fatal error") && (is_missing || strstr(line, "file not found"))))
        return BUILD_FAILURE_NO_HEADER;
    if (is_missing || strstr(line, "cannot find -l") || strstr(line, "unable to find library"))
        return BUILD_FAILURE_NO_LIBRARY;
    return BUILD_FAILURE_OF_CODE;
}

enum build_failure build_failure_of(const char *message) {
    enum build_failure failure = BUILD_FAILURE_OF_CODE;
    while (*message && failure == BUILD_FAILURE_OF_CODE) {
        size_t length = strcspn(message, "\n");
        AUTO_FREE char *line = xstrndup(message, length);
        failure = build_failure_of_line(line);
        message += length + (message[length] == '\n');
    }
    return failure;
}

const char *build_failure_remedy(enum build_failure failure) {
    static const char *const remedies[] = {
        [BUILD_FAILURE_OF_CODE] = NULL,
        [BUILD_FAILURE_NO_HEADER] =
            "the host lacks this header: install it there, or name its folder with -I in `flags` "
            "(under `include` if it is the project's)",
        [BUILD_FAILURE_NO_LIBRARY] =
            "the host lacks this library: install it there, or name its folder on the host with "
            "-L/ITS/PATH in `flags`",
        [BUILD_FAILURE_OF_HOST] = "mend the host and run the same command again",
    };
    return remedies[failure];
}

/* A compiler's death, in the words of compile/pool/workers.c, compilation.c and the Python shim. */
bool build_failure_is_doubtful(const char *message) {
    return build_failure_of(message) != BUILD_FAILURE_OF_CODE ||
           strstr(message, " ended with SIG") || text_starts(message, "the compiler ended with ") ||
           text_starts(message, "the compiler crashed with ");
}
