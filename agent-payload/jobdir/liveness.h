/* Whether a job still has its supervisor. On the supervisor's own machine that is known at once;
 * from another, only by the heartbeat. */
#pragma once

#include "base/json.h"

enum job_state { JOB_RUNNING, JOB_ENDED, JOB_LOST };

struct liveness {
    enum job_state state;
    int64_t seq;       /* of the journal's last whole event */
    const char *cause; /* why it is lost */
    char queued[160];  /* which batch job it waits for, and why; else empty */
};

/* What an observer has seen of a heartbeat. With it, a machine that slept or a clock that jumped
 * does not make a job look lost. Start with {0}. */
struct heartbeat_watch {
    double beat_s, seen_ms;
};

/* What the supervisor writes into its heartbeat file. */
json_t *liveness_identity(void);

/* Without a `watch`, the heartbeat's age is read from the clock. A supervisor on this machine that
 * is found frozen is killed, so that what is reported as lost stays lost. */
struct liveness liveness_read(const char *dir, double lost_after_s, struct heartbeat_watch *watch);
const char *job_state_name(enum job_state state);

/* False unless the supervisor runs on this machine. */
bool liveness_signal(const char *dir, int number);
