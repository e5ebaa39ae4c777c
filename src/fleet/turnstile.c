#include "fleet/turnstile.h"

#include "common/clock.h"
#include "common/text.h"

#include <math.h>

enum { MAX_TURNS = 8, TURN_MS = 4000, SUCCESSES_TO_WIDEN = 8 };

struct turn {
    const void *holder;
    double ends_ms; /* in the past for a free one */
    bool crowded;   /* another ran beside it */
};

struct turnstile {
    struct turnstile *next;
    char *endpoint;
    size_t members;
    size_t width; /* how many of the turns are given out */
    size_t successes;
    struct turn turns[MAX_TURNS];
};

static struct turnstile *turnstiles;

struct turnstile *turnstile_join(const char *endpoint) {
    struct turnstile *turnstile = turnstiles;
    while (turnstile && !text_equal(turnstile->endpoint, endpoint))
        turnstile = turnstile->next;
    if (!turnstile) {
        turnstile = xmalloc(sizeof *turnstile);
        *turnstile = (struct turnstile){
            .next = turnstiles, .endpoint = xstrdup(endpoint), .width = MAX_TURNS};
        turnstiles = turnstile;
    }
    turnstile->members++;
    return turnstile;
}

void turnstile_leave(struct turnstile *turnstile) {
    if (!turnstile || --turnstile->members)
        return;
    struct turnstile **place = &turnstiles;
    while (*place != turnstile)
        place = &(*place)->next;
    *place = turnstile->next;
    free(turnstile->endpoint);
    free(turnstile);
}

bool turnstile_enter(struct turnstile *turnstile, const void *holder) {
    double now_ms = clock_ms();
    struct turn *mine = turnstile->turns;
    while (mine < turnstile->turns + turnstile->width && mine->ends_ms > now_ms)
        mine++;
    if (mine == turnstile->turns + turnstile->width)
        return false;
    *mine = (struct turn){.holder = holder, .ends_ms = now_ms + TURN_MS};
    for (struct turn *other = turnstile->turns; other < turnstile->turns + MAX_TURNS; other++)
        if (other != mine && other->ends_ms > now_ms)
            other->crowded = mine->crowded = true;
    return true;
}

double turnstile_opens_ms(const struct turnstile *turnstile) {
    double opens_ms = INFINITY;
    for (size_t i = 0; i < turnstile->width; i++)
        opens_ms = MIN(opens_ms, turnstile->turns[i].ends_ms);
    return opens_ms;
}

bool turnstile_exit(struct turnstile *turnstile, const void *holder, bool failed) {
    bool blamed = false;
    for (size_t i = 0; turnstile && i < MAX_TURNS; i++) {
        struct turn *turn = &turnstile->turns[i];
        if (turn->holder != holder)
            continue;
        blamed = failed && turn->crowded && turn->ends_ms > clock_ms();
        *turn = (struct turn){0};
        if (!failed && ++turnstile->successes % SUCCESSES_TO_WIDEN == 0)
            turnstile->width = MIN(turnstile->width + 1, MAX_TURNS);
    }
    if (blamed && turnstile->width > 1)
        turnstile->width--;
    return blamed;
}
