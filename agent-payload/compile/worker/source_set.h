/* A problem's sources and local headers in memory, as plain text. Compilers read copies of them, so
 * an edit during a job changes nothing, and no message shows where the originals lie. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

enum { MAX_SOURCE_BYTES = 64 << 20 };

struct source_set {
    struct strings paths; /* relative to the root */
    struct strings texts;
};

#define AUTO_SOURCE_SET __attribute__((cleanup(source_set_release)))

/* Reads the file of each of `paths`, which the caller has filled. */
MUST_USE bool source_set_read(struct source_set *sources, const char *root, struct error *err);
MUST_USE bool source_set_write(const struct source_set *sources, const char *dir,
                               struct error *err);
void source_set_release(struct source_set *sources);

/* These edit the texts, and keep every line's number. */

/* Leaves out the code of all kernels but those with these names. */
void source_set_trim(struct source_set *sources, const struct strings *kernels);
/* Lets the texts be included again in another namespace: `extern "C"` goes, and #pragma once
 * becomes a guard that can be undefined. */
void source_set_make_repeatable(struct source_set *sources);
/* Leaves out the code of all that runs only on a GPU, so that a C++ compiler can read the rest. */
void source_set_keep_host_code(struct source_set *sources);
/* Takes PyTorch's headers out of an extension, and the host functions that use them. */
void source_set_drop_torch(struct source_set *sources);
