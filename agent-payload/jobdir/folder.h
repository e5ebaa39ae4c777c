/* A job's folder, WORKDIR/jobs/STREAM. The relay and the supervisor share nothing but its files,
 * and lock none, so they may run on different machines with NFS between them. */
#pragma once

#include "base/json.h"
#include "base/strings.h"

#define FOLDER_ORDER "order.json"
#define FOLDER_JOURNAL "journal.jsonl" /* whoever creates it is the job's one supervisor */
#define FOLDER_LOG "log"               /* the supervisor's stderr */
#define FOLDER_HEARTBEAT "heartbeat"   /* names the supervisor, which keeps its time fresh */
#define FOLDER_STALLED "stalled"       /* there while the journal cannot be written */
#define FOLDER_SLURM "slurm.json"      /* names the batch job, if the supervisor is one */
#define FOLDER_INBOX "inbox"           /* a file for each message, read in the order of names */
#define FOLDER_CANCEL "cancel"         /* empty, so that it can be made on a full disk */

enum { FOLDER_MAX_EVENT_BYTES = 1 << 20, FOLDER_MAX_ORDER_BYTES = 128 << 20 };

/* Where that stream's folder is among the private `workdirs`, or NULL. The caller frees it. */
char *folder_find(const struct strings *workdirs, const char *stream);

/* Makes the folder, whole or not at all, with the order and its tasks' files. The order's blobs
 * must be in the workdir. Fine if the folder exists. */
MUST_USE bool folder_create(const char *workdir, const char *stream, const json_t *order,
                            struct error *err);
/* Makes folder_create() refuse the stream from now on. A `submit` that was held up in a frozen
 * relay or a silent connection would otherwise start the job again, with nobody to fetch it. */
void folder_mark_released(const char *workdir, const char *stream);
MUST_USE bool folder_read_order(const char *dir, json_t **out, struct error *err);
/* Replaces the file `name` in `dir`, whole or not at all. */
MUST_USE bool folder_write(const char *dir, const char *name, const json_t *value,
                           struct error *err);
/* The end of the log on one line, after ": "; empty if nothing was logged. The caller frees it. */
char *folder_log_tail(const char *dir);
