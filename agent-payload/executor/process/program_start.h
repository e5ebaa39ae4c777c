/* Starting a user's Python program with the shim loaded into it, and reading its log. */
#pragma once

#include "base/json.h"

#include <sys/types.h>

/* The `executor_setup` of the process executor. */
struct program_launch {
    const char *interpreter, *python_path;
    const json_t *document;     /* a program's; see model/python/python_problem.h */
    const char *root, *scratch; /* where its files lie, and a folder for our own */
    int supervisor_fd;          /* its end of the supervisor's socket */
};

/* It stays in this process's group, and dies with it. Why it cannot start also goes to its log. */
MUST_USE bool program_start(const struct program_launch *launch, const char *gpu_id, int runner_fd,
                            pid_t *pid, struct error *err);
void program_limit_log(const struct program_launch *launch, const char *gpu_id);
void program_append_log_tail(const struct program_launch *launch, const char *gpu_id,
                             struct buf *into);
