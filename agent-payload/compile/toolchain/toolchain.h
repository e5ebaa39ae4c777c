/* The compilers of this host, described as in docs/protocol.md. Nothing here loads a compiler into
 * the calling process. `cuda_home` is tunectl_cuda_home, or NULL to search. */
#pragma once

#include "model/problem/problem.h"

/* For the host's facts: an array of {name, version, build, path}. */
json_t *toolchains_found(const char *cuda_home);

/* What a problem's toolchain depends on, besides the host's compilers. Each may be NULL. */
struct toolchain_site {
    const char *cuda_home;
    const char *env;       /* the digest of tunectl_env */
    const char *build_dir; /* without one, libraries are not looked for */
    json_t *libraries;     /* an object that remembers them, for as long as its problems live */
};

/* The toolchains that may build `problem`, in the order that `compiler: auto` tries them.
 * `arch`, which may be NULL, decides among the toolkits of a host that has several. Fails with
 * ERROR_HOST, saying where it looked, if there is none. `changed_s` is when a file of their
 * `libraries` or `macro_headers` last changed. */
MUST_USE bool toolchains_for_arch(const struct problem *problem, const struct toolchain_site *site,
                                  const char *arch, json_t **out, double *changed_s,
                                  struct error *err);

/* What a host with only the driver needs of this machine's NVRTC:
 * {version, build, files: [{path: within the copy, from: on this machine}]}.
 * A copy is found where TUNECTL_SHIPPED_CUDA names it. Fails with ERROR_HOST if there is none. */
MUST_USE bool toolchain_to_ship(const char *cuda_home, json_t **out, struct error *err);

/* The compilers of compile/toolchain/toolkit.h that `wanted` ("auto", "nvrtc", "nvcc", "cc") stands
 * for, each with the `headers`, `macro_headers`, `libraries` and `env` of `problem`. */
MUST_USE bool compilers_for(const struct problem *problem, const char *wanted,
                            const struct toolchain_site *site, const char *arch, json_t **out,
                            struct error *err);
json_t *toolchain_of(const json_t *compiler); /* without what is particular to this host */
/* Whether a header is the compiler's own, or one that its toolchain has a digest of. */
bool compiler_covers(const json_t *compiler, const char *path);
