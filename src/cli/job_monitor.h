/* Following a job for the user: its events, the live display, signals and the exit status. Each
 * function that gives a status prints everything from the `job` event to the `done` event. */
#pragma once

#include "cli/command.h"
#include "playbook/play.h"

struct monitor_rules {
    enum job_mode mode;
    const char *remote;     /* --remote, or NULL */
    bool pulls;             /* from it first; a push comes last in any case */
    bool interrupt_cancels; /* else Ctrl-C only leaves */
    bool leaving_cancels;   /* SIGHUP and SIGTERM cancel too */
    bool cancel;            /* cancel it first; that is then no failure */
};

enum exit_status monitor_job(struct job *job, const struct monitor_rules *how);
enum exit_status monitor_run(const struct run_request *request, bool interrupt_cancels);
/* A recorded job, named as the user names it; NULL is the latest. */
enum exit_status monitor_recorded_job(const char *word, const struct connection_args *connection,
                                      struct monitor_rules how);
/* A run that could not start. `err` may be NULL if the events in `rejected` say it all. */
enum exit_status monitor_no_job(const json_t *rejected, const struct error *err);

/* However many jobs a playbook takes, there is one `job` event and one `done`. */
enum exit_status monitor_play(const struct invocation *call);      /* of `tunectl play` */
enum exit_status monitor_recorded_play(struct play_record *record, /* which it takes */
                                       const struct connection_args *connection);

void monitor_emit_job(const char *id);
void monitor_emit_done(const char *id, const struct job_summary *summary, bool unfinished);
