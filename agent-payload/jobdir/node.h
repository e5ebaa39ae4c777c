/* The compute node that Slurm gives for a host's variables. A login node has other devices, so a
 * short batch job, the survey, looks once. Its answer is kept in the workdir, and each job that
 * runs there renews it. */
#pragma once

#include "protocol/order.h"

/* `cpu`, `cores`, `gpus` and perhaps `no_gpu`, as in the facts; NULL if none is remembered. */
json_t *node_recall(const char *workdir, const struct limits *limits);
/* On the login node: has the survey run, however long it has to queue. */
MUST_USE bool node_survey(const char *workdir, const struct limits *limits, const char *payload,
                          json_t **out, struct error *err);

/* On the compute node: looks at what the batch job was given, and remembers that. */
MUST_USE bool node_observe(const char *workdir, const struct limits *limits, json_t **out,
                           struct error *err);
/* Points an order's tunings at those devices, and lends them values that `node` keeps. Fails if one
 * is for a model that is not there. */
MUST_USE bool node_fit_order(json_t *node, struct order *order, struct error *err);
