/* Problems and plans from specs written in YAML, with no files behind them. */
#pragma once

#include "support/test.h"

#include "base/yaml.h"
#include "model/plan/plan.h"

/* "language", "source" and "kernel" default to cuda, k.cu and k, and a CUDA spec that has no
 * "grid" gets a grid and a block of 1. */
struct yaml *yaml_of_spec(const char *spec);
struct problem *problem_of_spec(const char *spec);

/* The first shape, on a device like an H100. `config` is as for test_json(), or NULL for the first
 * value of each parameter. */
struct point point_in(const struct problem *problem, const char *config);
struct plan *plan_in(const struct problem *problem, const char *config, enum plan_kind kind);

/* "MESSAGE; HINT", for one assertion on both. It lasts until the next call. */
const char *error_words(const struct error *err);
