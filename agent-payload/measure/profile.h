/* Where a job's wall time went. */
#pragma once

#include "base/json.h"

enum phase {
    /* Within a runner. */
    PHASE_OPEN,
    PHASE_BUFFERS,
    PHASE_REFERENCE,
    PHASE_LOAD,
    PHASE_CHECK,
    PHASE_LAUNCH,
    /* As its supervisor sees it. */
    PHASE_COMPILES,
    PHASE_MESSAGES,
    PHASE_RACE,
    PHASE_AUDIT,
    PHASE_CRASHES,
    PHASE_QUEUE,
    PHASE_COUNT
};

struct profile {
    double ms[PHASE_COUNT];
};

json_t *profile_to_json(const struct profile *profile); /* milliseconds by name, for people */
struct profile profile_from_json(const json_t *json);
