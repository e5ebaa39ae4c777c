#include "base/base.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *or_abort(void *memory) {
    if (!memory) {
        fputs("tunectl: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size) {
    return or_abort(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size) {
    return or_abort(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xrealloc(void *memory, size_t count, size_t size) {
    return or_abort(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

char *xstrdup(const char *text) {
    return or_abort(strdup(text));
}

char *xstrdup_or_null(const char *text) {
    return text ? xstrdup(text) : NULL;
}

char *xstrndup(const char *text, size_t length) {
    return or_abort(strndup(text, length));
}

char *xprintf(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = xvprintf(format, args);
    va_end(args);
    return text;
}

char *xvprintf(const char *format, va_list args) {
    char *text = NULL;
    return or_abort(vasprintf(&text, format, args) < 0 ? NULL : text);
}

void *array_grow(void *array, size_t count, size_t size) {
    bool full = (count & (count - 1)) == 0;
    if (full || !array)
        array = xrealloc(array, count ? 2 * count : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

void fd_close(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

const char *getenv_or(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}
