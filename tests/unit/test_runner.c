/* The one trial loop and the one race, over an executor that replays a table of times. */
#include "support/test.h"

#include "measure/runner.h"

#include <math.h>
#include <sys/socket.h>
#include <unistd.h>

/* Config i takes time_ms[i], and its launch number `fails_at[i]`, from 1, ends as `fate`. */
static struct script {
    double time_ms[4];
    int fails_at[4];
    enum trial_status fate;
    int throttled_for; /* questions to the platform; times are ten times as long meanwhile */
    bool foreign_work;
} script;
static int launches[4];

static enum trial_status null_start(struct bench *bench, struct error *err) {
    (void)bench, (void)err;
    return TRIAL_OK;
}

static void null_close(struct bench *bench) {
    (void)bench;
}

static enum trial_status null_sample(struct bench *bench, struct contender *contender,
                                     double *time_ms, struct error *err) {
    (void)bench;
    json_int_t config = json_integer_value(contender->entrant->config);
    *time_ms = script.time_ms[config] * (script.throttled_for > 0 ? 10 : 1);
    error_format(err, ERROR_KERNEL, "its fate");
    return ++launches[config] == script.fails_at[config] ? script.fate : TRIAL_OK;
}

static enum trial_status null_arrange(struct bench *bench, struct contender *contender,
                                      const struct scene *scene, struct arrangement *out,
                                      struct error *err) {
    (void)bench, (void)contender, (void)scene, (void)err;
    out->is_possible = true;
    return TRIAL_OK;
}

static enum trial_status null_launch(struct bench *bench, struct contender *contender,
                                     enum side side, struct samples *times, struct error *err) {
    (void)side, (void)times;
    double time_ms = 0;
    return null_sample(bench, contender, &time_ms, err);
}

static enum disturbance scripted_disturbance(void) {
    if (script.foreign_work)
        return DISTURBED_BY_FOREIGN_WORK;
    return script.throttled_for-- > 0 ? DISTURBED_BY_THROTTLING : DISTURBED_NOT;
}

static const struct executor null_executor = {1,
                                              null_start,
                                              .close = null_close,
                                              .arrange = null_arrange,
                                              .launch = null_launch,
                                              .sample = null_sample};
static const struct platform null_platform = {.disturbance = scripted_disturbance};

static struct reply ask(struct request *request, int *culprit) {
    static struct problem problem = {.aim = AIM_TIME};
    static struct bench_watch watch;
    struct host_task task = {&problem};
    struct runner_setup setup = {&null_executor, {&watch, &null_platform}, &task, "/nowhere"};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct channel ours = {ends[0]}, theirs = {ends[1]};
    assert_true(channel_send(&ours, request_to_json(request)));
    shutdown(ours.fd, SHUT_WR);
    AUTO_CLOSE int errors = dup(STDERR_FILENO); /* a runner silences it */
    memset(launches, 0, sizeof launches);
    runner_serve(&theirs, &setup);
    dup2(errors, STDERR_FILENO);
    struct reply reply = reply_from_json(channel_wait(&ours));
    channel_close(&ours);
    channel_close(&theirs);
    request_release(request);
    *culprit = watch.entrant;
    return reply;
}

static void trials_and_races(void **state) {
    (void)state;
    static const struct {
        const char *name;
        struct script script;
        size_t racers; /* 0 for a trial of config 0 */
        double best_ms;
        bool wary, first_may_not_win;
        const char *expected;
    } cases[] = {
        {"a trial", {{2}}, 0, INFINITY, .expected = "ok 2"},
        {"one near the best", {{2}}, 0, 1.95, .expected = "ok 2"},
        {"a slow one is pruned", {{2}}, 0, 1, .expected = "ok 2 pruned"},
        {"a wrong result",
         {{2}, {1}, TRIAL_WRONG_RESULT},
         0,
         INFINITY,
         .expected = "wrong_result by 0"},
        {"a crash in a sample",
         {{2}, {2}, TRIAL_CRASH},
         0,
         INFINITY,
         .expected = "crash by 0 last"},
        {"throttling", {{2}, .throttled_for = 1}, 0, INFINITY, .expected = "ok 2"},
        {"foreign work", {{2}, .foreign_work = true}, 0, INFINITY, .expected = "ok 2 disturbed"},
        {"a wary trial beside it",
         {{2}, .foreign_work = true},
         0,
         INFINITY,
         true,
         .expected = "ok 0 disturbed declined"},
        {"a race", {{3, 1, 2}}, 3, .expected = "ok 1 for 1"},
        {"one that may not win",
         {{1, 3, 2}},
         3,
         .first_may_not_win = true,
         .expected = "ok 2 for 2"},
        {"a crash in a race",
         {{3, 1, 2}, {0, 0, 3}, TRIAL_CRASH},
         3,
         .expected = "crash by 2 last"},
        /* A check, three rounds, and the winner's last check. */
        {"a winner that is wrong at last",
         {{3, 1}, {0, 5}, TRIAL_WRONG_RESULT},
         2,
         .expected = "wrong_result by 1"},
        {"a throttled race", {{3, 1}, .throttled_for = 1}, 2, .expected = "ok 1 for 1"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        script = cases[i].script;
        struct request request = {cases[i].racers ? OP_RACE : OP_TRIAL, .max_load = 1,
                                  .wary = cases[i].wary, .best_ms = cases[i].best_ms};
        for (; request.count < MAX(cases[i].racers, 1U); request.count++)
            request.entrants[request.count] =
                (struct entrant){.config = json_integer((json_int_t)request.count),
                                 .may_win = request.count || !cases[i].first_may_not_win};
        int culprit = 0;
        struct reply reply = ask(&request, &culprit);
        AUTO_BUF struct buf told = {0};
        buf_printf(&told, "%s: %s", cases[i].name, trial_status_name(reply.status));
        if (reply.status != TRIAL_OK)
            buf_printf(&told, " by %d", culprit);
        else
            buf_printf(&told, cases[i].racers ? " %g for %d" : " %g",
                       reply.entrants[reply.winner].time_ms, (int)reply.winner);
        buf_printf(&told, "%s%s%s%s", reply.pruned ? " pruned" : "",
                   reply.disturbed ? " disturbed" : "", reply.declined ? " declined" : "",
                   reply.last ? " last" : "");
        reply_release(&reply);
        AUTO_FREE char *expected = xprintf("%s: %s", cases[i].name, cases[i].expected);
        assert_string_equal(told.data, expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(trials_and_races)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
