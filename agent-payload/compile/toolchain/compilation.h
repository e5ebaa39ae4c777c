/* One run of one compiler, within a worker. */
#pragma once

#include "compile/toolchain/cubin.h"
#include "compile/unit_request.h"

struct compilation {
    const json_t *compiler; /* see compile/toolchain/toolkit.h */
    const json_t *recipe;   /* for its source's name, its flags and its folders */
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
    json_t *findings;       /* of compile/toolchain/processor.h */
    json_t *read;           /* see compile/toolchain/dependencies.h; NULL if there are none */
    bool unknown_arch;
};

#define AUTO_COMPILATION __attribute__((cleanup(compilation_release)))

void compilation_release(struct compilation *compilation);

/* Each gives TRIAL_OK, TRIAL_COMPILE_ERROR or TRIAL_HOST_FAULT, and says why in the log. */
enum trial_status nvrtc_compile(struct compilation *compilation);
enum trial_status nvcc_compile(struct compilation *compilation);
enum trial_status host_compile(struct compilation *compilation); /* to a shared object */
enum trial_status host_compile_to_assembly(struct compilation *compilation); /* of C */

/* Whether a compiler's death by that signal is the host's doing. */
bool compilation_was_killed(int signal);

/* For those three. */

enum trial_status compilation_fault(struct compilation *compilation, const struct error *err);
/* Adds the recipe's flags for nvcc or NVRTC, less those that name an architecture. */
void compilation_add_cuda_flags(const struct compilation *compilation, struct strings *args);
void compilation_add_folders(const json_t *folders, struct strings *args); /* as -I options */
/* Writes `text` into the tree, beside the source, so that its #includes resolve as the source's do.
 * Gives the path from the tree, which the caller frees and unlinks; or NULL and a log. */
char *compilation_write_unit(struct compilation *compilation, const char *text, const char *suffix);
/* Runs a program, its output going to the log. Unless `product` is NULL, that file then replaces
 * the object and is removed. */
enum trial_status compilation_run(struct compilation *compilation, const struct strings *argv,
                                  const char *product);
/* Runs nvcc on `text`, with `options` (which end in NULL) before the recipe's. */
enum trial_status nvcc_run(struct compilation *compilation, const char *text,
                           const char *const *options);
/* The outcome's entry for a symbol of a shared object that host_compile() made, or NULL. */
json_t *host_describe(const struct buf *object, const char *symbol);
