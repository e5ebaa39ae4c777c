/* Each row describes a job, and lists the actions that the scheduler must give for it. Hosts are
 * named a, b, c and so on. Each shape has the same 60 configs. */
#include "support/test.h"

#include "fleet/schedule/schedule.h"

#include <inttypes.h>

#define NOW_MS 100000.0
enum { CONFIGS = 60, MAX_HOSTS = 4, MAX_PARTS = 6 };

struct host_row {
    bool other_model, other_toolchain, not_ready, failed, no_link, down;
    double changed_s_ago; /* 0 is long ago */
    /* Of its assignment, which it has if it has parts. */
    bool waits, abandoned, replaying;
    double seconds;
    bool awaits; /* the first part */
};

struct part_row {
    char host;
    size_t shape;
    int from, to; /* a share, by the rank of its configs; the whole shape if both are 0 */
    int done;
    enum search_end end;
    enum error_kind fault;
    int64_t quota;
    double pace_s; /* 0 until it has started */
    double asked_s_ago;
};

struct schedule_case {
    const char *name, *expected;
    size_t host_count, shape_count;
    struct host_row hosts[MAX_HOSTS];
    struct part_row parts[MAX_PARTS];
    int64_t trials, reused;
    double budget_s;
    bool no_backlog, adaptive, detached, has_winner;
    enum search_end only_race;
};

struct schedule_rig {
    struct job_state state;
    struct host_view views[MAX_HOSTS];
    struct host_device devices[MAX_HOSTS];
    struct task_support supports[MAX_HOSTS];
    json_t *json;
    struct space *space;
    struct backlog *all; /* nothing is struck from it */
};

static const json_t *rig_json(const struct schedule_rig *rig, const char *key) {
    return json_object_get(rig->json, key);
}

static struct share share_of_ranks(const struct schedule_rig *rig, int from, int to) {
    AUTO_SHARE struct share rest = share_everything();
    AUTO_SHARE struct share before = backlog_take(rig->all, &rest, from);
    return to == CONFIGS ? share_copy(&rest) : backlog_take(rig->all, &rest, to - from);
}

static void strike_share(const struct schedule_rig *rig, struct backlog *backlog,
                         const struct share *share) {
    struct config config;
    for (bool ok = space_first(rig->space, &config); ok; ok = space_next(rig->space, &config)) {
        unsigned bucket = space_bucket(space_problem(rig->space), &config);
        AUTO_SHARE struct share own = share_clip(share, bucket, bucket + 1);
        if (own.count)
            backlog_strike(backlog, &config);
    }
}

static void add_part(struct schedule_rig *rig, const struct part_row *row) {
    struct job_host *host = &rig->state.hosts[row->host - 'a'];
    struct job_tuning *tuning = rig->state.tunings[row->shape];
    if (!host->latest)
        state_add_assignment(&rig->state, host, NULL)->stage = ASSIGNMENT_RELEASED;
    if (!row->end)
        host->latest->stage = ASSIGNMENT_RUNNING;
    int to = row->to ? row->to : CONFIGS;
    struct part *part =
        assignment_add_part(host->latest, tuning, row->to ? PART_SHARED : PART_WHOLE);
    part->share = share_of_ranks(rig, row->from, to);
    part->quota = row->quota;
    part->planned = row->quota ? (double)row->quota : to - row->from;
    part->done = row->done;
    part->counts[TRIAL_OK] = row->done;
    part->finish.end = row->end;
    part->finish.cause.kind = row->fault;
    part->started = row->pace_s > 0;
    part->last_at = row->pace_s * row->done;
    part->heard_at_ms = NOW_MS;
    part->asked_at_ms = row->asked_s_ago > 0 ? NOW_MS - 1000 * row->asked_s_ago : 0;
    AUTO_SHARE struct share tried = share_of_ranks(rig, row->from, row->from + row->done);
    if (tuning->backlog)
        strike_share(rig, tuning->backlog, &tried);
}

