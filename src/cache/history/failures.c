#include "cache/history/failures.h"

#include "base/text.h"
#include "cache/history/history_parts.h"
#include "cache/store/record.h"

#include <math.h>

void history_add_failed(const struct history *history, struct config_set *into) {
    for (size_t i = 0; i < history->latest_count; i++) {
        const struct ledger_row *trial = history->latest_trials[i];
        if (trial->status == TRIAL_OK || trial->status == TRIAL_COMPILE_ERROR)
            continue;
        AUTO_JSON json_t *config = ledger_config(history->ledger, trial);
        config_set_add(into, config);
    }
    for (size_t i = 0; i < json_array_size(history->barred.list); i++)
        config_set_add(into, json_array_get(history->barred.list, i));
    for (size_t i = 0; i < history->result_count; i++) {
        const struct result *result = &history->results[i].result;
        if (result->own_shape_only && text_equal(result->verdict, history->verdict.hex))
            config_set_add(into, result->finalists->config);
    }
}

static bool take_record(void *record, const struct ledger_row *row, const char *line,
                        size_t length) {
    (void)row;
    AUTO_READER struct record_reader reader = {0};
    *(json_t **)record =
        record_reader_split(&reader, line, length) ? record_reader_event(&reader) : NULL;
    return true;
}

json_t *history_refusal_record(const struct history *history, const struct effort *effort) {
    json_t *record = NULL;
    struct error ignored; /* the search is then carried on */
    if (!history->objection ||
        !ledger_visit(history->ledger, &history->objection, 1, take_record, &record, &ignored) ||
        !record)
        return record;
    json_t *searched = effort_to_json(effort);
    json_set_text(searched, "space", history->space_digest.hex);
    json_object_set_new(record, "searched", searched);
    json_set_real(record, "not_before", history_not_before(history));
    return record;
}

/* How many right and wrong configs there are: in all, or with one value of a parameter. */
struct verdict_tally {
    size_t right, wrong;
};

struct wrong_survey {
    struct verdict_tally all, *by_text; /* of the ledger's assignments */
    const struct ledger_row *example;   /* a wrong one */
    const char *remedy;
    double remedy_ms;
};

static void survey_trial(const struct history *history, const struct ledger_row *trial,
                         struct wrong_survey *survey) {
    bool wrong = trial->status == TRIAL_WRONG_RESULT;
    ++*(wrong ? &survey->all.wrong : &survey->all.right);
    for (size_t i = 0; i < trial->config_size; i++) {
        struct verdict_tally *tally =
            &survey->by_text[history->ledger->assignments[trial->config + i]];
        ++*(wrong ? &tally->wrong : &tally->right);
    }
    if (!wrong)
        return;
    struct trial_record body = history_trial_body(history, trial);
    double time_ms = body.refused_ms > 0 ? body.refused_ms : INFINITY;
    if (body.remedy && (!survey->remedy || time_ms < survey->remedy_ms)) {
        survey->remedy = body.remedy;
        survey->remedy_ms = time_ms;
    }
    survey->example = trial;
}

/* Its `right` and `wrong` values; NULL unless they tell every config's verdict. */
static json_t *split_by(const struct ledger *ledger, const struct wrong_survey *survey,
                        const char *param) {
    AUTO_JSON json_t *split =
        json_pack("{so s[] s[]}", "param", json_text(param), "right", "wrong");
    size_t explained = 0;
    for (uint32_t text = 0; text < ledger->texts.count; text++) {
        struct verdict_tally tally = survey->by_text[text];
        const json_t *pair = tally.right || tally.wrong ? ledger_json(ledger, text) : NULL;
        if (!text_equal(json_string_value(json_array_get(pair, 0)), param))
            continue;
        if (tally.right && tally.wrong)
            return NULL;
        explained += tally.wrong;
        json_t *values = json_object_get(split, tally.wrong ? "wrong" : "right");
        json_t *value = json_array_get(pair, 1);
        size_t at = json_array_size(values);
        while (at && json_number_value(json_array_get(values, at - 1)) > json_number_value(value))
            at--;
        json_array_insert(values, at, value);
    }
    bool has_right = json_array_size(json_object_get(split, "right"));
    return has_right && explained == survey->all.wrong ? TAKE(split) : NULL;
}

/* Whether `verify.per` could be what the spec lacks: just one value gives the reference's answer.
 */
static bool may_change_answer(const struct problem *problem, const json_t *split) {
    if (!problem || !problem->kind->has_spec ||
        json_array_size(json_object_get(split, "right")) != 1 ||
        (problem->verify.kind == REFERENCE_FILES && !problem_default_is_reference(problem)))
        return false;
    int param = problem_find_param(problem, json_get_text(split, "param", ""), -1);
    return param >= 0 && problem->params[param].use != USE_VARIANT &&
           !(problem->verify.per >> param & 1);
}

static bool has_wrong(const struct history *history) {
    for (size_t i = 0; i < history->latest_count; i++)
        if (history->latest_trials[i]->status == TRIAL_WRONG_RESULT)
            return true;
    return false;
}

void history_explain_wrong(const struct history *history, json_t *event) {
    if (!has_wrong(history))
        return;
    AUTO_FREE struct verdict_tally *by_text =
        xcalloc(history->ledger->texts.count, sizeof *by_text);
    struct wrong_survey survey = {.by_text = by_text};
    for (size_t i = 0; i < history->latest_count; i++) {
        const struct ledger_row *trial = history->latest_trials[i];
        if ((trial->status == TRIAL_OK || trial->status == TRIAL_WRONG_RESULT) &&
            !history_awaits_judging(history, trial) && history_admits_trial(history, trial))
            survey_trial(history, trial, &survey);
    }
    json_set_text(event, "remedy", survey.remedy);
    AUTO_JSON json_t *config =
        survey.example ? ledger_config(history->ledger, survey.example) : NULL;
    AUTO_JSON json_t *splits = json_array();
    const char *param = NULL;
    json_t *value = NULL;
    json_object_foreach (config, param, value)
        json_array_append_new(splits, split_by(history->ledger, &survey, param));
    if (json_array_size(splits) != 1)
        return;
    json_t *split = json_array_get(splits, 0);
    json_set_bool(split, "per",
                  !survey.remedy && !history->barred.list &&
                      may_change_answer(history->problem, split));
    json_set_shared(event, "wrong_when", split);
}
