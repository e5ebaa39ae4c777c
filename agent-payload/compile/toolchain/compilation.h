/* One run of one compiler, within a worker. */
#pragma once

#include "compile/object/cubin.h"
#include "compile/toolchain/compiler.h"

struct compilation {
    const struct compiler *compiler;
    const struct unit_request *request; /* of several configs, the first */
    enum dialect dialect;
    const char *arch;       /* "sm_90a"; NULL in a C problem */
    const char *code_arch;  /* of the machine code; `arch` is what the source sees */
    const char *tree;       /* holds the problem's files, and is the working folder */
    const char *scratch;    /* this worker's own folder */
    const char *std_dir;    /* see compile/toolchain/std_headers.h */
    const char *text;       /* what is compiled, as if it were the source */
    struct strings entries; /* kernels or functions, as C++ names them */
    bool precompile;        /* keep the text before its #pragma nv_hdrstop for the next time */
    double limit_s;         /* of processor time */

    struct buf object, log;
    struct buf ptx;         /* from NVRTC */
    struct cubin cubin;     /* within `object`; empty for host code */
    struct strings symbols; /* for each entry; "" where the object has none */
    json_t *read;           /* see compile/toolchain/dependencies.h; NULL if there are none */
    const char *hint;       /* a remedy for its failure that the toolchain knows, or NULL */
    bool unknown_arch;
};

#define AUTO_COMPILATION __attribute__((cleanup(compilation_release)))

void compilation_release(struct compilation *compilation);

/* Whether a compiler's death by that signal is the host's doing. */
bool compilation_was_killed(int signal);
enum trial_status cc_compile_to_assembly(struct compilation *compilation); /* of C */

/* For toolchains. */

/* A `describe_object` for cubins and, if the request is `on_host`, for shared objects. */
bool compilation_describe(const struct compilation *compilation, const char *symbol,
                          struct unit_entry *entry);
enum trial_status compilation_fault(struct compilation *compilation, const struct error *err);
void compilation_add_folders(const struct strings *folders, struct strings *args); /* as -I */
/* Writes `text` into the tree, beside the source, so that its #includes resolve as the source's do.
 * Gives the path from the tree, which the caller frees and unlinks; or NULL and a log. */
char *compilation_write_unit(struct compilation *compilation, const char *text, const char *suffix);
/* Runs a tool, its output going to the log. Unless `product` is NULL, that file then replaces
 * the object and is removed. */
enum trial_status compilation_run(struct compilation *compilation, const struct strings *argv,
                                  const char *product);
