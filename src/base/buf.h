/* A growing byte buffer, usable as a string and as a queue. {0} is an empty one. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

struct buf {
    char *data; /* NUL-terminated once anything was added */
    size_t length;
    size_t capacity, consumed; /* room from `data` on, and before it */
};

#define AUTO_BUF __attribute__((cleanup(buf_release)))

void buf_release(struct buf *buf);
void buf_append(struct buf *buf, const void *bytes, size_t length);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);
const char *buf_text(const struct buf *buf); /* "" when empty */
char *buf_take(struct buf *buf);             /* the caller frees it; leaves the buffer empty */
void buf_truncate(struct buf *buf, size_t length);

/* Room for `length` more bytes; buf_commit() then says how many were written there. */
char *buf_reserve(struct buf *buf, size_t length);
void buf_commit(struct buf *buf, size_t length);

void buf_consume(struct buf *buf, size_t length); /* drops from the front, in constant time */

/* Consumes a whole line and gives it without its newline, or NULL if none is complete.
 * The text is valid until the buffer next grows. */
char *buf_next_line(struct buf *buf);

/* One read(2) onto the end, and one write(2) from the front, each repeated after a signal. */
ssize_t buf_read(struct buf *buf, int fd);
ssize_t buf_write(struct buf *buf, int fd);
