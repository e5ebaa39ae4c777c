/* The devices of this host, each as {device, id, conditions}: see docs/protocol.md. */
#pragma once

#include "base/json.h"

json_t *cpu_describe(void);

/* An array of the GPUs that this process may use, each with its `index`. It asks the driver from a
 * child process, which takes some tenths of a second but creates no context. Fails with ERROR_HOST
 * and the reason if there is no driver or no GPU. */
MUST_USE bool gpus_describe(json_t **out, struct error *err);

/* Adds to each of those what changes by the hour, where NVML tells: the power limit in
 * `conditions`, and `load`: {busy_percent, used_mb, processes}. */
void gpus_add_state(json_t *gpus);
