#include "base/text.h"
#include "cli/flags/search_flags.h"
#include "cli/print/output.h"
#include "fleet/link/local_payload.h"
#include "model/problem/problem.h"

#include <math.h>

enum { MAX_PARALLEL = 4096 };

static const char job_name[] = "replay";

struct replay_args {
    struct search_request search;
    int64_t parallel;
    struct strings warm;
};

#define FIELD(member) .offset = offsetof(struct replay_args, member)
static const struct flag flags[] = {
    {.group = search_flags, FIELD(search)},
    {"parallel", 0, FLAG_COUNT, FIELD(parallel), .meta = "N", .preset = "1",
     .help = "configs in flight at once"},
    {"warm", 0, FLAG_LIST, FIELD(warm), .meta = "OTHER.csv",
     .help = "start from another device's or shape's recording; repeatable"},
    {0},
};

struct outcome {
    json_t *best, *finish;
};

static char *config_text(const json_t *event) {
    struct buf text = {0};
    assignments_format(&text, json_object_get(event, "config"));
    return buf_take(&text);
}

static void print_trial(const json_t *trial) {
    output_event(json_share(trial));
    if (!output_mode.verbose)
        return;
    AUTO_FREE char *config = config_text(trial);
    double time_ms = json_get_real(trial, "time_ms", NAN);
    struct short_text time = text_of_ms(isnan(time_ms) ? 0 : time_ms);
    output_detail("%13s  %s", isnan(time_ms) ? json_get_text(trial, "status", "") : time.text,
                  config);
}

static void hear(const json_t *line, void *context) {
    struct outcome *outcome = context;
    const char *event = json_get_text(line, "event", "");
    if (text_equal(event, "start"))
        output_event(json_pack("{ss ss}", "event", "job", "job", job_name));
    else if (text_equal(event, "unrelated"))
        output_warning("'%s' has none of this space's parameters, so it guides nothing",
                       json_get_text(line, "path", ""));
    else if (text_equal(event, "trial"))
        print_trial(line);
    else if (text_equal(event, "best"))
        outcome->best = json_share(line);
    else if (text_equal(event, "finish"))
        outcome->finish = json_share(line);
}

static void print_best(const json_t *best, const json_t *finish) {
    output_event(json_share(best));
    if (output_mode.quiet)
        return;
    AUTO_FREE char *config = config_text(best);
    double time_ms = json_get_real(best, "time_ms", NAN);
    output_result("best: %s", config);
    output_result("time: %s, %.1f%% of the optimum's speed, after %s of simulated tuning",
                  text_of_ms(time_ms).text, 100 * json_get_real(finish, "optimum_ms", 0) / time_ms,
                  text_of_seconds(json_get_real(finish, "simulated_s", 0)).text);
}

static void print_done(const json_t *finish) {
    json_t *done = json_pack("{ss ss si si}", "event", "done", "job", job_name, "reused", 0,
                             "failed_hosts", 0);
    json_object_update_missing(done, (json_t *)finish);
    output_event(done);
}

static json_t *request_of(const struct replay_args *args, const char *path) {
    json_t *warm = json_array();
    for (size_t i = 0; i < args->warm.count; i++)
        json_array_append_new(warm, json_text(args->warm.items[i]));
    return json_pack("{so so sI so}", "path", json_text(path), "warm", warm, "parallel",
                     (json_int_t)args->parallel, "options", search_request_to_json(&args->search));
}

static enum exit_status run(const struct invocation *call) {
    const struct replay_args *args = call->args;
    struct error err = {0};
    if (args->parallel > MAX_PARALLEL) {
        error_format(&err, ERROR_USAGE, "--parallel is limited to %d", MAX_PARALLEL);
        return output_error(&err);
    }
    AUTO_JSON json_t *request = request_of(args, call->operands.items[0]);
    struct outcome outcome = {0};
    bool ok = local_payload_run("replay", request, hear, &outcome, &err);
    AUTO_JSON json_t *best = outcome.best;
    AUTO_JSON json_t *finish = outcome.finish;
    if (!ok)
        return output_error(&err);
    output_progress("%s", json_get_text(finish, "message", ""));
    if (best)
        print_best(best, finish);
    print_done(finish);
    if (best)
        return EXIT_DONE;
    error_format(&err, ERROR_KERNEL, "every config that was tried is recorded as failing");
    return output_error(&err);
}

const struct command command_replay = {
    .name = "replay",
    .operands = "SPACE.csv[.zst]",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "run the search over recorded times, with no GPU",
    .details = "SPACE has a column for each parameter, then status, time_ms and optionally\n"
               "compile_ms, as `tunectl export --format csv` writes. A combination without a row\n"
               "is not in the space. Time is simulated, so a seed always gives the same trials.\n"
               "\n"
               "  tunectl replay gemm__A100.csv --trials 100 --seed 3\n"
               "  tunectl replay gemm__A100.csv --parallel 16 --warm gemm__V100.csv --json",
    .flags = flags,
    .args_bytes = sizeof(struct replay_args),
    .run = run,
};
