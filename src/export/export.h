/* Cached results in the formats of other programs. It reaches no host and runs nothing from a spec.
 * Call export_make(), then export_save() or read `files`, then export_release(). */
#pragma once

#include "export/export_files.h"
#include "export/selection.h"

struct export_request {
    const char *format;
    struct selection_request select;
    const char *prefix; /* of a header's names; NULL is KERNEL_tuned */
    const char *output; /* where it will be saved; NULL for stdout */
};

/* ERROR_MISSING if the cache has no winner, or none for a shape that was asked for by name. A
 * format that holds winners also needs all of them final: see selection_need_final(). */
MUST_USE bool export_make(struct cache *cache, const struct export_request *request,
                          struct export *into, struct error *err);
/* Whether its files hold source hashes, which freshness.h can check without a cache. */
bool export_holds_hashes(const struct export_request *request);
void export_list_formats(struct strings *names);
/* An ERROR_USAGE that lists the formats, unless `name` is one. */
MUST_USE bool export_check_format(const char *name, struct error *err);
