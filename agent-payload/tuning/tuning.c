#include "tuning/tuning_parts.h"

#include "base/fs.h"
#include "model/problem/identity.h"

#include <math.h>
#include <stdio.h>

#define PROGRESS_EVERY_MS 250.0
#define LEAST_REFERENCE_LIMIT_S 30.0

struct tuning *tuning_new(struct order_context *context, size_t task, const struct problem *problem,
                          const struct ordered_tuning *ordered) {
    struct tuning *tuning = xmalloc(sizeof *tuning);
    *tuning = (struct tuning){context,
                              ordered,
                              problem,
                              task,
                              .configs.problem = problem,
                              .best_cost = INFINITY,
                              .best_ms = INFINITY,
                              .early_trials = json_array()};
    share_set(tuning, &ordered->allotment);
    return tuning;
}

void tuning_trim(struct tuning *tuning) {
    finals_forget(tuning);
    for (; tuning->reference_count; tuning->reference_count--)
        binary_free(tuning->references[tuning->reference_count - 1].binary);
    free(TAKE(tuning->references));
    free(TAKE(tuning->batch.configs));
    json_decref(TAKE(tuning->early_trials));
    share_release(&tuning->allotment.share);
    map_release(&tuning->by_work);
    config_states_release(&tuning->configs);
    search_free(TAKE(tuning->search));
    space_free(TAKE(tuning->space));
}

void tuning_free(struct tuning *tuning) {
    if (tuning)
        tuning_trim(tuning);
    free(tuning);
}

void tuning_annotate(struct tuning *tuning, const json_t *of_trials, const json_t *of_result) {
    tuning->trial_annotations = of_trials;
    tuning->result_annotations = of_result;
}

bool tuning_is_waiting(const struct tuning *tuning) {
    return tuning->state == TUNING_WAITING;
}

bool tuning_is_active(const struct tuning *tuning) {
    return tuning->state == TUNING_ACTIVE;
}

struct tuning_counts tuning_counts(const struct tuning *tuning) {
    return (struct tuning_counts){tuning->evaluated, tuning->configs.in_stage[CONFIG_COMPILING],
                                  config_states_in_flight(&tuning->configs)};
}

void tuning_emit(const struct tuning *tuning, struct event event) {
    event.tuning = tuning->ordered->id;
    tuning->context->emit(tuning->context->listener, &event);
}

void tuning_note(const struct tuning *tuning, enum note_level level, const char *message) {
    tuning_emit(tuning, (struct event){EVENT_NOTE, .note = {level, message}});
}

static void close_with(struct tuning *tuning, struct finish finish) {
    if (tuning->state == TUNING_FINISHED)
        return;
    tuning_emit(tuning, (struct event){EVENT_FINISH, .finish = finish});
    tuning->state = TUNING_FINISHED;
    tuning->end = finish.end;
    if (tuning->builder)
        tuning->builder->ops->cancel(tuning->builder);
}

void tuning_finish(struct tuning *tuning, enum search_end end, const char *message) {
    close_with(tuning, finish_of(end, message));
}

void tuning_fail(struct tuning *tuning, const struct error *err, const char *key) {
    close_with(tuning, finish_of_error(err, key));
}

void tuning_fail_reference(struct tuning *tuning, struct error *err) {
    if (!problem_default_is_reference(tuning->problem)) {
        error_wrap(err, "the reference failed");
    } else {
        error_wrap(err, "the default config, which is the reference, failed");
        if (!err->hint[0])
            error_hint(err,
                       "name a config that works under `default`, or a reference under `verify`");
    }
    tuning_fail(tuning, err, "verify");
}

void tuning_announce(struct tuning *tuning) {
    if (tuning->announced || !tuning->builder->toolchain)
        return;
    tuning->announced = true;
    struct event_start start = {tuning->builder->toolchain, .reused = (int64_t)tuning->reused};
    start.configs = space_size(tuning->space, &start.exact);
    tuning_emit(tuning, (struct event){EVENT_START, .start = start});
    if (tuning->builder->reason)
        tuning_note(tuning, NOTE_NOTICE, tuning->builder->reason);
}

static void learn_hint(struct tuning *tuning, const json_t *record) {
    search_hint(tuning->search, record);
}

