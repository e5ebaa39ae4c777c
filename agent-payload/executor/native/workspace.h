/* A plan's buffers on the device, each between two guard zones. */
#pragma once

#include "platform/platform.h"

/* Memory that no kernel may change, and its checksum. */
struct sealed {
    device_address address;
    size_t size_bytes;
    uint64_t sum;
    bool summed;
};

struct workspace_slot {
    bool filled;
    uint64_t content_key;
    device_address area;
    size_t area_bytes;
    struct sealed guards[2]; /* before and after */
    struct sealed original;  /* an input itself, or the copy that restores a buffer; else empty */
    bool owns_original;
};

struct workspace {
    const struct platform *platform;
    const char *root;
    struct workspace_slot *slots;
    device_address *buffers; /* what kernels are given */
    size_t count;
    bool second_poison; /* a narrow integer can equal the first by chance */
};

void workspace_release(struct workspace *workspace); /* keeps `platform` and `root` */

/* Allocates and fills whatever differs from the last plan, or was damaged. */
MUST_USE bool workspace_fit(struct workspace *workspace, const struct plan *plan,
                            struct error *err);
/* Puts into the outputs what the spec's files say that they must hold. */
MUST_USE bool workspace_load_expected(const struct workspace *workspace, const struct plan *plan,
                                      struct error *err);
/* Takes the checksums that workspace_check() needs. */
MUST_USE bool workspace_seal(struct workspace *workspace, struct error *err);
/* Restores `inout` and clears `scratch` buffers; with `poison`, also marks `out` as unwritten. */
MUST_USE bool workspace_reset(const struct workspace *workspace, const struct plan *plan,
                              bool poison, struct error *err);
/* Appends a sentence to `complaint` if a kernel wrote to an input or outside a buffer. */
MUST_USE bool workspace_check(struct workspace *workspace, const struct plan *plan,
                              struct buf *complaint, struct error *err);

/* How to read a buffer's elements, and what an unwritten one looks like. */
struct inspection workspace_inspection(const struct workspace *workspace, const struct plan *plan,
                                       size_t index, enum inspection_kind kind);
struct inspection sealed_inspection(const struct sealed *sealed);
