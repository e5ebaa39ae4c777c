/* A validated spec: what to tune. Both programs build it from the same document, which is the
 * merged spec as JSON, every scalar a string as typed, with these keys added:
 *
 *   "language"  "cuda" or "c"
 *   "source"    the kernel's file, relative to the project's root
 *   "files"     {path: {"sha256": of its bytes, "code": of its text without comments, "bytes": N}}
 *               for each source, header and data file that travels; data files have no "code",
 *               and the others list the paths of their "includes"; a header "has_rival" if
 *               another variant's folder holds one of the same name
 *   "external"  the #include names that no travelling file answers, such as "cuda_fp16.h"
 *   "macro_external"  those that only `#include MACRO` leads to, if any
 *   "searched"  {parameter: [values]} from --param
 *   "unused"    {parameter: {"headers", "message", "hint"}} where only these headers of the host
 *               could use it, with the error for the case that they do not
 *   "narrowed"  true if --spec or a playbook's task took configs out of the file's own space
 *   "signatures" {function: [the declaration of each parameter]}, to type bare scalars
 *
 * All paths in it are relative to the root, and "kernel" is always given. */
#pragma once

#include "model/device.h"
#include "model/expr/param.h"
#include "model/problem/kind.h"
#include "model/problem/verify_rules.h"

enum { MAX_STREAMS = 32 };

enum language { LANGUAGE_CUDA, LANGUAGE_C, LANGUAGE_OTHER /* its kind builds it */ };

enum objective_kind {
    AIM_TIME,
    AIM_P99,
    AIM_ENERGY,
    AIM_THROUGHPUT,
    AIM_MAX_METRIC,
    AIM_MIN_METRIC
};

struct problem {
    const struct kind *kind;
    json_t *document;
    enum language language;
    const char *name;      /* the kernel's, without template arguments */
    const char *source;    /* relative to the root */
    const char *compiler;  /* "auto", "nvrtc", "nvcc"; "cc" for C */
    const char *framework; /* that which builds a discovered kernel, such as "helion"; or NULL */
    struct param *params;
    size_t param_count;
    json_t *shapes; /* an array of objects with typed values, lists multiplied out; at least {} */
    struct verify_rules verify;
    const char *objective;   /* as in the spec; "time" by default */
    enum objective_kind aim; /* the same, parsed; see objective.h */
    const char *aim_metric;
    int streams;       /* launches at once, for the throughput; 0 if that is not measured */
    double sm_percent; /* 0 is the whole GPU */
    bool cold_l2;
    bool narrowed; /* as in the document, or --param leaves out some of the spec's values */
    struct config_table rows;          /* the configs, where its kind lists them; else empty */
    struct program_text *program_text; /* of a user's program; NULL for most problems */
    struct problem_parts *parts;       /* the parsed expressions: for src/model alone */
};

/* One config of a problem, on one shape and device. */
struct point {
    const struct problem *problem;
    const json_t *shape;
    struct device_traits device;
    struct config config;
};

extern const char *const problem_keys[];       /* those that a spec may have, then NULL */
extern const char *const problem_added_keys[]; /* those above, but for "source"; likewise */

/* Keeps a reference to `document`. On failure `*culprit`, if asked for, is the node at fault. */
MUST_USE bool problem_new(json_t *document, struct problem **out, const json_t **culprit,
                          struct error *err);
/* The same for what a user gives, which is also refused where it cannot mean what it says, as 2^20
 * and 1-8 do not. A stored document may hold such text, and keeps its meaning. */
MUST_USE bool problem_new_from_user(json_t *document, struct problem **out, const json_t **culprit,
                                    struct error *err);
void problem_free(struct problem *problem);
DEFINE_SCOPED(problem);

/* Refuses neighbouring values that were typed as one number, like 1,024. `in_list`: in brackets. */
MUST_USE bool problem_check_comma(const char *first, const char *second, bool in_list,
                                  bool of_param, struct error *err);

/* Whether some output is compared with the default config's: there is no other reference, or
 * `verify.files` and `verify.values` leave that output out. */
bool problem_default_is_reference(const struct problem *problem);
const char *problem_verified(const struct problem *problem); /* "reference", "default" or "off" */
/* An object of the spec's metrics. One that cannot be evaluated is null. */
json_t *problem_metrics(const struct point *point, double time_ms);

static inline bool problem_has_variants(const struct problem *problem) {
    return problem->param_count && problem->params[0].use == USE_VARIANT;
}

/* A parameter's index, preferring those that are active in `variant`; or -1. */
int problem_find_param(const struct problem *problem, const char *name, int variant);
bool config_is_active(const struct problem *problem, const struct config *config, size_t param);

static inline json_t *config_to_json(const struct problem *problem, const struct config *config) {
    return problem->kind->config_to_json(problem, config);
}

/* Fails unless `json` names just the active parameters, each with one of its `total` values. */
MUST_USE static inline bool config_from_json(const struct problem *problem, const json_t *json,
                                             struct config *out) {
    return problem->kind->config_from_json(problem, json, true, out);
}

/* The same, but 2 may stand for 2.0, and 1 for true. Not for a record: its code was another. */
MUST_USE static inline bool config_like_json(const struct problem *problem, const json_t *json,
                                             struct config *out) {
    return problem->kind->config_from_json(problem, json, false, out);
}

/* Whether it could be a config or a shape: an object of scalars. */
bool assignments_are_valid(const json_t *object);
/* A config or a shape for people: "BM=64 BN=32". */
void assignments_format(struct buf *into, const json_t *object);
