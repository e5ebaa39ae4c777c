#include "fleet/link_gate.h"

#include "common/clock.h"
#include "common/text.h"

#include <math.h>

enum { MAX_TURNS = 8, TURN_MS = 4000, SUCCESSES_TO_WIDEN = 8 };

struct turn {
    const void *holder;
    double ends_ms; /* in the past for a free one */
    bool crowded;   /* another ran beside it */
};

struct gate {
    struct gate *next;
    char *endpoint;
    size_t members;
    size_t width; /* how many of the turns are given out */
    size_t successes;
    struct turn turns[MAX_TURNS];
};

static struct gate *gates;

struct gate *gate_join(const char *endpoint) {
    struct gate *gate = gates;
    while (gate && !text_equal(gate->endpoint, endpoint))
        gate = gate->next;
    if (!gate) {
        gate = xmalloc(sizeof *gate);
        *gate = (struct gate){.next = gates, .endpoint = xstrdup(endpoint), .width = MAX_TURNS};
        gates = gate;
    }
    gate->members++;
    return gate;
}

void gate_leave(struct gate *gate) {
    if (!gate || --gate->members)
        return;
    struct gate **place = &gates;
    while (*place != gate)
        place = &(*place)->next;
    *place = gate->next;
    free(gate->endpoint);
    free(gate);
}

bool gate_enter(struct gate *gate, const void *holder) {
    double now_ms = clock_ms();
    struct turn *mine = gate->turns;
    while (mine < gate->turns + gate->width && mine->ends_ms > now_ms)
        mine++;
    if (mine == gate->turns + gate->width)
        return false;
    *mine = (struct turn){.holder = holder, .ends_ms = now_ms + TURN_MS};
    for (struct turn *other = gate->turns; other < gate->turns + MAX_TURNS; other++)
        if (other != mine && other->ends_ms > now_ms)
            other->crowded = mine->crowded = true;
    return true;
}

double gate_opens_ms(const struct gate *gate) {
    double opens_ms = INFINITY;
    for (size_t i = 0; i < gate->width; i++)
        opens_ms = MIN(opens_ms, gate->turns[i].ends_ms);
    return opens_ms;
}

bool gate_exit(struct gate *gate, const void *holder, bool failed) {
    bool blamed = false;
    for (size_t i = 0; gate && i < MAX_TURNS; i++) {
        struct turn *turn = &gate->turns[i];
        if (turn->holder != holder)
            continue;
        blamed = failed && turn->crowded && turn->ends_ms > clock_ms();
        *turn = (struct turn){0};
        if (!failed && ++gate->successes % SUCCESSES_TO_WIDEN == 0)
            gate->width = MIN(gate->width + 1, MAX_TURNS);
    }
    if (blamed && gate->width > 1)
        gate->width--;
    return blamed;
}
