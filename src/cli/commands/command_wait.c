#include "cli/play.h"

static enum exit_status run(const struct invocation *call) {
    return play_wait(call->operands.count ? call->operands.items[0] : NULL, call->args);
}

const struct command command_wait = {
    .name = "wait",
    .operands = "[JOB]",
    .max_operands = 1,
    .summary = "follow a job to its end",
    .details =
        "Follows a job as `run` would have: stores its results, finishes what is left and prints\n"
        "the winners. JOB is an id, the start of one, or a --name; without it, the latest job\n"
        "that is not finished. If a playbook started the job, its other tasks are done next.\n"
        "Ctrl-C only stops the waiting.",
    .flags = connection_flags,
    .args_bytes = sizeof(struct connection_request),
    .run = run,
};
