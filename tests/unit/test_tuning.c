/* A host's tuning, with the builder, the device and the clock all played by this file. */
#include "support/test.h"

#include "base/text.h"
#include "tuning/tuning.h"

#include <math.h>

enum { CONFIGS = 4, MOST_STEPS = 1000 };

/* The configs are X=0 (the default) to 3. Each trial takes 100 ms on the clock. */
struct tuning_case {
    const char *name;
    /* A letter for each config: it is ok (.), fails to build (b), is wrong (w), crashes (c), hangs
     * (h), meets a fault of the host (f), is wrong only in the race (r), has the code of X=1 (t),
     * has other code when it is built alone (d), fails its audit (a) or only on a nearby shape (n),
     * proves the default wrong (o), differs with nothing to tell (?), or only as partial sums do
     * (s). */
    const char *fates;
    double time_ms[CONFIGS];
    const char *expected; /* its trials, then its winner and its end */
    double race_ms[CONFIGS];
    struct options options;
    const char *known; /* trials from elsewhere */
    double left_ms;
    bool is_listed; /* as a program's kernel is */
    bool is_shared, is_later, loses_first_request;
};

static struct world {
    const struct tuning_case *c;
    struct problem *problem;
    double now_ms;
    struct build_request builds[64];
    size_t build_count, requests;
    struct buf log;
} world;

static double read_clock(void) {
    return world.now_ms;
}

static int x_of(const json_t *config) {
    return (int)json_get_int(config, "X", -1);
}

static void hear(void *listener, const struct event *event) {
    (void)listener;
    if (event->kind == EVENT_TRIAL)
        buf_printf(&world.log, "%d:%s%s ", x_of(json_object_get(event->record, "config")),
                   json_get_text(event->record, "status", ""),
                   json_object_get(event->record, "same_code_as") ? "(copied)"
                   : json_get_bool(event->record, "pruned")       ? "(pruned)"
                                                                  : "");
    else if (event->kind == EVENT_RESULT)
        buf_printf(
            &world.log, "-> %d %s%s", x_of(result_from_json(event->record).finalists->config),
            result_from_json(event->record).own_shape_only ? "alone " : "",
            text_equal(result_from_json(event->record).verified, "disputed") ? "disputed " : "");
    else if (event->kind == EVENT_FINISH)
        buf_printf(&world.log, "%s%s%s", search_end_names[event->finish.end],
                   *event->finish.key ? " at " : "", event->finish.key);
}

static void submit(const struct build_request *request) {
    assert_in_range(world.build_count, 0, ARRAY_LEN(world.builds) - 1);
    world.builds[world.build_count++] = *request;
}

static size_t appetite(const struct builder *builder) {
    (void)builder;
    return world.build_count == 0;
}

static void do_nothing(struct builder *builder) {
    (void)builder;
}

static void finish_builds(struct tuning *tuning) {
    for (size_t i = 0; i < world.build_count; i++) {
        struct built built = {world.builds[i], .message = "an error"};
        int x = built.request.point.config.index[0];
        char fate = world.c->fates[x];
        bool batched = fate == 'd' && !(built.request.flags & BUILD_ALONE);
        AUTO_FREE char *code = xprintf("%d%s", fate == 't' ? 1 : x, batched ? " in a batch" : "");
        if (fate == 'b' && !(world.c->is_listed && built.request.kind == PLAN_REFERENCE))
            built.status = TRIAL_COMPILE_ERROR;
        else
            built.binary = binary_new(json_pack("{ss sb}", "code", code, "batched", batched));
        tuning_take_built(tuning, &built);
        binary_free(built.binary);
    }
    world.build_count = 0;
}

static enum trial_status status_of(const json_t *config, bool in_race) {
    static const enum trial_status by_fate[] = {['b'] = TRIAL_COMPILE_ERROR,
                                                ['w'] = TRIAL_WRONG_RESULT,
                                                ['c'] = TRIAL_CRASH,
                                                ['h'] = TRIAL_TIMEOUT,
                                                ['f'] = TRIAL_HOST_FAULT};
    unsigned char fate = world.c->fates[x_of(config)];
    return by_fate[fate == 'r' && in_race ? 'w' : fate];
}

