/* A history's inside, for the files of src/cache that judge it. */
#pragma once

#include "cache/history/history.h"
#include "cache/store/ledger.h"
#include "model/space/space.h"

struct history {
    struct cache *cache;
    struct ledger *ledger;
    const struct sheet *sheet; /* an empty one if the shape has no records */
    struct goal goal;          /* owns `strategy` and `conditions` */
    double oldest_s;           /* records from before this are too old to reuse */
    json_t *host_files;        /* today's; may be NULL */

    /* Without a spec these three are NULL, every config is permitted, and the latest records
     * supply the next four. */
    const struct problem *problem;
    json_t *shape;
    struct space *space;
    struct digest space_digest, verdict;
    const char *objective;
    int64_t streams;

    bool has_default;
    struct config default_config;
    /* For each config, the latest trial that still counts, however old. */
    const struct entry **words;
    size_t word_count;
    bool has_doubts;    /* the latest trial of some config is `doubtful` */
    json_t *result_ids; /* of the current results */
    json_t *result;     /* the one of them that stands, borrowed; or NULL */
};

MUST_USE bool history_of_ledger(struct cache *cache, struct ledger *ledger,
                                const struct cache_key *key, const json_t *shape,
                                const struct goal *goal, struct history **out, struct error *err);
struct history *history_without_spec(struct cache *cache, struct ledger *ledger,
                                     const struct sheet *sheet, const struct goal *goal);
/* Whether a config, as JSON, is in today's space. `out` is set only with a spec. */
bool history_permits(const struct history *history, const json_t *config, struct config *out);
/* The same, but the default passes too, though it may lie outside the searched values. */
bool history_admits(const struct history *history, const json_t *config, struct config *out);
/* The entry of `words` for a config, or NULL. */
const struct entry *history_word_on(const struct history *history, const json_t *config);
/* Whether a record of that time is within --max-age. One from the future may be of any age. */
bool history_is_young(const struct history *history, double at_s);
/* Whether the host files that a record's builds read are today's. */
bool history_has_files_of(const struct history *history, const json_t *record);
/* Whether a record outdates one that comes before it in the ledger. */
bool history_entry_replaces(const struct entry *later, const struct entry *earlier);
/* The latest of the sheet's results, or NULL. */
const struct entry *history_latest_result(const struct history *history);
/* How many of the `words` that it admits are young enough to reuse, and how many are not. */
void history_count_ages(const struct history *history, size_t *fresh, size_t *expired);

/* Sets `result_ids` and `result`, once `words` is there. */
void history_choose_result(struct history *history);
