#include "cli/job_monitor.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/interrupts.h"
#include "cli/print/job_report.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"
#include "fleet/job/job_store.h"

#include <signal.h>

#define FIRST_DRAW_MS 300.0  /* a run that is answered from the cache shows no display */
#define PLAIN_GAP_MS 60000.0 /* between lines of progress in a log */

void monitor_emit_job(const char *id) {
    output_event(json_pack("{ss ss}", "event", "job", "job", id));
}

void monitor_emit_done(const char *id, const struct job_summary *summary, bool unfinished) {
    output_event(json_pack("{ss ss sI sI sI sb sb}", "event", "done", "job", id, "evaluated",
                           (json_int_t)summary->evaluated, "reused", (json_int_t)summary->reused,
                           "failed_hosts", (json_int_t)summary->failed_hosts, "cancelled",
                           summary->cancelled, "unfinished", unfinished));
}

static void print_plain_progress(const struct job *job) {
    AUTO_JSON json_t *view = job_describe(job);
    output_progress("%lld of %lld configs", (long long)json_get_int(view, "evaluated", 0),
                    (long long)json_get_int(view, "planned", 0));
}

/* Gives false if it is time to leave. */
static bool handle_signal(struct job *job, const struct monitor_rules *how, int signal,
                          int *first_signal) {
    bool repeated = *first_signal == SIGINT && signal == SIGINT;
    if (!*first_signal)
        *first_signal = signal;
    if (repeated || !(signal == SIGINT ? how->interrupt_cancels : how->leaving_cancels))
        return false;
    job_cancel(job);
    if (signal == SIGINT && how->mode != JOB_PLAN)
        output_progress("cancelling; results so far are kept. Ctrl-C again leaves at once.");
    return true;
}

/* Gives the signal that cut it short, or 0. */
static int step_until_done(struct job *job, const struct monitor_rules *how) {
    bool shown = how->mode == JOB_ATTACH && !output_mode.quiet;
    bool live = shown && progress_is_possible();
    struct progress progress = {.drawn_at_ms = clock_ms() + FIRST_DRAW_MS};
    double plain_at_ms = clock_ms() + PLAIN_GAP_MS;
    output_set_eraser(progress_erase, &progress);
    int wake_fd = interrupts_catch(), first_signal = 0;
    for (bool going = true; going;) {
        for (int signal; going && (signal = interrupts_take());)
            going = handle_signal(job, how, signal, &first_signal);
        going = going && job_step(job, wake_fd);
        if (going && live) {
            progress_draw(&progress, job);
        } else if (going && shown && clock_ms() > plain_at_ms) {
            plain_at_ms = clock_ms() + PLAIN_GAP_MS;
            print_plain_progress(job);
        }
    }
    progress_erase(&progress);
    output_set_eraser(NULL, NULL);
    return first_signal;
}

static enum exit_status status_of(const struct job_summary *summary,
                                  const struct monitor_rules *how) {
    if (summary->error.kind)
        return EXIT_NO_RESULT;
    if (how->cancel)
        return summary->running ? EXIT_NO_RESULT : EXIT_DONE;
    if (summary->cancelled && how->mode != JOB_FETCH)
        return EXIT_INTERRUPTED;
    if (summary->regressions)
        return EXIT_SLOWER;
    bool flawed =
        summary->failed_hosts || summary->bad_inputs || (summary->failures && !summary->cancelled);
    bool useful = summary->results || (how->mode != JOB_ATTACH && summary->under_way);
    if (useful || (how->mode == JOB_FETCH && !flawed))
        return flawed ? EXIT_PARTIAL : EXIT_DONE;
    return summary->bad_inputs ? EXIT_USAGE : EXIT_NO_RESULT;
}

