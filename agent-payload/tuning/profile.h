/* Where a job's wall time went: an object of milliseconds by name. */
#pragma once

#include "base/json.h"

static inline void profile_add(json_t *profile, const char *phase, double spent_ms) {
    json_set_real(profile, phase, json_get_real(profile, phase, 0) + spent_ms);
}
