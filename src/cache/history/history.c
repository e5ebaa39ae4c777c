#include "cache/history/history.h"

#include "base/clock.h"
#include "cache/history/history_parts.h"
#include "cache/history/narrowing.h"
#include "cache/store/layout.h"
#include "cache/store/record.h"
#include "model/problem/identity.h"
#include "protocol/host_files.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct sheet empty_sheet;

/* The two are in the ledger's order, which cannot know that a time has yet to come. Within a stream
 * the sequence decides, since a host's clock may be set back. */
bool history_entry_replaces(const struct entry *later, const struct entry *earlier) {
    if (later->stream_text == earlier->stream_text)
        return later->seq > earlier->seq;
    return !clock_is_future(later->at) || clock_is_future(earlier->at);
}

bool history_is_young(const struct history *history, double at_s) {
    return history->goal.max_age_s <= 0 || (at_s >= history->oldest_s && !clock_is_future(at_s));
}

const struct entry *history_latest_result(const struct history *history) {
    const struct entry *latest = NULL;
    for (size_t i = 0; i < history->sheet->result_count; i++)
        if (!latest || history_entry_replaces(&history->sheet->results[i], latest))
            latest = &history->sheet->results[i];
    return latest;
}

bool history_has_files_of(const struct history *history, const json_t *record) {
    return host_files_agree(json_object_get(record, "read"), history->host_files);
}

/* Where no host was asked, the files are taken to be as the latest race found them. */
static void assume_host_files(struct history *history) {
    const struct entry *latest = history->host_files ? NULL : history_latest_result(history);
    if (latest)
        history->host_files =
            json_share(json_object_get(ledger_json(history->ledger, latest->body_text), "read"));
}

static bool is_last_of_config(const struct history *history, size_t index) {
    const struct entry *trial = &history->sheet->trials[index];
    return index + 1 == history->sheet->trial_count ||
           !ledger_same_config(history->ledger, trial, trial + 1);
}

static bool still_counts(const struct history *history, const json_t *body) {
    double timeout_s = history->goal.timeout_s > 0 ? history->goal.timeout_s : DEFAULT_TIMEOUT_S;
    struct trial_record trial = trial_record_from_json(body);
    return trial_record_is_reusable(&trial, history->verdict.hex, timeout_s) &&
           history_has_files_of(history, body) &&
           (!history->problem || trial_record_serves(&trial, history->problem));
}

static void gather_words(struct history *history) {
    const struct ledger *ledger = history->ledger;
    enum { UNJUDGED, COUNTS, OUTDATED };
    AUTO_FREE char *judged = xcalloc(ledger->texts.count, 1);
    assume_host_files(history);
    history->words = xcalloc(history->sheet->trial_count, sizeof *history->words);
    for (size_t i = 0; i < history->sheet->trial_count; i++) {
        const struct entry *trial = &history->sheet->trials[i];
        history->has_doubts |= trial->doubtful && is_last_of_config(history, i);
        char *judgement = &judged[trial->body_text];
        if (*judgement == UNJUDGED)
            *judgement =
                still_counts(history, ledger_json(ledger, trial->body_text)) ? COUNTS : OUTDATED;
        if (*judgement == OUTDATED)
            continue;
        const struct entry **next = history->words + history->word_count;
        if (!history->word_count || !ledger_same_config(ledger, next[-1], trial))
            history->words[history->word_count++] = trial;
        else if (history_entry_replaces(trial, next[-1]))
            next[-1] = trial;
    }
}

static struct history *history_new(struct cache *cache, struct ledger *ledger,
                                   const struct sheet *sheet) {
    struct history *history = xcalloc(1, sizeof *history);
    history->cache = cache;
    history->ledger = ledger_share(ledger);
    history->sheet = sheet ? sheet : &empty_sheet;
    history->oldest_s = -INFINITY;
    return history;
}

