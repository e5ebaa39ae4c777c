/* Takes configs from the search through compiling and measuring to a journalled trial. */
#include "tuning/tuning.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>

enum { MOST_READY = 512, MOST_FAULTS_IN_A_ROW = 8, MOST_ASKED_AT_ONCE = 1024 };
/* Without --timeout, a GPU launch this much slower than the best is not waited for. */
#define HOPELESS_FACTOR 50.0
#define LEAST_LIMIT_MS 1e3
#define MOST_ASKING_MS 50.0 /* then the devices get their turn */

struct entry *sweep_entry(struct tuning *tuning, const struct config *config) {
    size_t before = tuning->entries.count;
    struct entry *entry = entries_add(&tuning->entries, config);
    if (tuning->entries.count > before)
        entry->in_space = space_contains(tuning->space, config);
    return entry;
}

static void set_best(struct tuning *tuning, const struct entry *best) {
    tuning->best_cost = best ? best->cost : INFINITY;
    tuning->best_ms = best ? best->trial.time_ms : INFINITY;
}

static void note_done(struct tuning *tuning, struct entry *entry, bool replaces) {
    struct point point = space_point(tuning->space, &entry->trial.config);
    struct trial told = entry->trial; /* the search seeks the least of whatever it is told */
    told.time_ms = entry->cost = objective_cost(&point, told.time_ms, &told.figures);
    entries_move(&tuning->entries, entry, ENTRY_DONE);
    search_tell(tuning->search, &told);
    if (replaces)
        set_best(tuning, entries_best(&tuning->entries));
    else if (entry_has_time(entry) && !entry->trial.pruned &&
             objective_precedes(entry->cost, entry->trial.time_ms, tuning->best_cost,
                                tuning->best_ms))
        set_best(tuning, entry);
}

void sweep_learn(struct tuning *tuning, const json_t *record) {
    struct trial trial;
    if (!trial_from_json(tuning->problem, record, &trial) ||
        !space_contains(tuning->space, &trial.config))
        return;
    struct entry *entry = sweep_entry(tuning, &trial.config);
    if (entry->reported || entry->state == ENTRY_RUNNING)
        return;
    bool replaces = entry->state == ENTRY_DONE;
    entry->trial = trial;
    target_add_files_read(tuning->target, json_object_get(record, "read"));
    entry->cut_short = json_get_bool(record, "cut_short");
    entries_set_message(&tuning->entries, entry, json_get_text(record, "message", NULL));
    note_done(tuning, entry, replaces);
}

void sweep_try(struct tuning *tuning, struct entry *entry, unsigned build_flags) {
    entries_move(&tuning->entries, entry, ENTRY_COMPILING);
    builds_submit(tuning, &entry->trial.config, PLAN_KERNEL, build_flags);
}

static size_t room_for_more(const struct tuning *tuning) {
    const struct entries *entries = &tuning->entries;
    if (entries->ready_count >= MOST_READY)
        return 0;
    if (!search_is_adaptive(tuning->search))
        return pool_appetite(tuning->job->pool, tuning->target);
    /* Each config asked ahead is chosen without the results of those before it. */
    size_t most = tuning->job->workers + tuning->stations, in_flight = entries_in_flight(entries);
    return in_flight < most ? most - in_flight : 0;
}

/* So that the pool can size its last batches to end together. */
static void forecast(struct tuning *tuning) {
    const struct entries *entries = &tuning->entries;
    double begun = (double)(entries->in_state[ENTRY_DONE] + entries_in_flight(entries));
    bool known = !tuning->end && !search_is_adaptive(tuning->search);
    double to_come = known ? search_planned(tuning->search) - begun : 0;
    pool_expect(tuning->job->pool, tuning->target, (size_t)fmin(fmax(to_come, 0), 1e9));
}

void sweep_feed(struct tuning *tuning) {
    forecast(tuning);
    size_t room = tuning->end ? 0 : MIN(room_for_more(tuning), MOST_ASKED_AT_ONCE);
    for (double start_ms = clock_ms(); room && clock_ms() - start_ms < MOST_ASKING_MS; room--) {
        struct config config;
        enum search_answer answer = search_ask(tuning->search, &config);
        if (answer == SEARCH_OVER)
            tuning->end = search_end(tuning->search);
        if (answer != SEARCH_TRY)
            break;
        sweep_try(tuning, sweep_entry(tuning, &config), 0);
    }
}

