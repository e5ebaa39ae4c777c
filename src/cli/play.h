/* Playing a playbook for the user. However many jobs that takes, --json shows one `job` first and
 * one `done` last. play.c drives, play_tasks.c does each task, and play_summary.c keeps count. */
#pragma once

#include "cli/play_args.h"
#include "playbook/play_record.h"

/* `tunectl play`: joins the same command if that is still at work, and otherwise starts. */
enum exit_status play_start(const struct invocation *call);
/* `tunectl wait`: follows the job, and does the tasks that its playbook has left. */
enum exit_status play_wait(const char *word, const struct connection_request *connection);

/* Between those files. */
struct play {
    struct play_record *record;
    struct playbook *book;
    struct fleet *fleet;
    const struct connection_request *connection; /* as typed */
    json_t *typed;                               /* "NAME=VALUE" for each flag */
    bool waits;     /* for `wait`: it never detaches, and Ctrl-C only leaves */
    bool drives;    /* it runs the tasks, and keeps the record */
    bool detaching; /* the job's id is all that it prints */

    char *first_job, *last_job;
    json_t *held;   /* events from before the first job */
    json_t *totals; /* of the `done` events that this process has seen */
    bool cancelled; /* its last job was */
};

/* play_tasks.c */
/* What can be known to be wrong before anything runs. */
MUST_USE bool play_check_task(const struct play *play, size_t index, struct error *err);
/* Of the problems and baselines that its `tune` tasks would have now. */
struct digest play_inputs_digest(const struct play *play);
/* Does the task, and with a `tune` those after it that fit into its job. Sets `*end` past them. */
enum exit_status play_do_task(struct play *play, size_t index, size_t *end);
char *play_describe_task(const struct play_task *task); /* without a URL's secrets */

/* play_export_guard.c */
MUST_USE bool play_allows_export(const struct play *play, const char *path, struct error *err);

/* play_summary.c */
enum { PLAY_MAX_LISTED = 1000 }; /* winners or errors: services refuse large posts */
void play_summary_begin(struct play *play);
void play_summary_end(struct play *play);
void play_save(const struct play *play);
/* `status` is negative for a task whose `when` did not hold. */
void play_note_task(struct play *play, size_t index, int status);
enum exit_status play_status(const struct play *play); /* of the tasks so far */
json_t *play_summary(const struct play *play, const char *name);
