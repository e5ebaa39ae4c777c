/* A set of buckets (model/space/space.h): the part of a search that one host does. {0} is empty. */
#pragma once

#include "base/json.h"

struct bucket_range {
    unsigned from, to; /* half-open */
};

struct share {
    struct bucket_range *ranges; /* ascending, apart, and none empty */
    size_t count;
};

#define AUTO_SHARE __attribute__((cleanup(share_release)))

struct share share_everything(void);
struct share share_copy(const struct share *share);
struct share share_clip(const struct share *share, unsigned from, unsigned to); /* a new one */
void share_subtract(struct share *share, const struct share *other);
void share_release(struct share *share);

unsigned share_width(const struct share *share); /* how many buckets it holds */

json_t *share_to_json(const struct share *share);
MUST_USE bool share_from_json(const json_t *json, struct share *out);
