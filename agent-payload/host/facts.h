/* What a host says about itself: the `facts` of docs/protocol.md. */
#pragma once

#include "protocol/order.h"

/* Those that take no time. `gpus` and `toolchains` are empty. */
json_t *facts_basic(const struct limits *limits);

/* The GPUs of the `selection`, without their state. What the driver says is remembered under
 * `workdir`. Either may be NULL. */
MUST_USE bool facts_list_gpus(const char *selection, const char *workdir, json_t **out,
                              struct error *err);
/* The same with their state, as {gpus} or {gpus, no_gpu}. It loads NVML, so call it in a child. */
json_t *facts_gpus(const char *selection, const char *workdir);
json_t *facts_without_gpus(const struct error *cause); /* {gpus, no_gpu} */
/* Keeps the GPUs that `selection` names: indexes and starts of UUIDs, separated by commas. */
MUST_USE bool facts_select_gpus(json_t *gpus, const char *selection, struct error *err);

/* The cores that this process may use: the least of its affinity, its quota and the `cpus` of
 * `limits`, which may be NULL. */
int64_t facts_count_cores(const struct limits *limits);
/* The tightest CPU quota of this process's cgroups in cores, rounded up; INT64_MAX without one.
 * `root` goes before each system path, and is "" outside tests. */
int64_t facts_cpu_quota(const char *root);
/* Whether systemd-logind kills what `user` leaves running when a login ends. */
bool facts_logout_kills(const char *root, const char *user);

const char *facts_hostname(void);
const char *facts_machine(void);
char *facts_boot_id(void); /* empty if unknown; the caller frees it */
