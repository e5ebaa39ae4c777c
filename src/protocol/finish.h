/* How a tuning ended. See `finish` in docs/protocol.md. */
#pragma once

#include "base/json.h"

enum search_end {
    END_NONE, /* it has not */
    END_EXHAUSTED,
    END_CONVERGED,
    END_TRIALS,
    END_BUDGET,
    END_UNREACHED, /* the budget allowed no result */
    END_CACHED,
    END_SKIPPED, /* `require` allows no config */
    END_CANCELLED,
    END_FAILED,
    END_UNFINISHED, /* only for the user: the command left before the end */
};
extern const char *const search_end_names[];

struct finish {
    enum search_end end;
    /* The message says why, and may be empty. A failure has the kind ERROR_SPEC, ERROR_KERNEL or
     * ERROR_HOST, and any other end ERROR_NONE. */
    struct error cause;
    char key[32]; /* of the spec, where one is at fault; else "" */
};

struct finish finish_of(enum search_end end, const char *message);       /* which may be NULL */
struct finish finish_of_error(const struct error *err, const char *key); /* likewise */

/* An end that this version does not know still ends the tuning, as END_CONVERGED. */
struct finish finish_from_json(const json_t *object);
json_t *finish_to_json(const struct finish *finish, json_t *object); /* adds to it, and gives it */
