/* Reads a T1 problem, as KTT or Kernel Tuner writes it, into a spec's keys. See docs/t1.md. */
#pragma once

#include "spec/origins.h"
#include "spec/spec.h"

struct t1 {
    json_t *keys; /* whose nodes have the origins of the fields that they came from */
    char *source_path;
    enum language language;
    struct spec_search search;
};

/* The caller owns what `out` holds. Fields that have no effect are named in `notices`. */
MUST_USE bool t1_read(const char *path, struct origins *origins, struct strings *notices,
                      struct t1 *out, struct error *err);
