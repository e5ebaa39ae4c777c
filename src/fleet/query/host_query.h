/* Asking each of some hosts one thing, without a job: for `hosts` and `clean`. */
#pragma once

#include "base/listener.h"
#include "fleet/link/link.h"
#include "inventory/inventory.h"

/* What inventory_select() was given, and what it gave. {0} is empty. */
struct host_selection {
    struct inventory *inventory;
    const char *pattern;
    struct host_list hosts;
    bool by_arch;
};

#define AUTO_HOST_SELECTION __attribute__((cleanup(host_selection_release)))

/* A NULL pattern is this machine, or with `all_by_default` the inventory's hosts if it has any. */
MUST_USE bool host_selection_make(const char *inventory, const char *pattern, bool all_by_default,
                                  struct host_selection *into, struct error *err);
void host_selection_release(struct host_selection *selection);
/* Takes out the hosts on demand, and says so. False if they were the only ones. */
bool host_selection_drop_on_demand(struct host_selection *selection,
                                   const struct listener *listener);
void host_selection_keep(struct host_selection *selection, const bool *kept); /* one for each */

struct host_query {
    const struct host_selection *selection;
    struct link_options options;
    /* NULL asks for the facts, with only the GPUs that the pattern selects; a host that turns out
     * not to be selected is not heard of. A request is made only when no host is still being
     * reached, so that what it does to a shared home cannot get in another's way. */
    const json_t *request;
    bool must_be_fit; /* a host that could not run a job counts as failed */
    /* Called as each host answers. `answer` is NULL if it did not, and `failure` if all is well. */
    void (*hear)(void *context, size_t index, const json_t *answer, const struct error *failure);
    void *context;
};

/* Reaches all hosts side by side. The listener gets their notes and failures. */
enum exit_status host_query_run(const struct host_query *query, const struct listener *listener);
