#include "cli/attend.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/interrupts.h"
#include "cli/on_demand.h"
#include "cli/print/job_report.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"
#include "fleet/job/job_store.h"

#include <signal.h>
#include <unistd.h>

#define FIRST_DRAW_MS 300.0  /* a run that is answered from the cache shows no display */
#define PLAIN_GAP_MS 60000.0 /* between lines of progress in a log */

const struct flag connection_flags[] = {
    {"reconnect", 0, FLAG_DURATION, offsetof(struct connection_request, reconnect_s),
     .meta = "TIME", .preset = "1m", .setting = true,
     .help = "how long to try to reach a host again once it is lost"},
    {"remote", 0, FLAG_TEXT, offsetof(struct connection_request, remote), .meta = "URL",
     .setting = true, .help = "a shared cache to pull from before tuning, and push to after"},
    {0},
};

struct fleet *attend_fleet(const struct connection_request *request, enum fleet_need need) {
    return fleet_new(&(struct link_options){
        .interactive = isatty(STDIN_FILENO) && isatty(STDERR_FILENO),
        .reconnect_s = request->reconnect_s,
        .skip_gpus = need != FLEET_NEEDS_GPUS,
        .skip_survey = need == FLEET_NEEDS_NOTHING,
        .skip_toolchains = true,
    });
}

static void emit_job(const char *id) {
    output_event(json_pack("{ss ss}", "event", "job", "job", id));
}

static void emit_done(const char *id, const struct job_summary *summary, bool unfinished) {
    output_event(json_pack("{ss ss sI sI sI sb sb}", "event", "done", "job", id, "evaluated",
                           (json_int_t)summary->evaluated, "reused", (json_int_t)summary->reused,
                           "failed_hosts", (json_int_t)summary->failed_hosts, "cancelled",
                           summary->cancelled, "unfinished", unfinished));
}

static void erase(void *progress) {
    progress_erase(progress);
}

static void print_plain_progress(const struct job *job) {
    AUTO_JSON json_t *view = job_describe(job);
    output_progress("%lld of %lld configs", (long long)json_get_int(view, "evaluated", 0),
                    (long long)json_get_int(view, "planned", 0));
}

/* Gives false if it is time to leave. */
static bool obey(struct job *job, const struct attendance *how, int signal, int *first_signal) {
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
static int see_through(struct job *job, const struct attendance *how) {
    bool shown = how->mode == JOB_ATTACH && !output_mode.quiet;
    bool live = shown && progress_is_possible();
    struct progress progress = {.drawn_at_ms = clock_ms() + FIRST_DRAW_MS};
    double plain_at_ms = clock_ms() + PLAIN_GAP_MS;
    output_set_eraser(erase, &progress);
    int wake_fd = interrupts_catch(), first_signal = 0;
    for (bool going = true; going;) {
        for (int signal; going && (signal = interrupts_take());)
            going = obey(job, how, signal, &first_signal);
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

static enum exit_status status_of(const struct job_summary *summary, const struct attendance *how) {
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
                             const struct attendance *how) {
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
        struct error err;
        error_set(&err, ERROR_KERNEL, "`require` allows no config for any shape");
        error_hint(&err, "loosen it, or give other values with --param or --shape");
        output_error(&err);
    } else if (how->mode != JOB_PLAN && summary->under_way) {
        output_progress("job %s is not finished; `tunectl wait %s` follows it", id, id);
    }
}

/* Hosts on demand are kept while they work, or hold results that this machine could not store. */
static bool is_done_with_hosts(const struct job_summary *summary, const struct attendance *how,
                               int signal) {
    if (!summary->driven || how->mode == JOB_PLAN || (summary->error.kind && summary->running))
        return false;
    return summary->cancelled || (how->mode == JOB_ATTACH && !signal) ||
           (!summary->running && (summary->error.kind || !summary->under_way));
}

enum exit_status attend(struct job *job, const struct attendance *how) {
    double started_ms = clock_ms();
    bool detached = how->mode == JOB_DETACH;
    if (!detached)
        emit_job(job_id(job));
    if (job_was_joined(job))
        output_progress("joining job %s, which is still running", job_id(job));
    AUTO_JOB_REPORT struct job_report report = {.only_errors = detached};
    job_begin(job, how->mode, &(struct job_listener){job_report_hear, &report});
    if (how->pulls)
        job_sync_remote(job, REMOTE_PULL, how->remote);
    if (how->cancel)
        job_cancel(job);
    int signal = see_through(job, how);

    struct job_summary summary;
    job_leave(job, &summary);
    if (is_done_with_hosts(&summary, how, signal) && !on_demand_end_for_job(job_id(job)))
        summary.failed_hosts++;
    job_report_print_tables(&report);
    if (how->mode != JOB_PLAN && !detached && (!signal || !summary.running))
        job_sync_remote(job, REMOTE_PUSH, how->remote);
    if (detached && !output_mode.quiet)
        output_result("%s", job_id(job));
    say_what_is_left(job_id(job), &summary, how);
    output_detail("%lld evaluated and %lld reused in %s", (long long)summary.evaluated,
                  (long long)summary.reused,
                  text_of_seconds((clock_ms() - started_ms) / 1000).text);
    if (detached)
        emit_job(job_id(job));
    else
        emit_done(job_id(job), &summary, how->mode != JOB_PLAN && summary.under_way);
    return signal ? (enum exit_status)(128 + signal) : status_of(&summary, how);
}

enum exit_status attend_recorded(const char *word, const struct connection_request *connection,
                                 const struct attendance *how) {
    /* Only a command that may place work needs to know the devices. */
    bool places_work = how->mode == JOB_ATTACH && !how->cancel;
    SCOPED(fleet) *fleet =
        attend_fleet(connection, places_work ? FLEET_NEEDS_GPUS : FLEET_NEEDS_NOTHING);
    AUTO_FREE char *id = NULL;
    SCOPED(job) *job = NULL;
    struct error err;
    if (!job_store_resolve(word, &id, &err) || !job_open(fleet, id, &job, &err))
        return output_error(&err);
    struct attendance with_remote = *how;
    with_remote.remote = connection->remote;
    return attend(job, &with_remote);
}

enum exit_status attend_failure(const json_t *rejected, const struct error *err) {
    struct job_id id = job_id_new();
    emit_job(id.text);
    AUTO_JOB_REPORT struct job_report report = {0};
    for (size_t i = 0; i < json_array_size(rejected); i++)
        job_report_hear(&report, json_array_get(rejected, i));
    enum exit_status status = err ? output_error(err) : EXIT_USAGE;
    emit_done(id.text, &(struct job_summary){0}, false);
    return status;
}
