#include "protocol/share.h"

#include "model/space/space.h"

static void add_range(struct share *share, unsigned from, unsigned to) {
    if (from < to)
        *APPEND(share->ranges, share->count) = (struct bucket_range){from, to};
}

struct share share_everything(void) {
    struct share share = {0};
    add_range(&share, 0, SPACE_BUCKETS);
    return share;
}

struct share share_clip(const struct share *share, unsigned from, unsigned to) {
    struct share clipped = {0};
    for (size_t i = 0; i < share->count; i++)
        add_range(&clipped, MAX(share->ranges[i].from, from), MIN(share->ranges[i].to, to));
    return clipped;
}

struct share share_copy(const struct share *share) {
    return share_clip(share, 0, SPACE_BUCKETS);
}

void share_subtract(struct share *share, const struct share *other) {
    struct share left = {0};
    for (size_t i = 0; i < share->count; i++) {
        struct bucket_range range = share->ranges[i];
        for (size_t j = 0; j < other->count; j++) {
            add_range(&left, range.from, MIN(range.to, other->ranges[j].from));
            range.from = MAX(range.from, other->ranges[j].to);
        }
        add_range(&left, range.from, range.to);
    }
    share_release(share);
    *share = left;
}

void share_release(struct share *share) {
    free(share->ranges);
    *share = (struct share){0};
}

unsigned share_width(const struct share *share) {
    unsigned width = 0;
    for (size_t i = 0; i < share->count; i++)
        width += share->ranges[i].to - share->ranges[i].from;
    return width;
}

json_t *share_to_json(const struct share *share) {
    json_t *json = json_array();
    for (size_t i = 0; i < share->count; i++)
        json_array_append_new(
            json, json_pack("[ii]", (int)share->ranges[i].from, (int)share->ranges[i].to));
    return json;
}

bool share_from_json(const json_t *json, struct share *out) {
    struct share share = {0};
    json_int_t floor = 0;
    for (size_t i = 0; i < json_array_size(json); i++) {
        json_int_t from = 0, to = 0;
        if (json_unpack(json_array_get(json, i), "[II!]", &from, &to) != 0 || from < floor ||
            to < from || to > SPACE_BUCKETS) {
            share_release(&share);
            return false;
        }
        add_range(&share, (unsigned)from, (unsigned)to);
        floor = to;
    }
    if (!json_is_array(json))
        return false;
    *out = share;
    return true;
}
