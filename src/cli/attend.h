/* Seeing a job through for the user: its events, the live display, signals and the exit status. */
#pragma once

#include "cli/command.h"
#include "fleet/job/job.h"

/* The flags of every command that connects to a job's hosts. */
struct connection_request {
    double reconnect_s;
    const char *remote;
};
extern const struct flag connection_flags[];
/* What a command has to know of the hosts' devices. */
enum fleet_need { FLEET_NEEDS_NOTHING, FLEET_NEEDS_CPUS, FLEET_NEEDS_GPUS };
struct fleet *attend_fleet(const struct connection_request *request, enum fleet_need need);

struct attendance {
    enum job_mode mode;
    const char *remote;     /* --remote, or NULL */
    bool pulls;             /* from it first; a push comes last in any case */
    bool interrupt_cancels; /* else Ctrl-C only leaves */
    bool leaving_cancels;   /* SIGHUP and SIGTERM cancel too */
    bool cancel;            /* cancel it first; that is then no failure */
};

/* Prints everything from the `job` event to the `done` event. */
enum exit_status attend(struct job *job, const struct attendance *how);
/* The same for a recorded job, named as the user names it; NULL is the latest. */
enum exit_status attend_recorded(const char *word, const struct connection_request *connection,
                                 const struct attendance *how);
/* The same frame for a run that could not start. `err` may be NULL if `rejected`, an array of
 * `spec_error` events, says it all. */
enum exit_status attend_failure(const json_t *rejected, const struct error *err);
