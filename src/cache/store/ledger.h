/* One folder's records as a compact table: deduplicated, sorted, and without their messages. It
 * knows nothing of today's spec. What it holds does not depend on the order in which segments
 * arrived. It is shared and never changes; opening it again shows what was published since. */
#pragma once

#include "base/map.h"
#include "base/strings.h"
#include "protocol/trial.h"

/* A record. Fields that end in _text are indexes into the ledger's `texts`. */
struct ledger_row {
    double at, time_ms; /* time_ms is INFINITY unless the trial is ok */
    double place_s;     /* in the order of records: the later of `at` and its `not_before` */
    int64_t seq;
    uint64_t rank; /* decides between two copies of one record that differ */
    uint32_t stream_text, setting_text;
    uint32_t body_text; /* a whole result; of a trial, its figures and what decides its reuse */
    uint32_t config;    /* where its assignments start in `assignments` */
    uint32_t segment, line;
    uint8_t config_size, status;
    bool is_result, pruned, disturbed, unsteady;
    bool unknown_status; /* `status` then reads as a fault of the host */
    bool doubtful;       /* so it does for a compile_error that may have been one */
};

/* What gc drops. A status from a later version reads as a fault too, but may be of use to it,
 * and a doubtful trial is what shows that a result lacks a config. */
static inline bool row_is_never_reused(const struct ledger_row *row) {
    return !row->is_result && !row->unknown_status && !row->doubtful &&
           (row->status == TRIAL_HOST_FAULT || (row->status == TRIAL_OK && row->disturbed));
}

struct segment_note {
    uint32_t name_text;
    uint32_t records; /* with those that other segments repeat */
    uint32_t unread;  /* lines that are not records of this folder */
    uint32_t unknown; /* records of a kind that a later version added */
    uint32_t newer_format;
    uint32_t unused;                /* no padding reaches the index */
    int64_t size_bytes, changed_ns; /* the file's, when it was read */
};

/* The records of one device, toolchain and shape. */
struct shape_records {
    json_t *setting;           /* see record.h */
    const char *kernel, *hash; /* of the problem */
    struct device device;
    const json_t *toolchain, *shape;
    const struct ledger_row *results; /* oldest first */
    const struct ledger_row *trials;  /* those of one config together, oldest first */
    size_t result_count, trial_count, unsteady_count;
};

struct ledger {
    char *root, *folder;
    struct strings texts;
    uint32_t *assignments; /* each a text such as ["BM",64] */
    struct ledger_row *rows;
    struct segment_note *segments;  /* those that could be read */
    struct shape_records *by_shape; /* by device, toolchain and shape */
    size_t assignment_count, row_count, segment_count, shape_count;
    struct strings damage; /* a sentence for each segment that was skipped, wholly or in part */
    json_t **parsed;       /* ledger_json()'s memory */
    size_t holders;
};

/* Replaces `*ledger`, which may be NULL, unless it still shows all that the folder holds. */
MUST_USE bool ledger_refresh(const char *root, const char *folder, struct ledger **ledger,
                             struct error *err);
/* Reads every segment, trusting no index, and warns of nothing. */
MUST_USE bool ledger_read_afresh(const char *root, const char *folder, struct ledger **out,
                                 struct error *err);
struct ledger *ledger_share(struct ledger *ledger);
void ledger_free(struct ledger *ledger);
DEFINE_SCOPED(ledger);

const struct shape_records *ledger_find(const struct ledger *ledger, const json_t *device,
                                        const json_t *toolchain, const json_t *shape); /* or NULL */
/* How many of `by_shape`, from `first` on, have its device and toolchain. */
size_t ledger_environment_size(const struct ledger *ledger, size_t first);
json_t *ledger_json(const struct ledger *ledger, uint32_t text); /* borrowed; not to be changed */
const char *ledger_stream(const struct ledger *ledger, const struct ledger_row *row);
json_t *ledger_config(const struct ledger *ledger, const struct ledger_row *trial);
/* The value that a trial gives a parameter, borrowed; or NULL. */
const json_t *ledger_value(const struct ledger *ledger, const struct ledger_row *trial,
                           const char *param);
bool ledger_same_config(const struct ledger *ledger, const struct ledger_row *a,
                        const struct ledger_row *b);
/* By `place_s`, with ties broken the same way everywhere. */
int ledger_compare_age(const struct ledger *ledger, const struct ledger_row *a,
                       const struct ledger_row *b);

/* `line` is the record as it is stored. Returning false ends the walk. */
typedef bool row_visitor(void *context, const struct ledger_row *row, const char *line,
                         size_t length);
/* Goes back to the segments for the given rows, in the order in which they are stored. */
MUST_USE bool ledger_visit(const struct ledger *ledger, const struct ledger_row *const *rows,
                           size_t count, row_visitor *visit, void *context, struct error *err);
