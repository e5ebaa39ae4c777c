#include "cli/job_monitor.h"

#include "base/text.h"
#include "cli/cache_copy.h"
#include "cli/export_output.h"
#include "cli/flags/task_flags.h"
#include "cli/print/output.h"

struct play_monitor {
    struct play play;
    char *first_job;
    json_t *held; /* events from before that, until it is printed */
};

static enum exit_status follow(struct job *job, const char *remote, bool interrupt_cancels) {
    return monitor_job(
        job, &(struct monitor_rules){JOB_ATTACH, remote, .interrupt_cancels = interrupt_cancels});
}

static const struct play_ops ops = {task_flags_read, task_flags_release, monitor_run,
                                    follow,          export_and_deliver, cache_copy};

static void print_held(struct play_monitor *monitor) {
    for (size_t i = 0; i < json_array_size(monitor->held); i++)
        output_event_unfiltered(json_array_get(monitor->held, i));
    json_decref(TAKE(monitor->held));
}

static bool passes(void *context, const json_t *event) {
    struct play_monitor *monitor = context;
    const char *name = json_get_text(event, "event", "");
    play_hear(&monitor->play, event);
    if (text_equal(name, "job") && !monitor->first_job && !monitor->play.detaching) {
        monitor->first_job = xstrdup(monitor->play.last_job);
        output_event_unfiltered(event);
        print_held(monitor);
    }
    if (text_is_any(name, "job done"))
        return false;
    if (monitor->held)
        json_array_append_new(monitor->held, json_share(event));
    return !monitor->held && !monitor->play.detaching;
}

static void begin(struct play_monitor *monitor, const struct connection_args *connection) {
    *monitor = (struct play_monitor){{&ops, &output_listener, connection}, .held = json_array()};
    output_set_filter(passes, monitor);
}

static enum exit_status end(struct play_monitor *monitor, enum exit_status status) {
    struct play *play = &monitor->play;
    struct job_id unused = job_id_new();
    const char *id = monitor->first_job ? monitor->first_job
                     : play->last_job   ? play->last_job
                                        : unused.text;
    output_set_filter(NULL, NULL);
    if (!monitor->first_job)
        monitor_emit_job(id);
    if (!play->detaching) {
        print_held(monitor);
        monitor_emit_done(id, &play->seen, play->record && play_record_is_open(play->record));
    }
    json_decref(monitor->held);
    free(monitor->first_job);
    play_release(play);
    return status;
}

enum exit_status monitor_play(const struct invocation *call) {
    const struct run_args *args = call->args;
    struct play_monitor monitor;
    struct error err;
    begin(&monitor, &args->connection);
    if (!play_load(&monitor.play, call->operand, &call->typed, &err))
        return end(&monitor, output_spec_error(call->operand, &err));
    return end(&monitor, play_start(&monitor.play, args, &call->typed, call->cache));
}

enum exit_status monitor_recorded_play(struct play_record *record,
                                       const struct connection_args *connection) {
    struct play_monitor monitor;
    begin(&monitor, connection);
    return end(&monitor, play_resume(&monitor.play, record));
}