void sweep_drop(struct tuning *tuning, struct entry *entry) {
    if (entry->state != ENTRY_COMPILING && entry->state != ENTRY_READY)
        return;
    /* One that was to be measured again keeps the trial that it has. */
    bool had_trial = entry->reported || entry->revived;
    entries_move(&tuning->entries, entry, had_trial ? ENTRY_DONE : ENTRY_IDLE);
    if (!had_trial)
        search_withdraw(tuning->search, &entry->trial.config);
}

void sweep_stop(struct tuning *tuning, const char *end) {
    tuning->end = end;
    pool_cancel(tuning->job->pool, tuning->target);
    for (size_t i = 0; i < tuning->entries.count; i++) {
        struct entry *entry = tuning->entries.all[i];
        /* These are measured again so that the winner is right, whatever the budget. */
        if (!entry->reported && !entry->revived)
            sweep_drop(tuning, entry);
    }
}

static void journal_trial(struct tuning *tuning, const struct entry *entry,
                          const struct entry *twin) {
    AUTO_JSON json_t *fields = trial_to_json(tuning->problem, &entry->trial);
    json_t *event = tuning_event(tuning, "trial");
    json_object_update(event, fields);
    json_set_text(event, "message", entry->message ? entry->message : "");
    json_set_text(event, "verdict", tuning->verdict.hex);
    json_set_shared(event, "sources", json_object_get(tuning->ordered, "sources"));
    json_set_shared(event, "read", target_files_read(tuning->target));
    if (entry->trial.status == TRIAL_COMPILE_ERROR)
        json_set_bool(event, "confirmed", true);
    if (twin)
        json_object_set_new(event, "same_code_as",
                            config_to_json(tuning->problem, &twin->trial.config));
    if (entry->reported)
        json_set_bool(event, "revised", true);
    if (entry->cut_short)
        json_set_bool(event, "cut_short", true);
    tuning_announce(tuning);
    journal_append(tuning->job->journal, event);
}

static void update_cost(struct tuning *tuning) {
    double now_ms = clock_ms();
    if (tuning->evaluated == 1)
        tuning->first_trial_ms = now_ms;
    /* Starting up is paid once. Until the pipeline is full, count it as a whole wave of compiles.
     */
    size_t count = tuning->evaluated, wave = tuning->job->workers;
    search_set_cost(tuning->search, count > 2 * wave
                                        ? (now_ms - tuning->first_trial_ms) / (double)(count - 1)
                                        : (now_ms - tuning->began_ms) / (double)MAX(count, wave));
}

void sweep_settle(struct tuning *tuning, struct entry *entry, const char *message,
                  const struct entry *twin) {
    bool replaces = entry->reported || entry->revived || entry->state == ENTRY_DONE;
    entries_set_message(&tuning->entries, entry, message);
    journal_trial(tuning, entry, twin);
    tuning->evaluated += !entry->reported;
    entry->reported = true;
    note_done(tuning, entry, replaces);
    update_cost(tuning);
    finals_forget(tuning);

    bool may_win = entry_has_time(entry) && !entry->trial.pruned;
    if (!may_win && entry != tuning->standard && !entry->must_race)
        json_decref(TAKE(entry->program));
    /* Late in the sweep the best is likely the winner, whose code must be confirmed anyway. */
    bool likely_winner = may_win && tuning->end && entry->trial.time_ms == tuning->best_ms;
    if (entry->batched && (tuning->distrusts_batches || likely_winner))
        builds_ask_lone(tuning, entry);

    tuning->faults_in_a_row =
        entry->trial.status == TRIAL_HOST_FAULT ? tuning->faults_in_a_row + 1 : 0;
    if (tuning->faults_in_a_row >= MOST_FAULTS_IN_A_ROW) {
        struct error err;
        error_set(&err, ERROR_HOST, "%s", entry->message);
        error_hint(&err, "mend the host and run the same command again; it carries on from here");
        tuning_fail(tuning, &err, NULL);
    }
}

void sweep_fail_entry(struct tuning *tuning, struct entry *entry, enum trial_status status,
                      const char *message) {
    entry->trial = (struct trial){entry->trial.config, status, INFINITY, entry->trial.compile_ms,
                                  tuning_timeout_s(tuning)};
    if (status != TRIAL_COMPILE_ERROR)
        entry->trial.figures.streams = tuning->problem->streams;
    sweep_settle(tuning, entry, message, NULL);
}

