/* Removing tunectl's files from hosts, and giving back the hosts on demand that were left running.
 */
#pragma once

#include "fleet/query/host_query.h"

struct host_cleanup {
    struct host_selection
        *selection; /* narrowed as it goes; without a pattern, every lease counts */
    bool unfetched; /* stopped jobs go too, though their results are only there */
    /* For each host that was cleaned: what that freed, and the jobs that it spared. */
    void (*report)(const char *host, int64_t freed_bytes, int64_t live_jobs,
                   int64_t unfetched_jobs);
};

enum exit_status host_cleanup_run(struct host_cleanup *cleanup, const struct listener *listener);
