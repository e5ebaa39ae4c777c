/* Cached results in the formats of other programs. It reaches no host and runs nothing from a spec.
 * Call export_make(), then export_save() or read `files`, then export_release(). */
#pragma once

#include "export/selection.h"

struct export_request {
    const char *format;
    struct selection_request select;
    const char *prefix; /* of a header's names; NULL is KERNEL_tuned */
    const char *output; /* where it will be saved; NULL for stdout */
};

struct export_file {
    char *name; /* NULL for a format of one file; else a path within the output folder */
    struct buf text;
};

struct export {
    struct export_file *files;
    size_t file_count;
    /* Files that exported flags include, each named by its whole path. */
    struct export_file *preambles;
    size_t preamble_count;
    struct strings notices; /* for the user, also after a failure */
    struct strings sources; /* the files that were read, which saving must not replace */
};

#define AUTO_EXPORT __attribute__((cleanup(export_release)))

/* ERROR_MISSING if the cache has no winner, or none for a shape that was asked for by name. A
 * format that holds winners also needs all of them final: see finality.h. */
MUST_USE bool export_make(struct cache *cache, const struct export_request *request,
                          struct export *into, struct error *err);
/* Replaces each file at once, and leaves alone one that would not change, so that make rebuilds
 * nothing. Creates missing folders. */
MUST_USE bool export_save(const struct export *export, const char *path, bool *changed,
                          struct error *err);
/* Saves those alone, for an export that is printed. */
MUST_USE bool export_save_preambles(const struct export *export, bool *changed, struct error *err);
void export_release(struct export *export);

/* Adds a file and gives its text, which is valid until the next one is added. */
struct buf *export_add_file(struct export *export, const char *name);
/* Adds to `sources`. `specs` may be NULL. */
void export_note_sources(struct export *export, const struct spec_request *request,
                         const struct spec_list *specs);
/* Whether its files hold source hashes, which freshness.h can check without a cache. */
bool export_holds_hashes(const struct export_request *request);
void export_list_formats(struct strings *names);
/* An ERROR_USAGE that lists the formats, unless `name` is one. */
MUST_USE bool export_check_format(const char *name, struct error *err);
