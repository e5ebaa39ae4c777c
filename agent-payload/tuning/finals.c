/* After the sweep: chooses the finalists, has them raced, and journals the result. */
#include "tuning/tuning.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/problem/identity.h"
#include "tuning/needs.h"

#include <math.h>

/* Short kernels have noisier sweep times and cheap rounds, so more of them race. */
enum { FINALISTS = 6, SHORT_FINALISTS = 14 };
#define SHORT_MS 0.5
/* The race takes this share of the sweep's time, within these bounds. */
#define RACE_SHARE 0.03
#define LEAST_RACE_MS 80.0
#define MOST_RACE_MS 10e3
enum { MOST_GATED_ROUNDS = 10 }; /* of a slow kernel, where they take longer than that */

void finals_forget(struct tuning *tuning) {
    tuning->finals.count = 0;
    json_decref(TAKE(tuning->finals.times));
}

/* Whether the noise of the sweep could hide that the entry matches `cost`. */
static bool is_within_reach(const struct tuning *tuning, const struct entry *entry, double cost) {
    double reach = sampling_reach(sampling_rules_for(tuning->platform->shares_cores));
    if (objective_needs_figure(tuning->problem) && !entry->trial.pruned)
        reach *= reach; /* a figure rests on fewer samples than a time */
    if (!objective_is_metric(tuning->problem))
        return entry->cost <= cost * reach;
    struct point point = space_point(tuning->space, &entry->trial.config);
    const struct trial *trial = &entry->trial;
    return entry->cost <= cost ||
           objective_cost(&point, trial->time_ms / reach, &trial->figures) <= cost ||
           objective_cost(&point, trial->time_ms * reach, &trial->figures) <= cost;
}

/* What a dropped config must come near. Under p99 its cost is only the least that it can be. */
static double cost_to_match(const struct tuning *tuning) {
    double least = tuning->best_cost;
    if (objective_needs_figure(tuning->problem) && isfinite(least))
        return least;
    for (size_t i = 0; i < tuning->entries.count; i++)
        if (entry_has_time(tuning->entries.all[i]))
            least = fmin(least, tuning->entries.all[i]->cost);
    return least;
}

/* A config that was dropped for being slower than one that has since left the space, or proved
 * wrong, may be the best now. It is measured again in full. True if any is. */
static bool revive_dropped(struct tuning *tuning) {
    const struct entries *entries = &tuning->entries;
    double cost = cost_to_match(tuning);
    for (size_t i = 0; i < entries->count; i++) {
        struct entry *entry = entries->all[i];
        bool near =
            entry_has_time(entry) && entry->trial.pruned && is_within_reach(tuning, entry, cost);
        bool last_hope = entry->state == ENTRY_DONE && entry->cut_short && isinf(cost);
        if ((near || last_hope) && !entry->revived) {
            entry->revived = true;
            sweep_try(tuning, entry, BUILD_ALONE | BUILD_URGENT);
        }
    }
    return entries_in_flight(entries);
}

static bool may_win(const struct entry *entry) {
    return entry_has_time(entry) && !entry->trial.pruned;
}

static bool is_entered(const struct tuning *tuning, const struct entry *entry) {
    const struct finals *finals = &tuning->finals;
    for (size_t i = 0; i < finals->count; i++) {
        const struct entry *other = finals->entrants[i];
        /* A metric may tell two configs apart that do the same work. */
        bool alike = may_win(other) && entry->work && other->work == entry->work &&
                     (!objective_is_metric(tuning->problem) || other->cost == entry->cost);
        if (other == entry || alike)
            return true;
    }
    return false;
}

static void enter(struct tuning *tuning, struct entry *entry) {
    struct finals *finals = &tuning->finals;
    if (finals->count == MAX_ENTRANTS)
        return;
    finals->entrants[finals->count++] = entry;
    if (!entry->program || (entry->batched && finals->count <= tuning->job->workers))
        builds_ask_lone(tuning, entry);
}

static void choose_entrants(struct tuning *tuning) {
    bool alone = json_get_bool(tuning->ordered, "alone");
    const struct entries *entries = &tuning->entries;
    for (size_t i = 0; i < entries->count; i++) {
        struct entry *entry = entries->all[i];
        bool failed = entry->unraceable || (entry->state == ENTRY_DONE && !entry_has_time(entry));
        if (((entry == tuning->standard && !alone) || entry->must_race) && !failed)
            enter(tuning, entry);
    }
    if (alone && tuning->finals.count && may_win(tuning->finals.entrants[0]))
        return;
    bool cheap = tuning->best_ms < SHORT_MS && tuning->problem->aim != AIM_ENERGY;
    size_t wanted = cheap ? SHORT_FINALISTS : FINALISTS;
    for (size_t place = 0; place < wanted; place++) {
        struct entry *next = NULL;
        for (size_t i = 0; i < entries->count; i++) {
            struct entry *entry = entries->all[i];
            if (may_win(entry) && entry_precedes(entry, next) &&
                is_within_reach(tuning, entry, tuning->best_cost) && !is_entered(tuning, entry))
                next = entry;
        }
        if (next)
            enter(tuning, next);
    }
}

