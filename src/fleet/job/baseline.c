#include "fleet/job/baseline.h"

#include "base/json_fields.h"
#include "base/text.h"
#include "cache/catalog/winners_file.h"
#include "fleet/state/state.h"
#include "protocol/result.h"

#include <math.h>
#include <string.h>

#define DEFAULT_FAIL_SLOWER "5%"

static bool read_percent(const char *text, double *fraction, struct error *err) {
    AUTO_FREE char *number = xstrndup(text, strcspn(text, "%"));
    double percent = 0;
    if (text_equal(text + strlen(number), "%") && text_to_real(number, &percent) &&
        isfinite(percent) && percent >= 0) {
        *fraction = percent / 100;
        return true;
    }
    error_set(err, ERROR_USAGE, "--fail-slower: '%s' is not a percentage", text);
    return error_hint(err, "write it with its sign, such as 5%%");
}

#define T struct baseline_winner
static const struct json_field winner_fields[] = {
    JSON_FIELD(T, kernel),  JSON_FIELD(T, device),   JSON_FIELD(T, sm_count),
    JSON_FIELD(T, shape),   JSON_FIELD(T, config),   JSON_FIELD(T, answer),
    JSON_FIELD(T, time_ms), JSON_FIELD(T, error_ms), {0}};
#undef T

struct baseline baseline_from_json(const json_t *json) {
    struct baseline baseline = {.fail_slower = json_get_real(json, "fail_slower", 0)};
    size_t i = 0;
    json_t *document = NULL;
    json_array_foreach (json_object_get(json, "winners"), i, document) {
        struct baseline_winner winner = {document, "", "", .time_ms = NAN, .error_ms = NAN};
        json_fields_read(winner_fields, document, &winner);
        *APPEND(baseline.winners, baseline.count) = winner;
    }
    return baseline;
}

/* Of two winners for one subject, the slower one could excuse a regression. Slices of one GPU may
 * share a name, and differ in their SMs. */
static bool check_distinct(const json_t *json, struct error *err) {
    struct baseline baseline = baseline_from_json(json);
    AUTO_FREE struct baseline_winner *winners = baseline.winners;
    AUTO_MAP struct map seen = {0};
    for (size_t i = 0, other = 0; i < baseline.count; i++) {
        AUTO_JSON json_t *subject = json_pack("[ssIO]", winners[i].kernel, winners[i].device,
                                              (json_int_t)winners[i].sm_count, winners[i].shape);
        AUTO_FREE char *key = json_canonical(subject);
        if (map_get_text(&seen, key, &other) &&
            !json_equal(winners[other].document, winners[i].document)) {
            error_set(err, ERROR_USAGE,
                      "--baseline: '%s' has two different winners for one shape on %s",
                      winners[i].kernel, winners[i].device);
            return error_hint(err, "keep one of them; gate files whose kernels share a name in "
                                   "runs of their own");
        }
        map_put_text(&seen, key, i);
    }
    return true;
}

bool baseline_load(const struct strings *paths, const char *fail_slower, json_t **out,
                   struct error *err) {
    if (fail_slower && !paths->count) {
        error_set(err, ERROR_USAGE, "--fail-slower has nothing to compare with");
        return error_hint(err, "add --baseline WINNERS.json");
    }
    AUTO_JSON json_t *winners = json_array();
    double fraction = 0;
    if (!read_percent(fail_slower ? fail_slower : DEFAULT_FAIL_SLOWER, &fraction, err))
        return false;
    for (size_t i = 0; i < paths->count; i++)
        if (!winners_file_read(paths->items[i], winners, err))
            return error_wrap(err, "--baseline");
    AUTO_JSON json_t *json = json_pack("{sO sf}", "winners", winners, "fail_slower", fraction);
    if (!check_distinct(json, err))
        return false;
    *out = paths->count ? TAKE(json) : NULL;
    return true;
}

bool baseline_winner_is_for(const struct baseline_winner *winner, const struct job_tuning *tuning) {
    return text_equal(winner->kernel, tuning->problem->name) &&
           text_equal(winner->device, tuning->device.name) &&
           (!winner->sm_count || winner->sm_count == tuning->device.traits.sm_count) &&
           json_equal(winner->shape, tuning->shape);
}

const struct baseline_winner *baseline_winner_of(const struct baseline *baseline,
                                                 const struct job_tuning *tuning) {
    for (size_t i = 0; i < baseline->count; i++)
        if (baseline_winner_is_for(&baseline->winners[i], tuning))
            return &baseline->winners[i];
    return NULL;
}

/* The default counts, though it may lie outside the searched values. */
bool baseline_entrant(const struct baseline_winner *winner, const struct job_tuning *tuning,
                      struct config *out) {
    SCOPED(space) *space = NULL;
    struct error ignored;
    struct config default_config;
    return winner && tuning->problem->kind->has_plan &&
           config_like_json(tuning->problem, winner->config, out) &&
           space_new(tuning->problem, tuning->shape, tuning->device.traits, &space, &ignored) &&
           (space_contains(space, out) || (space_default(space, &default_config) &&
                                           memcmp(&default_config, out, sizeof *out) == 0));
}

void baseline_reopen(const struct baseline *baseline, struct job_tuning *tuning,
                     const json_t *result, bool for_fingerprint) {
    struct config config;
    struct result cached = result_from_json(result);
    bool is_checked = baseline_entrant(baseline_winner_of(baseline, tuning), tuning, &config);
    if (!is_checked &&
        !(for_fingerprint && !cached.answer && tuning->problem->verify.kind == REFERENCE_DEFAULT))
        return;
    tuning_race_only(tuning, &cached.effort);
    if (is_checked)
        return;
    static const char *const kept[] = {"finalists", "default",   "at",        "audit",
                                       "waived",    "deviation", "unchecked", "own_shape_only"};
    tuning->kept_result = json_object();
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        json_set_shared(tuning->kept_result, kept[i], json_object_get(result, kept[i]));
}

static const json_t *winning_config(const json_t *result) {
    return result_from_json(result).finalists[0].config;
}

void baseline_add_to_order(const struct baseline *baseline, const struct job_tuning *tuning,
                           struct ordered_tuning *ordered, json_t *owner) {
    struct config config;
    const struct baseline_winner *winner = baseline_winner_of(baseline, tuning);
    json_t *entrants = NULL;
    if (baseline_entrant(winner, tuning, &config)) {
        json_t *with_limit = json_copy((json_t *)winner->document);
        json_set_real(with_limit, "fail_slower", baseline->fail_slower);
        json_array_append_new(owner, with_limit);
        ordered->baseline = with_limit;
        entrants = json_pack("[o]", config_to_json(tuning->problem, &config));
    } else if (tuning->kept_result) {
        ordered->alone = true;
        entrants = json_pack("[O]", winning_config(tuning->kept_result));
    }
    json_array_append_new(owner, entrants);
    ordered->entrants = entrants;
}

void baseline_keep_result(const struct job_tuning *tuning, json_t *record) {
    json_t *kept = tuning->kept_result;
    if (!kept || !json_equal(winning_config(kept), winning_config(record)))
        return;
    json_object_update(record, kept);
    json_set_bool(record, "disturbed", false); /* as a complete result was not */
    json_object_del(record, "entrants");
}

void baseline_keep_cached(struct job_tuning *tuning) {
    if (!tuning->kept_result || !tuning->finish.end || tuning_evaluated(tuning))
        return;
    tuning->finish = finish_of(END_CACHED, NULL);
    tuning->cached = true;
}
