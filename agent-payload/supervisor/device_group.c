#include "supervisor/device_group.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "executor/native/fill.h"
#include "tuning/profile.h"

#include <math.h>
#include <string.h>

#define UTILITY_FILE "tunectl_chores.cu"

static bool submit_utility(struct lane *lane, struct error *err) {
    AUTO_FREE char *source = lane->platform->utility_source();
    struct digest digest = sha256_of(source, strlen(source));
    AUTO_JSON json_t *document =
        json_pack("{ss ss ss ss ss s{s{ss ss si}}}", "language", "cuda", "source", UTILITY_FILE,
                  "kernel", "tunectl_chore", "block", "1", "grid", "1", "files", UTILITY_FILE,
                  "sha256", digest.hex, "code", digest.hex, "bytes", (int)strlen(source));
    lane->utility_root = path_join(lane->job->site->job_dir, "chores");
    AUTO_FREE char *path = path_join(lane->utility_root, UTILITY_FILE);
    struct build_request request = {.flags = BUILD_ALONE | BUILD_URGENT, .owner = lane};
    if (!fs_make_dirs(lane->utility_root, 0700, err) ||
        !fs_replace(path, source, strlen(source), 0600, err) ||
        !problem_new(document, &lane->utility_problem, NULL, err))
        return false;
    json_set_bool(document, "builtin", true); /* it has no `args` for the pool to check */
    if (!pool_target(lane->job->pool, lane->utility_problem, lane->utility_root,
                     json_get_text(lane->device, "arch", ""), "auto", &request.target, err))
        return false;
    request.point =
        (struct point){lane->utility_problem, json_array_get(lane->utility_problem->shapes, 0),
                       device_traits_of(lane->device)};
    pool_submit(lane->job->pool, &request);
    return true;
}

void lane_init(struct lane *lane, struct job *job, const json_t *first) {
    const json_t *device = json_object_get(first, "device"), *ids = json_object_get(first, "ids");
    double budget_s = json_get_real(job->options, "budget_s", 0);
    *lane = (struct lane){
        .job = job,
        .device = device,
        .platform = platform_for(device),
        .station_count = MAX(json_array_size(ids), 1),
        .deadline_ms = budget_s > 0 ? clock_ms() + budget_s * 1e3 : INFINITY,
    };
    lane->stations = xcalloc(lane->station_count, sizeof *lane->stations);
    lane->seats = xcalloc(lane->station_count, sizeof *lane->seats);
    fill_limit_threads(job->workers); /* runners inherit it */
    for (size_t i = 0; i < lane->station_count; i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        station_init(&lane->stations[i], lane->platform, id ? id : "", job->tasks, job->profile);
        lane->seats[i].claim = claim_new(job->policy, id ? id : lane->platform->kind);
    }
    if (lane->platform->utility_source && !submit_utility(lane, &lane->utility_error))
        lane->utility_error.kind = ERROR_HOST;
}

static double result_at(const struct tuning *tuning) {
    return json_get_real(tuning->ordered, "result_at", 0);
}

void lane_add(struct lane *lane, struct tuning *tuning) {
    struct tuning **slot = APPEND(lane->tunings, lane->tuning_count);
    for (; slot > lane->tunings && result_at(slot[-1]) > result_at(tuning); slot--)
        *slot = slot[-1];
    *slot = tuning;
}

static void leave_for_good(struct lane *lane) {
    for (size_t i = 0; i < lane->station_count; i++) {
        station_vacate(&lane->stations[i]);
        claim_free(TAKE(lane->seats[i].claim));
    }
}

void lane_release(struct lane *lane) {
    leave_for_good(lane);
    for (size_t i = 0; i < lane->station_count; i++)
        station_release(&lane->stations[i]);
    free(lane->stations);
    free(lane->seats);
    free(lane->tunings);
    problem_free(lane->utility_problem);
    free(lane->utility_root);
    json_decref(lane->utility);
}

void lane_take_utility(struct lane *lane, const struct built *built) {
    if (built->status == TRIAL_OK)
        lane->utility = json_incref(built->program);
    else
        error_set(&lane->utility_error, ERROR_HOST, "the compiler cannot build for this %s GPU: %s",
                  json_get_text(lane->device, "arch", ""), built->message);
}

