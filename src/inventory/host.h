/* A machine to tune on, with every inventory variable that applies to it. */
#pragma once

#include "common/json.h"
#include "common/strings.h"

struct host {
    char *name; /* as the inventory or the user wrote it */
    struct strings groups;
    json_t *vars; /* scalars keep their text */
};

struct host_list {
    struct host *items;
    size_t count;
};

#define AUTO_HOSTS __attribute__((cleanup(host_list_release)))

void host_release(struct host *host);
void host_list_release(struct host_list *list);

/* A variable's text, or NULL if it is unset. Fails for one that only Ansible could evaluate. */
MUST_USE bool host_var(const struct host *host, const char *name, const char **out,
                       struct error *err);

/* For job records, which must reach a host again without the inventory. Secrets are left out. */
json_t *host_to_json(const struct host *host);
MUST_USE bool host_from_json(const json_t *json, struct host *out, struct error *err);
