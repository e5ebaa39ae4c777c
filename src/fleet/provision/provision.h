/* Hosts that exist only for a job (docs/clusters.md): getting them, and giving them back.
 *
 *     provision_find_job(), and if there is none:
 *     provision_acquire(), job_start() on its `hosts`, provision_assign();
 *     and when the command leaves the job, provision_leave_job(). */
#pragma once

#include "fleet/provision/lease.h"

struct provision {
    const struct listener *listener; /* set by the caller */
    struct host_list hosts;          /* those to reach */
    struct lease_list leases;
    json_t *failures; /* the request's `rejected`, and a `host_error` for each that gave none */
    size_t planned;   /* those that a dry run left alone */
};

/* The unfinished job that has hosts on demand and answers the request, or NULL. */
struct job *provision_find_job(struct fleet *fleet, const struct job_request *request);
/* Turns the request's hosts into those that they stand for. A dry run asks for nothing. Gives the
 * signal that cut it short, or 0; all is then given back. */
int provision_acquire(struct provision *provision, const struct job_request *request,
                      enum job_mode mode);
/* Hands the leases to the job, or NULL if none started. What it will not use is given back. */
void provision_assign(struct provision *provision, const struct job *job);
void provision_release(struct provision *provision); /* its memory and locks */

/* Gives back a job's leases, unless it still needs them. False if that fails for one. */
bool provision_leave_job(const char *id, const struct job_summary *summary, enum job_mode mode,
                         bool signalled, const struct listener *listener);
/* Gives back the leases of these hosts (NULL: all) that no tunectl is using. False likewise. */
bool provision_clean(const struct host_list *hosts, bool even_detached,
                     const struct listener *listener);
