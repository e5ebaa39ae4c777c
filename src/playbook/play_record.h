/* How far a playbook has come, in $XDG_STATE_HOME/tunectl/plays. There is one record for each
 * command line and state of its kernels and baselines, and only the process that holds its lock
 * runs tasks and writes it. Its `state`:
 *
 *     format, playbook, digest     what is played; `digest` shows whether that was edited since
 *     dir, cache, flags            the working folder, the cache, and each "NAME=VALUE" typed
 *     inputs                       a digest of those kernels and baselines
 *     next                         the first task that is not done
 *     job, job_end                 the job that does the tasks from `next` up to `job_end`, if any
 *     jobs, tasks, winners, errors, evaluated, reused, failed_hosts     for the summary
 *     status                       the exit status, once it is over */
#pragma once

#include "base/json.h"
#include "base/strings.h"

struct play_record {
    char *path;
    json_t *state; /* NULL if there is none yet */
    int lock_fd;
};

/* The record for that command line, or of the unfinished play that started a job (else NULL). */
struct play_record *play_record_new(const json_t *command);
struct play_record *play_record_of_job(const char *job);
void play_record_free(struct play_record *record);
DEFINE_SCOPED(play_record);

/* Reads the record again, and takes its lock if that is free. Gives whether it is held. */
bool play_record_claim(struct play_record *record);
bool play_record_is_open(const struct play_record *record);
/* Makes the state that of a play which has not begun, and forgets old plays that are over. */
void play_record_reset(struct play_record *record, const json_t *command, const char *digest);
MUST_USE bool play_record_save(const struct play_record *record, struct error *err);
