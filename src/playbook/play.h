/* Playing a playbook (docs/playbooks.md). This decides which task is due and which tasks share a
 * job, and keeps the record from which another process can carry on. Its caller reads flags,
 * follows jobs and prints, and passes every event that it prints to play_hear(). */
#pragma once

#include "export/export.h"
#include "fleet/project/project.h"
#include "playbook/play_record.h"
#include "run/run.h"

/* A task's flags. */
struct task_args {
    struct run_args run;
    const char *cache;
    struct export_request export;
    bool all; /* of a push */

    json_t *spec_keys;
    json_t *job_keys; /* the task's own keys that apply to a whole job */
    struct arena texts;
};

struct play_ops {
    bool (*read_args)(const struct playbook *book, const struct play_task *task,
                      const struct strings *typed, struct task_args *into, struct error *err);
    void (*release_args)(struct task_args *args); /* also after a failure */
    /* Each does what its command does, and gives the status that this would exit with. */
    enum exit_status (*tune)(const struct run_request *request, bool interrupt_cancels);
    enum exit_status (*follow)(struct job *job, const char *remote, bool interrupt_cancels);
    enum exit_status (*export)(struct cache *cache, const struct export_request *request);
    enum exit_status (*copy)(struct cache *cache, enum remote_direction direction,
                             struct remote_request request, const struct project *project,
                             const char *all);
};

/* The caller sets the first three, and the rest starts as 0. */
struct play {
    const struct play_ops *ops;
    const struct listener *listener;
    const struct connection_args *connection; /* as typed */

    struct play_record *record;
    struct playbook *book;
    struct task_args *args; /* for each of its tasks */
    struct fleet *fleet;
    bool waits;     /* for `wait`: it never detaches, and Ctrl-C only leaves */
    bool drives;    /* it runs the tasks, and keeps the record */
    bool detaching; /* the job's id is all that is to be printed */
    char *last_job;
    struct job_summary
        seen; /* the counts of this process's jobs, and whether the last was cancelled */
};

/* Reads the playbook, and finds what can be known to be wrong before anything runs. */
MUST_USE bool play_load(struct play *play, const char *path, const struct strings *typed,
                        struct error *err);
/* Plays what was loaded, or joins the same command if that is still at work. */
enum exit_status play_start(struct play *play, const struct run_args *args,
                            const struct strings *typed, const char *cache);
/* Follows the job of a record, which it takes, and does the tasks that are left. */
enum exit_status play_resume(struct play *play, struct play_record *record);
void play_hear(struct play *play, const json_t *event);
void play_release(struct play *play);