bool lane_is_over(const struct lane *lane) {
    return lane->current == lane->tuning_count;
}

void lane_cancel(struct lane *lane) {
    leave_for_good(lane);
    for (; !lane_is_over(lane); lane->current++)
        if (lane->tunings[lane->current]->state != TUNING_FINISHED)
            tuning_finish(lane->tunings[lane->current], "cancelled", "the job was cancelled");
}

static struct tuning *active_tuning(const struct lane *lane) {
    struct tuning *tuning = lane_is_over(lane) ? NULL : lane->tunings[lane->current];
    return tuning && tuning->state == TUNING_ACTIVE ? tuning : NULL;
}

static bool is_op(const json_t *request, const char *op) {
    return text_equal(json_get_text(request, "op", ""), op);
}

static bool is_measuring(const struct lane *lane) {
    for (size_t i = 0; i < lane->station_count; i++) {
        const json_t *request = lane->stations[i].request;
        if (request && !is_op(request, "prepare"))
            return true;
    }
    return false;
}

static void begin(struct lane *lane, struct tuning *tuning) {
    struct budget budget = {fmax(lane->deadline_ms - clock_ms(), 1),
                            lane->tuning_count - lane->current, .is_first = !lane->current};
    if (!budget.is_first && clock_ms() >= lane->deadline_ms) {
        budget_give_up(tuning);
        return;
    }
    tuning->asked_budget_s =
        json_get_real(lane->job->options, "budget_s", 0) / (double)lane->tuning_count;
    tuning_begin(tuning, lane->station_count, budget);
    for (size_t i = 0; i < lane->station_count; i++) {
        station_suit(&lane->stations[i], tuning->problem);
        lane->seats[i].prepared = false;
    }
}

static void send_request(struct lane *lane, size_t index, json_t *request) {
    lane->seats[index].sent_ms = clock_ms();
    station_send(&lane->stations[index], request);
}

/* The devices open and the buffers fill while the first configs compile. */
static void prepare_stations(struct lane *lane, const struct tuning *tuning) {
    for (size_t i = 0; i < lane->station_count; i++) {
        struct seat *seat = &lane->seats[i];
        if (seat->prepared || seat->advice != CLAIM_GO || lane->stations[i].request)
            continue;
        seat->prepared = true;
        send_request(lane, i, tuning_prepare_request(tuning));
    }
}

/* Tells the turn how the request went. False if it met foreign work and is to be made again. */
static bool outcome_stands(struct seat *seat, const struct outcome *outcome) {
    double spent_ms = clock_ms() - seat->sent_ms;
    claim_count_work(seat->claim, spent_ms - json_get_real(outcome->reply, "rested_ms", 0));
    if (is_op(outcome->request, "prepare"))
        return true;
    if (!json_get_bool(outcome->reply, "disturbed")) {
        seat->wary = false;
        claim_count_peace(seat->claim, spent_ms);
        return true;
    }
    seat->wary = claim_step_aside(seat->claim);
    return !seat->wary && !json_get_bool(outcome->reply, "declined");
}

static void take_outcomes(struct lane *lane) {
    for (size_t i = 0; i < lane->station_count; i++) {
        struct outcome outcome;
        if (!station_poll(&lane->stations[i], &outcome))
            continue;
        if (active_tuning(lane) && outcome_stands(&lane->seats[i], &outcome))
            tuning_take_outcome(active_tuning(lane), &outcome);
        else if (active_tuning(lane))
            tuning_take_back(active_tuning(lane), outcome.request);
        json_decref(outcome.request);
        json_decref(outcome.reply);
    }
}

/* A trial may end first, and so must compiles on the cores. A race is held again later. */
static void try_to_leave(struct lane *lane, size_t index) {
    struct station *station = &lane->stations[index];
    if (is_op(station->request, "trial") ||
        (lane->platform->shares_cores && pool_running(lane->job->pool)))
        return;
    if (station->request && active_tuning(lane))
        tuning_take_back(active_tuning(lane), station->request);
    station_vacate(station);
    claim_leave(lane->seats[index].claim);
    lane->seats[index].advice = claim_step(lane->seats[index].claim);
}

