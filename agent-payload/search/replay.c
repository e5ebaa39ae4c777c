#include "search/replay.h"

#include <math.h>

enum { LAUNCHES_PER_TRIAL = 5 };

struct flight {
    size_t row;
    double compiled_ms;
};

struct replay *replay_new(const struct recording *recording, const struct search_options *options) {
    struct replay *replay = xcalloc(1, sizeof *replay);
    replay->recording = recording;
    replay->options = *options;
    replay->search = search_new(recording->space, options);
    replay->flights = xcalloc(options->parallel, sizeof *replay->flights);
    for (size_t i = 0; i < recording->count; i++)
        replay->has_compile_times |= recording->rows[i].compile_ms > 0;
    return replay;
}

void replay_free(struct replay *replay) {
    if (!replay)
        return;
    search_free(replay->search);
    free(replay->flights);
    free(replay);
}

static void take_off(struct replay *replay) {
    const struct recording *recording = replay->recording;
    struct config config;
    size_t row = 0;
    while (replay->flight_count < (size_t)replay->options.parallel &&
           search_ask(replay->search, &config) == SEARCH_TRY &&
           config_table_find(&recording->configs, &config, &row))
        replay->flights[replay->flight_count++] =
            (struct flight){row, replay->clock_ms + recording->rows[row].compile_ms};
}

static struct flight take_first_compiled(struct replay *replay) {
    size_t first = 0;
    for (size_t i = 1; i < replay->flight_count; i++)
        if (replay->flights[i].compiled_ms < replay->flights[first].compiled_ms)
            first = i;
    struct flight flight = replay->flights[first];
    replay->flight_count--;
    for (size_t i = first; i < replay->flight_count; i++)
        replay->flights[i] = replay->flights[i + 1];
    return flight;
}

bool replay_next(struct replay *replay, struct trial *out) {
    double budget_ms = replay->options.budget_s * 1000;
    replay->out_of_time = budget_ms > 0 && replay->clock_ms >= budget_ms &&
                          replay->finished < replay->recording->count;
    if (replay->out_of_time)
        return false;
    take_off(replay);
    if (!replay->flight_count)
        return false;
    struct flight flight = take_first_compiled(replay);
    const struct recorded *row = &replay->recording->rows[flight.row];
    bool is_ok = row->status == TRIAL_OK;
    replay->clock_ms = fmax(replay->clock_ms, flight.compiled_ms) +
                       (is_ok ? LAUNCHES_PER_TRIAL * row->time_ms : 0);
    replay->finished++;
    /* Without compile times most of the cost is unknown, and sweeping would look too cheap. */
    if (replay->has_compile_times)
        search_set_cost(replay->search, replay->clock_ms / replay->finished);
    *out = (struct trial){config_table_get(&replay->recording->configs, flight.row), row->status,
                          row->time_ms, row->compile_ms, .samples = is_ok};
    return true;
}
