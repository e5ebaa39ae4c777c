/* How far a playbook has come, in $XDG_STATE_HOME/tunectl/plays. There is one record for each
 * command, and only the process that holds its lock runs tasks and writes it. */
#pragma once

#include "base/arena.h"
#include "base/listener.h"
#include "playbook/playbook.h"

enum { NO_STATUS = -1 };
enum { PLAY_MAX_LISTED = 1000 }; /* winners or errors: services refuse large posts */

/* All that makes two plays the same one. */
struct play_command {
    const char *playbook, *dir, *cache; /* the file, the working folder, and --cache or NULL */
    const char *inputs;                 /* a digest of its kernels and baselines */
    struct strings flags;               /* "NAME=VALUE" for each that was typed */
};

enum task_outcome { TASK_SKIPPED, TASK_OK, TASK_PARTIAL, TASK_SLOWER, TASK_FAILED, TASK_CANCELLED };

struct task_result {
    int64_t task; /* from 1 */
    enum play_action action;
    const char *subject;
    enum task_outcome outcome;
    int64_t status; /* what its command would exit with; NO_STATUS if it was skipped */
};

struct play_state {
    struct play_command command;
    const char *digest; /* of the playbook, which shows whether that was edited since */
    double started;
    int64_t next;    /* the first task that is not done */
    const char *job; /* that does the tasks from `next` up to `job_end`, or NULL */
    int64_t job_end;
    bool detached;  /* that job was only started */
    int64_t status; /* NO_STATUS until the play is over; a play with no record is over */

    struct strings jobs;
    struct task_result *tasks;
    size_t task_count;
    int64_t evaluated, reused, failed_hosts;
    json_t *winners, *errors; /* arrays of events, as --json shows them */
    bool gate_failed;

    json_t *document;   /* what was read, or NULL */
    struct arena texts; /* those that were set since */
};

struct play_record {
    char *path;
    int lock_fd;
    struct play_state state;
};

/* The record for that command, or of the unfinished play that started a job (else NULL). */
struct play_record *play_record_new(const struct play_command *command);
struct play_record *play_record_of_job(const char *job);
void play_record_free(struct play_record *record);
DEFINE_SCOPED(play_record);

/* Reads the record again, and takes its lock if that is free. Gives whether it is held. */
bool play_record_claim(struct play_record *record);
bool play_record_is_open(const struct play_record *record);
/* Makes the state that of a play which has not begun, and forgets old plays that are over. */
void play_record_reset(struct play_record *record, const struct play_command *command,
                       const char *digest);
MUST_USE bool play_record_save(const struct play_record *record, struct error *err);

/* Takes `subject`. Gives the `task` event. */
json_t *play_state_add_task(struct play_state *state, size_t index, enum play_action action,
                            char *subject, int status);
enum exit_status play_state_status(const struct play_state *state); /* of the tasks so far */
json_t *play_state_summary(const struct play_state *state, const char *name); /* for `notify` */
