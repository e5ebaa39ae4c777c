/* The flags that steer a search, which `run` and `replay` share. */
#pragma once

#include "base/json.h"
#include "cli/flags/flags.h"

struct search_request {
    const char *strategy; /* "auto", "exhaustive", "random" or "model" */
    int64_t trials;       /* 0: not given */
    double budget_s;      /* 0: not given */
    int64_t seed;
};

/* A group over that struct: {.group = search_flags, .offset = offsetof(args, search)}. */
extern const struct flag search_flags[];

/* The request as an order's `options` (docs/protocol.md). */
json_t *search_request_to_json(const struct search_request *request);
