#include "base/text.h"
#include "cli/flags/flag_groups.h"
#include "cli/print/output.h"
#include "export/selection.h"
#include "offline/search_replay.h"

#include <math.h>

#define FIELD(member) .offset = offsetof(struct search_replay, member)
static const struct flag flags[] = {
    {.group = search_flags, FIELD(options)},
    {"parallel", 0, FLAG_COUNT, FIELD(parallel), .meta = "N", .preset = "1",
     .help = "configs in flight at once"},
    {"warm", 0, FLAG_LIST, FIELD(warm), .meta = "OTHER.csv",
     .help = "start from another device's or shape's recording; repeatable"},
    {0},
};

static void print_trial(const json_t *trial) {
    output_event(json_share(trial));
    if (!output_mode.verbose)
        return;
    AUTO_FREE char *config = assignments_text(json_object_get(trial, "config"));
    double time_ms = json_get_real(trial, "time_ms", NAN);
    struct short_text time = text_of_ms(isnan(time_ms) ? 0 : time_ms);
    output_detail("%13s  %s", isnan(time_ms) ? json_get_text(trial, "status", "") : time.text,
                  config);
}

static void print_best(const json_t *best, const json_t *finish) {
    output_event(json_share(best));
    AUTO_FREE char *config = assignments_text(json_object_get(best, "config"));
    double time_ms = json_get_real(best, "time_ms", NAN);
    output_summary("best: %s", config);
    output_summary("time: %s, %.1f%% of the optimum's speed, after %s of simulated tuning",
                   text_of_ms(time_ms).text, 100 * json_get_real(finish, "optimum_ms", 0) / time_ms,
                   text_of_seconds(json_get_real(finish, "simulated_s", 0)).text);
}

static void print_done(const json_t *finish) {
    json_t *done = json_pack("{ss ss si si}", "event", "done", "job", REPLAY_JOB, "reused", 0,
                             "failed_hosts", 0);
    json_object_update_missing(done, (json_t *)finish);
    output_event(done);
}

static enum exit_status run(const struct invocation *call) {
    struct search_replay *replay = call->args;
    replay->path = call->operand;
    replay->hear_trial = print_trial;
    replay->listener = &output_listener;
    struct error err = {0};
    bool replayed = search_replay_run(replay, &err);
    AUTO_JSON json_t *best = replay->best, *finish = replay->finish;
    if (!replayed)
        return output_error(&err);
    output_progress("%s", json_get_text(finish, "message", ""));
    if (best)
        print_best(best, finish);
    print_done(finish);
    if (best)
        return EXIT_DONE;
    return output_failure(ERROR_KERNEL, "", "every config that was tried is recorded as failing");
}

const struct command command_replay = {
    .name = "replay",
    .operands = "SPACE.csv[.zst]",
    .summary = "run the search over recorded times, with no GPU",
    .details = "SPACE has a column for each parameter, then status, time_ms and optionally\n"
               "compile_ms, as `tunectl export --format csv` writes. A combination without a row\n"
               "is not in the space. Time is simulated, so a seed always gives the same trials.\n"
               "\n"
               "  tunectl replay gemm__A100.csv --trials 100 --seed 3\n"
               "  tunectl replay gemm__A100.csv --parallel 16 --warm gemm__V100.csv --json",
    .flags = flags,
    .args_bytes = sizeof(struct search_replay),
    .run = run,
};
