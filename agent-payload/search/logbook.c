#include "search/logbook.h"

#include <math.h>
#include <string.h>

enum { MAX_MISSES = 100 };

void logbook_init(struct logbook *logbook, const struct space *space) {
    *logbook = (struct logbook){
        .space = space,
        .configs = {.width = space_problem(space)->param_count},
        .variants = xcalloc(space_variant_count(space), sizeof *logbook->variants),
        .best_ms = INFINITY,
        .best_timed_ms = INFINITY,
        .gain_ms = INFINITY,
        .share_fraction = 1,
    };
    memset(logbook->share, 0xff, sizeof logbook->share);
    for (size_t i = 0; i < space_variant_count(space); i++)
        logbook->variants[i].best_ms = INFINITY;
}

void logbook_release(struct logbook *logbook) {
    config_table_release(&logbook->configs);
    free(logbook->entries);
    free(logbook->variants);
}

static bool is_in_share(const struct logbook *logbook, const struct config *config) {
    if (logbook->share_fraction == 1)
        return true;
    unsigned bucket = space_bucket(space_problem(logbook->space), config);
    return logbook->share[bucket / 64] >> bucket % 64 & 1;
}

void logbook_set_share(struct logbook *logbook, const uint64_t buckets[SPACE_BUCKETS / 64]) {
    memcpy(logbook->share, buckets, sizeof logbook->share);
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(logbook->share); i++)
        count += __builtin_popcountll(buckets[i]);
    logbook->share_fraction = (double)count / SPACE_BUCKETS;
    logbook->in_share = 0;
    for (size_t i = 0; i < logbook->entry_count; i++) {
        struct config config = config_table_get(&logbook->configs, i);
        logbook->in_share +=
            logbook->entries[i].state != LOGGED_OPEN && is_in_share(logbook, &config);
    }
}

static struct logbook_tally *tally_of(const struct logbook *logbook, const struct config *config) {
    return &logbook->variants[space_variant_of(logbook->space, config)];
}

/* NULL for a config outside the space, as the default may be. */
static struct logbook_entry *enter(struct logbook *logbook, const struct config *config) {
    size_t number = 0;
    if (!space_contains(logbook->space, config))
        return NULL;
    if (config_table_add(&logbook->configs, config, &number))
        APPEND(logbook->entries, logbook->entry_count)->state = LOGGED_OPEN;
    if (logbook->entries[number].state == LOGGED_OPEN) {
        logbook->entries[number].state = LOGGED_PENDING;
        logbook->count++;
        logbook->pending++;
        logbook->in_share += is_in_share(logbook, config);
        tally_of(logbook, config)->entries++;
    }
    return &logbook->entries[number];
}

void logbook_claim(struct logbook *logbook, const struct config *config) {
    size_t before = logbook->count;
    enter(logbook, config);
    logbook->claimed += logbook->count - before;
}

void logbook_withdraw(struct logbook *logbook, const struct config *config) {
    size_t number = 0;
    if (!config_table_find(&logbook->configs, config, &number) ||
        logbook->entries[number].state != LOGGED_PENDING)
        return;
    logbook->entries[number].state = LOGGED_OPEN;
    logbook->count--;
    logbook->pending--;
    logbook->claimed--;
    logbook->in_share -= is_in_share(logbook, config);
    tally_of(logbook, config)->entries--;
}

static enum logbook_state state_of(const struct trial *trial) {
    if (trial->status == TRIAL_HOST_FAULT)
        return LOGGED_VOID;
    if (trial->status != TRIAL_OK)
        return LOGGED_FAILED;
    if (!(trial->time_ms > 0) || !isfinite(trial->time_ms))
        return LOGGED_VOID;
    return trial->pruned ? LOGGED_PRUNED : LOGGED_TIMED;
}

static void offer_best(struct logbook *logbook, const struct config *config,
                       const struct logbook_entry *entry) {
    if (!has_time(entry))
        return;
    if (entry->state == LOGGED_TIMED)
        logbook->best_timed_ms = MIN(logbook->best_timed_ms, entry->time_ms);
    struct logbook_tally *tally = tally_of(logbook, config);
    if (entry->time_ms < tally->best_ms) {
        tally->best_ms = entry->time_ms;
        tally->best = entry - logbook->entries;
    }
    logbook->best_ms = MIN(logbook->best_ms, entry->time_ms);
}

static void find_bests_again(struct logbook *logbook) {
    logbook->best_ms = logbook->best_timed_ms = INFINITY;
    for (size_t i = 0; i < space_variant_count(logbook->space); i++)
        logbook->variants[i].best_ms = INFINITY;
    for (size_t i = 0; i < logbook->entry_count; i++) {
        struct config config = config_table_get(&logbook->configs, i);
        offer_best(logbook, &config, &logbook->entries[i]);
    }
    logbook->gain_ms = MAX(logbook->gain_ms, logbook->best_ms);
}

void logbook_record(struct logbook *logbook, const struct trial *trial) {
    struct logbook_entry *entry = enter(logbook, &trial->config);
    if (!entry)
        return;
    bool was_a_best =
        has_time(entry) && (entry->time_ms == tally_of(logbook, &trial->config)->best_ms ||
                            entry->time_ms == logbook->best_timed_ms);
    if (entry->state == LOGGED_PENDING) {
        logbook->pending--;
        logbook->told++;
    }
    float time_ms = fmin(fmax(trial->time_ms, 1e-30), 1e30); /* within a float's range */
    if (trial->pruned && logbook->best_timed_ms < INFINITY)
        time_ms = MAX(time_ms, logbook->best_timed_ms);
    *entry = (struct logbook_entry){time_ms, trial->compile_ms, state_of(trial)};
    if (was_a_best)
        find_bests_again(logbook);
    offer_best(logbook, &trial->config, entry);
    if (logbook->best_ms < logbook->gain_ms * (1 - GAIN_THAT_MATTERS)) {
        logbook->gain_ms = logbook->best_ms;
        logbook->told_at_gain = logbook->told;
    }
}

bool logbook_is_open(const struct logbook *logbook, const struct config *config) {
    size_t number = 0;
    return is_in_share(logbook, config) &&
           (!config_table_find(&logbook->configs, config, &number) ||
            logbook->entries[number].state == LOGGED_OPEN);
}

bool logbook_draw(const struct logbook *logbook, int variant, struct rng *rng, struct config *out) {
    size_t tries =
        logbook->share_fraction > 0 ? MAX_MISSES / MAX(logbook->share_fraction, 0.01) : 0;
    while (tries-- && space_draw(logbook->space, variant, rng, out))
        if (logbook_is_open(logbook, out))
            return true;
    return false;
}

double logbook_open_count(const struct logbook *logbook) {
    double open = space_size(logbook->space, NULL) * logbook->share_fraction - logbook->in_share;
    return MAX(ceil(open), 0);
}
