/* What the text of a source suggests about one of its kernels. None of it is certain. */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "csource/ctext.h"
#include "model/expr/dtype.h"

struct outline {
    const char *text;
    const struct cfunction *function;
    struct ctokens code; /* of the function, signature included */
    size_t body;         /* the index of its opening brace */
    json_t *guarded;     /* macro: the default that the source gives it under an #ifndef */
    json_t *fixed;       /* macro or constant: its value */
    json_t *types;       /* typedef, `using` or template parameter: what it stands for */
    json_t *enums;       /* enum: its first value */
    json_t *enumerators; /* enumerator: its value */
    struct map tested;   /* macros that an #if tests */
    struct map declared; /* names that the source seems to declare, assign or call */
    struct strings used; /* names in the function, in what it calls, and in the macros of those */
    struct map is_used;
    bool includes_own_headers;
};

void outline_init(struct outline *outline, const char *text, const struct cfunction *functions,
                  size_t count, const struct cfunction *function);
void outline_release(struct outline *outline);

/* The text of a macro, constant or enumerator, or NULL. */
const char *outline_value(const struct outline *outline, const char *name);
bool outline_uses(const struct outline *outline, const char *name);
bool outline_tests(const struct outline *outline, const char *name);
bool outline_has(const struct outline *outline, const char *code); /* as in "threadIdx.y" */
/* Whether one statement holds both. */
bool outline_has_together(const struct outline *outline, const char *code, const char *other);
bool outline_bounds_launch(const struct outline *outline, const char *name); /* __launch_bounds__ */

/* Whether the name looks like a macro that the source leaves to the compiler's -D. */
bool outline_awaits(const struct outline *outline, const char *name);

struct access {
    bool read, written;
};
struct access outline_access(const struct outline *outline, const char *pointer);

struct declared {
    bool is_known, is_const;
    int pointers; /* 2 for `float **` and `float *[]` */
    struct dtype type;
};
struct declared outline_type(const struct outline *outline, const char *declaration);
/* "Mode::Fast" for the declaration "Mode m", where the source defines that enum; else NULL. */
char *outline_first_enumerator(const struct outline *outline, const char *declaration);

/* The __constant__ variables that the kernel uses: {name: {type, count}}, as the source writes
 * them. The count of `a[]` is empty. */
json_t *outline_constants(const struct outline *outline);
