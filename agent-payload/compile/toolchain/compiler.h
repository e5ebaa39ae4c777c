/* A toolchain is a kind of compiler, and a compiler is one of that kind on this host.
 * To add a kind, fill in a `struct toolchain` in a file of its own, and list it in toolchain.c. */
#pragma once

#include "compile/unit_result.h"

/* What the text that a compiler is given is written in. */
enum dialect {
    DIALECT_C,
    DIALECT_CUDA,
    DIALECT_BARE_CUDA, /* without the host's headers, for which std_headers.h stands in */
    DIALECT_HOST_CXX,  /* CUDA source for a C++ compiler, after source_set_keep_host_code() */
};

struct compilation;
struct compiler;

struct toolchain {
    const char *name;       /* as the spec's `compiler` spells it */
    const char *title;      /* in sentences */
    enum language language; /* of its kernels */
    enum dialect dialect;
    bool builds_host_code;         /* it takes requests that are `on_host` */
    enum build_mode fastest_mode;  /* the shortcuts that it allows */
    const char *precompiles_since; /* the first version with precompiled headers, or NULL */

    /* Calls compiler_add() for each that it finds, in milliseconds and without loading any. A
     * toolchain for CUDA is asked about each folder that may hold a toolkit, and another once. */
    void (*find)(const char *home, struct compiler **found);
    /* When none was found: sets the error and gives false, if it knows why. May be NULL. */
    bool (*explain_absence)(const char *cuda_home, struct error *err);
    /* Within a worker: fills in the compilation's object and symbols and gives TRIAL_OK, or says in
     * its log why it gives TRIAL_COMPILE_ERROR or TRIAL_HOST_FAULT. */
    enum trial_status (*compile)(struct compilation *compilation);
    /* Reads one of those symbols from the object. False if it has no code there. */
    bool (*describe_object)(const struct compilation *compilation, const char *symbol,
                            struct unit_entry *entry);
};

extern const struct toolchain nvrtc_toolchain, nvcc_toolchain, cc_toolchain;

struct compiler {
    const struct toolchain *toolchain;
    char *version, *build;
    char *path, *builtins;       /* the executable or library, and one to load before it or NULL */
    struct strings include_dirs; /* its toolkit's */

    /* What else on this host a problem's builds depend on (docs/protocol.md); "" for nothing. */
    struct digest headers, macro_headers, libraries;
    const char *env;
    double changed_s;      /* when a file of `macro_headers` or `libraries` last changed */
    struct strings walked; /* the header_identity() of each header in those digests */

    struct compiler *next; /* in a list */
};

struct compiler *compiler_new(const struct toolchain *toolchain, const char *version,
                              const char *build, const char *path);
/* Takes it, and appends it unless the list has that build with as many header folders. */
void compiler_add(struct compiler **list, struct compiler *compiler);
void compiler_free(struct compiler *list); /* with all that follow it; NULL is fine */
DEFINE_SCOPED(compiler);

char *compiler_version_text(const char *path); /* what --version prints, or NULL; to be freed */

/* Sets `headers`, `macro_headers`, `walked` and `changed_s`. */
void compiler_digest_headers(struct compiler *compiler, const struct problem *problem);
/* Whether a header is the compiler's own, or one that it has a digest of. */
bool compiler_covers(const struct compiler *compiler, const char *path);
/* The `toolchain` of docs/protocol.md, which holds nothing that is particular to this host. */
json_t *compiler_identity(const struct compiler *compiler);
