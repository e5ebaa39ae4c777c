/* Ansible inventories, and the patterns of --hosts. */
#pragma once

#include "inventory/host.h"

struct inventory;

/* `path` is -i, or NULL to look in the usual places. Finding none gives an empty inventory. */
MUST_USE bool inventory_load(const char *path, struct inventory **out, struct error *err);
char *inventory_find(const char *path); /* what that would read, or NULL; the caller frees it */
void inventory_free(struct inventory *inventory);
DEFINE_SCOPED(inventory);
bool inventory_has_hosts(const struct inventory *inventory);

/* Adds the hosts that `pattern` selects, in Ansible's order. An architecture term can be judged
 * only by reaching the hosts: then `*by_arch` is set, and these are the hosts that may match.
 * A NULL pattern is this machine, without SSH. */
MUST_USE bool inventory_select(const struct inventory *inventory, const char *pattern,
                               struct host_list *into, bool *by_arch, struct error *err);

/* Whether `pattern` selects the GPU of architecture `arch` ("sm_90") on a host that
 * inventory_select() gave. */
bool inventory_admits(const struct inventory *inventory, const char *pattern, const char *host_name,
                      const char *arch);
/* Adds the pattern's architecture terms that select hosts, as "sm_90". */
void inventory_pattern_archs(const struct inventory *inventory, const char *pattern,
                             struct strings *archs);
