/* Takes configs from the search through compiling and measuring to a journalled trial. */
#include "tuning/tuning_parts.h"

#include "base/text.h"
#include "protocol/host_files.h"

#include <math.h>

enum { MOST_READY = 512, MOST_FAULTS_IN_A_ROW = 8, MOST_ASKED_AT_ONCE = 1024 };
/* Without --timeout, a GPU launch this much slower than the best is not waited for. */
#define HOPELESS_FACTOR 50.0
#define LEAST_LIMIT_MS 1e3
#define MOST_ASKING_MS 50.0 /* then the devices get their turn */

struct config_state *sweep_state_of(struct tuning *tuning, const struct config *config) {
    size_t before = tuning->configs.count;
    struct config_state *entry = config_states_add(&tuning->configs, config);
    if (tuning->configs.count > before)
        entry->in_space = space_contains(tuning->space, config);
    return entry;
}

static void set_best(struct tuning *tuning, const struct config_state *best) {
    tuning->best_cost = best ? best->cost : INFINITY;
    tuning->best_ms = best ? best->trial.time_ms : INFINITY;
}

static void note_done(struct tuning *tuning, struct config_state *entry, bool replaces) {
    struct point point = space_point(tuning->space, &entry->trial.config);
    struct trial told = entry->trial; /* the search seeks the least of whatever it is told */
    told.time_ms = entry->cost = objective_cost(&point, told.time_ms, &told.figures);
    config_states_move(&tuning->configs, entry, CONFIG_DONE);
    search_tell(tuning->search, &told);
    if (replaces)
        set_best(tuning, config_states_best(&tuning->configs));
    else if (config_has_time(entry) && !entry->trial.pruned &&
             objective_precedes(entry->cost, entry->trial.time_ms, tuning->best_cost,
                                tuning->best_ms))
        set_best(tuning, entry);
}

void sweep_learn(struct tuning *tuning, const json_t *record) {
    struct trial trial;
    if (!trial_from_json(tuning->problem, record, &trial) ||
        !space_contains(tuning->space, &trial.config))
        return;
    struct config_state *entry = sweep_state_of(tuning, &trial.config);
    if (entry->reported || entry->stage == CONFIG_RUNNING)
        return;
    bool replaces = entry->stage == CONFIG_DONE;
    entry->trial = trial;
    struct trial_record details = trial_record_from_json(record);
    host_files_merge(&tuning->builder->read, details.read);
    entry->cut_short = details.cut_short;
    entry->message = config_states_keep(&tuning->configs, details.message);
    judgements_learn(tuning, entry, &details);
    note_done(tuning, entry, replaces);
}

void sweep_try(struct tuning *tuning, struct config_state *entry, unsigned build_flags) {
    config_states_move(&tuning->configs, entry, CONFIG_COMPILING);
    builds_submit(tuning, &entry->trial.config, PLAN_KERNEL, build_flags);
}

static size_t room_for_more(const struct tuning *tuning) {
    const struct config_states *configs = &tuning->configs;
    if (configs->ready_count >= MOST_READY)
        return 0;
    if (!search_is_adaptive(tuning->search))
        return tuning->builder->ops->appetite(tuning->builder);
    /* Each config asked ahead is chosen without the results of those before it. */
    size_t most = tuning->context->workers + tuning->start.slot_count,
           in_flight = config_states_in_flight(configs);
    return in_flight < most ? most - in_flight : 0;
}

/* So that the builder can size its last batches to end together. */
static void forecast(struct tuning *tuning) {
    const struct config_states *configs = &tuning->configs;
    double begun = (double)(configs->in_stage[CONFIG_DONE] + config_states_in_flight(configs));
    bool known = !tuning->end && !search_is_adaptive(tuning->search);
    double to_come = known ? search_planned(tuning->search) - begun : 0;
    tuning->builder->to_come = (size_t)fmin(fmax(to_come, 0), 1e9);
}

