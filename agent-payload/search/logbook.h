/* What a search knows: each config that is in flight or has been tried, and which it may ask. */
#pragma once

#include "model/space/space.h"
#include "protocol/trial.h"

/* A smaller improvement may be noise, and is not worth a longer search. */
#define GAIN_THAT_MATTERS 0.005F

enum logbook_state {
    LOGGED_OPEN, /* claimed and withdrawn again */
    LOGGED_PENDING,
    LOGGED_TIMED,
    LOGGED_PRUNED, /* its time is rough, and it is no better than the best */
    LOGGED_FAILED,
    LOGGED_VOID, /* the host's fault: it says nothing about the config */
};

struct logbook_entry {
    float time_ms, compile_ms;
    uint8_t state;
};

struct logbook_tally {
    size_t entries;
    float best_ms; /* INFINITY until one has a time; it may be a pruned one's */
    size_t best;   /* that entry's number */
};

struct logbook {
    const struct space *space;
    struct config_table configs;
    struct logbook_entry *entries; /* numbered like `configs` */
    size_t entry_count;
    size_t count, pending; /* of the entries that are not open */
    size_t claimed;        /* of those; the others were only told */
    struct logbook_tally *variants;

    float best_ms, best_timed_ms; /* the second leaves out pruned trials */
    size_t told, told_at_gain;    /* `told` when the best last improved by a margin that matters */
    float gain_ms;                /* the best at that moment */

    uint64_t share[SPACE_BUCKETS / 64];
    double share_fraction;
    size_t in_share; /* of `count` */
};

void logbook_init(struct logbook *logbook, const struct space *space);
void logbook_release(struct logbook *logbook);

void logbook_set_share(struct logbook *logbook, const uint64_t buckets[SPACE_BUCKETS / 64]);
void logbook_claim(struct logbook *logbook, const struct config *config);
void logbook_withdraw(struct logbook *logbook, const struct config *config);
void logbook_record(struct logbook *logbook, const struct trial *trial);

/* Whether a config of the space is new, and in the share. */
bool logbook_is_open(const struct logbook *logbook, const struct config *config);
/* A random open config. False after many misses, which does not prove that there is none. */
MUST_USE bool logbook_draw(const struct logbook *logbook, int variant, struct rng *rng,
                           struct config *out);
double logbook_open_count(const struct logbook *logbook); /* an estimate, under a share */

/* The trials that were claimed here and have ended. */
static inline size_t logbook_fresh(const struct logbook *logbook) {
    return logbook->claimed - logbook->pending;
}

static inline bool has_time(const struct logbook_entry *entry) {
    return entry->state == LOGGED_TIMED || entry->state == LOGGED_PRUNED;
}
