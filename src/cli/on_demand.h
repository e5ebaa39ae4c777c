/* Hosts that exist only for a job (docs/clusters.md): getting them, and giving them back. */
#pragma once

#include "cli/command.h"
#include "fleet/provision/lease.h"

struct on_demand {
    struct host_list hosts; /* those to reach */
    struct lease_list leases;
    json_t *failures; /* the request's `rejected`, and a `host_error` for each that gave none */
    size_t foretold;  /* those that a dry run left alone */
};

#define AUTO_ON_DEMAND __attribute__((cleanup(on_demand_release)))

/* The unfinished job that has hosts on demand and answers the request, or NULL. */
struct job *on_demand_job_for(struct fleet *fleet, const struct job_request *request);
/* Turns the request's hosts into those that they stand for. A dry run asks for nothing. Gives the
 * signal that cut it short, or 0; all is then given back. */
int on_demand_get(const struct job_request *request, enum job_mode mode, struct on_demand *into);
/* Hands the leases to the job, which is NULL if none started; what it will not use is given back.
 */
void on_demand_assign(struct on_demand *demand, const struct job *job);
void on_demand_release(struct on_demand *demand);

/* Gives back a job's leases. False if one stays. */
bool on_demand_end_for_job(const char *id);

/* For commands that only visit hosts: takes those on demand out of the list, and says so. */
void on_demand_pass_over(struct host_list *hosts);
/* For `jobs`. Gives how many leases there are. */
size_t on_demand_list(void);
/* For `clean`: gives back the leases of these hosts (NULL: all) that no tunectl attends to. */
enum exit_status on_demand_clean(const struct host_list *hosts, bool even_detached);
