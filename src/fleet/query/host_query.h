/* Asking each of some hosts one thing, without a job: for `hosts` and `clean`. */
#pragma once

#include "base/listener.h"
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

/* Called as each host answers. `answer` is NULL if it did not, and `failure` if all is well. */
typedef void host_hearer(void *context, size_t index, const json_t *answer,
                         const struct error *failure);

/* Both reach all hosts side by side, and tell the listener their notes and failures. */

/* The answers are facts, with only the GPUs that the pattern selects; a host that it turns out not
 * to select is not heard of. One that could not run a job has failed. */
enum exit_status host_query_facts(const struct host_selection *selection, host_hearer *hear,
                                  void *context, const struct listener *listener);
/* Gives back the hosts on demand that were left running (without a pattern, all), narrows the
 * selection to the hosts to clean, and removes tunectl's files from those. `unfetched` includes
 * stopped jobs whose results are only there. The hearer's context is the selection. */
enum exit_status host_query_clean(struct host_selection *selection, bool unfetched,
                                  host_hearer *hear, const struct listener *listener);