static void describe_host(struct schedule_rig *rig, size_t i, const struct host_row *row) {
    struct job_host *host = &rig->state.hosts[i];
    rig->devices[i].device = device_of(rig_json(rig, row->other_model ? "other_cpu" : "cpu"));
    rig->supports[i].toolchains = rig_json(rig, row->other_toolchain ? "other_cc" : "cc");
    rig->views[i] = (struct host_view){
        .host = host,
        .linked = !row->no_link,
        .up = !row->no_link && !row->down,
        .changed_at_ms = row->changed_s_ago > 0 ? NOW_MS - 1000 * row->changed_s_ago : 1,
        .ready = !row->not_ready,
        .failed = row->failed,
        .devices = &rig->devices[i],
        .device_count = 1,
        .support = &rig->supports[i],
    };
    if (row->awaits)
        host->awaits = rig->state.assignments[0]->parts[0];
    if (!host->latest)
        return;
    host->latest->follow = FOLLOW_ON;
    host->latest->wait.cause = row->waits ? WAIT_QUEUE : WAIT_NONE;
    host->latest->abandoned = row->abandoned;
    host->latest->stored_seq = row->replaying;
    host->latest->seconds = row->seconds;
}

static void rig_build(struct schedule_rig *rig, const struct schedule_case *row) {
    struct job_state *state = &rig->state;
    struct error err;
    rig->json = test_json(
        "{'problem': {'language': 'c', 'source': 'k.c', 'kernel': 'k', 'files': {},"
        "  'args': {'y': 'out f32[1]'}, 'params': {'A': 'range(0, 10)', 'B': 'range(0, 6)'}},"
        " 'cpu': {'kind': 'cpu', 'name': 'one'}, 'other_cpu': {'kind': 'cpu', 'name': 'two'},"
        " 'cc': [{'version': '12'}], 'other_cc': [{'version': '13'}]}");
    assert_ok(state_add_task(state, rig->json, &err), err);
    const struct problem *problem = state->tasks[0].problem;
    const json_t *shape = json_array_get(problem->shapes, 0);
    assert_ok(space_new(problem, shape, (struct device_traits){0}, &rig->space, &err), err);
    rig->all = backlog_new(rig->space);
    state->settings.options = (struct options){.trials = row->trials, .budget_s = row->budget_s};
    for (size_t i = 0; i < row->host_count; i++)
        state_add_host(state, (struct host){.name = xprintf("%c", (int)('a' + i))});
    for (size_t i = 0; i < row->shape_count; i++) {
        struct job_tuning *tuning =
            state_add_tuning(state, state->tasks, shape, rig_json(rig, "cpu"),
                             json_array_get(rig_json(rig, "cc"), 0));
        tuning->size = CONFIGS;
        tuning->reused = row->reused;
        tuning->adaptive = row->adaptive;
        tuning->has_winner = row->has_winner;
        tuning->only_race = row->only_race;
        tuning->backlog = row->no_backlog ? NULL : backlog_new(rig->space);
    }
    for (size_t i = 0; i < MAX_PARTS && row->parts[i].host; i++)
        add_part(rig, &row->parts[i]);
    for (size_t i = 0; i < row->host_count; i++)
        describe_host(rig, i, &row->hosts[i]);
}

/* As the ranks of its configs, such as " 20-40". */
static void print_share(struct buf *into, const struct schedule_rig *rig,
                        const struct share *share) {
    AUTO_SHARE struct share everything = share_everything();
    for (size_t i = 0; i < share->count; i++) {
        AUTO_SHARE struct share from = share_clip(&everything, 0, share->ranges[i].from);
        AUTO_SHARE struct share to = share_clip(&everything, 0, share->ranges[i].to);
        buf_printf(into, " %.0f-%.0f", backlog_count(rig->all, &from),
                   backlog_count(rig->all, &to));
    }
    if (!share->count)
        buf_puts(into, " nothing");
}

static void print_action(struct buf *into, const struct schedule_rig *rig,
                         const struct action *action) {
    const char *host = action->host ? action->host->host.name : "";
    const char *holder = action->part ? action->part->assignment->host->host.name : "nobody";
    if (action->kind == ACTION_LOAD_BACKLOG) {
        buf_printf(into, "backlog of %zu?", action->tuning->index);
    } else if (action->kind == ACTION_FIND_WINNER) {
        buf_printf(into, "winner of %zu, or fail as %s?", action->tuning->index, holder);
    } else if (action->kind == ACTION_GIVE_UP) {
        buf_printf(into, "give up %zu", action->tuning->index);
    } else if (action->kind == ACTION_ABANDON) {
        buf_printf(into, "abandon %s", action->assignment->host->host.name);
    } else if (action->kind == ACTION_AWAIT) {
        buf_printf(into, "%s awaits %s", host, holder);
    } else if (action->kind == ACTION_SHRINK && action->part) {
        buf_printf(into, "%s keeps of %zu", holder, action->part->tuning->index);
        print_share(into, rig, &action->share);
    } else if (action->part_kind == PART_RACE) {
        buf_printf(into, "%s races %zu as %s", host, action->tuning->index,
                   search_end_names[action->search_end]);
    } else {
        buf_printf(into, "%s gets %zu", host, action->tuning->index);
        if (action->part_kind == PART_SHARED)
            print_share(into, rig, &action->share);
    }
    if (action->quota)
        buf_printf(into, " quota %" PRId64, action->quota);
}

