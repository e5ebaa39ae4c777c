#include "cli/flags/flag_groups.h"
#include "cli/job_monitor.h"

static enum exit_status run(const struct invocation *call) {
    return monitor_recorded_job(call->operand, call->args,
                                (struct monitor_rules){.mode = JOB_ATTACH, .cancel = true});
}

const struct command command_cancel = {
    .name = "cancel",
    .operands = "JOB",
    .summary = "stop a job, and keep its results",
    .details =
        "Stops a job on all its hosts and stores what they found; the next `run` carries on from\n"
        "there. JOB is an id, the start of one, or a --name.",
    .flags = connection_flags,
    .args_bytes = sizeof(struct connection_args),
    .run = run,
};
