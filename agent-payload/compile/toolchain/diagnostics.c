#include "compile/toolchain/diagnostics.h"

#include "base/text.h"
#include "protocol/build_failure.h"

#include <ctype.h>
#include <string.h>

enum { MAX_ERRORS = 3, MAX_LINES_EACH = 6, MAX_LINE_BYTES = 300, ENOUGH_BYTES = 800 };

static const char *first_of(const char *line, const char *const *marks) {
    const char *first = NULL;
    for (; *marks; marks++) {
        const char *found = strstr(line, *marks);
        first = found && (!first || found < first) ? found : first;
    }
    return first;
}

static bool is_error(const char *line) {
    static const char *const errors[] = {": error",        "error: ",     ": catastrophic error",
                                         ": fatal error",  "ptxas error", "ptxas fatal",
                                         "nvcc fatal",     "nvcc error",  "undefined reference",
                                         "cannot find -l", "; error ",    NULL};
    static const char *const others[] = {": warning", ": note", ": remark", "collect2", NULL};
    const char *error = first_of(line, errors), *other = first_of(line, others);
    bool is_summary = strstr(line, "aborted due") || strstr(line, "linker command failed");
    return error && !is_summary && (!other || error < other);
}

static bool is_detail(const char *line) {
    return isspace((unsigned char)line[0]) || strstr(line, ": note");
}

/* Takes the next line off `*rest`; NULL at the end. */
static char *next_line(const char **rest) {
    if (!**rest)
        return NULL;
    size_t length = strcspn(*rest, "\n");
    char *line = xstrndup(*rest, length);
    *rest += length + ((*rest)[length] == '\n');
    return line;
}

void diagnostics_errors(const char *log, struct strings *errors) {
    AUTO_BUF struct buf error = {0};
    for (char *line; (line = next_line(&log)); free(line)) {
        if (error.length && is_detail(line)) {
            buf_printf(&error, "\n%s", line);
            continue;
        }
        if (error.length && *line)
            strings_adopt(errors, buf_take(&error));
        if (!isspace((unsigned char)*line) && is_error(line))
            buf_puts(&error, line);
    }
    if (error.length)
        strings_adopt(errors, buf_take(&error));
}

/* "/usr/local/cuda/include/crt/mma.h(7): ..." becomes "crt/mma.h(7): ...". Paths may hold spaces,
 * so one is taken to end only at a mark that compilers put after it. */
static const char *after_folders(const char *path) {
    size_t length = strcspn(path, "(:'\",");
    const char *include = memmem(path, length, "/include/", strlen("/include/"));
    return include ? include + strlen("/include/") : (const char *)memrchr(path, '/', length) + 1;
}

static void add_line(struct buf *message, const char *line) {
    const char *linker = strstr(line, "undefined reference");
    bool shows_source = isspace((unsigned char)*line) && !strstr(line, " at line ");
    size_t limit = message->length + MAX_LINE_BYTES;
    for (const char *at = linker ? linker : line; *at && message->length < limit;) {
        bool starts_word = at == line || strchr(" '\"", at[-1]);
        if (!shows_source && starts_word && *at == '/' &&
            (isalnum((unsigned char)at[1]) || at[1] == '.'))
            at = after_folders(at);
        else
            buf_putc(message, *at++);
    }
    buf_putc(message, '\n');
}

static void add_lines(struct buf *message, const char *text) {
    size_t count = 0;
    for (char *line; count < MAX_LINES_EACH && (line = next_line(&text)); free(line)) {
        if (line[strspn(line, " \t")]) {
            add_line(message, line);
            count++;
        }
    }
}

char *diagnostics_message(const char *log) {
    AUTO_STRINGS struct strings errors = {0};
    diagnostics_errors(log, &errors);
    struct buf message = {0};
    size_t shown = 0;
    while (shown < MIN(errors.count, MAX_ERRORS) && message.length < ENOUGH_BYTES)
        add_lines(&message, errors.items[shown++]);
    if (!errors.count)
        add_lines(&message, log);
    if (shown < errors.count)
        buf_printf(&message, "(and %zu more)\n", errors.count - shown);
    if (!message.length)
        buf_puts(&message, "the compiler failed and printed nothing\n");
    buf_truncate(&message, message.length - 1);
    return buf_take(&message);
}

char *diagnostics_summary(const char *message) {
    AUTO_FREE char *line = xstrndup(message, strcspn(message, "\n"));
    if (strstr(line, "JIT mode")) /* NVRTC's one sentence on this runs to 200 characters */
        return xprintf("%.*s has host code", (int)strcspn(line, ":"), line);
    const char *stop = strstr(line, ". ");
    return xstrndup(line, stop ? (size_t)(stop - line) : strlen(line));
}

bool diagnostics_start_in_host_file(const char *log) {
    AUTO_STRINGS struct strings errors = {0};
    diagnostics_errors(log, &errors);
    return errors.count && errors.items[0][0] == '/' && diagnostics_have_place(errors.items[0]);
}

char *diagnostics_host_fault(const char *log) {
    for (char *line; (line = next_line(&log)); free(line)) {
        if (build_failure_of_line(line) == BUILD_FAILURE_OF_HOST) {
            AUTO_FREE char *found = line;
            return diagnostics_message(found);
        }
    }
    return NULL;
}

/* The file and line of "a.cu(12): error" or "a.cu:12:5: error", as "a.cu:12"; or NULL. */
static char *place_of(const char *error) {
    int length = (int)strcspn(error, "(:\n");
    if (!error[length] || !isdigit((unsigned char)error[length + 1]))
        return NULL;
    return xprintf("%.*s:%ld", length, error, strtol(error + length + 1, NULL, 10));
}

bool diagnostics_have_place(const char *message) {
    AUTO_FREE char *place = place_of(message);
    return place;
}

bool diagnostics_share_first_place(const char *message, const char *other) {
    AUTO_FREE char *place = place_of(message);
    AUTO_STRINGS struct strings errors = {0};
    diagnostics_errors(other, &errors);
    for (size_t i = 0; place && i < errors.count; i++) {
        AUTO_FREE char *there = place_of(errors.items[i]);
        if (text_equal(place, there))
            return true;
    }
    return false;
}
