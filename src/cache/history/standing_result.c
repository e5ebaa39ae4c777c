/* Which `result` record stands, and whether it leaves a run anything to do. */
#include "base/clock.h"
#include "base/text.h"
#include "cache/history/history_parts.h"
#include "cache/store/record.h"

static bool is_for_today(const struct history *history, const json_t *result) {
    return text_equal(json_get_text(result, "space", ""), history->space_digest.hex) &&
           text_equal(json_get_text(result, "verdict", ""), history->verdict.hex) &&
           text_equal(json_get_text(result, "objective", "time"), history->objective) &&
           json_get_int(result, "streams", 0) == history->streams &&
           history_has_files_of(history, result);
}

/* A winner that has failed since, or that was never in the space, is no winner. */
static bool winner_holds(const struct history *history, const json_t *result) {
    const json_t *winner = json_array_get(json_object_get(result, "finalists"), 0);
    const json_t *json = json_object_get(winner, "config");
    const struct entry *word = history_word_on(history, json);
    struct config config;
    return history_admits(history, json, &config) && (!word || word->status == TRIAL_OK);
}

static bool ended(const json_t *result, const char *end) {
    return text_equal(json_get_text(json_object_get(result, "effort"), "end", ""), end);
}

static int64_t effort_count(const json_t *result, const char *key) {
    return json_get_int(json_object_get(result, "effort"), key, 0);
}

static double effort_seconds(const json_t *result, const char *key) {
    return json_get_real(json_object_get(result, "effort"), key, 0);
}

/* A budget that allowed one trial has compared nothing, unless there was nothing else to try. */
static bool had_no_rival(const struct history *history, const json_t *result) {
    return ended(result, "budget") && effort_count(result, "trials") == 1 &&
           (!history->space || space_size(history->space, NULL) > 1);
}

/* Between results that know nothing of each other, the better founded one stands, and then the
 * later. Their times do not decide: the lower one may only have been luckier. */
static bool outranks_earlier(const json_t *later, const json_t *earlier) {
    if (json_get_bool(later, "disturbed") != json_get_bool(earlier, "disturbed"))
        return json_get_bool(earlier, "disturbed");
    if (ended(later, "exhausted") != ended(earlier, "exhausted"))
        return ended(later, "exhausted");
    if (effort_count(later, "trials") != effort_count(earlier, "trials"))
        return effort_count(later, "trials") > effort_count(earlier, "trials");
    return !clock_is_future(json_get_real(later, "at", 0)) ||
           clock_is_future(json_get_real(earlier, "at", 0));
}

static void note_superseded(struct map *superseded, const json_t *result) {
    const json_t *ids = json_object_get(result, "supersedes");
    for (size_t i = 0; i < json_array_size(ids); i++)
        if (json_is_string(json_array_get(ids, i)))
            map_put_text(superseded, json_string_value(json_array_get(ids, i)), 0);
}

/* Only results for the same space, verdict and objective supersede each other, so that a narrow
 * run with --param leaves the full space's result standing. */
void history_choose_result(struct history *history) {
    const struct sheet *sheet = history->sheet;
    struct map superseded = {0};
    for (size_t i = 0; i < sheet->result_count; i++) {
        const json_t *result = ledger_json(history->ledger, sheet->results[i].body_text);
        if (is_for_today(history, result))
            note_superseded(&superseded, result);
    }
    history->result_ids = json_array();
    for (size_t i = 0; i < sheet->result_count; i++) {
        json_t *result = ledger_json(history->ledger, sheet->results[i].body_text);
        AUTO_FREE char *id = record_id(json_get_text(result, "stream", ""), sheet->results[i].seq);
        if (!is_for_today(history, result) || map_get_text(&superseded, id, NULL))
            continue;
        json_array_append_new(history->result_ids, json_text(id));
        if ((!history->result || outranks_earlier(result, history->result)) &&
            winner_holds(history, result) && !had_no_rival(history, result))
            history->result = result;
    }
    map_release(&superseded);
}

double history_result_at(const struct history *history) {
    return json_get_real(history->result, "at", 0);
}

static bool spent_budget(const json_t *result, double budget_s) {
    const double slack = 0.99; /* a share of a budget is computed, and then written, in reals */
    double spent_s = effort_seconds(result, "seconds");
    if (ended(result, "budget"))
        spent_s = MAX(spent_s, effort_seconds(result, "budget_s"));
    return spent_s >= slack * budget_s;
}

static bool effort_suffices(const json_t *result, const struct goal *goal) {
    if (ended(result, "exhausted"))
        return true;
    if ((goal->trials > 0 && effort_count(result, "trials") >= goal->trials) ||
        (goal->budget_s > 0 && spent_budget(result, goal->budget_s)))
        return true;
    bool asks_for_more = goal->trials > 0 || goal->budget_s > 0;
    return ended(result, "converged") && !asks_for_more &&
           !text_equal(goal->strategy, "exhaustive");
}

static bool is_too_old(const struct history *history) {
    if (history->goal.max_age_s <= 0)
        return false;
    if (!history_is_young(history, json_get_real(history->result, "at", 0)))
        return true;
    /* A young result may rest on old trials. Old ones that it did without do not matter. */
    size_t fresh = 0, expired = 0;
    history_count_ages(history, &fresh, &expired);
    return expired && (int64_t)fresh < effort_count(history->result, "trials");
}

static double timeout_or_default(double timeout_s) {
    return timeout_s > 0 ? timeout_s : DEFAULT_TIMEOUT_S;
}

const char *history_why_incomplete(const struct history *history) {
    const json_t *result = history->result;
    const struct goal *goal = &history->goal;
    if (!result && json_array_size(history->result_ids))
        return "its winner has failed since, or had no rival";
    const struct entry *latest = result ? NULL : history_latest_result(history);
    if (latest && !history_has_files_of(history, ledger_json(history->ledger, latest->body_text)))
        return "a header on the host has changed";
    if (latest)
        return "its space, objective or verification has changed";
    if (!result)
        return history->sheet->trial_count ? "its search has not finished" : "it has no records";
    if (goal->conditions && !json_equal(goal->conditions, json_object_get(result, "conditions")))
        return "the driver or the power limit has changed";
    if (json_get_bool(result, "disturbed") || effort_count(result, "faults"))
        return "some configs met a fault of the host, or were timed beside other work";
    if (history->has_doubts && !json_get_bool(result, "confirmed"))
        return "some configs failed to compile, perhaps through a fault of the host";
    if (effort_count(result, "timeouts") &&
        timeout_or_default(goal->timeout_s) >
            timeout_or_default(effort_seconds(result, "timeout_s")))
        return "some configs timed out under a smaller --timeout";
    if (!effort_suffices(result, goal))
        return "its search was shorter than the one asked for";
    return is_too_old(history) ? "its records are older than --max-age, or from the future" : NULL;
}

bool history_is_complete(const struct history *history) {
    return !history_why_incomplete(history);
}
