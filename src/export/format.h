/* What a format of `export` implements. A new one is a file here and a line in export.c. */
#pragma once

#include "export/export_files.h"
#include "export/selection.h"

struct export_input {
    const struct export_format *format;
    struct cache *cache;
    const struct selection_request *request;
    const struct selection *selection; /* has a winner, unless the format is `of_framework` */
    const char *prefix, *output;
};

struct export_format {
    const char *name;
    bool of_framework;   /* it reads the cache itself, and says what it leaves out */
    bool takes_programs; /* with a selection whose spec is a program, and whose configs are JSON */
    bool of_trials;      /* it names no winner, so an unfinished search will do */
    bool holds_hashes;   /* of each kernel's source: see freshness.h */
    const char *ending, *advice; /* of a framework's own files: their names, and how to use them */
    bool (*write)(const struct export_input *input, struct export *into, struct error *err);
};

extern const struct export_format export_format_header, export_format_json, export_format_flags,
    export_format_csv, export_format_t4, export_format_kernel_tuner, export_format_triton,
    export_format_helion, export_format_dejavu;
