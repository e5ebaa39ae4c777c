#include "fleet/link/handshake_limit.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>

enum { MAX_TURNS = 8, TURN_MS = 4000, SUCCESSES_TO_WIDEN = 8 };

struct turn {
    const void *holder;
    double ends_ms; /* in the past for a free one */
    bool crowded;   /* another ran beside it */
};

struct handshake_limit {
    struct handshake_limit *next;
    char *endpoint;
    size_t members;
    size_t width; /* how many of the turns are given out */
    size_t successes;
    struct turn turns[MAX_TURNS];
};

static struct handshake_limit *turnstiles;

struct handshake_limit *handshake_limit_join(const char *endpoint) {
    struct handshake_limit *handshake_limit = turnstiles;
    while (handshake_limit && !text_equal(handshake_limit->endpoint, endpoint))
        handshake_limit = handshake_limit->next;
    if (!handshake_limit) {
        handshake_limit = xmalloc(sizeof *handshake_limit);
        *handshake_limit = (struct handshake_limit){
            .next = turnstiles, .endpoint = xstrdup(endpoint), .width = MAX_TURNS};
        turnstiles = handshake_limit;
    }
    handshake_limit->members++;
    return handshake_limit;
}

void handshake_limit_leave(struct handshake_limit *handshake_limit) {
    if (!handshake_limit || --handshake_limit->members)
        return;
    struct handshake_limit **place = &turnstiles;
    while (*place != handshake_limit)
        place = &(*place)->next;
    *place = handshake_limit->next;
    free(handshake_limit->endpoint);
    free(handshake_limit);
}

bool handshake_limit_enter(struct handshake_limit *handshake_limit, const void *holder) {
    double now_ms = clock_ms();
    struct turn *mine = handshake_limit->turns;
    while (mine < handshake_limit->turns + handshake_limit->width && mine->ends_ms > now_ms)
        mine++;
    if (mine == handshake_limit->turns + handshake_limit->width)
        return false;
    *mine = (struct turn){.holder = holder, .ends_ms = now_ms + TURN_MS};
    for (struct turn *other = handshake_limit->turns; other < handshake_limit->turns + MAX_TURNS;
         other++)
        if (other != mine && other->ends_ms > now_ms)
            other->crowded = mine->crowded = true;
    return true;
}

double handshake_limit_opens_ms(const struct handshake_limit *handshake_limit) {
    double opens_ms = INFINITY;
    for (size_t i = 0; i < handshake_limit->width; i++)
        opens_ms = MIN(opens_ms, handshake_limit->turns[i].ends_ms);
    return opens_ms;
}

bool handshake_limit_exit(struct handshake_limit *handshake_limit, const void *holder,
                          bool failed) {
    bool blamed = false;
    for (size_t i = 0; handshake_limit && i < MAX_TURNS; i++) {
        struct turn *turn = &handshake_limit->turns[i];
        if (turn->holder != holder)
            continue;
        blamed = failed && turn->crowded && turn->ends_ms > clock_ms();
        *turn = (struct turn){0};
        if (!failed && ++handshake_limit->successes % SUCCESSES_TO_WIDEN == 0)
            handshake_limit->width = MIN(handshake_limit->width + 1, MAX_TURNS);
    }
    if (blamed && handshake_limit->width > 1)
        handshake_limit->width--;
    return blamed;
}
