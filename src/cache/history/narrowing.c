#include "cache/history/narrowing.h"

#include "base/fs.h"
#include "base/text.h"
#include "cache/history/history_parts.h"

#include <stdio.h>
#include <unistd.h>

static json_t *result_of(const struct history *history, const struct entry *entry) {
    return ledger_json(history->ledger, entry->body_text);
}

static const json_t *default_of(const json_t *result) {
    return json_object_get(json_object_get(result, "default"), "config");
}

static bool has_finalist(const json_t *result, const json_t *config) {
    const json_t *finalists = json_object_get(result, "finalists");
    for (size_t i = 0; i < json_array_size(finalists); i++)
        if (json_equal(json_object_get(json_array_get(finalists, i), "config"), config))
            return true;
    return false;
}

static bool is_marked(const struct history *history, const json_t *result) {
    (void)history;
    return json_get_bool(result, "narrowed");
}

/* A result without the mark may still show it. The default always races, but is a finalist only if
 * it is in the space. An edit that takes it out of the lists changes the default; --param does not.
 */
static bool is_narrowed(const struct history *history, const json_t *result) {
    const json_t *standard = default_of(result);
    if (json_object_get(result, "narrowed") || !standard || has_finalist(result, standard))
        return is_marked(history, result);
    for (size_t i = 0; i < history->sheet->result_count; i++) {
        const json_t *other = result_of(history, &history->sheet->results[i]);
        if (json_equal(default_of(other), standard) && has_finalist(other, standard))
            return true;
    }
    return false;
}

typedef bool result_test(const struct history *history, const json_t *result);

static const struct entry *latest_unless(const struct history *history, result_test *is_out) {
    const struct entry *latest = NULL;
    for (size_t i = 0; i < history->sheet->result_count; i++) {
        const struct entry *entry = &history->sheet->results[i];
        if (!is_out(history, result_of(history, entry)) &&
            (!latest || history_entry_replaces(entry, latest)))
            latest = entry;
    }
    return latest;
}

const struct entry *narrowing_latest_whole(const struct history *history) {
    return latest_unless(history, is_narrowed);
}

static json_t *fastest_config(const struct history *history) {
    const struct entry *fastest = NULL;
    for (size_t i = 0; i < history->word_count; i++) {
        const struct entry *trial = history->words[i];
        if (trial->status == TRIAL_OK && !trial->pruned &&
            (!fastest || trial->time_ms < fastest->time_ms ||
             (trial->time_ms == fastest->time_ms &&
              ledger_compare_age(history->ledger, trial, fastest) < 0)))
            fastest = trial;
    }
    return fastest ? ledger_config(history->ledger, fastest) : NULL;
}

static bool has_objective_of(const struct history *history, const json_t *result) {
    return text_equal(json_get_text(result, "objective", "time"), history->objective) &&
           json_get_int(result, "streams", 0) == history->streams;
}

/* Only a spec can rank trials by another objective than time, so there the widest search stands. */
void narrowing_choose_part(struct history *history) {
    AUTO_JSON json_t *fastest =
        text_equal(history->objective, "time") ? fastest_config(history) : NULL;
    const char *space = "";
    int64_t most_trials = 0;
    for (size_t i = 0; i < history->sheet->result_count; i++) {
        const json_t *result = result_of(history, &history->sheet->results[i]);
        int64_t trials = json_get_int(json_object_get(result, "effort"), "trials", 0);
        if (trials >= most_trials && has_objective_of(history, result) &&
            text_equal(json_get_text(result, "verdict", ""), history->verdict.hex) &&
            (!fastest || has_finalist(result, fastest))) {
            space = json_get_text(result, "space", "");
            most_trials = trials;
        }
    }
    snprintf(history->space_digest.hex, sizeof history->space_digest.hex, "%s", space);
}

/* It goes by the mark alone, so that a cache.json which was written without the mark is mended. */
static bool is_behind_other_result(const struct history *history) {
    const struct entry *latest = latest_unless(history, is_marked);
    const json_t *shown = latest ? result_of(history, latest) : NULL;
    return !shown || !history_has_files_of(history, shown) ||
           (has_objective_of(history, shown) &&
            !text_equal(json_get_text(shown, "space", ""), history->space_digest.hex));
}

static double result_place_s(const struct history *history) {
    return MAX(json_get_real(history->result, "at", 0),
               json_get_real(history->result, "not_before", 0));
}

bool narrowing_hides_result(const struct history *history, const struct cache_key *key) {
    return history->result && !history->problem->narrowed &&
           (is_behind_other_result(history) ||
            cache_rival_result_s(history->cache, key, history->shape) > result_place_s(history));
}

void narrowing_restate(const struct history *history, const struct cache_key *key,
                       const char *stream) {
    if (!narrowing_hides_result(history, key))
        return;
    AUTO_FREE char *folder = path_join(history->ledger->root, history->ledger->folder);
    AUTO_JSON json_t *record = json_copy(history->result);
    json_set_text(record, "stream", stream);
    json_set_real(record, "not_before",
                  MAX(history_not_before(history),
                      cache_rival_result_s(history->cache, key, history->shape) + 1e-3));
    json_object_set_new(record, "supersedes", history_result_ids(history));
    json_object_del(record, "entrants"); /* they raced for another job */
    SCOPED(cache_writer) *writer = NULL;
    struct error ignored;
    if (access(folder, W_OK) == 0 && cache_writer_new(history->cache, key, &writer, &ignored))
        (void)!cache_writer_append(writer, history->shape, record, &ignored);
}
