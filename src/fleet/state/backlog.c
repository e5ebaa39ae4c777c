#include "fleet/state/backlog.h"

#include "base/map.h"

#include <math.h>

enum { MAX_LISTED = 1 << 18 };

struct backlog_entry {
    uint64_t key; /* the bucket, then 48 bits of the config's hash */
    bool tried;
};

struct backlog {
    const struct problem *problem;
    struct backlog_entry *entries; /* by key */
    size_t count;
    double per_bucket; /* where the space is not listed */
    uint32_t untried[SPACE_BUCKETS];
};

static uint64_t key_of(const struct problem *problem, const struct config *config) {
    return (uint64_t)space_bucket(problem, config) << 48 | map_hash(config, sizeof *config) >> 16;
}

static int compare_entries(const void *left, const void *right) {
    const struct backlog_entry *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

struct backlog *backlog_new(const struct space *space) {
    struct backlog *backlog = xcalloc(1, sizeof *backlog);
    backlog->problem = space_problem(space);
    bool exact = false;
    double size = space_size(space, &exact);
    if (!exact || size > MAX_LISTED) {
        backlog->per_bucket = size / SPACE_BUCKETS;
        return backlog;
    }
    struct config config;
    for (bool ok = space_first(space, &config); ok; ok = space_next(space, &config)) {
        uint64_t key = key_of(backlog->problem, &config);
        APPEND(backlog->entries, backlog->count)->key = key;
        backlog->untried[key >> 48]++;
    }
    if (backlog->count)
        qsort(backlog->entries, backlog->count, sizeof *backlog->entries, compare_entries);
    return backlog;
}

void backlog_free(struct backlog *backlog) {
    if (!backlog)
        return;
    free(backlog->entries);
    free(backlog);
}

void backlog_strike(struct backlog *backlog, const struct config *config) {
    if (!backlog->count)
        return;
    struct backlog_entry wanted = {.key = key_of(backlog->problem, config)};
    struct backlog_entry *entry =
        bsearch(&wanted, backlog->entries, backlog->count, sizeof wanted, compare_entries);
    if (!entry || entry->tried)
        return;
    entry->tried = true;
    backlog->untried[entry->key >> 48]--;
}

/* Walks `share` until it has passed `wanted` configs. Gives their count, and the next bucket. */
static double walk(const struct backlog *backlog, const struct share *share, double wanted,
                   unsigned *stop) {
    double count = 0;
    for (size_t i = 0; i < share->count; i++) {
        for (*stop = share->ranges[i].from; *stop < share->ranges[i].to; ++*stop) {
            if (count >= wanted)
                return count;
            count += backlog->untried[*stop] + backlog->per_bucket;
        }
    }
    *stop = SPACE_BUCKETS;
    return count;
}

double backlog_count(const struct backlog *backlog, const struct share *share) {
    unsigned stop = 0;
    return walk(backlog, share, INFINITY, &stop);
}

struct share backlog_take(const struct backlog *backlog, struct share *share, double count) {
    unsigned stop = 0;
    walk(backlog, share, count, &stop);
    struct share taken = share_clip(share, 0, stop);
    share_subtract(share, &taken);
    return taken;
}