static void check_cases(const struct schedule_case *rows, size_t count,
                        struct action_list (*schedule)(const struct situation *)) {
    size_t wrong = 0;
    for (const struct schedule_case *row = rows; row < rows + count; row++) {
        struct schedule_rig rig = {0};
        rig_build(&rig, row);
        AUTO_ACTIONS struct action_list actions =
            schedule(&(struct situation){&rig.state, rig.views, NOW_MS, !row->detached});
        AUTO_BUF struct buf text = {0};
        for (size_t i = 0; i < actions.count; i++) {
            if (actions.items[i].kind == ACTION_NOTE)
                continue;
            buf_puts(&text, text.length ? "; " : "");
            print_action(&text, &rig, &actions.items[i]);
        }
        if (strcmp(buf_text(&text), row->expected) != 0) {
            print_error("%s: got '%s', not '%s'\n", row->name, buf_text(&text), row->expected);
            wrong++;
        }
        backlog_free(rig.all);
        space_free(rig.space);
        state_release(&rig.state);
        json_decref(rig.json);
    }
    assert_int_equal(wrong, 0);
}

#define CHECK(schedule, ...)                                                                       \
    static const struct schedule_case rows[] = {__VA_ARGS__};                                      \
    check_cases(rows, ARRAY_LEN(rows), schedule)

/* clang-format off */
/* A share whose configs have all been tried. */
#define SWEPT(host, from, to) {host, 0, from, to, (to) - (from), END_EXHAUSTED, .pace_s = 1}
/* A whole first shape, with 40 configs and 40 seconds to go. */
#define BUSY(host) {host, .done = 20, .pace_s = 1}
/* A whole shape that is done, so that its host is idle but not new. */
#define FINISHED(host, shape) {host, shape, .done = CONFIGS, .end = END_EXHAUSTED, .pace_s = 1}

TEST(whole_shapes_go_to_idle_hosts) {
    CHECK(schedule_placement,
        {"one host takes all", "a gets 0; a gets 1", 1, 2},
        {"neighbours stay together", "a gets 0; a gets 1; b gets 2; b gets 3", 2, 4},
        {"the odd shape goes to the least loaded", "a gets 0; b gets 1; a gets 2", 2, 3},
        {"covered work is not placed again", "b gets 1", 2, 2, .parts = {BUSY('a')}},
        {"nobody is idle", "", 1, 2, .parts = {BUSY('a')}},
        {"another model or toolchain", "c gets 0", 3, 1,
         {{.other_model = true}, {.other_toolchain = true}}},
        {"unfit hosts", "d gets 0", 4, 1, {{.not_ready = true}, {.failed = true}, {.down = true}}},
        {"all is cached but the race", "a gets 0", 2, 1, .reused = CONFIGS},
        {"a whole shape needs no backlog", "a gets 0", 1, 1, .no_backlog = true},
        {"a host is not given what it failed at", "b gets 0", 2, 1,
         .parts = {{'a', .end = END_FAILED, .fault = ERROR_HOST}}},
        {"abandoned work is placed again", "b gets 0", 2, 1, {{.abandoned = true}},
         {BUSY('a')}});
}

TEST(few_shapes_are_cut_into_shares) {
    CHECK(schedule_placement,
        {"three hosts", "a gets 0 0-20; b gets 0 20-40; c gets 0 40-60", 3, 1},
        {"three hosts and two shapes", "a gets 0 0-30; c gets 0 30-60; b gets 1", 3, 2},
        {"only questions are asked", "backlog of 0?", 3, 2, .no_backlog = true},
        {"by untried configs", "a gets 0 0-40; b gets 0 40-60", 2, 1,
         .parts = {{'a', .done = 20, .end = END_CANCELLED}}},
        {"what a donor gave up", "b gets 0 30-45; c gets 0 45-60", 3, 1,
         .parts = {{'a', 0, 0, 30}}},
        {"a rest is counted first", "backlog of 0?", 2, 1, .parts = {{'a', 0, 0, 30}},
         .no_backlog = true},
        {"one config is not split", "b gets 0 59-60", 3, 1, .parts = {{'a', 0, 0, 59}}});
}