void sweep_feed(struct tuning *tuning) {
    forecast(tuning);
    size_t room = tuning->end ? 0 : MIN(room_for_more(tuning), MOST_ASKED_AT_ONCE);
    for (double start_ms = now_ms_of(tuning); room && now_ms_of(tuning) - start_ms < MOST_ASKING_MS;
         room--) {
        struct config config;
        enum search_answer answer = search_ask(tuning->search, &config);
        if (answer == SEARCH_OVER)
            tuning->end = search_end(tuning->search);
        if (answer != SEARCH_TRY)
            break;
        sweep_try(tuning, sweep_state_of(tuning, &config), 0);
    }
}

void sweep_drop(struct tuning *tuning, struct config_state *entry) {
    if (entry->stage != CONFIG_COMPILING && entry->stage != CONFIG_READY)
        return;
    /* One that was to be measured again keeps the trial that it has. */
    bool had_trial = entry->reported || entry->revived || entry->is_retried;
    config_states_move(&tuning->configs, entry, had_trial ? CONFIG_DONE : CONFIG_IDLE);
    if (!had_trial)
        search_withdraw(tuning->search, &entry->trial.config);
}

void sweep_stop(struct tuning *tuning, enum search_end end) {
    tuning->end = end;
    tuning->builder->ops->cancel(tuning->builder);
    for (size_t i = 0; i < tuning->configs.count; i++) {
        struct config_state *entry = tuning->configs.all[i];
        /* These are measured again so that the winner is right, whatever the budget. */
        if (!entry->reported && !entry->revived && !entry->is_retried)
            sweep_drop(tuning, entry);
    }
}

static void tell_trial(struct tuning *tuning, const struct config_state *entry,
                       const struct config_state *twin) {
    AUTO_JSON json_t *record = trial_to_json(tuning->problem, &entry->trial);
    json_set_text(record, "message", entry->message ? entry->message : "");
    json_set_text(record, "verdict", tuning->verdict.hex);
    json_object_update(record, (json_t *)tuning->trial_annotations);
    json_set_shared(record, "read", tuning->builder->read);
    if (entry->trial.status == TRIAL_COMPILE_ERROR)
        json_set_bool(record, "confirmed", true);
    if (twin)
        json_object_set_new(record, "same_code_as",
                            config_to_json(tuning->problem, &twin->trial.config));
    judgements_write(tuning, entry, record);
    if (entry->reported)
        json_set_bool(record, "revised", true);
    if (entry->cut_short)
        json_set_bool(record, "cut_short", true);
    tuning_announce(tuning);
    tuning_emit(tuning, (struct event){EVENT_TRIAL, .record = record});
}

static void update_cost(struct tuning *tuning) {
    double now_ms = now_ms_of(tuning);
    if (tuning->evaluated == 1)
        tuning->first_trial_ms = now_ms;
    /* Starting up is paid once. Until the pipeline is full, count it as a whole wave of compiles.
     */
    size_t count = tuning->evaluated, wave = tuning->context->workers;
    search_set_cost(tuning->search, count > 2 * wave
                                        ? (now_ms - tuning->first_trial_ms) / (double)(count - 1)
                                        : (now_ms - tuning->began_ms) / (double)MAX(count, wave));
}

