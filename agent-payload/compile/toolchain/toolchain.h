/* The compilers of this host, described as in docs/protocol.md. Nothing here loads a compiler into
 * the calling process. `cuda_home` is tunectl_cuda_home, or NULL to search. */
#pragma once

#include "compile/toolchain/compiler.h"
#include "compile/toolchain/libraries.h"

/* For the host's facts: an array of {name, version, build, path}. */
json_t *toolchains_found(const char *cuda_home);

/* What a problem's toolchain depends on, besides the host's compilers. Each may be NULL. */
struct toolchain_site {
    const char *cuda_home;
    const char *env;                    /* the digest of tunectl_env */
    const char *build_dir;              /* without one, libraries are not looked for */
    struct linked_libraries *libraries; /* remembers them, for one problem */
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

/* The toolchain after `previous` (NULL for the first) in the order that `auto` tries them. */
const struct toolchain *toolchain_next(const struct toolchain *previous, enum language language);
const struct toolchain *toolchain_named(const char *name); /* or NULL */
/* Its first compiler that the driver can load from and that knows `arch` (which may be NULL);
 * failing that, the nearest. NULL if there is none at all. */
struct compiler *toolchain_choose(const struct toolchain *toolchain, const char *cuda_home,
                                  const char *arch);
/* Sets ERROR_HOST, saying where `wanted` was sought, and gives false. NULL is any for CUDA. */
bool toolchain_report_missing(const struct toolchain *wanted, const char *cuda_home,
                              struct error *err);

/* The list of a compiler for each toolchain that may build `problem`, or for `wanted` alone unless
 * that is NULL. Each has the problem's digests. Fails as toolchains_for_arch() does. */
MUST_USE bool compilers_for(const struct problem *problem, const struct toolchain *wanted,
                            const struct toolchain_site *site, const char *arch,
                            struct compiler **out, struct error *err);