TEST(a_shared_search_ends_with_one_race) {
    CHECK(schedule_placement,
        {"not before the last share", "", 2, 1, .parts = {SWEPT('a', 0, 30), {'b', 0, 30, 60}}},
        {"on a host that took part", "b races 0 as exhausted", 3, 1,
         .parts = {SWEPT('b', 0, 30), SWEPT('c', 30, 60)}},
        {"rather on one that did not wait", "b races 0 as exhausted", 2, 1, {{.waits = true}},
         {SWEPT('a', 0, 60)}},
        {"the shares' end is recorded", "a races 0 as converged", 2, 1,
         .parts = {{'a', 0, 0, 30, 9, END_CONVERGED}, SWEPT('b', 30, 60)}},
        {"a racing host gets no search", "a races 0 as exhausted; b gets 1", 2, 2,
         .parts = {SWEPT('a', 0, 30), SWEPT('b', 30, 60)}},
        {"a baseline's races are spread", "a races 0 as trials; b races 1 as trials", 2, 2,
         .only_race = END_TRIALS},
        {"every config may have failed", "winner of 0, or fail as b?", 2, 1,
         .parts = {{'a', 0, 0, 20, 20, END_FAILED, ERROR_KERNEL},
                   {'b', 0, 20, 60, 40, END_FAILED, ERROR_KERNEL}}},
        {"but the cache has one that works", "a races 0 as exhausted", 1, 1,
         .parts = {{'a', 0, 0, 60, 60, END_FAILED, ERROR_KERNEL}}, .has_winner = true});
}

TEST(trials_are_divided_into_quotas) {
    CHECK(schedule_placement,
        {"among shares", "a gets 0 0-20 quota 4; b gets 0 20-40 quota 3; c gets 0 40-60 quota 3",
         3, 1, .trials = 10},
        {"reused trials count", "a gets 0 quota 6", 1, 1, .trials = 10, .reused = 4},
        {"no more hosts than trials", "a gets 0 0-30 quota 1; b gets 0 30-60 quota 1", 3, 1,
         .trials = 2},
        {"a live quota counts", "b gets 0 30-60 quota 3", 2, 1,
         .parts = {{'a', 0, 0, 30, .quota = 7}}, .trials = 10},
        {"all are spent", "a races 0 as trials", 2, 1,
         .parts = {{'a', 0, 0, 30, 10, END_TRIALS}}, .trials = 10});
}

TEST(budgets_limit_who_searches) {
    CHECK(schedule_placement,
        {"a fifth must be left", "b gets 0 30-60", 2, 1, {{.seconds = 81}},
         {SWEPT('a', 0, 30)}, .budget_s = 100},
        {"and is enough", "a gets 0 30-60", 1, 1, {{.seconds = 79}},
         {SWEPT('a', 0, 30)}, .budget_s = 100},
        {"a race may overrun, a new shape not", "a races 0 as budget; give up 1", 1, 2,
         {{.seconds = 90}}, {SWEPT('a', 0, 30)}, .budget_s = 100},
        {"no share got to a trial", "give up 0", 2, 1,
         .parts = {{'a', 0, 0, 30, 0, END_BUDGET}, {'b', 0, 30, 60, 0, END_BUDGET}},
         .budget_s = 100});
}

TEST(a_host_that_waited_comes_last) {
    CHECK(schedule_placement,
        {"another is there", "b gets 0", 2, 1, {{.waits = true}}, {{'a', .end = END_CANCELLED}}},
        {"none that is fit", "a gets 0", 2, 1, {{.waits = true}, {.other_model = true}},
         {{'a', .end = END_CANCELLED}}});
}

