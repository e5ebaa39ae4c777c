/* All of a host's tunectl_* variables that the payload obeys: the `limits` of docs/protocol.md. */
#pragma once

#include "protocol/order.h"

struct host_limits {
    struct limits job; /* those that a supervisor needs */
    const char *gpus;  /* indexes and starts of UUIDs, separated by commas; NULL for all */
    bool uses_slurm;
    const char *cluster; /* the inventory's name for it */
    const char *slurm_partition, *slurm_gres, *slurm_account, *slurm_qos, *slurm_constraint;
    const json_t *slurm_args;
    int64_t slurm_time; /* in minutes; 0 for none */
    const json_t *document;
};

struct host_limits host_limits_from_json(const json_t *json); /* borrows it */