static bool read_blob(struct tuning *tuning, const char *name,
                      void (*take)(struct tuning *, const json_t *), struct error *err) {
    if (!name || !digest_is_valid(name))
        return true;
    AUTO_FREE char *path = path_join(tuning->context->blob_dir, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return error_errno(err, "cannot read the cache's trials from '%s'", path);
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        AUTO_JSON json_t *record = json_loads(line, 0, NULL);
        if (record)
            take(tuning, record);
    }
    fclose(file);
    return true;
}

int64_t tuning_trial_limit(const struct tuning *tuning) {
    return tuning->ordered->trials ? tuning->ordered->trials : tuning->context->options.trials;
}

static bool open_search(struct tuning *tuning, struct error *err) {
    const struct options *options = &tuning->context->options;
    const struct budget *budget = &tuning->start.budget;
    struct search_options settings = {
        .strategy = options->strategy ? options->strategy : "auto",
        .seed = options->seed,
        .trials = tuning_trial_limit(tuning),
        .budget_s = isfinite(budget->left_ms) ? budget_share_ms(budget) / 1e3 : 0,
    };
    tuning->search = search_new(tuning->space, &settings);
    share_apply(tuning);
    if (!read_blob(tuning, tuning->ordered->known, sweep_learn, err) ||
        !read_blob(tuning, tuning->ordered->warm, learn_hint, err))
        return false;
    tuning->reused = tuning->configs.in_stage[CONFIG_DONE];
    for (size_t i = 0; i < json_array_size(tuning->early_trials); i++)
        sweep_learn(tuning, json_array_get(tuning->early_trials, i));
    tuning->end = tuning->ordered->race;
    return true;
}

static bool has_trials_left(const struct tuning *tuning) {
    int64_t trials = tuning_trial_limit(tuning);
    if (tuning->allotment.quota != NO_QUOTA)
        return tuning->allotment.quota > 0;
    return !trials || (int64_t)tuning->configs.in_stage[CONFIG_DONE] < trials;
}

static void try_first(struct tuning *tuning, struct config_state *entry) {
    search_claim(tuning->search, &entry->trial.config);
    sweep_try(tuning, entry, BUILD_ALONE | BUILD_URGENT);
}

/* The default is built first and alone: it decides the compiler and shows whether `args` fit. */
static void submit_first_builds(struct tuning *tuning) {
    struct config_state *entry = tuning->default_entry = sweep_state_of(tuning, &tuning->reference);
    if (entry->stage == CONFIG_IDLE && entry->in_space &&
        share_holds(tuning, &entry->trial.config) && !tuning->end && has_trials_left(tuning))
        try_first(tuning, entry);
    else
        builds_ask_lone(tuning, entry);
    builds_skip_failed_references(tuning);
    judgements_adopt_reference(tuning);
    builds_ask_reference(tuning, &entry->trial.config);

    size_t at = 0;
    json_t *once_wrong = NULL;
    json_array_foreach (tuning->ordered->rejudge, at, once_wrong) {
        struct config config;
        if (!config_from_json(tuning->problem, once_wrong, &config))
            continue;
        entry = sweep_state_of(tuning, &config);
        if (entry->stage != CONFIG_IDLE || !entry->in_space || !share_holds(tuning, &config))
            continue;
        search_claim(tuning->search, &config);
        sweep_try(tuning, entry, 0);
    }

    const json_t *entrants = tuning->ordered->entrants;
    for (size_t i = 0; i < MIN(json_array_size(entrants), MAX_ENTRANTS / 2); i++) {
        struct config config;
        if (!config_from_json(tuning->problem, json_array_get(entrants, i), &config))
            continue;
        entry = sweep_state_of(tuning, &config);
        entry->must_race = true;
        if (entry->stage == CONFIG_IDLE && entry->in_space)
            try_first(tuning, entry);
    }
}

bool tuning_begin(struct tuning *tuning, const struct tuning_start *start) {
    struct error err = {0};
    tuning->state = TUNING_ACTIVE;
    tuning->start = *start;
    tuning->began_ms = now_ms_of(tuning);
    if (!space_new(tuning->problem, tuning->ordered->shape, tuning->ordered->device.traits,
                   &tuning->space, &err))
        tuning_fail(tuning, &err, "require");
    else if (space_why_empty(tuning->space) || !space_default(tuning->space, &tuning->reference))
        tuning_finish(tuning, END_SKIPPED, space_why_empty(tuning->space));
    return tuning_is_active(tuning);
}

