/* What every file uses: attributes, scoped cleanup, and allocation that aborts when memory is out.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define TUNECTL_VERSION "0.1.0"

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b))) /* as qsort() wants it */

/* `SCOPED(stage) *stage = NULL;` calls stage_free() when the scope ends. The header that declares
 * stage_free() enables this with DEFINE_SCOPED(stage). */
#define SCOPED(type) __attribute__((cleanup(type##_drop))) struct type
#define DEFINE_SCOPED(type)                                                                        \
    static inline void type##_drop(struct type **owner) {                                          \
        type##_free(*owner);                                                                       \
    }                                                                                              \
    struct type
#define AUTO_FREE __attribute__((cleanup(memory_drop)))
#define AUTO_CLOSE __attribute__((cleanup(fd_close), unused)) /* a lock is only held */

/* Moves a pointer out of a scoped variable. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

/* Adds a zeroed element to a heap array, which starts as NULL with count 0, and gives its address.
 * The capacity follows from the count, so nothing else may allocate the array. */
#define APPEND(array, count)                                                                       \
    ((array) = array_grow((array), (count), sizeof *(array)), &(array)[(count)++])

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrdup_or_null(const char *text); /* NULL for NULL */
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *xvprintf(const char *format, va_list args)
    __attribute__((format(printf, 1, 0), returns_nonnull));
void *array_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

void fd_close(int *fd);                                        /* sets it to -1; -1 is fine */
const char *getenv_or(const char *name, const char *fallback); /* empty counts as unset */

static inline void memory_drop(void *owner) {
    free(*(void **)owner);
}
