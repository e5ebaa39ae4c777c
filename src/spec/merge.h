/* Decides which kernel each layer is about, and merges the layers of each kernel. */
#pragma once

#include "csource/ctext.h"
#include "spec/layer.h"
#include "spec/spec.h"

struct kernel_file {
    const char *path, *text;
    enum language language;
};

/* From the earliest to the latest. Each list may be empty. */
struct layer_stack {
    struct layers comments;
    struct layers sidecars; /* those found beside the source */
    bool last_sidecar_only; /* tune only what the last of them is about */
    struct layers chosen;   /* --spec, then a playbook's task: only what these touch is tuned */
};

/* Appends to the array `documents` one object for each spec, or for each that `only` (--kernel)
 * selects. Each has a "kernel", and shares no node with the others. */
MUST_USE bool merge_layers(const struct layer_stack *stack, const struct kernel_file *file,
                           const char *only, struct origins *origins, json_t *documents,
                           struct error *err);

/* Whether they may be the same function: one may have namespaces that the other leaves out. */
bool kernel_names_match(const char *a, const char *b);
/* cfunction_next_preset(), written so that in `kernel` it divides as in C. */
char *kernel_next_default(const struct cfunction *function, const struct strings *arguments);