void tuning_start_search(struct tuning *tuning, struct builder *builder) {
    struct error err = {0};
    tuning->builder = builder;
    if (!open_search(tuning, &err)) {
        tuning_fail(tuning, &err, NULL);
        return;
    }
    struct point point = space_point(tuning->space, &tuning->reference);
    tuning->verdict = identity_verdict(&point);
    if (space_refuses_default(tuning->space))
        tuning_note(tuning, NOTE_NOTICE,
                    "`require` refuses the default config here; the first allowed one serves");
    submit_first_builds(tuning);
    tuning_announce(tuning);
}

static void report_progress(struct tuning *tuning) {
    if (!tuning->announced || now_ms_of(tuning) - tuning->progress_ms < PROGRESS_EVERY_MS ||
        (tuning->paused && tuning->progress_ms > 0))
        return;
    tuning->progress_ms = now_ms_of(tuning);
    size_t done = 0, in_flight = config_states_in_flight(&tuning->configs);
    for (size_t i = 0; i < tuning->configs.count; i++) {
        const struct config_state *entry = tuning->configs.all[i];
        done += entry->stage == CONFIG_DONE && entry->in_space &&
                (entry->reported || share_holds(tuning, &entry->trial.config));
    }
    double planned = tuning->end ? 0 : search_planned(tuning->search);
    if (tuning->allotment.quota != NO_QUOTA)
        planned = fmin(planned,
                       (double)done + (double)tuning->allotment.quota - (double)tuning->evaluated);
    struct event_progress progress = {
        .done = (int64_t)done,
        .planned = (int64_t)fmin(fmax(planned, (double)(done + in_flight)), 1e18),
        .phase = tuning->end && !in_flight ? TUNING_RACES : TUNING_SEARCHES,
        .strategy = search_strategy(tuning->search),
        .adaptive = search_is_adaptive(tuning->search),
    };
    tuning_emit(tuning, (struct event){EVENT_PROGRESS, .progress = progress});
}

void tuning_step(struct tuning *tuning, bool may_compile) {
    const size_t *counts = tuning->configs.in_stage;
    bool searching = !tuning->end || counts[CONFIG_COMPILING] || counts[CONFIG_READY];
    if (searching && tuning->end != END_BUDGET && budget_stops_search(tuning))
        sweep_stop(tuning, END_BUDGET);
    if (!counts[CONFIG_RUNNING] && !tuning->finals.count && budget_allows_no_winner(tuning)) {
        tuning_give_up(tuning);
        return;
    }
    if (may_compile)
        (tuning->problem->kind->searches_itself ? batch_feed : sweep_feed)(tuning);
    share_acknowledge(tuning);
    report_progress(tuning);
    /* A share that was taken away ends even while nothing may compile. */
    bool may_end = tuning->default_built || (tuning->paused && tuning->allotment.is_shared);
    if (tuning->end && may_end && !config_states_in_flight(&tuning->configs))
        finals_step(tuning);
}

void tuning_excuse(struct tuning *tuning, double waited_ms) {
    tuning->paused = waited_ms > 0;
    tuning->began_ms += waited_ms;
    tuning->first_trial_ms += waited_ms;
}

double tuning_timeout_s(const struct tuning *tuning) {
    double given_s = tuning->context->options.timeout_s;
    return given_s > 0 ? given_s : DEFAULT_TIMEOUT_S;
}

struct request tuning_request(const struct tuning *tuning, enum request_op op) {
    double limit_s = tuning_timeout_s(tuning);
    /* A reference is often naive, and so far slower than any config. */
    bool is_a_config = problem_default_is_reference(tuning->problem) || tuning->problem->rows.count;
    return (struct request){
        .op = op,
        .task = (int64_t)tuning->task,
        .tuning = tuning->ordered->id,
        .shape = tuning->ordered->shape,
        .device = tuning->ordered->device.description,
        .limit_ms = limit_s * 1e3,
        .reference_limit_ms =
            (is_a_config ? limit_s : fmax(10 * limit_s, LEAST_REFERENCE_LIMIT_S)) * 1e3,
        .unusable_inputs = tuning->unusable_inputs,
        .max_load = 1,
        .best_ms = INFINITY};
}

struct request tuning_prepare_request(const struct tuning *tuning) {
    struct request request = tuning_request(tuning, OP_PREPARE);
    request.entrants[request.count++].config =
        config_to_json(tuning->problem, &tuning->default_entry->trial.config);
    return request;
}

bool tuning_has_work(const struct tuning *tuning) {
    for (size_t i = 0; tuning->default_built && i < tuning->configs.ready_count; i++)
        if (builds_complete(tuning, tuning->configs.ready[i]))
            return true;
    return finals_ready(tuning);
}

