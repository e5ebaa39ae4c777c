#include "measure/profile.h"

static const char *const names[PHASE_COUNT] = {
    [PHASE_OPEN] = "opening the device",
    [PHASE_BUFFERS] = "filling buffers",
    [PHASE_REFERENCE] = "the reference",
    [PHASE_LOAD] = "loading kernels",
    [PHASE_CHECK] = "checking outputs",
    [PHASE_LAUNCH] = "launches",
    [PHASE_COMPILES] = "waiting for compiles",
    [PHASE_MESSAGES] = "messages",
    [PHASE_RACE] = "the final race",
    [PHASE_CRASHES] = "crashes and timeouts",
    [PHASE_AUDIT] = "the audit",
    [PHASE_QUEUE] = "waiting for a turn",
};

json_t *profile_to_json(const struct profile *profile) {
    json_t *json = json_object();
    for (size_t i = 0; i < PHASE_COUNT; i++)
        if (profile->ms[i] > 0)
            json_set_real(json, names[i], profile->ms[i]);
    return json;
}

struct profile profile_from_json(const json_t *json) {
    struct profile profile;
    for (size_t i = 0; i < PHASE_COUNT; i++)
        profile.ms[i] = json_get_real(json, names[i], 0);
    return profile;
}