static const struct entry *twin_of(const struct tuning *tuning, const struct entry *entry) {
    size_t at = 0;
    if (entry->revived || !map_get(&tuning->by_work, &entry->work, sizeof entry->work, &at))
        return NULL;
    const struct entry *twin = tuning->entries.all[at];
    bool usable = twin->state == ENTRY_DONE && twin->work == entry->work &&
                  twin->trial.status != TRIAL_HOST_FAULT && !twin->trial.disturbed;
    return usable ? twin : NULL;
}

static double launch_limit_ms(const struct tuning *tuning, const struct entry *entry,
                              double bar_ms) {
    double limit_ms = tuning_timeout_s(tuning) * 1e3;
    if (json_get_real(tuning->job->options, "timeout_s", 0) > 0 || tuning->platform->shares_cores ||
        entry->revived || entry == tuning->standard)
        return limit_ms;
    return fmin(limit_ms, fmax(LEAST_LIMIT_MS, HOPELESS_FACTOR * fmax(bar_ms, tuning->best_ms)));
}

json_t *sweep_next_request(struct tuning *tuning) {
    for (size_t i = 0; tuning->state == TUNING_ACTIVE && i < tuning->entries.ready_count;) {
        struct entry *entry = tuning->entries.ready[i];
        const struct entry *twin = twin_of(tuning, entry);
        if (twin) {
            struct trial own = entry->trial;
            entry->trial = twin->trial;
            entry->trial.config = own.config;
            entry->trial.compile_ms = own.compile_ms;
            entry->cut_short = twin->cut_short;
            sweep_settle(tuning, entry, twin->message, twin);
        } else if (builds_complete(tuning, entry)) {
            json_t *request = tuning_request(tuning, "trial");
            json_object_set_new(request, "entry", builds_runner_entry(tuning, entry));
            struct point point = space_point(tuning->space, &entry->trial.config);
            double bar_ms = entry->revived ? INFINITY : objective_bar_ms(&point, tuning->best_cost);
            json_set_real(request, "best_ms", bar_ms);
            json_set_real(request, "limit_ms", launch_limit_ms(tuning, entry, bar_ms));
            entries_move(&tuning->entries, entry, ENTRY_RUNNING);
            return request;
        } else {
            i++;
        }
    }
    return NULL;
}

static size_t index_of_request(const struct tuning *tuning, const json_t *request) {
    struct config config;
    size_t at = 0;
    if (!config_from_json(tuning->problem,
                          json_object_get(json_object_get(request, "entry"), "config"), &config) ||
        !entries_index(&tuning->entries, &config, &at))
        abort(); /* we wrote that request */
    return at;
}

void sweep_take_back(struct tuning *tuning, const json_t *request) {
    struct entry *entry = tuning->entries.all[index_of_request(tuning, request)];
    entries_move(&tuning->entries, entry, ENTRY_READY);
    if (!share_holds(tuning, &entry->trial.config))
        sweep_drop(tuning, entry);
}

void sweep_take_outcome(struct tuning *tuning, const struct outcome *outcome) {
    size_t at = index_of_request(tuning, outcome->request);
    struct entry *entry = tuning->entries.all[at];
    map_put(&tuning->by_work, &entry->work, sizeof entry->work, at);

    double limit_ms = json_get_real(outcome->request, "limit_ms", 0);
    entry->cut_short =
        outcome->status == TRIAL_TIMEOUT && limit_ms < tuning_timeout_s(tuning) * 1e3;
    if (entry->cut_short) {
        AUTO_FREE char *message = xprintf("cut short after %s, over %.0f times the best so far",
                                          text_of_ms(limit_ms).text, HOPELESS_FACTOR);
        sweep_fail_entry(tuning, entry, TRIAL_TIMEOUT, message);
    } else if (outcome->status != TRIAL_OK) {
        sweep_fail_entry(tuning, entry, outcome->status, outcome->error.message);
    } else {
        entry->trial.status = TRIAL_OK;
        entry->trial.time_ms = json_get_real(outcome->reply, "time_ms", INFINITY);
        entry->trial.samples = (int)json_get_int(outcome->reply, "samples", 0);
        entry->trial.pruned = json_get_bool(outcome->reply, "pruned");
        entry->trial.disturbed = json_get_bool(outcome->reply, "disturbed");
        entry->trial.figures = figures_from_json(outcome->reply);
        sweep_settle(tuning, entry, NULL, NULL);
    }
}
