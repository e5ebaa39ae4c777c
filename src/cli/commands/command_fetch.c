#include "cli/flags/flag_groups.h"
#include "cli/job_monitor.h"

static enum exit_status run(const struct invocation *call) {
    return monitor_recorded_job(call->operand, call->args,
                                (struct monitor_rules){.mode = JOB_FETCH});
}

const struct command command_fetch = {
    .name = "fetch",
    .operands = "[JOB]",
    .summary = "bring home what a job has found so far",
    .details =
        "Stores what a job's hosts have now and prints the best so far. The job goes on. JOB is\n"
        "an id, the start of one, or a --name; without it, the latest job that is not finished.",
    .flags = connection_flags,
    .args_bytes = sizeof(struct connection_args),
    .run = run,
};
