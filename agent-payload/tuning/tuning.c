#include "tuning/tuning.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "model/problem/identity.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define PROGRESS_EVERY_MS 250.0
#define LEAST_REFERENCE_LIMIT_S 30.0

void tuning_init(struct tuning *tuning, struct job *job, size_t task, const json_t *ordered) {
    *tuning = (struct tuning){.job = job,
                              .ordered = ordered,
                              .task = task,
                              .problem = job->tasks[task].problem,
                              .best_cost = INFINITY,
                              .best_ms = INFINITY,
                              .early_trials = json_array()};
    tuning->entries.problem = tuning->problem;
    share_set(tuning, ordered);
}

json_t *tuning_event(const struct tuning *tuning, const char *name) {
    return json_pack("{ss sI}", "event", name, "tuning",
                     (json_int_t)json_get_int(tuning->ordered, "id", 0));
}

void tuning_note(const struct tuning *tuning, const char *level, const char *message) {
    json_t *event = tuning_event(tuning, "note");
    json_set_text(event, "level", level);
    json_set_text(event, "message", message);
    journal_append(tuning->job->journal, event);
}

static char *stash_dir(const struct tuning *tuning) {
    return xprintf("%s/stash/%" PRId64, tuning->job->site->job_dir,
                   json_get_int(tuning->ordered, "id", 0));
}

static void close_with(struct tuning *tuning, json_t *finish) {
    journal_append(tuning->job->journal, finish);
    tuning->state = TUNING_FINISHED;
    if (tuning->target)
        pool_cancel(tuning->job->pool, tuning->target);
    finals_forget(tuning);
    for (size_t i = 0; i < tuning->reference_count; i++)
        json_decref(tuning->references[i].program);
    free(TAKE(tuning->references));
    json_decref(TAKE(tuning->early_trials));
    json_decref(TAKE(tuning->share.to_ack));
    map_release(&tuning->by_work);
    entries_release(&tuning->entries);
    search_free(TAKE(tuning->search));
    space_free(TAKE(tuning->space));
    AUTO_FREE char *stash = stash_dir(tuning);
    fs_remove_tree(stash);
}

void tuning_finish(struct tuning *tuning, const char *end, const char *message) {
    json_t *event = tuning_event(tuning, "finish");
    json_set_text(event, "end", end);
    json_set_text(event, "message", message);
    close_with(tuning, event);
}

void tuning_fail(struct tuning *tuning, const struct error *err, const char *key) {
    json_t *event = tuning_event(tuning, "finish");
    json_set_text(event, "end", "failed");
    json_set_error(event, err);
    if (err->kind != ERROR_SPEC && err->kind != ERROR_KERNEL)
        json_set_text(event, "kind", "host");
    json_set_text(event, "key", key);
    close_with(tuning, event);
}

