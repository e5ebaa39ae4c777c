/* The Job that holds a lease's pods, and what their state means. Nothing here runs kubectl. */
#pragma once

#include "inventory/host.h"

#define KUBERNETES_CONTAINER "tunectl"
/* On the Job and its pods. Its value is the Job's name. */
#define KUBERNETES_LABEL "app.kubernetes.io/instance"

MUST_USE bool kubernetes_job_make(const struct host *host, const char *name, json_t **out,
                                  struct error *err);

struct pod_states {
    struct strings running;
    char obstacle[512]; /* why some pod does not run yet, if that is known */
};

/* Reads a list of the Job and its pods. Fails if one of them can never run. */
MUST_USE bool kubernetes_read_pods(const json_t *items, struct pod_states *into, struct error *err);
