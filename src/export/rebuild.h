/* What another build must be given to get the code that was timed. It comes from the spec, and from
 * what the host noted in the result's `build` (docs/protocol.md). */
#pragma once

#include "export/selection.h"
#include "model/plan/plan.h"

struct build_notes {
    const json_t *flags; /* what -march=native meant; NULL if it was not noted */
    const json_t *needs; /* macros, or a CUDA architecture; likewise */
    bool fails_without;  /* not even PTX can be made without those */
    bool headers_first;  /* a parameter's name breaks a system header */
};

struct rebuild {
    const struct pick *pick;
    const struct plan *plan;
    struct build_notes notes;
    struct strings options; /* those that tunectl put before the spec's `flags` */
    struct strings flags;   /* the spec's, with `native` spelled out */
    /* Without these the code is another, or does not compile. */
    struct strings needed_macros; /* of a C kernel, such as __AVX2__ */
    struct cuda_target needed;    /* of a CUDA kernel; all 0 if any target will do */
    bool lacks_processor;         /* the result does not say what -march=native meant */
};

#define AUTO_REBUILD __attribute__((cleanup(rebuild_release)))

/* Borrows both. `plan` is that of the pick's config or, for a default, of another. */
void rebuild_init(struct rebuild *rebuild, const struct pick *pick, const struct plan *plan);
void rebuild_release(struct rebuild *rebuild);

/* Adds every option but the parameters. The project's paths start from the folder `base`, or if
 * that is NULL from the kernel's. */
void rebuild_add_flags(const struct rebuild *rebuild, const char *base, struct strings *into);
/* Adds a -D for each symbol that one can give, and writes the text that must precede the source. */
void rebuild_add_symbols(const struct rebuild *rebuild, const struct plan_unit *unit,
                         struct strings *options, struct buf *preamble);
void rebuild_write_system_includes(const struct problem *problem, struct buf *into);
void rebuild_note_gaps(const struct rebuild *rebuild, struct strings *notices);
