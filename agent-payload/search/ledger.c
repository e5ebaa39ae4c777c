#include "search/ledger.h"

#include <math.h>
#include <string.h>

enum { MAX_MISSES = 100 };

void ledger_init(struct ledger *ledger, const struct space *space) {
    *ledger = (struct ledger){
        .space = space,
        .configs = {.width = space_problem(space)->param_count},
        .variants = xcalloc(space_variant_count(space), sizeof *ledger->variants),
        .best_ms = INFINITY,
        .gain_ms = INFINITY,
        .share_fraction = 1,
    };
    memset(ledger->share, 0xff, sizeof ledger->share);
    for (size_t i = 0; i < space_variant_count(space); i++)
        ledger->variants[i].best_ms = INFINITY;
}

void ledger_release(struct ledger *ledger) {
    config_table_release(&ledger->configs);
    free(ledger->entries);
    free(ledger->variants);
}

static bool is_in_share(const struct ledger *ledger, const struct config *config) {
    if (ledger->share_fraction == 1)
        return true;
    unsigned bucket = space_bucket(space_problem(ledger->space), config);
    return ledger->share[bucket / 64] >> bucket % 64 & 1;
}

void ledger_set_share(struct ledger *ledger, const uint64_t buckets[SPACE_BUCKETS / 64]) {
    memcpy(ledger->share, buckets, sizeof ledger->share);
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(ledger->share); i++)
        count += __builtin_popcountll(buckets[i]);
    ledger->share_fraction = (double)count / SPACE_BUCKETS;
    ledger->in_share = 0;
    for (size_t i = 0; i < ledger->entry_count; i++) {
        struct config config = config_table_get(&ledger->configs, i);
        ledger->in_share += ledger->entries[i].state != ENTRY_OPEN && is_in_share(ledger, &config);
    }
}

static struct tally *tally_of(const struct ledger *ledger, const struct config *config) {
    return &ledger->variants[space_variant_of(ledger->space, config)];
}

/* NULL for a config outside the space, as the default may be. */
static struct entry *enter(struct ledger *ledger, const struct config *config) {
    size_t number = 0;
    if (!space_contains(ledger->space, config))
        return NULL;
    if (config_table_add(&ledger->configs, config, &number))
        APPEND(ledger->entries, ledger->entry_count)->state = ENTRY_OPEN;
    if (ledger->entries[number].state == ENTRY_OPEN) {
        ledger->entries[number].state = ENTRY_PENDING;
        ledger->count++;
        ledger->pending++;
        ledger->in_share += is_in_share(ledger, config);
        tally_of(ledger, config)->entries++;
    }
    return &ledger->entries[number];
}

void ledger_claim(struct ledger *ledger, const struct config *config) {
    size_t before = ledger->count;
    enter(ledger, config);
    ledger->claimed += ledger->count - before;
}

void ledger_withdraw(struct ledger *ledger, const struct config *config) {
    size_t number = 0;
    if (!config_table_find(&ledger->configs, config, &number) ||
        ledger->entries[number].state != ENTRY_PENDING)
        return;
    ledger->entries[number].state = ENTRY_OPEN;
    ledger->count--;
    ledger->pending--;
    ledger->claimed--;
    ledger->in_share -= is_in_share(ledger, config);
    tally_of(ledger, config)->entries--;
}

static enum entry_state state_of(const struct trial *trial) {
    if (trial->status == TRIAL_HOST_FAULT)
        return ENTRY_VOID;
    if (trial->status != TRIAL_OK)
        return ENTRY_FAILED;
    if (!(trial->time_ms > 0) || !isfinite(trial->time_ms))
        return ENTRY_VOID;
    return trial->pruned ? ENTRY_PRUNED : ENTRY_TIMED;
}

static void offer_best(struct ledger *ledger, const struct config *config,
                       const struct entry *entry) {
    if (entry->state != ENTRY_TIMED)
        return;
    struct tally *tally = tally_of(ledger, config);
    if (entry->time_ms < tally->best_ms) {
        tally->best_ms = entry->time_ms;
        tally->best = entry - ledger->entries;
    }
    ledger->best_ms = MIN(ledger->best_ms, entry->time_ms);
}

static void find_bests_again(struct ledger *ledger) {
    ledger->best_ms = INFINITY;
    for (size_t i = 0; i < space_variant_count(ledger->space); i++)
        ledger->variants[i].best_ms = INFINITY;
    for (size_t i = 0; i < ledger->entry_count; i++) {
        struct config config = config_table_get(&ledger->configs, i);
        offer_best(ledger, &config, &ledger->entries[i]);
    }
    ledger->gain_ms = MAX(ledger->gain_ms, ledger->best_ms);
}

void ledger_record(struct ledger *ledger, const struct trial *trial) {
    struct entry *entry = enter(ledger, &trial->config);
    if (!entry)
        return;
    bool was_a_best =
        entry->state == ENTRY_TIMED && entry->time_ms == tally_of(ledger, &trial->config)->best_ms;
    if (entry->state == ENTRY_PENDING) {
        ledger->pending--;
        ledger->told++;
    }
    float time_ms = fmin(fmax(trial->time_ms, 1e-30), 1e30); /* within a float's range */
    *entry = (struct entry){time_ms, trial->compile_ms, state_of(trial)};
    if (was_a_best)
        find_bests_again(ledger);
    offer_best(ledger, &trial->config, entry);
    if (ledger->best_ms < ledger->gain_ms * (1 - GAIN_THAT_MATTERS)) {
        ledger->gain_ms = ledger->best_ms;
        ledger->told_at_gain = ledger->told;
    }
}

bool ledger_is_open(const struct ledger *ledger, const struct config *config) {
    size_t number = 0;
    return is_in_share(ledger, config) && (!config_table_find(&ledger->configs, config, &number) ||
                                           ledger->entries[number].state == ENTRY_OPEN);
}

bool ledger_draw(const struct ledger *ledger, int variant, struct rng *rng, struct config *out) {
    size_t tries = ledger->share_fraction > 0 ? MAX_MISSES / MAX(ledger->share_fraction, 0.01) : 0;
    while (tries-- && space_draw(ledger->space, variant, rng, out))
        if (ledger_is_open(ledger, out))
            return true;
    return false;
}

double ledger_open_count(const struct ledger *ledger) {
    double open = space_size(ledger->space, NULL) * ledger->share_fraction - ledger->in_share;
    return MAX(ceil(open), 0);
}
