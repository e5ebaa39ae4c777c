/* From a file on the command line to validated problems, and the files that travel with them. */
#pragma once

#include "base/strings.h"
#include "model/problem/problem.h"

struct yaml;

struct spec_request {
    const char *path;                  /* a kernel's source, a sidecar or a T1 problem */
    const char *spec_path;             /* --spec, or NULL */
    const char *kernel;                /* --kernel, or NULL for all that have a spec */
    struct strings params;             /* each --param: "BM=32,64" */
    struct strings shapes;             /* each --shape: "M=1,N=2" */
    struct strings allow_paths;        /* each --allow-path */
    struct strings includes, verify;   /* each --include and --verify, for a program */
    struct strings argv;               /* and its arguments */
    const json_t *overrides;           /* a playbook task's spec keys, scalars as text; or NULL */
    const char *overrides_path;        /* the file that holds them */
    const struct yaml *overrides_yaml; /* its nodes' lines, for errors; may be NULL */
    /* To be tuned or checked, not looked up. A parameter without a use wastes a search, but the
     * winners that were found with it are sound. */
    bool to_run;
};

/* What a T1 problem says about its search, for when no flag does. 0 or NULL where it is silent. */
struct spec_search {
    const char *strategy; /* as --strategy spells it; static */
    int64_t trials;
    double budget_seconds;
};

struct spec {
    struct problem *problem;
    char *path;          /* the request's: the file to name in a command */
    json_t *local_paths; /* for each key of the document's "files", where it is on this machine */
    json_t *places;      /* for each top-level key, the "FILE:LINE" that gave it */
    struct strings notices; /* for the user: what a T1 problem asks for and tunectl does not do */
    struct spec_search search;
};

struct spec_list {
    struct spec *items;
    size_t count;
};

#define AUTO_SPECS __attribute__((cleanup(spec_list_release)))

/* Adds a spec for each kernel of the file. Runs nothing. Errors start with "FILE:LINE: ". */
MUST_USE bool spec_load(const struct spec_request *request, struct spec_list *into,
                        struct error *err);
void spec_list_release(struct spec_list *list);

/* Puts "FILE:LINE: " of a top-level key, such as "args", before an error found later. Gives false.
 */
bool spec_blame(const struct spec *spec, const char *key, struct error *err);

/* Whether tunectl tunes a file of this name through a spec, and if so in which language. */
bool spec_language_of(const char *path, enum language *out);
