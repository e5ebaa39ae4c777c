/* A model of CPU or GPU. Equal devices share results, whichever hosts they are in. */
#pragma once

#include "base/json.h"

enum device_kind { DEVICE_CPU, DEVICE_GPU };

/* What expressions see as `device`. A CPU has architecture 0 and one SM. */
struct device_traits {
    int arch, sm_count;
    int64_t max_shared;
};

struct device {
    enum device_kind kind;
    const char *name, *arch; /* "NVIDIA H200" and "sm_90"; "" if unknown */
    struct device_traits traits;
    /* As its host described it (docs/protocol.md). This is what records store and compare, so that
     * a field which a later version adds still tells two models apart. */
    const json_t *description;
};

struct device device_of(const json_t *description); /* borrows it */
bool device_equal(const struct device *a, const struct device *b);
const char *device_kind_name(enum device_kind kind); /* "cpu" or "gpu" */
/* 90 for an architecture as people type it: "sm_90", "sm90" or "SM_90a". 0 for any other text. */
int arch_number(const char *text);