void tuning_fail_reference(struct tuning *tuning, struct error *err) {
    if (tuning->problem->verify.kind != REFERENCE_DEFAULT) {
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
    const json_t *toolchain = target_toolchain(tuning->target);
    if (tuning->announced || !toolchain)
        return;
    tuning->announced = true;
    bool exact = false;
    json_t *event = tuning_event(tuning, "start");
    json_set_shared(event, "toolchain", toolchain);
    double size = space_size(tuning->space, &exact);
    json_object_set_new(event, "configs", exact ? json_integer((json_int_t)size) : json_real(size));
    json_set_bool(event, "exact", exact);
    json_set_int(event, "reused", (int64_t)tuning->reused);
    journal_append(tuning->job->journal, event);
    if (target_reason(tuning->target))
        tuning_note(tuning, "notice", target_reason(tuning->target));
}

static void learn_hint(struct tuning *tuning, const json_t *record) {
    search_hint(tuning->search, record);
}

static bool read_blob(struct tuning *tuning, const char *key,
                      void (*take)(struct tuning *, const json_t *), struct error *err) {
    const char *name = json_get_text(tuning->ordered, key, "");
    if (!digest_is_valid(name))
        return true;
    AUTO_FREE char *path = path_join(tuning->job->site->blob_dir, name);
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
    return json_get_int(tuning->ordered, "trials", json_get_int(tuning->job->options, "trials", 0));
}

static bool start_search(struct tuning *tuning, struct error *err) {
    const json_t *options = tuning->job->options;
    struct search_options settings = {
        .strategy = json_get_text(options, "strategy", "auto"),
        .seed = json_get_int(options, "seed", 0),
        .trials = tuning_trial_limit(tuning),
        .budget_s = isfinite(tuning->budget.left_ms) ? budget_share_ms(&tuning->budget) / 1e3 : 0,
    };
    tuning->search = search_new(tuning->space, &settings);
    share_apply(tuning);
    if (!read_blob(tuning, "known", sweep_learn, err) ||
        !read_blob(tuning, "warm", learn_hint, err))
        return false;
    tuning->reused = tuning->entries.in_state[ENTRY_DONE];
    for (size_t i = 0; i < json_array_size(tuning->early_trials); i++)
        sweep_learn(tuning, json_array_get(tuning->early_trials, i));
    tuning->end = json_get_text(tuning->ordered, "race", NULL);
    return true;
}

static bool has_trials_left(const struct tuning *tuning) {
    int64_t trials = tuning_trial_limit(tuning);
    if (tuning->share.quota >= 0)
        return tuning->share.quota > 0;
    return !trials || (int64_t)tuning->entries.in_state[ENTRY_DONE] < trials;
}

/* The default is built first and alone: it decides the compiler and shows whether `args` fit. */
static void submit_first_builds(struct tuning *tuning, const struct config *standard) {
    struct entry *entry = tuning->standard = sweep_entry(tuning, standard);
    if (entry->state == ENTRY_IDLE && entry->in_space && share_holds(tuning, standard) &&
        !tuning->end && has_trials_left(tuning)) {
        search_claim(tuning->search, standard);
        sweep_try(tuning, entry, BUILD_ALONE | BUILD_URGENT);
    } else {
        builds_ask_lone(tuning, entry);
    }
    builds_ask_reference(tuning, standard);

    const json_t *entrants = json_object_get(tuning->ordered, "entrants");
    for (size_t i = 0; i < MIN(json_array_size(entrants), MAX_ENTRANTS / 2); i++) {
        struct config config;
        if (!config_from_json(tuning->problem, json_array_get(entrants, i), &config))
            continue;
        entry = sweep_entry(tuning, &config);
        entry->must_race = true;
        if (entry->state == ENTRY_IDLE && entry->in_space) {
            search_claim(tuning->search, &config);
            sweep_try(tuning, entry, BUILD_ALONE | BUILD_URGENT);
        }
    }
}

void tuning_begin(struct tuning *tuning, size_t stations, struct budget budget) {
    const json_t *device = json_object_get(tuning->ordered, "device");
    struct job *job = tuning->job;
    struct error err = {0};
    struct config standard;
    tuning->state = TUNING_ACTIVE;
    tuning->platform = platform_for(device);
    tuning->stations = stations;
    tuning->began_ms = clock_ms();
    tuning->budget = budget;
    if (!space_new(tuning->problem, json_object_get(tuning->ordered, "shape"),
                   device_traits_of(device), &tuning->space, &err)) {
        tuning_fail(tuning, &err, "require");
    } else if (space_why_empty(tuning->space) || !space_default(tuning->space, &standard)) {
        tuning_finish(tuning, "skipped", space_why_empty(tuning->space));
    } else if (!pool_target(job->pool, tuning->problem, job->tasks[tuning->task].root,
                            json_get_text(device, "arch", ""),
                            json_get_text(tuning->ordered, "compiler", tuning->problem->compiler),
                            &tuning->target, &err) ||
               !start_search(tuning, &err)) {
        tuning_fail(tuning, &err, NULL);
    } else {
        struct point point = space_point(tuning->space, &standard);
        tuning->verdict = identity_verdict(&point);
        if (space_refuses_default(tuning->space))
            tuning_note(tuning, "notice",
                        "`require` refuses the default config here; the first allowed one serves");
        submit_first_builds(tuning, &standard);
        tuning_announce(tuning);
    }
}

static void report_progress(struct tuning *tuning) {
    if (!tuning->announced || clock_ms() - tuning->progress_ms < PROGRESS_EVERY_MS ||
        (tuning->paused && tuning->progress_ms > 0))
        return;
    tuning->progress_ms = clock_ms();
    size_t done = 0, in_flight = entries_in_flight(&tuning->entries);
    for (size_t i = 0; i < tuning->entries.count; i++) {
        const struct entry *entry = tuning->entries.all[i];
        done += entry->state == ENTRY_DONE && entry->in_space &&
                (entry->reported || share_holds(tuning, &entry->trial.config));
    }
    double planned = tuning->end ? 0 : search_planned(tuning->search);
    if (tuning->share.quota >= 0)
        planned =
            fmin(planned, (double)done + (double)tuning->share.quota - (double)tuning->evaluated);
    json_t *event = tuning_event(tuning, "progress");
    json_set_int(event, "done", (int64_t)done);
    json_set_int(event, "planned", (int64_t)fmin(fmax(planned, (double)(done + in_flight)), 1e18));
    json_set_text(event, "phase", tuning->end && !in_flight ? "race" : "search");
    json_set_text(event, "strategy", search_strategy(tuning->search));
    json_set_bool(event, "adaptive", search_is_adaptive(tuning->search));
    journal_append(tuning->job->journal, event);
}

void tuning_step(struct tuning *tuning, bool may_compile) {
    const size_t *counts = tuning->entries.in_state;
    bool searching = !tuning->end || counts[ENTRY_COMPILING] || counts[ENTRY_READY];
    if (searching && !text_equal(tuning->end, "budget") && budget_stops_search(tuning))
        sweep_stop(tuning, "budget");
    if (!counts[ENTRY_RUNNING] && !tuning->finals.count && budget_allows_no_winner(tuning)) {
        budget_give_up(tuning);
        return;
    }
    if (may_compile)
        sweep_feed(tuning);
    share_acknowledge(tuning);
    report_progress(tuning);
    /* A share that was taken away ends even while nothing may compile. */
    bool may_end = tuning->standard_built || (tuning->paused && tuning->share.given);
    if (tuning->end && may_end && !entries_in_flight(&tuning->entries))
        finals_step(tuning);
}

double tuning_timeout_s(const struct tuning *tuning) {
    double given_s = json_get_real(tuning->job->options, "timeout_s", 0);
    return given_s > 0 ? given_s : DEFAULT_TIMEOUT_S;
}

json_t *tuning_request(const struct tuning *tuning, const char *op) {
    double limit_s = tuning_timeout_s(tuning);
    /* A reference is often naive, and so far slower than any config. */
    double reference_limit_s = tuning->problem->verify.kind == REFERENCE_DEFAULT
                                   ? limit_s
                                   : fmax(10 * limit_s, LEAST_REFERENCE_LIMIT_S);
    AUTO_FREE char *stash = stash_dir(tuning);
    json_t *request =
        json_pack("{ss sI sI sf sf}", "op", op, "task", (json_int_t)tuning->task, "tuning",
                  (json_int_t)json_get_int(tuning->ordered, "id", 0), "limit_ms", limit_s * 1e3,
                  "reference_limit_ms", reference_limit_s * 1e3);
    json_set_text(request, "stash", stash);
    json_set_real(request, "max_load", sharing_max_load(tuning->job->policy));
    json_set_shared(request, "shape", json_object_get(tuning->ordered, "shape"));
    json_set_shared(request, "device", json_object_get(tuning->ordered, "device"));
    return request;
}

json_t *tuning_prepare_request(const struct tuning *tuning) {
    json_t *request = tuning_request(tuning, "prepare");
    json_object_set_new(
        request, "entry",
        json_pack("{so}", "config",
                  config_to_json(tuning->problem, &tuning->standard->trial.config)));
    return request;
}

bool tuning_has_work(const struct tuning *tuning) {
    for (size_t i = 0; tuning->standard_built && i < tuning->entries.ready_count; i++)
        if (builds_complete(tuning, tuning->entries.ready[i]))
            return true;
    return finals_ready(tuning);
}

json_t *tuning_next_request(struct tuning *tuning) {
    if (!tuning_has_work(tuning))
        return NULL;
    return finals_ready(tuning) ? finals_request(tuning) : sweep_next_request(tuning);
}

void tuning_take_back(struct tuning *tuning, const json_t *request) {
    const char *op = json_get_text(request, "op", "");
    if (text_equal(op, "race"))
        tuning->finals.running = false;
    else if (text_equal(op, "trial"))
        sweep_take_back(tuning, request);
}

void tuning_excuse(struct tuning *tuning, double waited_ms) {
    tuning->began_ms += waited_ms;
    tuning->first_trial_ms += waited_ms;
}

void tuning_take_outcome(struct tuning *tuning, const struct outcome *outcome) {
    const char *op = json_get_text(outcome->request, "op", "");
    struct error err = outcome->error;
    if (json_get_bool(outcome->reply, "disturbed") && !tuning->job->warned_of_foreign_work) {
        tuning->job->warned_of_foreign_work = true;
        tuning_note(tuning, "warning",
                    "another process is using the GPU and has outlasted tunectl_patience; "
                    "times taken beside it will not be reused");
    }
    if (text_equal(op, "prepare")) {
        if (outcome->status != TRIAL_OK)
            tuning_fail(tuning, &err, "args");
    } else if (outcome->stage == STAGE_REFERENCE && outcome->status != TRIAL_HOST_FAULT) {
        err.kind = ERROR_KERNEL;
        tuning_fail_reference(tuning, &err);
    } else if (text_equal(op, "race")) {
        finals_take_outcome(tuning, outcome);
    } else {
        sweep_take_outcome(tuning, outcome);
    }
}
