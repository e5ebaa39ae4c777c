#include "cli/flags/search_flags.h"

#define FIELD(member) .offset = offsetof(struct search_request, member)
const struct flag search_flags[] = {
    {"strategy", 0, FLAG_TEXT, FIELD(strategy), .meta = "NAME", .preset = "auto",
     .choices = "auto|exhaustive|random|model", .setting = true, .help = "how to choose configs"},
    {"trials", 0, FLAG_COUNT, FIELD(trials), .meta = "N", .setting = true,
     .help = "stop at this many configs per device and shape, cached ones included"},
    {"budget", 0, FLAG_DURATION, FIELD(budget_s), .meta = "TIME", .setting = true,
     .help = "stop after this long on each host, such as 10m"},
    {"seed", 0, FLAG_INT, FIELD(seed), .meta = "N", .setting = true,
     .help = "fixes the search's random choices (default: 0)"},
    {0},
};

json_t *search_request_to_json(const struct search_request *request) {
    return json_pack("{ss sI sf sI}", "strategy", request->strategy, "trials",
                     (json_int_t)request->trials, "budget_s", request->budget_s, "seed",
                     (json_int_t)request->seed);
}
