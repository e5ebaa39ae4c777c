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

#include "common/json.h"
#include "common/strings.h"

enum { RECORD_FORMAT = 1 };

char *records_path(const char *id); /* the job's folder; the caller frees it */
MUST_USE bool records_list(struct strings *ids, struct error *err); /* oldest first */
MUST_USE bool records_read(const char *id, json_t **out, struct error *err);

/* The job that an id, a name or the start of an id means. NULL means the latest job that is not
 * finished, else the latest. Among gates, those of this working folder go first. The caller frees
 * `*id`. */
MUST_USE bool records_resolve(const char *word, char **id, struct error *err);
void records_mark_asked_here(const char *id);

bool records_is_unfinished(const char *id); /* work may yet be placed for it */
/* The latest such job that tunes a file of this name, or NULL. The caller frees it. */
char *records_unfinished_on(const char *file);
bool records_has_mark(const char *id, const char *mark);
bool records_mark(const char *id, const char *mark);

int records_try_lock(const char *id); /* a descriptor, or -1 if the job has a driver */
bool records_has_driver(const char *id);
/* A command that waits for the end of a job that another drives holds this descriptor, or -1. */
int records_follow(const char *id);
bool records_has_follower(const char *id);
/* Waits until no other process is starting a job of this name. A descriptor, or -1. */
int records_lock_name(const char *name);

/* Marks the job closed, and forgets the oldest closed jobs. */
void records_close(const char *id);
