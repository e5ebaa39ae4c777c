/* The compilers of this host, described as in docs/protocol.md. Nothing here loads a compiler into
 * the calling process. `cuda_home` is tunectl_cuda_home, or NULL to search. */
#pragma once

#include "common/problem.h"

/* For the host's facts: an array of {name, version, build, path}. */
json_t *toolchains_found(const char *cuda_home);

/* The toolchains that may build `problem`, in the order that `compiler: auto` tries them.
 * Fails with ERROR_HOST, saying where it looked, if there is none. */
MUST_USE bool toolchains_for(const struct problem *problem, const char *cuda_home, json_t **out,
                             struct error *err);