static struct reply run_on_device(const struct request *request) {
    struct reply reply = {status_of(request->entrants->reference, false),
                          {ERROR_KERNEL, "its fate"},
                          STAGE_REFERENCE};
    bool in_race = request->op == OP_RACE;
    double least_ms = INFINITY;
    char fate = world.c->fates[x_of(request->entrants->config)];
    if (request->op == OP_AUDIT) {
        reply.stage = STAGE_KERNEL;
        reply.check = request->checks == AUDIT_BIT(AUDIT_NEARBY) ? AUDIT_NEARBY : AUDIT_BOUNDS;
        reply.status = fate == (reply.check == AUDIT_NEARBY ? 'n' : 'a') ? TRIAL_CRASH : TRIAL_OK;
        return reply;
    }
    for (size_t i = 0; reply.status == TRIAL_OK && i < request->count; i++) {
        int x = x_of(request->entrants[i].config);
        double time_ms =
            in_race && world.c->race_ms[x] > 0 ? world.c->race_ms[x] : world.c->time_ms[x];
        reply.stage = STAGE_KERNEL;
        reply.culprit = i;
        reply.status = status_of(request->entrants[i].config, in_race);
        reply.entrants[i] = (struct raced_config){.time_ms = time_ms, .samples = 5};
        reply.pruned = time_ms > 1.2 * request->best_ms;
        if (request->entrants[i].may_win && time_ms < least_ms)
            least_ms = time_ms, reply.winner = (int64_t)i;
    }
    if (!in_race &&
        (fate == '?' || fate == 's' || (fate == 'o' && !x_of(request->entrants->reference)))) {
        reply.status = TRIAL_WRONG_RESULT;
        reply.findings.blame = fate == 'o'   ? BLAME_DEFAULT
                               : fate == '?' ? BLAME_UNKNOWN
                                             : BLAME_CONFIG;
        reply.findings.remedy[0] = fate == 's' ? 's' : '\0';
    }
    world.now_ms += 100;
    return reply;
}

static void serve_request(struct tuning *tuning) {
    struct request request;
    if (!tuning_is_active(tuning) || !tuning_next_request(tuning, &request))
        return;
    if (!world.requests++ && world.c->loses_first_request) {
        tuning_take_back(tuning, &request);
    } else {
        struct reply reply = run_on_device(&request);
        tuning_take_reply(tuning, &request, &reply);
    }
    request_release(&request);
}

static void play(const struct tuning_case *c) {
    static const struct builder_ops ops = {submit, appetite, do_nothing, do_nothing};
    AUTO_JSON json_t *document =
        test_json(c->is_listed ? "{'language': 'python', 'kernel': 'k', 'code': 'c', 'shape': {}, "
                                 "'toolchain': {}, 'columns': ['X'], 'rows': [[0], [1], [2], [3]]}"
                               : "{'language': 'c', 'kernel': 'k', 'source': 'k.c', 'params': "
                                 "{'X': ['0', '1', '2', '3']}, 'args': {'y': 'out i32[1]'}}");
    AUTO_JSON json_t *toolchain = json_object();
    AUTO_JSON json_t *known = test_json(c->known ? c->known : "[]");
    struct error err;
    world = (struct world){c};
    assert_ok(problem_new(document, &world.problem, NULL, &err), err);
    struct order_context context = {c->options, 1, NULL, read_clock, hear};
    context.options.strategy = "exhaustive";
    struct ordered_tuning ordered = {.shape = json_array_get(world.problem->shapes, 0),
                                     .allotment = {c->is_shared, share_everything(), NO_QUOTA}};
    struct builder builder = {&ops, toolchain};
    struct tuning *tuning = tuning_new(&context, 0, world.problem, &ordered);
    tuning_take_message(tuning, &(struct message){MESSAGE_KNOWN, .trials = known});
    assert_true(tuning_begin(
        tuning, &(struct tuning_start){
                    1, true, {c->left_ms > 0 ? c->left_ms : INFINITY, 1, !c->is_later}}));
    tuning_start_search(tuning, &builder);
    for (int step = 0; tuning_is_active(tuning); step++) {
        assert_in_range(step, 0, MOST_STEPS);
        finish_builds(tuning);
        serve_request(tuning);
        if (tuning_is_active(tuning))
            tuning_step(tuning, true);
    }
    tuning_free(tuning);
    share_release(&ordered.allotment.share);
    problem_free(world.problem);
}

#define KNOWN(x, ms, more) "{'config': {'X': " #x "}, 'status': 'ok', 'time_ms': " #ms more "}"

