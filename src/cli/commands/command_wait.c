#include "cli/flags/flag_groups.h"
#include "cli/job_monitor.h"
#include "cli/print/output.h"
#include "fleet/job/job_store.h"

static enum exit_status run(const struct invocation *call) {
    AUTO_FREE char *id = NULL;
    struct error err;
    if (!job_store_resolve(call->operand, &id, &err))
        return output_error(&err);
    struct play_record *record = play_record_of_job(id);
    return record
               ? monitor_recorded_play(record, call->args)
               : monitor_recorded_job(id, call->args, (struct monitor_rules){.mode = JOB_ATTACH});
}

const struct command command_wait = {
    .name = "wait",
    .operands = "[JOB]",
    .summary = "follow a job to its end",
    .details =
        "Follows a job as `run` would have: stores its results, finishes what is left and prints\n"
        "the winners. JOB is an id, the start of one, or a --name; without it, the latest job\n"
        "that is not finished. If a playbook started the job, its other tasks are done next.\n"
        "Ctrl-C only stops the waiting.",
    .flags = connection_flags,
    .args_bytes = sizeof(struct connection_args),
    .run = run,
};
