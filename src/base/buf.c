#include "base/buf.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { READ_BYTES = 64 * 1024 };

static void rewind_to_start(struct buf *buf) {
    if (!buf->data || !buf->consumed)
        return;
    buf->data = memmove(buf->data - buf->consumed, buf->data, buf->length + 1);
    buf->capacity += buf->consumed;
    buf->consumed = 0;
}

void buf_release(struct buf *buf) {
    if (buf->data)
        free(buf->data - buf->consumed);
    *buf = (struct buf){0};
}

char *buf_reserve(struct buf *buf, size_t length) {
    if (!buf->data || length >= buf->capacity - buf->length) {
        rewind_to_start(buf);
        size_t wanted = 2 * buf->length + length + 32;
        if (!buf->data || wanted > buf->capacity) {
            buf->data = xrealloc(buf->data, wanted, 1);
            buf->capacity = wanted;
            buf->data[buf->length] = '\0';
        }
    }
    return buf->data + buf->length;
}

void buf_commit(struct buf *buf, size_t length) {
    buf->length += length;
    buf->data[buf->length] = '\0';
}

void buf_append(struct buf *buf, const void *bytes, size_t length) {
    char *end = buf_reserve(buf, length);
    if (length)
        memcpy(end, bytes, length);
    buf_commit(buf, length);
}

void buf_puts(struct buf *buf, const char *text) {
    buf_append(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char c) {
    buf_append(buf, &c, 1);
}

void buf_printf(struct buf *buf, const char *format, ...) {
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, args);
    if (length > 0) {
        vsnprintf(buf_reserve(buf, length), (size_t)length + 1, format, again);
        buf_commit(buf, length);
    }
    va_end(again);
    va_end(args);
}

const char *buf_text(const struct buf *buf) {
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf) {
    rewind_to_start(buf);
    char *text = buf->data ? buf->data : xstrdup("");
    *buf = (struct buf){0};
    return text;
}

void buf_truncate(struct buf *buf, size_t length) {
    if (length < buf->length) {
        buf->length = length;
        buf->data[length] = '\0';
    }
}

void buf_consume(struct buf *buf, size_t length) {
    if (!length)
        return;
    buf->data += length;
    buf->length -= length;
    buf->capacity -= length;
    buf->consumed += length;
}

char *buf_next_line(struct buf *buf) {
    char *line = buf->data;
    char *end = buf->length ? memchr(line, '\n', buf->length) : NULL;
    if (!end)
        return NULL;
    *end = '\0';
    buf_consume(buf, end - line + 1);
    return line;
}

ssize_t buf_read(struct buf *buf, int fd) {
    ssize_t count = TEMP_FAILURE_RETRY(read(fd, buf_reserve(buf, READ_BYTES), READ_BYTES));
    if (count > 0)
        buf_commit(buf, count);
    return count;
}

ssize_t buf_write(struct buf *buf, int fd) {
    ssize_t count = TEMP_FAILURE_RETRY(write(fd, buf_text(buf), buf->length));
    if (count > 0)
        buf_consume(buf, count);
    return count;
}
