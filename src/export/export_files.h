/* The files of an export: gathered in memory, and then saved. */
#pragma once

#include "spec/spec.h"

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
    struct strings notices;  /* for the user, also after a failure */
    struct strings warnings; /* likewise, and also under -q */
    struct strings sources;  /* the files that were read, which saving must not replace */
};

#define AUTO_EXPORT __attribute__((cleanup(export_release)))

/* Replaces each file at once, and leaves alone one that would not change, so that make rebuilds
 * nothing. Creates missing folders. */
MUST_USE bool export_save(const struct export *export, const char *path, bool *changed,
                          struct error *err);
/* Saves those alone, for an export that is printed. */
MUST_USE bool export_save_preambles(const struct export *export, bool *changed, struct error *err);
void export_release(struct export *export);

/* Adds a file and gives its text, which is valid until the next one is added. */
struct buf *export_add_file(struct export *export, const char *name);
/* Adds to `sources`. */
void export_note_sources(struct export *export, const struct spec_request *request,
                         const struct spec_list *specs);
/* Indented and in ASCII, with a final newline. */
void export_append_json(struct buf *into, const json_t *value);
