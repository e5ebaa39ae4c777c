#include "fleet/link/handshake_limit.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>

enum { MAX_TURNS = 8, TURN_MS = 4000, SUCCESSES_TO_WIDEN = 8 };

struct handshake_turn {
    const void *holder;
    double ends_ms; /* in the past for a free one */
    bool crowded;   /* another ran beside it */
};

struct handshake_limit {
    struct handshake_limit *next;
    char *endpoint;
    size_t users;
    size_t width; /* how many of the turns are given out */
    size_t successes;
    struct handshake_turn turns[MAX_TURNS];
};

static struct handshake_limit *all_limits;

static struct handshake_limit *join(const char *endpoint) {
    struct handshake_limit *limit = all_limits;
    while (limit && !text_equal(limit->endpoint, endpoint))
        limit = limit->next;
    if (!limit) {
        limit = xmalloc(sizeof *limit);
        *limit = (struct handshake_limit){
            .next = all_limits, .endpoint = xstrdup(endpoint), .width = MAX_TURNS};
        all_limits = limit;
    }
    limit->users++;
    return limit;
}

static void leave(struct handshake_limit *limit) {
    if (!limit || --limit->users)
        return;
    struct handshake_limit **place = &all_limits;
    while (*place != limit)
        place = &(*place)->next;
    *place = limit->next;
    free(limit->endpoint);
    free(limit);
}

bool handshake_limit_move(struct handshake_limit **limit, const void *holder,
                          const char *endpoint) {
    if (*limit ? text_equal((*limit)->endpoint, endpoint) : !endpoint)
        return false;
    handshake_limit_exit(*limit, holder, false);
    leave(*limit);
    *limit = endpoint ? join(endpoint) : NULL;
    return true;
}

bool handshake_limit_enter(struct handshake_limit *limit, const void *holder) {
    double now_ms = clock_ms();
    struct handshake_turn *mine = limit->turns;
    while (mine < limit->turns + limit->width && mine->ends_ms > now_ms)
        mine++;
    if (mine == limit->turns + limit->width)
        return false;
    *mine = (struct handshake_turn){.holder = holder, .ends_ms = now_ms + TURN_MS};
    for (struct handshake_turn *other = limit->turns; other < limit->turns + MAX_TURNS; other++)
        if (other != mine && other->ends_ms > now_ms)
            other->crowded = mine->crowded = true;
    return true;
}

double handshake_limit_opens_ms(const struct handshake_limit *limit) {
    double opens_ms = INFINITY;
    for (size_t i = 0; i < limit->width; i++)
        opens_ms = MIN(opens_ms, limit->turns[i].ends_ms);
    return opens_ms;
}

bool handshake_limit_exit(struct handshake_limit *limit, const void *holder, bool failed) {
    bool blamed = false;
    for (size_t i = 0; limit && i < MAX_TURNS; i++) {
        struct handshake_turn *turn = &limit->turns[i];
        if (turn->holder != holder)
            continue;
        blamed = failed && turn->crowded && turn->ends_ms > clock_ms();
        *turn = (struct handshake_turn){0};
        if (!failed && ++limit->successes % SUCCESSES_TO_WIDEN == 0)
            limit->width = MIN(limit->width + 1, MAX_TURNS);
    }
    if (blamed && limit->width > 1)
        limit->width--;
    return blamed;
}
