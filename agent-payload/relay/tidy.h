/* Removes what tunectl no longer needs from a workdir. */
#pragma once

#include "base/json.h"

/* Drops what has long been unused, and the least used blobs and builds past a size. Jobs stay.
 * tidy_is_due() is true about once a day, and counts that as done. */
bool tidy_is_due(const char *workdir);
void tidy_old(const char *workdir);

struct cleaning {
    bool unfetched; /* also remove jobs that have ended or are lost */
    double lost_after_s;
    int64_t freed_bytes, live_jobs, unfetched_jobs; /* added to; the jobs are those spared */
};

/* Removes all but the jobs, and what the live ones need. */
void tidy_all(const char *workdir, struct cleaning *cleaning);
