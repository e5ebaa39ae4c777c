/* What the pool and a worker say to each other. The pool sends one request at a time. The worker
 * replies once for each of its units, in any order, and then once more with `end`. */
#pragma once

#include "compile/toolchain/compiler.h"

struct batch_request {
    struct compiler *compiler;
    const char *arch;     /* NULL for C */
    const char *tree;     /* the folder of the sources */
    struct strings files; /* within it */
    enum build_mode mode;
    bool if_heavy;   /* take that mode only where it saves reading large headers */
    bool time_fixed; /* also measure what a compile costs before its first config */
    struct unit_request **units;
    size_t unit_count;
    struct strings keys; /* one for each unit */
};

struct batch_reply {
    int64_t unit;   /* an index into the request's */
    json_t *result; /* from unit_result_write(); NULL at the end */
    bool end;
    bool unfit;     /* the file cannot be built in that mode, so units may have had no reply */
    bool too_large; /* the worker has grown, and should be replaced */
    double fixed_ms;
};

json_t *batch_request_write(const struct batch_request *request);
json_t *batch_reply_write(const struct batch_reply *reply);
/* Both borrow from `json`. */
struct batch_request batch_request_read(const json_t *json);
struct batch_reply batch_reply_read(const json_t *json);
void batch_request_release(struct batch_request *request); /* of one that was read */
