/* Drafts specs from what a source says about its kernels. */
#pragma once

#include "spec/spec.h"

struct draft {
    char *kernel; /* its name, with namespaces */
    char *text;   /* of the sidecar */
    size_t guesses;
    bool has_comment; /* a spec comment of the source is already about this kernel */
};

struct drafts {
    struct draft *items;
    size_t count;
    size_t kernels_in_file; /* with those that `only` left out */
};

#define AUTO_DRAFTS __attribute__((cleanup(drafts_release)))

/* One for each kernel of the file that is not another's reference, or for the kernel `only`. */
MUST_USE bool drafts_make(const char *path, const char *only, struct drafts *out,
                          struct error *err);
void drafts_release(struct drafts *drafts);

/* Where tunectl will look for the draft: gemm.tune.yml, or gemm.NAME.tune.yml among several. */
char *drafts_path(const struct drafts *drafts, size_t index, const char *source_path);
/* Fails with ERROR_USAGE if the file exists. */
MUST_USE bool draft_save(const struct draft *draft, const char *path, struct error *err);
