/* A cache in a test's folder, with a problem, and a host's records to put into it. JSON is written
 * as for test_json(). */
#pragma once

#include "cache/history/history.h"
#include "support/test.h"

struct rig {
    struct cache *cache;
    struct problem *problem;
    json_t *device, *toolchain, *shape;
    const char *tag, *stream;
    int64_t seq; /* of the last record */
    double at;   /* likewise; each is a second after the one before */
};

#define AUTO_RIG __attribute__((cleanup(rig_release)))

/* Opens DIR/NAME, and moves the user's folders into DIR. The problem "gemm" has A in 1 to 8 and B
 * in 1 to 2, on the shape N=64. */
struct rig rig_open(const char *dir, const char *name);
void rig_release(struct rig *rig);
void rig_reopen(struct rig *rig);
void rig_set_spec(struct rig *rig, const char *changed_keys);
void rig_change(json_t **object, const char *changed_keys); /* of a copy, which replaces it */
struct cache_key rig_key(const struct rig *rig);

/* The next record of the rig's stream. `fields` replace those of an ok trial, or of an exhausted
 * search's result. */
json_t *rig_trial(struct rig *rig, int a, int b, double time_ms, const char *fields);
json_t *rig_result(struct rig *rig, int a, int b, double time_ms, const char *fields);
/* Publishes one record as a segment of its own, and takes it. */
void rig_put(struct rig *rig, json_t *record);
/* Publishes `lines` as they are, and gives the segment's path. */
char *rig_put_lines(struct rig *rig, const char *lines);
char *rig_line(const struct rig *rig, const json_t *record); /* as it would be stored */

struct history *rig_history(const struct rig *rig, const struct goal *goal);
void rig_write_known(const struct history *history, struct buf *into); /* its trials, on lines */
json_t *rig_best(const struct rig *rig);
size_t rig_count(const struct rig *rig);                 /* of reusable trials */
char *rig_path(const struct rig *rig, const char *name); /* within the problem's folder */
char *rig_segment(const struct rig *rig, size_t index);  /* its path, or NULL past the last */
char *rig_warnings(const struct rig *rig);               /* all that are due, on lines */