void sweep_settle(struct tuning *tuning, struct config_state *entry, const char *message,
                  const struct config_state *twin) {
    bool replaces =
        entry->reported || entry->revived || entry->is_retried || entry->stage == CONFIG_DONE;
    entry->message = config_states_keep(&tuning->configs, message);
    entry->judgement.is_current = true;
    entry->audit.stage = AUDIT_AHEAD;
    tell_trial(tuning, entry, twin);
    tuning->evaluated += !entry->reported;
    entry->reported = true;
    note_done(tuning, entry, replaces);
    update_cost(tuning);
    finals_forget(tuning);

    bool may_win = config_has_time(entry) && !entry->trial.pruned;
    if (!may_win && entry != tuning->default_entry && !entry->must_race)
        binary_free(TAKE(entry->binary));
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

void sweep_fail(struct tuning *tuning, struct config_state *entry, enum trial_status status,
                const char *message) {
    entry->trial = (struct trial){entry->trial.config, status, INFINITY, entry->trial.compile_ms,
                                  tuning_timeout_s(tuning)};
    if (status != TRIAL_COMPILE_ERROR)
        entry->trial.figures.streams = tuning->problem->streams;
    sweep_settle(tuning, entry, message, NULL);
}

static const struct config_state *twin_of(const struct tuning *tuning,
                                          const struct config_state *entry) {
    size_t at = 0;
    if (entry->revived || !map_get(&tuning->by_work, &entry->work, sizeof entry->work, &at))
        return NULL;
    const struct config_state *twin = tuning->configs.all[at];
    bool usable = twin->stage == CONFIG_DONE && twin->work == entry->work &&
                  twin->trial.status != TRIAL_HOST_FAULT && !twin->trial.disturbed;
    return usable ? twin : NULL;
}

static double launch_limit_ms(const struct tuning *tuning, const struct config_state *entry,
                              double bar_ms) {
    double limit_ms = tuning_timeout_s(tuning) * 1e3;
    if (tuning->context->options.timeout_s > 0 || tuning->start.shares_cores || entry->revived ||
        entry == tuning->default_entry)
        return limit_ms;
    return fmin(limit_ms, fmax(LEAST_LIMIT_MS, HOPELESS_FACTOR * fmax(bar_ms, tuning->best_ms)));
}

bool sweep_next_request(struct tuning *tuning, struct request *out) {
    for (size_t i = 0; tuning->state == TUNING_ACTIVE && i < tuning->configs.ready_count;) {
        struct config_state *entry = tuning->configs.ready[i];
        const struct config_state *twin = twin_of(tuning, entry);
        if (twin) {
            struct trial own = entry->trial;
            entry->trial = twin->trial;
            entry->trial.config = own.config;
            entry->trial.compile_ms = own.compile_ms;
            entry->cut_short = twin->cut_short;
            entry->judgement = twin->judgement;
            entry->judgement.is_overruled = false;
            sweep_settle(tuning, entry, twin->message, twin);
        } else if (builds_complete(tuning, entry)) {
            *out = tuning_request(tuning, OP_TRIAL);
            judgements_begin(tuning, entry);
            builds_add_entrant(tuning, entry, out);
            struct point point = space_point(tuning->space, &entry->trial.config);
            out->best_ms = entry->revived ? INFINITY : objective_bar_ms(&point, tuning->best_cost);
            out->limit_ms = launch_limit_ms(tuning, entry, out->best_ms);
            config_states_move(&tuning->configs, entry, CONFIG_RUNNING);
            return true;
        } else {
            i++;
        }
    }
    return false;
}

void sweep_take_back(struct tuning *tuning, const struct request *request) {
    struct config_state *entry = tuning->configs.all[request->entrants->index];
    config_states_move(&tuning->configs, entry, CONFIG_READY);
    if (!share_holds(tuning, &entry->trial.config) && !tuning->batch.alone)
        sweep_drop(tuning, entry);
}

void sweep_take_reply(struct tuning *tuning, const struct request *request,
                      const struct reply *reply) {
    struct config_state *entry = tuning->configs.all[request->entrants->index];
    map_put(&tuning->by_work, &entry->work, sizeof entry->work, entry->index);
    entry->cut_short =
        reply->status == TRIAL_TIMEOUT && request->limit_ms < tuning_timeout_s(tuning) * 1e3;
    if (entry->cut_short) {
        AUTO_FREE char *message = xprintf("cut short after %s, over %.0f times the best so far",
                                          text_of_ms(request->limit_ms).text, HOPELESS_FACTOR);
        sweep_fail(tuning, entry, TRIAL_TIMEOUT, message);
    } else if (reply->status != TRIAL_OK) {
        judgements_take_failure(tuning, entry, reply);
    } else {
        entry->trial = (struct trial){entry->trial.config,
                                      TRIAL_OK,
                                      reply->entrants->time_ms,
                                      entry->trial.compile_ms,
                                      .samples = (int)reply->entrants->samples,
                                      .pruned = reply->pruned,
                                      .disturbed = reply->disturbed,
                                      .figures = reply->entrants->figures};
        sweep_settle(tuning, entry, NULL, NULL);
    }
}
