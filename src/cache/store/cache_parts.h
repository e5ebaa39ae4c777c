/* What the files of src/cache share about an open cache. */
#pragma once

#include "base/map.h"
#include "base/strings.h"
#include "cache/store/cache.h"

enum { RECENT_LEDGERS = 4 };

struct cache {
    char *dir;
    struct strings warnings;
    size_t warnings_taken;
    struct map warned;
    struct ledger *recent[RECENT_LEDGERS]; /* the latest first */
    double remote_rests_until_ms;          /* a run's remote failed, and is left alone till then */
};
