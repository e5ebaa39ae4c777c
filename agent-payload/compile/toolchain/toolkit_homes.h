/* The folders that may hold a CUDA toolkit, likeliest first. They are listed only as they are
 * asked for, because looking through a home on NFS is slow. */
#pragma once

#include "base/strings.h"

struct toolkit_homes {
    const char *only; /* look nowhere but here; may be NULL */
    struct strings found;
    size_t given, stage;
};

#define AUTO_HOMES __attribute__((cleanup(toolkit_homes_release)))

const char *toolkit_homes_next(struct toolkit_homes *homes); /* NULL after the last */
void toolkit_homes_release(struct toolkit_homes *homes);

#define TOOLKIT_HOMES_SEARCHED                                                                     \
    "CUDA_HOME, PATH, /usr/local/cuda*, /opt, /usr, conda and Python environments"

/* Adds the paths under `dir` that match a glob with braces. Of the matches of one alternative, the
 * highest version comes first. */
void paths_matching(struct strings *into, const char *dir, const char *pattern);