bool tuning_next_request(struct tuning *tuning, struct request *out) {
    if (!finals_ready(tuning))
        return tuning_has_work(tuning) && sweep_next_request(tuning, out);
    *out = finals_request(tuning);
    return true;
}

void tuning_take_back(struct tuning *tuning, const struct request *request) {
    if (request->op == OP_RACE || request->op == OP_AUDIT)
        tuning->finals.running = false;
    else if (request->op == OP_TRIAL)
        sweep_take_back(tuning, request);
}

/* Another device may have met the same failure already, and moved the reference on. */
static void pass_over_reference(struct tuning *tuning, const struct request *request,
                                const struct reply *reply) {
    AUTO_JSON json_t *reference = config_to_json(tuning->problem, &tuning->reference);
    struct config_state *entry = sweep_state_of(tuning, &tuning->reference);
    tuning_take_back(tuning, request);
    if (!json_equal(reference, request->entrants->reference))
        return;
    bool is_reported = entry->stage == CONFIG_DONE && entry->trial.status == reply->status;
    if (entry->stage != CONFIG_RUNNING && !is_reported)
        sweep_fail(tuning, entry, reply->status, reply->error.message);
    if (++tuning->reference_row < tuning->problem->rows.count) {
        builds_skip_failed_references(tuning);
        builds_ask_reference(tuning, &tuning->reference);
        return;
    }
    struct error err = reply->error;
    err.kind = ERROR_KERNEL;
    error_format_context(&err, "no config can serve as the reference; the last one tried gave %s",
                         trial_status_name(reply->status));
    tuning_fail(tuning, &err, NULL);
}

void tuning_take_reply(struct tuning *tuning, const struct request *request,
                       const struct reply *reply) {
    struct error err = reply->error;
    bool blames_reference = reply->status != TRIAL_OK && reply->status != TRIAL_HOST_FAULT &&
                            reply->stage == STAGE_REFERENCE && reply->check != AUDIT_NEARBY;
    if (reply->disturbed && !tuning->context->warned_of_foreign_work) {
        tuning->context->warned_of_foreign_work = true;
        tuning_note(tuning, NOTE_WARNING,
                    "another process is using the GPU and has outlasted tunectl_patience; "
                    "times taken beside it will not be reused");
    }
    if (request->op == OP_PREPARE) {
        if (reply->status != TRIAL_OK)
            tuning_fail(tuning, &err, "args");
    } else if (judgements_take_reply(tuning, request, reply)) {
        tuning_take_back(tuning, request);
    } else if (blames_reference && tuning->problem->rows.count) {
        pass_over_reference(tuning, request, reply);
    } else if (blames_reference) {
        err.kind = ERROR_KERNEL;
        tuning_fail_reference(tuning, &err);
    } else if (request->op != OP_TRIAL) {
        finals_take_reply(tuning, request, reply);
    } else {
        sweep_take_reply(tuning, request, reply);
    }
}

enum tuning_choice tuning_choice(const struct tuning *tuning, struct config *out) {
    const struct finals *finals = &tuning->finals;
    const struct config_state *best = finals->reply ? finals->entrants[finals->reply->winner]
                                                    : config_states_best(&tuning->configs);
    if (best) {
        *out = best->trial.config;
        return CHOICE_WORKS;
    }
    if (tuning->default_entry && (tuning->allotment.is_shared || tuning->end == END_UNREACHED)) {
        *out = tuning->default_entry->trial.config;
        return CHOICE_UNTRIED;
    }
    for (size_t i = 0; i < tuning->configs.count; i++) {
        *out = tuning->configs.all[i]->trial.config;
        if (tuning->configs.all[i]->trial.status == TRIAL_TIMEOUT)
            return CHOICE_SLOW;
    }
    return CHOICE_NONE;
}

void tuning_visit_times(const struct tuning *tuning,
                        void (*visit)(void *context, const struct config *config, double time_ms),
                        void *context) {
    const struct finals *finals = &tuning->finals;
    for (size_t i = 0; i < tuning->configs.count; i++) {
        const struct config_state *entry = tuning->configs.all[i];
        double time_ms = entry->trial.time_ms;
        for (size_t k = 0; finals->reply && k < finals->count; k++)
            time_ms = finals->entrants[k] == entry ? finals->reply->entrants[k].time_ms : time_ms;
        if (config_has_time(entry))
            visit(context, &entry->trial.config, time_ms);
    }
}
