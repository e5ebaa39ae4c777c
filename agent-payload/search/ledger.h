/* What a search knows: each config that is in flight or has been tried, and which it may ask. */
#pragma once

#include "common/space.h"
#include "common/trial.h"

/* A smaller improvement may be noise, and is not worth a longer search. */
#define GAIN_THAT_MATTERS 0.005F

enum entry_state {
    ENTRY_OPEN, /* claimed and withdrawn again */
    ENTRY_PENDING,
    ENTRY_TIMED,
    ENTRY_PRUNED, /* its time is rough, and it is no better than the best */
    ENTRY_FAILED,
    ENTRY_VOID, /* the host's fault: it says nothing about the config */
};

struct entry {
    float time_ms, compile_ms;
    uint8_t state;
};

struct tally {
    size_t entries;
    float best_ms; /* INFINITY until one is timed */
    size_t best;   /* that entry's number */
};

struct ledger {
    const struct space *space;
    struct config_table configs;
    struct entry *entries; /* numbered like `configs` */
    size_t entry_count;
    size_t count, pending; /* of the entries that are not open */
    size_t claimed;        /* of those; the others were only told */
    struct tally *variants;

    float best_ms;
    size_t told, told_at_gain; /* `told` when the best last improved by a margin that matters */
    float gain_ms;             /* the best at that moment */

    uint64_t share[SPACE_BUCKETS / 64];
    double share_fraction;
    size_t in_share; /* of `count` */
};

void ledger_init(struct ledger *ledger, const struct space *space);
void ledger_release(struct ledger *ledger);

void ledger_set_share(struct ledger *ledger, const uint64_t buckets[SPACE_BUCKETS / 64]);
void ledger_claim(struct ledger *ledger, const struct config *config);
void ledger_withdraw(struct ledger *ledger, const struct config *config);
void ledger_record(struct ledger *ledger, const struct trial *trial);

/* Whether a config of the space is new, and in the share. */
bool ledger_is_open(const struct ledger *ledger, const struct config *config);
/* A random open config. False after many misses, which does not prove that there is none. */
MUST_USE bool ledger_draw(const struct ledger *ledger, int variant, struct rng *rng,
                          struct config *out);
double ledger_open_count(const struct ledger *ledger); /* an estimate, under a share */

/* The trials that were claimed here and have ended. */
static inline size_t ledger_fresh(const struct ledger *ledger) {
    return ledger->claimed - ledger->pending;
}

static inline bool entry_has_time(const struct entry *entry) {
    return entry->state == ENTRY_TIMED || entry->state == ENTRY_PRUNED;
}
