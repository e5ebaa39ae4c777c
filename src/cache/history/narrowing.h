/* Which result speaks for a shape where no spec is at hand, as in cache.json. A run over a part of
 * the spec's space, as with --param, answers a question of its own and leaves that winner alone. */
#pragma once

#include "cache/history/history.h"

struct entry;

/* The latest result that is not narrowed, or NULL. */
const struct entry *narrowing_latest_whole(const struct history *history);
/* Where all results are narrowed: sets the history's space to that of one which raced the fastest
 * trial, or else to none, which leaves that trial the provisional winner. Needs its `words`. */
void narrowing_choose_part(struct history *history);
/* Whether a reader without a host or a spec would take another result for the standing one: another
 * list of values, or another state of the host, has been tuned since. */
bool narrowing_hides_result(const struct history *history, const struct cache_key *key);
/* If so, stores the standing result again under the new name `stream`. A run that measures nothing
 * thus still makes its answer the latest. Failure is silent, as the run has that answer. */
void narrowing_restate(const struct history *history, const struct cache_key *key,
                       const char *stream);