static bool is_paused(const struct lane *lane) {
    for (size_t i = 0; i < lane->station_count; i++)
        if (lane->seats[i].advice != CLAIM_WAIT)
            return false;
    return true;
}

static void excuse_wait(struct lane *lane, double waited_ms) {
    lane->deadline_ms += waited_ms;
    profile_add(lane->job->profile, "waiting for a turn", waited_ms);
    for (size_t i = 0; i < lane->station_count; i++)
        lane->stations[i].since_ms += waited_ms;
    if (active_tuning(lane))
        tuning_excuse(active_tuning(lane), waited_ms);
}

static void take_turns(struct lane *lane) {
    double now_ms = clock_ms();
    if (lane->stepped_ms > 0 && is_paused(lane))
        excuse_wait(lane, now_ms - lane->stepped_ms);
    lane->stepped_ms = now_ms;
    for (size_t i = 0; i < lane->station_count; i++) {
        lane->seats[i].advice = claim_step(lane->seats[i].claim);
        if (lane->seats[i].advice == CLAIM_LEAVE)
            try_to_leave(lane, i);
    }
}

static const struct error *hindrance(const struct lane *lane) {
    return lane->utility_error.kind ? &lane->utility_error : sharing_error(lane->job->policy);
}

/* On the cores, a wave of configs is compiled, then measured, and only then is the next asked for.
 */
static bool may_compile(const struct lane *lane, const struct tuning *tuning) {
    return !journal_is_stalled(lane->job->journal) &&
           (!lane->platform->shares_cores || !entries_in_flight(&tuning->entries) ||
            !tuning->evaluated);
}

void lane_step(struct lane *lane) {
    if (lane_is_over(lane)) {
        leave_for_good(lane); /* other lanes may go on for hours */
        return;
    }
    take_outcomes(lane);
    take_turns(lane);
    for (; !lane_is_over(lane); lane->current++) {
        struct tuning *tuning = lane->tunings[lane->current];
        if (tuning->state == TUNING_WAITING)
            begin(lane, tuning);
        if (tuning->state == TUNING_ACTIVE && hindrance(lane))
            tuning_fail(tuning, hindrance(lane), NULL);
        tuning->paused = is_paused(lane);
        if (tuning->state == TUNING_ACTIVE)
            prepare_stations(lane, tuning);
        if (tuning->state == TUNING_ACTIVE)
            tuning_step(tuning, may_compile(lane, tuning));
        if (tuning->state == TUNING_ACTIVE)
            return;
        /* A tuning that failed may have left a launch running. */
        for (size_t i = 0; i < lane->station_count; i++)
            if (lane->stations[i].request)
                station_vacate(&lane->stations[i]);
    }
}

bool lane_wants_quiet(const struct lane *lane) {
    const struct tuning *tuning = active_tuning(lane);
    if (!tuning || !lane->platform->shares_cores)
        return false;
    if (lane->seats[0].advice == CLAIM_WAIT || lane->seats[0].advice == CLAIM_LEAVE)
        return true;
    bool wave_is_built = !tuning->entries.in_state[ENTRY_COMPILING] || !tuning->evaluated;
    return is_measuring(lane) || (wave_is_built && tuning_has_work(tuning));
}

bool lane_dispatch(struct lane *lane) {
    struct tuning *tuning = active_tuning(lane);
    if (!tuning || journal_is_stalled(lane->job->journal) ||
        (lane->platform->utility_source && !lane->utility) ||
        (lane->platform->shares_cores &&
         (!lane_wants_quiet(lane) || pool_running(lane->job->pool))))
        return false;
    size_t evaluated = tuning->evaluated;
    for (size_t i = 0; i < lane->station_count && active_tuning(lane); i++) {
        bool idle = lane->seats[i].advice == CLAIM_GO && !lane->stations[i].request;
        json_t *request = idle ? tuning_next_request(tuning) : NULL;
        if (!request)
            continue;
        json_set_shared(request, "chores", lane->utility);
        if (lane->seats[i].wary)
            json_set_bool(request, "wary", true);
        send_request(lane, i, request);
    }
    return tuning->evaluated != evaluated;
}
