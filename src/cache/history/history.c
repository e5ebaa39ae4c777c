#include "cache/history/history.h"

#include "base/clock.h"
#include "cache/history/history_parts.h"
#include "cache/store/layout.h"
#include "model/problem/identity.h"

#include <stdio.h>

static void read_results(struct history *history) {
    history->result_count = history->records->result_count;
    history->results = xcalloc(history->result_count, sizeof *history->results);
    for (size_t i = 0; i < history->result_count; i++) {
        const struct ledger_row *row = &history->records->results[i];
        json_t *record = ledger_json(history->ledger, row->body_text);
        const json_t *mark = json_object_get(record, "narrowed");
        history->results[i] = (struct stored_result){row, record, result_from_json(record),
                                                     json_is_true(mark), mark != NULL};
    }
}

static struct history *history_new(struct cache *cache, struct ledger *ledger,
                                   const struct shape_records *records, const struct goal *goal,
                                   const json_t *host_files) {
    static const struct shape_records no_records;
    struct history *history = xcalloc(1, sizeof *history);
    history->cache = cache;
    history->ledger = ledger_share(ledger);
    history->records = records ? records : &no_records;
    if (goal) {
        history->goal = *goal;
        history->goal.strategy = goal->strategy ? xstrdup(goal->strategy) : NULL;
        history->goal.conditions = json_share(goal->conditions);
    }
    if (history->goal.timeout_s <= 0)
        history->goal.timeout_s = DEFAULT_TIMEOUT_S;
    history->oldest_s = clock_unix_s() - history->goal.max_age_s;
    read_results(history);
    /* Where no host was asked, the files are taken to be as the latest race found them. */
    const struct stored_result *latest = history_latest_result(history, RESULTS_ALL);
    history->host_files = json_share(host_files || !latest ? host_files : latest->result.read);
    return history;
}

bool history_of_ledger(struct cache *cache, struct ledger *ledger, const struct cache_key *key,
                       const json_t *shape, const struct goal *goal, struct history **out,
                       struct error *err) {
    const struct problem *problem = key->problem;
    struct device_traits device = device_of(key->device).traits;
    const struct shape_records *records =
        identity_covers_device(problem, device.arch)
            ? ledger_find(ledger, key->device, key->toolchain, shape)
            : NULL;
    SCOPED(history) *history = history_new(cache, ledger, records, goal, key->host_files);
    history->problem = problem;
    history->shape = json_share(shape);
    if (!space_new(problem, shape, device, &history->space, err))
        return false;
    history->has_default = space_default(history->space, &history->default_config);
    struct point default_point = space_point(history->space, &history->default_config);
    history->space_digest = identity_space(problem);
    history->verdict = identity_verdict(&default_point);
    history->objective = problem->objective;
    history->streams = problem->streams;
    history_find_latest_trials(history);
    history_find_barred(history);
    history_choose_result(history);
    *out = TAKE(history);
    return true;
}

bool history_load(struct cache *cache, const struct cache_key *key, const json_t *shape,
                  const struct goal *goal, struct history **out, struct error *err) {
    AUTO_FREE char *folder = folder_of(key->problem, key->device, key->toolchain, key->tag);
    SCOPED(ledger) *ledger = NULL;
    return cache_open_ledger(cache, folder, &ledger, err) &&
           history_of_ledger(cache, ledger, key, shape, goal, out, err);
}

static struct digest digest_of_text(const char *text) {
    struct digest digest;
    snprintf(digest.hex, sizeof digest.hex, "%s", text);
    return digest;
}

/* The latest that is ok, or else the first. */
static const struct ledger_row *telling_trial(const struct history *history) {
    const struct ledger_row *trials = history->records->trials, *latest = trials;
    for (const struct ledger_row *trial = trials; trial < trials + history->records->trial_count;
         trial++)
        if (trial->status == TRIAL_OK &&
            (latest->status != TRIAL_OK || ledger_compare_age(history->ledger, trial, latest) > 0))
            latest = trial;
    return latest;
}

struct history *history_without_spec(struct cache *cache, struct ledger *ledger,
                                     const struct shape_records *records, const struct goal *goal) {
    struct history *history = history_new(cache, ledger, records, goal, NULL);
    history->shape = json_share(records->shape);
    const struct stored_result *whole = history_latest_result(history, RESULTS_WHOLE);
    const struct stored_result *latest =
        whole ? whole : history_latest_result(history, RESULTS_ALL);
    if (latest) {
        history->verdict = digest_of_text(latest->result.verdict);
        history->objective = latest->result.objective;
        history->streams = latest->result.streams;
    } else {
        struct trial_record trial = history_trial_body(history, telling_trial(history));
        history->verdict = digest_of_text(trial.verdict);
        history->objective = "time";
        history->streams = trial.figures.streams;
    }
    history_find_latest_trials(history);
    history_find_barred(history);
    if (latest)
        history->space_digest =
            digest_of_text(whole ? whole->result.space : history_best_partial_space(history));
    history_choose_result(history);
    return history;
}

void history_free(struct history *history) {
    if (!history)
        return;
    ledger_free(history->ledger);
    space_free(history->space);
    json_decref(history->shape);
    json_decref((json_t *)history->goal.conditions);
    json_decref(history->host_files);
    strings_release(&history->current_ids);
    free((char *)history->goal.strategy);
    config_set_release(&history->barred);
    free(history->latest_trials);
    free(history->results);
    free(history);
}

struct cache *history_cache(const struct history *history) {
    return history->cache;
}

const char *history_verdict(const struct history *history) {
    return history->verdict.hex;
}

const json_t *history_shape(const struct history *history) {
    return history->shape;
}
