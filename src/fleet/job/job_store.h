/* The folder of job records, $XDG_STATE_HOME/tunectl/jobs. Each job has a folder in it:
 *
 *     job.json    the record, which only the driver writes
 *     lock        locked by the driver
 *     followers   locked, shared, by the commands that wait for another's job to end
 *     cancelled   present once anyone has cancelled the job
 *     closed      present once nothing is left to do or to fetch
 *     asked-HASH  for each working folder from which a gate started or joined it
 *     blobs/      sources and lists that its orders name, until it is closed */
#pragma once

#include "base/json.h"
#include "base/strings.h"

enum { RECORD_FORMAT = 1 };

char *job_store_path(const char *id); /* the job's folder; the caller frees it */
MUST_USE bool job_store_list(struct strings *ids, struct error *err); /* oldest first */
MUST_USE bool job_store_read(const char *id, json_t **out, struct error *err);

/* The job that an id, a name or the start of an id means. NULL means the latest job that is not
 * finished, else the latest. Among gates, those of this working folder go first. The caller frees
 * `*id`. */
MUST_USE bool job_store_resolve(const char *word, char **id, struct error *err);
void job_store_mark_asked_here(const char *id);

bool job_store_is_unfinished(const char *id); /* work may yet be placed for it */
/* The latest such job that tunes a file of this name, or NULL. The caller frees it. */
char *job_store_unfinished_on(const char *file);
bool job_store_has_mark(const char *id, const char *mark);
bool job_store_mark(const char *id, const char *mark);

int job_store_try_lock(const char *id); /* a descriptor, or -1 if the job has a driver */
bool job_store_has_driver(const char *id);
/* A command that waits for the end of a job that another drives holds this descriptor, or -1. */
int job_store_follow(const char *id);
bool job_store_has_follower(const char *id);
/* Waits until no other process is starting a job of this name. A descriptor, or -1. */
int job_store_lock_name(const char *name);

/* Marks the job closed, and forgets the oldest closed jobs. */
void job_store_close(const char *id);
