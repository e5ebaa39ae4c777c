/* Records that are not yet in a segment: a file in the user's state folder, locked for as long as
 * its writer lives. The first line says where the rest belong. */
#pragma once

#include "cache/store/cache.h"

struct record_log;

/* `identity` is the content of the folder's problem.json. */
MUST_USE bool record_log_create(struct cache *cache, const char *folder, const json_t *identity,
                                struct record_log **out, struct error *err);
/* Adds whole lines, or on failure nothing. */
MUST_USE bool record_log_append(struct record_log *log, const struct buf *lines, struct error *err);
MUST_USE bool record_log_sync(struct record_log *log, struct error *err);
/* Turns the log into segments and deletes it; after that it may only be freed. A log that could
 * not be published stays as it is. */
MUST_USE bool record_log_publish(struct record_log *log, struct error *err);
void record_log_free(struct record_log *log);
DEFINE_SCOPED(record_log);

/* Publishes the logs whose writers have died, and adds their folders. Trouble becomes warnings. */
void record_logs_recover(struct cache *cache, struct strings *folders);
