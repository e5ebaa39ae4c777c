/* What a CUDA kernel is compiled for. A spec's `flags` may name targets as for nvcc, and a device
 * then gets the one that its driver would load from nvcc's fat binary. Where they name none, it
 * gets its own architecture with all of its features. */
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "base/text.h"

enum cuda_features {
    FEATURES_PORTABLE, /* sm_100 */
    FEATURES_FAMILY,   /* sm_100f */
    FEATURES_SPECIFIC, /* sm_100a */
};

struct cuda_arch {
    int number; /* 90 for sm_90; 0 for none */
    enum cuda_features features;
};

struct cuda_target {
    struct cuda_arch source; /* the virtual architecture, which __CUDA_ARCH__ shows */
    struct cuda_arch code;   /* that of the machine code */
    bool is_given;           /* by the flags */
};

struct cuda_arch cuda_arch_parse(const char *name, const char *prefix); /* "sm_" or "compute_" */
struct short_text cuda_arch_name(struct cuda_arch arch, const char *prefix);
/* The same two for the name of machine code, such as "sm_90a". */
struct cuda_arch cuda_code_parse(const char *name);
struct short_text cuda_code_name(struct cuda_arch arch);
bool cuda_arch_equal(struct cuda_arch a, struct cuda_arch b);

struct cuda_target cuda_target_default(int device_arch);
/* ERROR_SPEC if a target is malformed, or if the device can run none of them. */
MUST_USE bool cuda_target_choose(const struct strings *flags, int device_arch,
                                 struct cuda_target *out, struct error *err);
char *cuda_target_option(struct cuda_target target); /* nvcc's, for just that; the caller frees */

bool cuda_flags_name_target(const struct strings *flags);
/* Adds the architecture of each target, such as "sm_100f", once. `native` and `all` have none. */
void cuda_flags_list_archs(const struct strings *flags, struct strings *into);
/* Whether they name just sm_NNa targets, so that a device gets its default target or none. */
bool cuda_flags_name_only_defaults(const struct strings *flags);
void cuda_flags_without_targets(const struct strings *flags, struct strings *into);
/* The same flags for another machine's nvcc: `native` is spelled out, and no list needs quotes. */
void cuda_flags_for_export(const struct strings *flags, int device_arch, struct strings *into);
