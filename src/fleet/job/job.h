/* A job: some kernels to tune on some hosts. It lives on the hosts and in a record on this machine
 * (docs/jobs.md); this is one process's hold on it. Nothing here prints.
 *
 *     job_start() or job_open(), then job_begin(job, mode, &listener);
 *     while (job_step(job, wake_fd))
 *         ...job_cancel(), job_progress(), or break to leave it running...
 *     job_leave(job, &summary);
 *
 * job_driver.h describes its inside. Of the processes that hold one job, one drives: it places
 * work, keeps the record and frees journals. The others follow and store, and one of them takes
 * over when the driver goes. */
#pragma once

#include "cache/remote/remote.h"
#include "fleet/link/fleet.h"
#include "inventory/inventory.h"
#include "protocol/order.h"
#include "spec/spec.h"

/* Everything is borrowed, until the job is freed. */
struct job_request {
    const struct spec_list *specs;
    const json_t *rejected; /* a `spec_error` event for each file that could not be loaded */
    const struct host_list *hosts;
    const struct host_list *selected;  /* the same, before hosts on demand were brought up */
    const struct inventory *inventory; /* that inventory_select() took `hosts` from */
    const char *pattern;               /* as it was given it */
    bool by_arch;                      /* as it answered */
    struct options options;
    const char *cache_dir, *tag, *name; /* each may be NULL */
    const json_t *baseline;             /* from baseline_load(), or NULL */
    double max_age_s;
    bool retune;
    bool tied; /* the job ends when this process does */
};

enum job_mode {
    JOB_ATTACH, /* follow it to its end */
    JOB_DETACH, /* until every host has its work */
    JOB_FETCH,  /* store what the hosts have now; place no work */
    JOB_PEEK,   /* learn how far it is; change nothing */
    JOB_PLAN,   /* say what would be tuned; change nothing */
};

/* Gets the events of docs/commands.md, all but `job` and `done`, and `note`s. They are borrowed. */
struct job_listener {
    void (*hear)(void *context, json_t *event);
    void *context;
};

struct job_summary {
    int64_t evaluated, reused;
    size_t results;      /* shapes that have a winner which is not provisional */
    size_t failed_hosts; /* each was told as a `host_error` */
    size_t failures;     /* shapes without a result */
    size_t skipped;      /* shapes for which `require` allows no config */
    size_t bad_inputs;   /* files and architecture terms that were refused */
    size_t regressions;  /* winners of the baseline that are slower, wrong, changed or gone */
    size_t running;      /* hosts that may still be at work */
    size_t under_way;    /* shapes that are not finished, and may yet be */
    bool cancelled;
    bool driven;        /* by this process */
    struct error error; /* what stopped this machine, such as a full disk; else ERROR_NONE */
};

struct job;

struct job_id {
    char text[32];
};
struct job_id job_id_new(void); /* they sort by age */

/* Fetches what earlier jobs on these kernels have left on these hosts. Then gives the live job
 * that the request names or repeats, or else a new one. `wake_fd` cuts the waiting short. */
MUST_USE bool job_start(struct fleet *fleet, const struct job_request *request, enum job_mode mode,
                        int wake_fd, struct job **out, struct error *err);
/* Equal for two requests with the same problems, refused files and baseline. */
struct digest job_request_question(const struct job_request *request);
/* Whether the request names the job, and the job's results and verdict would be the request's. */
bool job_answers(const struct job *job, const struct job_request *request);
/* A recorded job, by its exact id. */
MUST_USE bool job_open(struct fleet *fleet, const char *id, struct job **out, struct error *err);
void job_free(struct job *job);
DEFINE_SCOPED(job);

const char *job_id(const struct job *job);
bool job_was_joined(const struct job *job); /* job_start() found it running */

/* Copies the job's kernels' results from or to a remote cache, if `url` is one. A failure is only a
 * `note`. Pull between job_begin() and the first step, and push after job_leave(). */
void job_sync_remote(struct job *job, enum remote_direction direction, const char *url);

/* Starts to connect to the hosts that hold its journals; job_begin() would, but later. */
void job_reach(struct job *job);
void job_begin(struct job *job, enum job_mode mode, const struct job_listener *listener);
/* Waits for news or `wake_fd` (-1 for none), a fraction of a second at most, and acts on it. False
 * once the mode's aim is met or out of reach. */
bool job_step(struct job *job, int wake_fd);
/* Tells the hosts to stop. Go on stepping to get their last results. */
void job_cancel(struct job *job);
/* Stores what has come, and tells the best so far of each unfinished shape. */
void job_leave(struct job *job, struct job_summary *out);

/* The `job` event of `tunectl jobs`. */
json_t *job_describe(const struct job *job);
/* The same, after asking the hosts how far it is. It takes the place of job_begin(). */
json_t *job_peek(struct job *job, const struct job_listener *listener);

enum host_activity {
    HOST_CONNECTING,
    HOST_RECONNECTING,
    HOST_STARTING,
    HOST_WAITING,
    HOST_SEARCHING,
    HOST_RACING,
    HOST_IDLE,
    HOST_FAILED,
};

struct host_progress {
    const char *host;
    enum host_activity activity;
    const char *kernel;  /* NULL unless it searches or races */
    const json_t *shape; /* likewise */
    double done, total;  /* configs, over all its work */
    double best_ms;      /* on that shape; INFINITY if there is none yet */
    double left_s;       /* NAN if unknown */
    const char *wait;    /* what it waits for, in words; NULL unless it waits */
};

/* Gives one for each host in use. The caller frees the array, whose texts are the job's. */
struct host_progress *job_progress(const struct job *job, size_t *count);
