/* The connections of one command, and what is known of the hosts behind them. Jobs use a fleet one
 * after another, so that each host is reached once however many jobs there are. */
#pragma once

#include "fleet/link/link.h"

struct connection {
    struct host host;
    struct link *link;    /* NULL once it has failed */
    json_t *facts;        /* NULL until it is reached */
    struct error failure; /* why `link` is NULL */
    double connect_ms;    /* how long the facts took */
    double added_at_ms;
};

struct fleet;

struct fleet *fleet_new(const struct link_options *options);
void fleet_free(struct fleet *fleet);
DEFINE_SCOPED(fleet);

/* Equal for a host of the inventory and its copy in a job record, which lacks the secrets. */
struct digest fleet_identify(const struct host *host);

/* Starts to connect, unless that was done. Copies `host`. The remote lives as long as the fleet. */
struct connection *fleet_reach(struct fleet *fleet, const struct host *host);
struct connection *fleet_find(const struct fleet *fleet, const struct host *host); /* or NULL */
/* Ends the connection for good. */
void fleet_hang_up(struct fleet *fleet, struct connection *remote, const struct error *cause);

/* The first of `count` request ids that no other job of this fleet has. */
int64_t fleet_claim_ids(struct fleet *fleet, size_t count);

/* Waits for news, for `wake_fd` (-1 for none) to be readable, or for the deadline. */
void fleet_poll(struct fleet *fleet, int wake_fd, double deadline_ms);
/* The next news, which is the caller's, or NULL. `facts` and `failed` have updated the remote. */
json_t *fleet_take_news(struct fleet *fleet, struct connection **from);