static void from_the_first_build_to_the_end(void **state) {
    (void)state;
    static const struct tuning_case cases[] = {
        {"the fastest wins", "....", {4, 3, 1, 2}, "0:ok 3:ok 1:ok(pruned) 2:ok -> 2 exhausted"},
        {"failures cost only themselves",
         ".bwh",
         {4, 1, 1, 1},
         "0:ok 3:timeout 1:compile_error 2:wrong_result -> 0 exhausted"},
        {"the race overrules the sweep",
         "....",
         {4, 1, 1.01, 4},
         "0:ok 3:ok 1:ok 2:ok -> 2 exhausted",
         .race_ms = {0, 1.05}},
        {"a winner that fails in the race gives way to one that it had pruned",
         ".r..",
         {4, 1, 2, 4},
         "0:ok 3:ok 1:ok 2:ok(pruned) 1:wrong_result 2:ok -> 2 exhausted"},
        {"equal code is measured once",
         "..t.",
         {4, 2, 2, 3},
         "0:ok 3:ok 1:ok 2:ok(copied) -> 1 exhausted"},
        {"a winner whose lone build differs is measured again",
         ".d..",
         {4, 1, 4, 4},
         "0:ok 3:ok 1:ok 2:ok(pruned) 1:ok -> 1 exhausted"},
        {"a fault of the host leaves the others to win",
         ".f..",
         {4, 1, 2, 4},
         "0:ok 3:ok 1:host_fault 2:ok -> 2 exhausted"},
        {"a default that crashes leaves no reference", "c...", {1, 1, 1, 1}, "failed at verify"},
        {"in a list, the first that runs is the reference",
         "bc..",
         {1, 1, 3, 2},
         "0:compile_error 1:crash 3:ok 2:ok(pruned) -> 3 exhausted",
         .is_listed = true},
        {"a list in which none runs",
         "bchc",
         {1, 1, 1, 1},
         "0:compile_error 1:crash 2:timeout 3:crash failed",
         .is_listed = true},
        {"known trials are not repeated, and race",
         "....",
         {4, 1, 2, 3},
         "3:ok(pruned) 2:ok(pruned) -> 1 exhausted",
         .known = "[" KNOWN(0, 4, "") ", " KNOWN(1, 1, "") "]"},
        {"a known trial that was pruned is measured again if it may win",
         "....",
         {4, 1, 2, 3},
         "0:ok 3:ok 2:ok 1:ok -> 1 exhausted",
         .known = "[" KNOWN(1, 1, ", 'pruned': true") "]"},
        {"a winner that fails its audit gives way to the next",
         "..a.",
         {4, 2, 1, 4},
         "0:ok 3:ok 1:ok 2:ok 2:wrong_result -> 1 exhausted"},
        {"and takes a config of the same code with it",
         ".at.",
         {4, 1, 1, 3},
         "0:ok 3:ok 1:ok 2:ok(copied) 1:wrong_result 2:wrong_result -> 3 exhausted"},
        {"one that fails on a nearby shape keeps its own",
         "..n.",
         {4, 2, 1, 4},
         "0:ok 3:ok 1:ok 2:ok -> 2 alone exhausted"},
        {"when the default is overruled, all that it judged is tried again",
         ".o..",
         {1, 2, 4, 3},
         "0:ok 3:ok(pruned) 0:wrong_result 1:ok 3:ok(pruned) 2:ok(pruned) -> 1 exhausted"},
        {"a lone disputed config leaves a winner that is not verified",
         ".?..",
         {4, 1, 2, 4},
         "0:ok 3:ok 1:wrong_result 2:ok -> 2 disputed exhausted"},
        {"two camps leave none",
         ".??.",
         {4, 1, 2, 4},
         "0:ok 3:ok 1:wrong_result 2:wrong_result failed"},
        {"nor does a faster config that may be right",
         ".s..",
         {4, 1, 2, 4},
         "0:ok 3:ok 1:wrong_result 2:ok failed"},
        {"but a slower one does",
         ".s..",
         {4, 3, 2, 4},
         "0:ok 3:ok 1:wrong_result 2:ok -> 2 exhausted"},
        {"--trials", "....", {4, 3, 2, 1}, "0:ok 3:ok -> 3 trials", .options.trials = 2},
        {"a request that comes back is made again",
         "....",
         {4, 3, 2, 1},
         "0:ok 3:ok 1:ok(pruned) 2:ok(pruned) -> 3 exhausted",
         .loses_first_request = true},
        {"a share ends without a race",
         "....",
         {4, 3, 2, 1},
         "0:ok 3:ok 1:ok(pruned) 2:ok(pruned) exhausted",
         .is_shared = true},
        {"a short budget lets a job's first tuning race",
         "....",
         {4, 3, 2, 1},
         "0:ok 3:ok -> 3 budget",
         .left_ms = 150},
        {"and leaves a later one unreached",
         "....",
         {4, 3, 2, 1},
         "0:ok 3:ok unreached",
         .left_ms = 150,
         .is_later = true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        play(&cases[i]);
        AUTO_FREE char *told = buf_take(&world.log);
        if (!text_equal(told, cases[i].expected))
            fail_msg("%s: %s", cases[i].name, told);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(from_the_first_build_to_the_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
