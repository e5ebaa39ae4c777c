/* Drives a search over a recording, on a simulated host: `parallel` compilers feed one device. */
#pragma once

#include "search/recording.h"
#include "search/search.h"

struct replay {
    const struct recording *recording;
    struct search *search;
    struct search_options options;
    double clock_ms;  /* simulated: when the last trial ended */
    bool out_of_time; /* the budget ended it, not the search */

    struct flight *flights;
    size_t flight_count, finished;
    bool has_compile_times;
};

/* Borrows `recording`. Give `search` its hints before the first trial. */
struct replay *replay_new(const struct recording *recording, const struct search_options *options);
void replay_free(struct replay *replay);
DEFINE_SCOPED(replay);

/* The next trial to end, which the caller must search_tell(). False when all is over. */
MUST_USE bool replay_next(struct replay *replay, struct trial *out);