TEST(donors_give_up_work) {
    CHECK(schedule_balancing,
        {"half of what is left", "a keeps of 0 0-40; b awaits a", 2, 1, .parts = {BUSY('a')}},
        {"less for more helpers", "a keeps of 0 0-30; b awaits a; c awaits a; d awaits a", 4, 1,
         .parts = {BUSY('a')}},
        {"by their speeds", "a keeps of 0 0-20; b awaits a", 2, 1,
         .parts = {{'a', 0, 0, 50, 10, .pace_s = 3}, SWEPT('b', 50, 60)}},
        {"and of its quota", "a keeps of 0 0-40 quota 25; b awaits a", 2, 1,
         .parts = {{'a', .done = 20, .quota = 30, .pace_s = 1}}},
        {"the later half of the queued shapes",
         "a keeps of 3 nothing; a keeps of 2 nothing; b awaits a", 2, 4,
         .parts = {BUSY('a'), {'a', 1}, {'a', 2}, {'a', 3}}},
        {"no shape is asked for twice",
         "a keeps of 2 nothing; b awaits a; a keeps of 1 nothing; c awaits a", 3, 3,
         .parts = {BUSY('a'), {'a', 1}, {'a', 2}}},
        {"the one with most time left", "b keeps of 1 0-40; c awaits b", 3, 2,
         .parts = {BUSY('a'), {'b', 1, .done = 20, .pace_s = 2}}},
        {"the backlog comes first", "backlog of 0?", 2, 1, .parts = {BUSY('a')},
         .no_backlog = true});
}

TEST(some_work_is_not_worth_moving) {
    CHECK(schedule_balancing,
        {"this is", "a keeps of 0 0-40; b awaits a", 2, 2, .parts = {BUSY('a'), FINISHED('b', 1)}},
        {"nearly done", "", 2, 2, .parts = {{'a', .done = 20, .pace_s = 0.01}, FINISHED('b', 1)}},
        {"too few for a new host", "", 2, 1, .parts = {{'a', .done = 57, .pace_s = 9}}},
        {"it converges", "", 2, 2, .parts = {BUSY('a'), FINISHED('b', 1)}, .adaptive = true},
        {"detached", "", 2, 2, .parts = {BUSY('a'), FINISHED('b', 1)}, .detached = true},
        {"no budget", "", 2, 2, {[1] = {.seconds = 99}}, {BUSY('a'), FINISHED('b', 1)},
         .budget_s = 100},
        {"another model", "", 2, 1, {[1] = {.other_model = true}}, {BUSY('a')}},
        {"its journal is still being read", "", 2, 1, {{.replaying = true}}, {BUSY('a')}},
        {"an answer is due", "", 2, 2, {[1] = {.awaits = true}},
         {{'a', .asked_s_ago = 29}, {'a', 1}}},
        {"and overdue", "b awaits nobody; a keeps of 1 0-30; b awaits a", 2, 2,
         {[1] = {.awaits = true}}, {{'a', .asked_s_ago = 31}, {'a', 1}}});
}

TEST(a_waiting_host_gives_up_everything) {
    CHECK(schedule_balancing,
        {"to one helper", "a keeps of 0 nothing; a keeps of 1 nothing; b awaits a", 3, 2,
         {{.waits = true}}, {BUSY('a'), {'a', 1}}},
        {"not to one that waited too", "", 2, 2, {{.waits = true}, {.waits = true}},
         {BUSY('a'), FINISHED('b', 1)}});
}

TEST(a_silent_host_is_abandoned) {
    CHECK(schedule_balancing,
        {"after ten seconds", "abandon a", 2, 1, {{.down = true, .changed_s_ago = 11}},
         {BUSY('a')}},
        {"not before", "", 2, 1, {{.down = true, .changed_s_ago = 9}}, {BUSY('a')}},
        {"at once if its link has failed", "abandon a", 2, 1,
         {{.no_link = true, .changed_s_ago = 1}, {.changed_s_ago = 1}}, {BUSY('a')}},
        {"not if the helper was cut off too", "", 2, 1, {{.down = true}, {.changed_s_ago = 2}},
         {BUSY('a')}},
        {"nor without an equal host", "", 2, 1, {{.down = true}, {.other_model = true}},
         {BUSY('a')}},
        {"nor while that is busy", "", 2, 2, {{.down = true}}, {BUSY('a'), {'b', 1}}});
}
/* clang-format on */

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_shapes_go_to_idle_hosts),
        cmocka_unit_test(few_shapes_are_cut_into_shares),
        cmocka_unit_test(a_shared_search_ends_with_one_race),
        cmocka_unit_test(trials_are_divided_into_quotas),
        cmocka_unit_test(budgets_limit_who_searches),
        cmocka_unit_test(a_host_that_waited_comes_last),
        cmocka_unit_test(donors_give_up_work),
        cmocka_unit_test(some_work_is_not_worth_moving),
        cmocka_unit_test(a_waiting_host_gives_up_everything),
        cmocka_unit_test(a_silent_host_is_abandoned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
