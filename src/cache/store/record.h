/* A record is a `trial` or `result` event of a journal, on one line, with its *setting* added:
 * `format`, `problem` (the hash), `kernel`, `device`, `toolchain` and `shape`.
 *
 * The setting is most of a line, and seldom changes from one line to the next. So it is written
 * first, and the reader parses it only when its bytes change. Any other order reads the same. */
#pragma once

#include "model/problem/problem.h"

enum { MAX_RECORD_BYTES = 256 << 10, MAX_STREAM_BYTES = 256 };

json_t *record_setting(const char *hash, const char *kernel, const json_t *device,
                       const json_t *toolchain, const json_t *shape);
/* Whether a setting is whole, and one that `folder` would hold. */
bool setting_belongs(const json_t *setting, const char *folder);

char *record_id(const char *stream, int64_t seq); /* "STREAM:SEQ" */
/* Whether an event has all that a record needs, whatever its problem. */
bool record_is_sound(const json_t *event);
bool record_is_unknown(const json_t *event); /* an event, but no trial and no result */
/* Appends the line for a host's event. ERROR_HOST if it does not fit the problem or the limits. */
MUST_USE bool record_compose(const struct problem *problem, const json_t *setting,
                             const json_t *event, struct buf *into, struct error *err);

/* Splits lines into setting and event. {0} is a fresh one. */
struct record_reader {
    json_t *setting;  /* of the last line */
    bool new_setting; /* false if it is certainly that of the line before */
    struct buf event; /* the rest of the last line, as the text of an object */
    struct buf prefix;
};

#define AUTO_READER __attribute__((cleanup(record_reader_release)))

MUST_USE bool record_reader_split(struct record_reader *reader, const char *line, size_t length);
json_t *record_reader_event(const struct record_reader *reader); /* parses it; NULL if it cannot */
void record_reader_release(struct record_reader *reader);
