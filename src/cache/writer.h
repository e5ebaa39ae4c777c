/* Opening a cache for a command, and adding records to it. Both keep each folder's cache.json up to
 * date, so this lies above store/ and history/. */
#pragma once

#include "cache/store/cache.h"

struct history;

/* cache_new(), and then cache_recover_logs(). */
MUST_USE bool cache_open(const char *dir, struct cache **out, struct error *err);
/* Publishes the logs of writers that have died. Trouble becomes warnings. */
void cache_recover_logs(struct cache *cache);

/* Records on their way in. They grow in a locked log in the user's state folder and are published
 * as segments from time to time; a log whose writer died is published by the next cache_open().
 * A writer borrows the cache and the problem, and publishes what is left when it is freed. */
struct cache_writer;
MUST_USE bool cache_writer_new(struct cache *cache, const struct cache_key *key,
                               struct cache_writer **out, struct error *err);
/* A `trial` or `result` record of a journal. One that does not fit the problem is ERROR_HOST. */
MUST_USE bool cache_writer_append(struct cache_writer *writer, const json_t *shape,
                                  const json_t *record, struct error *err);
/* After this, what was appended survives a power cut. */
MUST_USE bool cache_writer_sync(struct cache_writer *writer, struct error *err);
/* Makes what was appended readable, and rewrites cache.json. Appending may go on. */
MUST_USE bool cache_writer_publish(struct cache_writer *writer, struct error *err);
void cache_writer_free(struct cache_writer *writer);
DEFINE_SCOPED(cache_writer);

/* If history_result_is_hidden(), stores the standing result again under the new name `stream`. A
 * run that measures nothing thus still makes its answer the latest. Failure is silent, as the run
 * has that answer. */
void cache_restate_result(const struct history *history, const struct cache_key *key,
                          const char *stream);
