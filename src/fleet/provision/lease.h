/* Machines or pods that exist for one job. A lease is on disk before anything is asked for and
 * until that is given back, in $XDG_STATE_HOME/tunectl/leases/ID:
 *
 *     lease.json   `format`, `created`, `host` (of the inventory), `name` (the job's --name),
 *                  `detached`; later `job`, and whatever its kind needs to give it back
 *     lock         locked by the process that is using it
 *     state/       for a provider's own use */
#pragma once

#include "fleet/job/job.h"

struct lease {
    struct job_id id;
    char *dir;
    json_t *record;
    struct host host;
    int lock_fd;
};

struct lease_list {
    struct lease *items;
    size_t count;
};

#define AUTO_LEASES __attribute__((cleanup(lease_list_release)))

/* How a long wait is cut short, and tells the user what it is for. */
struct lease_watch {
    int wake_fd;
    void (*tell)(const struct lease *lease, const char *message);
};

/* Each kind's slots. A failure in the first two is followed by `give_back`. */
struct lease_kind {
    /* Asks for the machines, without waiting if it can. */
    bool (*ask)(struct lease *lease, const struct lease_watch *watch, struct error *err);
    /* Waits for them, and adds them as hosts. */
    bool (*await)(struct lease *lease, const struct lease_watch *watch, struct host_list *into,
                  struct error *err);
    /* Must be safe to repeat. */
    bool (*give_back)(const struct lease *lease, struct error *err);
};
extern const struct lease_kind kubernetes_leases, provider_leases;

/* Records and locks a lease for a host on demand, and adds it to `leases`. */
MUST_USE bool lease_new(const struct host *host, const char *job_name, bool detached,
                        struct lease_list *leases, struct error *err);
const struct lease_kind *lease_kind_of(const struct lease *lease);
MUST_USE bool lease_save(const struct lease *lease, struct error *err);
/* A host of the lease, which no other lease's host equals. */
struct host lease_derive_host(const struct lease *lease, const char *suffix);
/* Gives it back and forgets it. If that fails, it stays recorded. */
MUST_USE bool lease_end(struct lease *lease, struct error *err);

/* Adds every recorded lease that this version can read, not locked. */
void lease_list_read(struct lease_list *into);
void lease_list_release(struct lease_list *leases);
bool lease_try_lock(struct lease *lease);         /* false if it is in use, or has ended */
const char *lease_job(const struct lease *lease); /* NULL if none has started */
