/* The record of machines or pods that exist for one job. It is on disk before anything is asked for
 * and until that is given back, in $XDG_STATE_HOME/tunectl/leases/ID:
 *
 *     lease.json   `format`, and the members from `host` to `command`
 *     lock         locked by the process that is using it
 *     state/       for a provider's own use */
#pragma once

#include "base/listener.h"
#include "fleet/job/job.h"

struct lease {
    struct job_id id;
    struct host host; /* of the inventory */
    double created;
    const char *name; /* the job's --name, or NULL */
    const char *job;  /* NULL until one has started */
    bool detached;
    struct strings command; /* the provider or kubectl; empty while there is nothing to give back */

    char *dir;
    json_t *document; /* what was read, which holds the texts */
    int lock_fd;
    bool ended; /* this process has tried to give it back */
};

struct lease_list {
    struct lease *items;
    size_t count;
};

#define AUTO_LEASES __attribute__((cleanup(lease_list_release)))

/* A source of machines. A failure in the first two is followed by `give_back`. */
struct lease_kind {
    /* Asks for the machines, without waiting if it can. */
    bool (*ask)(struct lease *lease, const struct listener *listener, struct error *err);
    /* Waits for them, and adds them as hosts. */
    bool (*await)(struct lease *lease, const struct listener *listener, struct host_list *into,
                  struct error *err);
    /* Must be safe to repeat. */
    bool (*give_back)(const struct lease *lease, struct error *err);
};
extern const struct lease_kind kubernetes_leases, provider_leases;

/* Records and locks a lease for a host on demand, and adds it to `leases`. Borrows `job_name`. */
MUST_USE bool lease_new(const struct host *host, const char *job_name, bool detached,
                        struct lease_list *leases, struct error *err);
MUST_USE bool lease_save(const struct lease *lease, struct error *err);
/* A host of the lease, which no other lease's host equals. */
struct host lease_derive_host(const struct lease *lease, const char *suffix);

/* Adds every recorded lease that this version can read, not locked. */
void lease_list_read(struct lease_list *into);
void lease_list_release(struct lease_list *leases);
bool lease_try_lock(struct lease *lease); /* false if it is in use, or has ended */

enum lease_use { LEASE_IN_USE, LEASE_DETACHED, LEASE_LEFT };
enum lease_use lease_use_of(struct lease *lease);
