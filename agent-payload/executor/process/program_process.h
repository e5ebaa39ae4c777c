/* A user's Python program as a child of the supervisor, with the shim loaded into it. */
#pragma once

#include "base/child.h"

struct script {
    const char *python;
    const json_t *document;     /* a program's; see model/python/python_problem.h */
    const char *root, *scratch; /* where its files lie, and a folder for our own */
    const char *gpu_id;
    struct child child;
};

MUST_USE bool script_start(struct script *script, struct error *err);
/* Waits that long for the shim's next message, which is the caller's; or NULL. */
json_t *script_listen(struct script *script, int wait_ms);
bool script_has_ended(const struct script *script); /* child_stop() then gives its status */
void script_append_log_tail(const struct script *script, struct buf *into);
