/* What came of compiling a unit_request. A worker fills one in with borrowed texts and writes it,
 * for the pool and the build store alike. One that was read is shared, and never changes. */
#pragma once

#include "compile/unit_request.h"
#include "protocol/trial.h"

struct unit_constant {
    const char *name, *symbol; /* in the spec, and in the object */
    int64_t bytes;
};

/* A kernel or function in an object. */
struct unit_entry {
    const char *symbol;
    struct digest code; /* of its machine code, resources and data, but of no name */
    size_t *param_bytes, param_count;
    int64_t registers, static_shared, max_threads; /* 0 for a host function */
    struct unit_constant *constants;               /* those of the request that the object has */
    size_t constant_count;
};

struct unit_result {
    enum trial_status status;   /* ok, compile_error or host_fault */
    const char *message, *hint; /* unless ok */
    bool unknown_arch;
    bool headers_first; /* a lone build needed the system headers before its parameters */
    double compile_ms;
    json_t *read; /* see toolchain/dependencies.h */
    enum build_mode mode;
    const char *object;         /* its name in the build store */
    int64_t copies;             /* how many configs that object holds */
    struct unit_entry *entries; /* one for each of the request's */
    size_t entry_count;
    struct strings native_flags, needs; /* of a survey; see toolchain/processor.h */

    json_t *json; /* what it was read from, which holds its texts */
    size_t holders;
};

#define AUTO_UNIT_RESULT __attribute__((cleanup(unit_result_release)))

void unit_result_release(struct unit_result *result); /* of one that was filled in */
json_t *unit_result_write(const struct unit_result *result);
json_t *unit_entry_write(const struct unit_entry *entry); /* as a step of platform/binary.h */

struct unit_result *unit_result_read(json_t *json); /* NULL for NULL, as are the next two */
struct unit_result *unit_result_share(struct unit_result *result);
void unit_result_free(struct unit_result *result);
DEFINE_SCOPED(unit_result);
struct unit_result *unit_result_failure(enum trial_status status, const char *message,
                                        const char *hint);

bool unit_results_have_same_code(const struct unit_result *a, const struct unit_result *b);
/* The build store's name for the result of the request with this key. The caller frees it. */
char *unit_result_name(const char *key, enum build_mode mode);