static void say_what_is_left(const char *id, const struct job_summary *summary,
                             const struct monitor_rules *how) {
    if (summary->error.kind) {
        struct error err = summary->error;
        if (summary->running)
            error_hint(&err, "the hosts keep every result; mend this, then `tunectl wait %s`", id);
        output_error(&err);
    } else if (summary->cancelled && summary->running) {
        output_warning(
            "%zu of the hosts may still be at work; `tunectl cancel %s` tells them again",
            summary->running, id);
    } else if (summary->cancelled) {
        /* Whoever waited for its results under -q must hear why there are none. */
        bool awaited = output_mode.quiet && how->mode == JOB_ATTACH && !how->cancel;
        (awaited ? output_warning : output_progress)(
            "job %s was cancelled; the same command carries on from the cached trials", id);
    } else if (summary->skipped && !summary->results && !summary->under_way && !summary->failures) {
        output_failure(ERROR_KERNEL, "loosen it, or give other values with --param or --shape",
                       "`require` allows no config for any shape");
    } else if (how->mode != JOB_PLAN && summary->under_way) {
        output_progress("job %s is not finished; `tunectl wait %s` follows it", id, id);
    }
}

enum exit_status monitor_job(struct job *job, const struct monitor_rules *how) {
    double started_ms = clock_ms();
    bool detached = how->mode == JOB_DETACH;
    if (!detached)
        monitor_emit_job(job_id(job));
    if (job_was_joined(job))
        output_progress("joining job %s, which is still running", job_id(job));
    AUTO_JOB_REPORT struct job_report report = {.only_errors = detached};
    job_begin(job, how->mode, &(struct job_listener){job_report_hear, &report});
    if (how->pulls)
        job_sync_remote(job, REMOTE_PULL, how->remote);
    if (how->cancel)
        job_cancel(job);
    int signal = step_until_done(job, how);

    struct job_summary summary;
    job_leave(job, &summary);
    if (!provision_leave_job(job_id(job), &summary, how->mode, signal, &output_listener))
        summary.failed_hosts++;
    job_report_print_tables(&report);
    if (how->mode != JOB_PLAN && !detached && (!signal || !summary.running))
        job_sync_remote(job, REMOTE_PUSH, how->remote);
    if (detached)
        output_summary("%s", job_id(job));
    say_what_is_left(job_id(job), &summary, how);
    output_detail("%lld evaluated and %lld reused in %s", (long long)summary.evaluated,
                  (long long)summary.reused,
                  text_of_seconds((clock_ms() - started_ms) / 1000).text);
    if (detached)
        monitor_emit_job(job_id(job));
    else
        monitor_emit_done(job_id(job), &summary, how->mode != JOB_PLAN && summary.under_way);
    return signal ? (enum exit_status)(EXIT_SIGNALLED + signal) : status_of(&summary, how);
}

enum exit_status monitor_recorded_job(const char *word, const struct connection_args *connection,
                                      struct monitor_rules how) {
    /* Only a command that may place work needs to know the devices. */
    bool places_work = how.mode == JOB_ATTACH && !how.cancel;
    SCOPED(fleet) *fleet =
        run_fleet_new(connection->reconnect_s, places_work ? FLEET_NEEDS_GPUS : FLEET_NEEDS_NOTHING,
                      &output_listener);
    AUTO_FREE char *id = NULL;
    SCOPED(job) *job = NULL;
    struct error err;
    if (!job_store_resolve(word, &id, &err) || !job_open(fleet, id, &job, &err))
        return output_error(&err);
    how.remote = connection->remote;
    return monitor_job(job, &how);
}

enum exit_status monitor_run(const struct run_request *request, bool interrupt_cancels) {
    const struct run_args *args = request->args;
    AUTO_RUN struct run run = {0};
    struct error err;
    if (!run_start(request, &output_listener, &run, &err))
        return monitor_no_job(run.rejected, &err);
    if (!run.job) {
        monitor_no_job(run.rejected, NULL);
        return run.status;
    }
    struct monitor_rules how = {
        run.mode, args->connection.remote, .pulls = !args->dry_run && !args->retune,
        .interrupt_cancels = interrupt_cancels, .leaving_cancels = args->cancel_on_exit};
    return monitor_job(run.job, &how);
}

enum exit_status monitor_no_job(const json_t *rejected, const struct error *err) {
    struct job_id id = job_id_new();
    monitor_emit_job(id.text);
    AUTO_JOB_REPORT struct job_report report = {0};
    for (size_t i = 0; i < json_array_size(rejected); i++)
        job_report_hear(&report, json_array_get(rejected, i));
    enum exit_status status = err ? output_error(err) : EXIT_USAGE;
    monitor_emit_done(id.text, &(struct job_summary){0}, false);
    return status;
}