bool finals_ready(const struct tuning *tuning) {
    const struct finals *finals = &tuning->finals;
    for (size_t i = 0; i < finals->count; i++)
        if (!builds_complete(tuning, finals->entrants[i]))
            return false;
    return finals->count && !finals->running && !finals->times;
}

/* How long the race may get while the gate could not pass the baseline's winner. */
static double longest_race_ms(const struct tuning *tuning) {
    double left_ms = budget_share_ms(&tuning->budget) - (clock_ms() - tuning->began_ms);
    double round_ms = tuning->best_ms * (double)tuning->finals.count;
    return fmin(fmax(MOST_RACE_MS, MOST_GATED_ROUNDS * round_ms), left_ms);
}

json_t *finals_request(struct tuning *tuning) {
    struct finals *finals = &tuning->finals;
    json_t *request = tuning_request(tuning, "race"), *entries = json_array();
    for (size_t i = 0; i < finals->count; i++) {
        json_t *entry = builds_runner_entry(tuning, finals->entrants[i]);
        json_set_bool(entry, "may_win", may_win(finals->entrants[i]));
        json_set_bool(entry, "stays", finals->entrants[i]->must_race);
        if (finals->entrants[i]->must_race)
            json_set_shared(entry, "baseline", json_object_get(tuning->ordered, "baseline"));
        json_array_append_new(entries, entry);
    }
    json_set_real(request, "longest_ms", longest_race_ms(tuning));
    json_object_set_new(request, "entries", entries);
    double elsewhere_ms = json_get_real(tuning->ordered, "searched_s", 0) * 1e3;
    double share_ms = RACE_SHARE * (elsewhere_ms + clock_ms() - tuning->began_ms);
    json_set_real(request, "budget_ms",
                  json_get_bool(tuning->ordered, "alone")
                      ? 0
                      : fmin(fmax(share_ms, LEAST_RACE_MS), MOST_RACE_MS));
    finals->running = true;
    /* While a GPU races the cores are idle, and can study those that may win. */
    for (size_t i = 0;
         !tuning->platform->shares_cores && i < MIN(finals->count, tuning->job->workers / 2); i++)
        if (may_win(finals->entrants[i]))
            (void)needs_find(tuning, finals->entrants[i]);
    return request;
}

void finals_take_outcome(struct tuning *tuning, const struct outcome *outcome) {
    struct finals *finals = &tuning->finals;
    finals->running = false;
    if (!finals->count)
        return; /* the field changed while it ran */
    if (outcome->status == TRIAL_OK) {
        finals->times = json_incref(outcome->reply);
        return;
    }
    if (outcome->status == TRIAL_HOST_FAULT) {
        tuning_fail(tuning, &outcome->error, NULL);
        return;
    }
    struct entry *culprit = finals->entrants[MIN(outcome->entrant, finals->count - 1)];
    finals_forget(tuning);
    if (culprit->state == ENTRY_DONE)
        sweep_fail_entry(tuning, culprit, outcome->status, outcome->error.message);
    else
        culprit->unraceable = true;
}

static json_t *entrant_record(const struct tuning *tuning, size_t index) {
    const struct finals *finals = &tuning->finals;
    json_t *record = json_pack(
        "{so}", "config", config_to_json(tuning->problem, &finals->entrants[index]->trial.config));
    json_object_update(record, json_array_get(json_object_get(finals->times, "entrants"), index));
    return record;
}

static double cost_of_record(const struct tuning *tuning, const json_t *record) {
    struct config config;
    if (!config_from_json(tuning->problem, json_object_get(record, "config"), &config))
        abort(); /* we wrote that record */
    struct point point = space_point(tuning->space, &config);
    struct figures figures = figures_from_json(record);
    return objective_cost(&point, json_get_real(record, "time_ms", 0), &figures);
}

static void insert_by_cost(const struct tuning *tuning, json_t *records, json_t *record) {
    size_t at = json_array_size(records);
    while (at > 1 &&
           cost_of_record(tuning, json_array_get(records, at - 1)) > cost_of_record(tuning, record))
        at--;
    json_array_insert_new(records, at, record);
}

static json_t *effort_of(const struct tuning *tuning) {
    json_int_t trials = 0, timeouts = 0, faults = 0;
    for (size_t i = 0; i < tuning->entries.count; i++) {
        const struct entry *entry = tuning->entries.all[i];
        if (entry->state != ENTRY_DONE)
            continue;
        trials++;
        timeouts += entry->trial.status == TRIAL_TIMEOUT;
        faults += entry->trial.status == TRIAL_HOST_FAULT || entry->trial.disturbed;
    }
    return json_pack("{ss ss sI sf sf sf sI sI}", "strategy", search_strategy(tuning->search),
                     "end", tuning->end, "trials", trials, "seconds",
                     round(clock_ms() - tuning->began_ms) / 1e3, "budget_s", tuning->asked_budget_s,
                     "timeout_s", tuning_timeout_s(tuning), "timeouts", timeouts, "faults", faults);
}

