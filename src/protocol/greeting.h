/* What the controller tells a relay as it starts it. docs/protocol.md explains each field. */
#pragma once

#include "base/json.h"

#define GREETING_TIMEOUT_S 30.0
#define GREETING_LOST_AFTER_S 60.0

struct greeting {
    const json_t *limits;
    double timeout_s, lost_after_s;
    bool facts, gpus, toolchains, survey; /* what the relay is to find out */
};

struct greeting greeting_from_json(const json_t *json); /* borrows from it */
json_t *greeting_to_json(const struct greeting *greeting);
