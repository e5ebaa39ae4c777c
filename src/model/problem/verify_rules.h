/* What a spec's `verify`, or --verify, asks for. */
#pragma once

#include "base/json.h"

enum reference_kind {
    REFERENCE_OFF,
    REFERENCE_DEFAULT,
    REFERENCE_KERNEL,
    REFERENCE_HOST,
    REFERENCE_FILES
};

/* What must agree in one output. The names are the keys under `verify`; the first is "". */
enum comparison {
    COMPARE_VALUES,
    COMPARE_SUM,
    COMPARE_UNORDERED,
    COMPARE_RANDOM, /* its mean, its spread and its share of zeros */
    COMPARE_TIES,   /* it holds indexes, and those of equal scores agree */
    COMPARE_NOTHING
};
extern const char *const comparison_names[]; /* then NULL */

/* The checks that a config passes before it is crowned (docs/verification.md). */
enum audit_check {
    AUDIT_NONE,
    AUDIT_INPUTS,
    AUDIT_SPARSE,
    AUDIT_BOUNDS,
    AUDIT_REPEATS,
    AUDIT_RACECHECK,
    AUDIT_NEARBY,
    AUDIT_SIZES,
    AUDIT_END
};
extern const char *const audit_check_names[]; /* the first is "", and the last NULL */
typedef uint32_t audit_checks;                /* a set of them */
#define AUDIT_BIT(check) (1U << (check))

audit_checks audit_checks_from_json(const json_t *names); /* passes over those it does not know */
json_t *audit_checks_to_json(audit_checks checks);

struct verify_rules {
    enum reference_kind kind;
    double rtol, atol;  /* NAN: by type and scale */
    int64_t mismatches; /* elements of a buffer that may differ */
    uint64_t per;       /* bit i: parameter i changes the answer */
    audit_checks waived;
    bool trusts_reference; /* or the default: whatever differs from it is wrong, with no dispute */
};