static void set_goal(struct history *history, const struct goal *goal) {
    history->goal = *goal;
    history->goal.strategy = goal->strategy ? xstrdup(goal->strategy) : NULL;
    history->goal.conditions = json_share(goal->conditions);
    if (goal->max_age_s > 0)
        history->oldest_s = clock_unix_s() - goal->max_age_s;
}

static bool set_spec(struct history *history, const struct cache_key *key, const json_t *shape,
                     struct error *err) {
    history->problem = key->problem;
    history->shape = json_share(shape);
    history->host_files = json_share(key->host_files);
    if (!space_new(key->problem, shape, device_of(key->device).traits, &history->space, err))
        return false;
    history->has_default = space_default(history->space, &history->default_config);
    struct point standard = space_point(history->space, &history->default_config);
    history->space_digest = identity_space(key->problem);
    history->verdict = identity_verdict(&standard);
    history->objective = key->problem->objective;
    history->streams = key->problem->streams;
    return true;
}

bool history_of_ledger(struct cache *cache, struct ledger *ledger, const struct cache_key *key,
                       const json_t *shape, const struct goal *goal, struct history **out,
                       struct error *err) {
    bool is_covered = identity_covers_device(key->problem, device_of(key->device).traits.arch);
    SCOPED(history) *history = history_new(
        cache, ledger, is_covered ? ledger_find(ledger, key->device, key->toolchain, shape) : NULL);
    if (goal)
        set_goal(history, goal);
    if (!set_spec(history, key, shape, err))
        return false;
    gather_words(history);
    history_choose_result(history);
    *out = TAKE(history);
    return true;
}

bool history_load(struct cache *cache, const struct cache_key *key, const json_t *shape,
                  const struct goal *goal, struct history **out, struct error *err) {
    AUTO_FREE char *folder = folder_of(key->problem, key->device, key->toolchain, key->tag);
    SCOPED(ledger) *ledger = NULL;
    return ledger_open(cache, folder, &ledger, err) &&
           history_of_ledger(cache, ledger, key, shape, goal, out, err);
}

static void copy_digest(struct digest *into, const json_t *record, const char *key) {
    snprintf(into->hex, sizeof into->hex, "%s", json_get_text(record, key, ""));
}

static const struct entry *latest_ok_trial(const struct history *history) {
    const struct entry *latest = NULL;
    for (size_t i = 0; i < history->sheet->trial_count; i++) {
        const struct entry *trial = &history->sheet->trials[i];
        if (trial->status == TRIAL_OK &&
            (!latest || ledger_compare_age(history->ledger, trial, latest) > 0))
            latest = trial;
    }
    return latest;
}

struct history *history_without_spec(struct cache *cache, struct ledger *ledger,
                                     const struct sheet *sheet, const struct goal *goal) {
    struct history *history = history_new(cache, ledger, sheet);
    if (goal)
        set_goal(history, goal);
    const struct entry *whole = narrowing_latest_whole(history), *latest = whole;
    if (!latest)
        latest = sheet->result_count ? history_latest_result(history) : latest_ok_trial(history);
    if (!latest && sheet->trial_count)
        latest = sheet->trials;
    const json_t *record = latest ? ledger_json(ledger, latest->body_text) : NULL;
    copy_digest(&history->space_digest, record, "space");
    copy_digest(&history->verdict, record, "verdict");
    history->objective = json_get_text(record, "objective", "time");
    history->streams = json_get_int(record, "streams", 0);
    gather_words(history);
    if (sheet->result_count && !whole)
        narrowing_choose_part(history);
    history_choose_result(history);
    return history;
}

void history_free(struct history *history) {
    if (!history)
        return;
    ledger_free(history->ledger);
    space_free(history->space);
    json_decref(history->shape);
    json_decref(history->result_ids);
    json_decref((json_t *)history->goal.conditions);
    json_decref(history->host_files);
    free((char *)history->goal.strategy);
    free(history->words);
    free(history);
}