static void journal_result(struct tuning *tuning, size_t winner) {
    const struct finals *finals = &tuning->finals;
    json_t *event = tuning_event(tuning, "result");
    json_t *finalists = json_pack("[o]", entrant_record(tuning, winner));
    json_t *others = json_array(), *standard = json_null();
    for (size_t i = 0; i < finals->count; i++) {
        if (finals->entrants[i] == tuning->standard)
            standard = entrant_record(tuning, i);
        if (i != winner && may_win(finals->entrants[i]))
            insert_by_cost(tuning, finalists, entrant_record(tuning, i));
        if (finals->entrants[i]->must_race)
            json_array_append_new(others, entrant_record(tuning, i));
    }
    json_set_text(event, "space", identity_space(tuning->problem).hex);
    json_set_text(event, "verdict", tuning->verdict.hex);
    json_set_text(event, "objective", tuning->problem->objective);
    if (tuning->problem->streams)
        json_set_int(event, "streams", tuning->problem->streams);
    json_set_text(event, "verified", problem_verified(tuning->problem));
    json_set_shared(event, "conditions", json_object_get(tuning->ordered, "conditions"));
    json_set_shared(event, "supersedes", json_object_get(tuning->ordered, "supersedes"));
    json_set_shared(event, "read", target_files_read(tuning->target));
    json_set_bool(event, "confirmed", true);
    json_object_set_new(event, "effort", effort_of(tuning));
    json_object_set_new(event, "finalists", finalists);
    json_object_set_new(event, "default", standard);
    json_set_shared(event, "entrants", json_array_size(others) ? others : NULL);
    json_decref(others);
    AUTO_JSON json_t *build = needs_record(finals->entrants[winner]);
    json_set_shared(event, "build", build);
    json_set_bool(event, "disturbed", json_get_bool(finals->times, "disturbed"));
    json_object_update(event, json_object_get(finals->times, "extras"));
    journal_append(tuning->job->journal, event);
}

static void finish(struct tuning *tuning) {
    const char *why = "the finalists of the search raced";
    if (text_equal(tuning->end, "budget"))
        why = "the budget is spent";
    else if (!json_object_get(tuning->ordered, "race"))
        why = search_end_text(tuning->search);
    tuning_finish(tuning, tuning->end, why);
}

static void fail_for_all(struct tuning *tuning) {
    size_t sharing = 0, tried = tuning->entries.in_state[ENTRY_DONE];
    const struct entry *example = entries_commonest_failure(&tuning->entries, &sharing);
    if (!example) {
        finish(tuning);
        return;
    }
    AUTO_JSON json_t *config = config_to_json(tuning->problem, &example->trial.config);
    AUTO_BUF struct buf config_text = {0};
    assignments_format(&config_text, config);
    enum trial_status status = example->trial.status;
    struct error err;
    error_set(&err, status == TRIAL_HOST_FAULT ? ERROR_HOST : ERROR_KERNEL,
              "no config worked: %zu of %zu gave %s, as did %s:\n%s", sharing, tried,
              trial_status_name(status), config_text.length ? config_text.data : "the only one",
              example->message ? example->message : "");
    if (status == TRIAL_COMPILE_ERROR)
        error_hint(&err, "`tunectl check FILE` compiles it here, without a GPU");
    else if (status == TRIAL_TIMEOUT)
        error_hint(&err, "if the kernel is merely slow, raise --timeout");
    else if (status == TRIAL_WRONG_RESULT)
        error_hint(&err, "check the launch sizes and `args`; if only rounding differs, set rtol "
                         "and atol under `verify`");
    else if (status != TRIAL_HOST_FAULT)
        error_hint(&err, "check the launch sizes, and the sizes and order of `args`");
    tuning_fail(tuning, &err, NULL);
}

void finals_step(struct tuning *tuning) {
    struct finals *finals = &tuning->finals;
    if (finals->running || (tuning->distrusts_batches && tuning->lone_pending))
        return;
    if (tuning->share.given) {
        finish(tuning);
    } else if (finals->times) {
        size_t winner = json_get_int(finals->times, "winner", 0);
        if (finals->entrants[winner]->batched)
            builds_ask_lone(tuning, finals->entrants[winner]);
        if (!needs_find(tuning, finals->entrants[winner]) || finals->entrants[winner]->batched)
            return;
        journal_result(tuning, winner);
        finish(tuning);
    } else if (!finals->count && !revive_dropped(tuning)) {
        if (isinf(tuning->best_ms))
            fail_for_all(tuning);
        else
            choose_entrants(tuning);
    }
}
