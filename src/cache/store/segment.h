/* A folder's immutable files, each named by a digest of its content: the segments, which are
 * records on lines under zstd, and problem.json. */
#pragma once

#include "cache/store/layout.h"

enum {
    SEGMENT_TARGET_BYTES = 4 << 20,     /* of records in one that we write */
    MAX_SEGMENT_BYTES = 64 << 20,       /* of a file that we read */
    MAX_SEGMENT_TEXT_BYTES = 256 << 20, /* of the records in it */
    MAX_PROBLEM_BYTES = 16 << 20,
};

/* fs_read(), but refuses what is not a plain file, since a FIFO would keep us waiting for ever.
 * ERROR_MISSING if it is not there. */
MUST_USE bool cache_file_read(const char *path, size_t limit_bytes, struct buf *into,
                              struct error *err);

/* Writes `lines` as a segment, durably. `name` may be NULL. */
MUST_USE bool segment_publish(const char *root, const char *folder, const struct buf *lines,
                              struct name *name, struct error *err);
/* Whether `bytes` are what the segment of that name holds, and all its lines belong in `folder`.
 * The error gives only the cause. */
MUST_USE bool segment_check(const char *folder, const char *name, const struct buf *bytes,
                            struct error *err);
MUST_USE bool segment_check_hash(const char *name, const struct buf *bytes, struct error *err);

/* `number` counts from 0. Returning false ends the walk, which is no failure. */
typedef bool segment_visitor(void *context, uint32_t number, const char *line, size_t length);
/* Checks the file against its name, then visits each line. It may fail after some were visited.
 * The error names the file; ERROR_MISSING means that it is gone. */
MUST_USE bool segment_read(const char *path, segment_visitor *visit, void *context,
                           struct error *err);

/* Whether `bytes` are the problem.json of `folder`. The error gives only the cause. */
MUST_USE bool problem_file_check(const char *folder, const struct buf *bytes, struct error *err);
/* Whether the folder has its problem.json, intact. */
MUST_USE bool problem_file_verify(const char *root, const char *folder, struct error *err);
/* Writes it from identity_problem(), unless it is there and intact. */
MUST_USE bool problem_file_publish(const char *root, const char *folder, const json_t *identity,
                                   struct error *err);