bool history_permits(const struct history *history, const json_t *config, struct config *out) {
    return !history->problem ||
           (config_from_json(history->problem, config, out) && space_contains(history->space, out));
}

bool history_admits(const struct history *history, const json_t *config, struct config *out) {
    if (!history->problem)
        return true;
    return config_from_json(history->problem, config, out) &&
           (space_contains(history->space, out) ||
            (history->has_default && memcmp(out, &history->default_config, sizeof *out) == 0));
}

static bool has_config(const struct ledger *ledger, const struct entry *trial, const json_t *config,
                       char *known) {
    enum { UNKNOWN, SHARED, FOREIGN };
    for (size_t i = 0; i < trial->config_size; i++) {
        uint32_t text = ledger->assignments[trial->config + i];
        if (known[text] == UNKNOWN) {
            const json_t *pair = ledger_json(ledger, text);
            const char *name = json_string_value(json_array_get(pair, 0));
            known[text] = json_equal(json_object_get(config, name), json_array_get(pair, 1))
                              ? SHARED
                              : FOREIGN;
        }
        if (known[text] == FOREIGN)
            return false;
    }
    return trial->config_size == json_object_size(config);
}

const struct entry *history_word_on(const struct history *history, const json_t *config) {
    AUTO_FREE char *known = xcalloc(history->ledger->texts.count, 1);
    for (size_t i = 0; i < history->word_count; i++)
        if (has_config(history->ledger, history->words[i], config, known))
            return history->words[i];
    return NULL;
}

typedef bool config_test(const struct history *history, const json_t *config, struct config *out);

static bool trial_passes(const struct history *history, const struct entry *trial,
                         config_test *test) {
    AUTO_JSON json_t *json = ledger_config(history->ledger, trial);
    struct config config;
    return test(history, json, &config);
}

size_t history_reusable_count(const struct history *history) {
    size_t count = 0;
    for (size_t i = 0; i < history->word_count; i++)
        count += history_is_young(history, history->words[i]->at) &&
                 trial_passes(history, history->words[i], history_permits);
    return count;
}

void history_count_ages(const struct history *history, size_t *fresh, size_t *expired) {
    *fresh = *expired = 0;
    for (size_t i = 0; i < history->word_count; i++)
        if (trial_passes(history, history->words[i], history_admits))
            ++*(history_is_young(history, history->words[i]->at) ? fresh : expired);
}

json_t *history_result_ids(const struct history *history) {
    return json_copy(history->result_ids);
}

double history_not_before(const struct history *history) {
    const double step_s = 0.001; /* one that survives being written */
    const struct sheet *sheet = history->sheet;
    double latest_s = sheet->result_count ? sheet->results[sheet->result_count - 1].place_s : 0;
    for (size_t i = 0; i < sheet->trial_count; i++)
        latest_s = fmax(latest_s, sheet->trials[i].place_s);
    return latest_s + step_s;
}

struct event_walk {
    struct record_reader reader;
    trial_visitor *visit;
    void *context;
};

static bool take_event(void *context, const struct entry *entry, const char *line, size_t length) {
    struct event_walk *walk = context;
    (void)entry;
    if (!record_reader_split(&walk->reader, line, length))
        return true;
    AUTO_JSON json_t *trial = record_reader_event(&walk->reader);
    return !trial || walk->visit(walk->context, trial);
}

bool history_visit_trials(const struct history *history, trial_visitor *visit, void *context,
                          struct error *err) {
    AUTO_FREE const struct entry **wanted = xcalloc(history->word_count, sizeof *wanted);
    size_t count = 0;
    for (size_t i = 0; i < history->word_count; i++)
        if (history_is_young(history, history->words[i]->at) &&
            trial_passes(history, history->words[i], history_admits))
            wanted[count++] = history->words[i];
    struct event_walk walk = {.visit = visit, .context = context};
    bool whole = ledger_visit(history->ledger, wanted, count, take_event, &walk, err);
    record_reader_release(&walk.reader);
    return whole;
}
