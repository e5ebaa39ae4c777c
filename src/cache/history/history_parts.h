/* A history's inside, for this folder alone. history.c makes one: latest_trials.c finds the trials
 * that count, barred.c the configs that may not win, and then standing_result.c the result. The
 * other files only read. */
#pragma once

#include "cache/history/history.h"
#include "cache/store/ledger.h"
#include "model/space/space.h"

struct stored_result {
    const struct ledger_row *row;
    json_t *record;
    struct result result;
    /* Its run searched only a part of the spec's space. The records of 0.1.0 do not say. */
    bool is_narrowed, says_if_narrowed;
};

struct history {
    struct cache *cache;
    struct ledger *ledger;
    const struct shape_records *records; /* empty if the shape has none */
    json_t *shape;
    struct goal goal;   /* owns `strategy` and `conditions` */
    double oldest_s;    /* records from before this are too old to reuse */
    json_t *host_files; /* today's; may be NULL */

    /* Without a spec these two are NULL, and the latest records supply the next four. */
    const struct problem *problem;
    struct space *space;
    struct digest space_digest, verdict;
    const char *objective;
    int64_t streams;

    bool has_default;
    struct config default_config;
    /* For each config, the latest trial that still counts, however old. A failure that awaits
     * judging counts until then, but is not reused. */
    const struct ledger_row **latest_trials;
    size_t latest_count;
    bool has_doubts; /* the latest trial of some config is `doubtful` */
    struct config_set barred;

    struct stored_result *results; /* all of the shape's, oldest first */
    size_t result_count;
    struct strings current_ids;           /* of those that are for today and not superseded */
    const struct stored_result *standing; /* one of those, or NULL */
    const struct stored_result *fallen;   /* else one that fell to `barred` or `objection` */
    const struct ledger_row *objection;   /* a dispute or a remedy that no result has outlived */
    struct effort refused; /* of the search that ended in an objection; END_NONE if none did */
};

/* latest_trials.c */
void history_find_latest_trials(struct history *history);
const struct ledger_row *history_latest_trial(const struct history *history,
                                              const json_t *config); /* or NULL */
/* The best ok trial in today's space, of one variant unless that is NULL. It is a pruned one only
 * if there is no other. It is not barred, nor among `excluded`, which may be NULL. */
const struct ledger_row *history_best_trial(const struct history *history, const json_t *variant,
                                            const struct config_set *excluded);
bool history_awaits_judging(const struct history *history, const struct ledger_row *trial);
bool history_admits_trial(const struct history *history, const struct ledger_row *trial);
struct trial_record history_trial_body(const struct history *history,
                                       const struct ledger_row *trial);
/* Whether a config is in today's space or is the default. `out` is set only with a spec. */
bool history_admits(const struct history *history, const json_t *config, struct config *out);
/* Whether a record of that time is within --max-age. One from the future may be of any age. */
bool history_is_young(const struct history *history, double at_s);
/* Whether a record outdates one that comes before it in the ledger. */
bool history_row_replaces(const struct ledger_row *later, const struct ledger_row *earlier);
/* How many of the latest trials that it admits are young enough to reuse, and how many are not. */
void history_count_ages(const struct history *history, size_t *fresh, size_t *expired);

/* barred.c */
void history_find_barred(struct history *history);

/* standing_result.c */
enum result_filter { RESULTS_ALL, RESULTS_UNMARKED, RESULTS_WHOLE };
/* Of all results, of those not marked as narrowed, or of those that show no sign of it; or NULL. */
const struct stored_result *history_latest_result(const struct history *history,
                                                  enum result_filter filter);
/* Where all results are narrowed: the space of one which raced the fastest trial, or else "", which
 * leaves that trial the provisional winner. */
const char *history_best_partial_space(const struct history *history);
void history_choose_result(struct history *history); /* sets `current_ids` and what follows */
