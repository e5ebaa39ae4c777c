/* A playbook task's flags. The command line comes first, then the task, its play, and the user's
 * settings. */
#pragma once

#include "base/arena.h"
#include "cli/run.h"
#include "playbook/playbook.h"

struct play_args {
    struct run_args run;
    const char *cache;
    const char *format, *to, *device, *toolchain; /* of an export */
    bool nearest;
    bool all; /* of a push */

    json_t *spec_keys;
    json_t *job_keys; /* the task's own keys that apply to a whole job */
    struct arena texts;
};

#define AUTO_PLAY_ARGS __attribute__((cleanup(play_args_release)))

/* `typed` is an array of "NAME=VALUE". It and the playbook are borrowed. */
MUST_USE bool play_args_read(const struct playbook *book, const struct play_task *task,
                             const json_t *typed, struct play_args *into, struct error *err);
void play_args_release(struct play_args *args);
