/* A space whose every config has been timed, read from CSV (docs/search.md). */
#pragma once

#include "model/space/space.h"
#include "protocol/trial.h"

struct recorded {
    enum trial_status status;
    double time_ms, compile_ms; /* INFINITY unless ok; 0 if not recorded */
};

struct recording {
    struct buf text;
    struct problem problem; /* it has parameters and nothing else */
    struct config_table configs;
    struct recorded *rows; /* numbered like `configs` */
    size_t count;
    struct space *space;
    double best_ms;
};

/* The file may be compressed with zstd. Errors are ERROR_USAGE, with the file and the line. */
MUST_USE bool recording_read(const char *path, struct recording **out, struct error *err);
void recording_free(struct recording *recording);
DEFINE_SCOPED(recording);

/* A row as a `warm` line of docs/protocol.md. */
json_t *recording_hint(const struct recording *recording, size_t row, int group);
