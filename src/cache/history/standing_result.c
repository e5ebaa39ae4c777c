/* Which `result` record stands, and whether it leaves a run anything to do.
 *
 * A run over a part of the spec's space, as with --param, is *narrowed*. It answers a question of
 * its own, and leaves alone the winner that a reader without a spec finds, as in cache.json. */
#include "base/clock.h"
#include "base/text.h"
#include "cache/history/history_parts.h"
#include "cache/store/record.h"
#include "protocol/host_files.h"

#include <math.h>

#define FOR_EACH_RESULT(stored, history)                                                           \
    for (const struct stored_result *(stored) = (history)->results;                                \
         (stored) < (history)->results + (history)->result_count; (stored)++)

static bool has_finalist(const struct result *result, const json_t *config) {
    for (size_t i = 0; i < result->finalist_count; i++)
        if (json_equal(result->finalists[i].config, config))
            return true;
    return false;
}

/* A result without the mark may still show it. The default always races, but is a finalist only if
 * it is in the space. An edit that takes it out of the lists changes the default; --param does not.
 */
static bool seems_narrowed(const struct history *history, const struct stored_result *stored) {
    const json_t *config = stored->result.default_config.config;
    if (stored->says_if_narrowed || !config || has_finalist(&stored->result, config))
        return stored->is_narrowed;
    FOR_EACH_RESULT(other, history) {
        if (json_equal(other->result.default_config.config, config) &&
            has_finalist(&other->result, config))
            return true;
    }
    return false;
}

const struct stored_result *history_latest_result(const struct history *history,
                                                  enum result_filter filter) {
    const struct stored_result *latest = NULL;
    FOR_EACH_RESULT(stored, history) {
        bool is_out = filter == RESULTS_WHOLE ? seems_narrowed(history, stored)
                                              : filter == RESULTS_UNMARKED && stored->is_narrowed;
        if (!is_out && (!latest || history_row_replaces(stored->row, latest->row)))
            latest = stored;
    }
    return latest;
}

static bool has_objective_of(const struct history *history, const struct result *result) {
    return text_equal(result->objective, history->objective) && result->streams == history->streams;
}

/* Only a spec can rank trials by another objective than time, so there the widest search stands. */
const char *history_best_partial_space(const struct history *history) {
    const struct ledger_row *best =
        text_equal(history->objective, "time") ? history_best_trial(history, NULL, NULL) : NULL;
    AUTO_JSON json_t *fastest = best && !best->pruned ? ledger_config(history->ledger, best) : NULL;
    const char *space = "";
    int64_t most_trials = 0;
    FOR_EACH_RESULT(stored, history) {
        const struct result *result = &stored->result;
        if (result->effort.trials >= most_trials && has_objective_of(history, result) &&
            text_equal(result->verdict, history->verdict.hex) &&
            (!fastest || has_finalist(result, fastest))) {
            space = result->space;
            most_trials = result->effort.trials;
        }
    }
    return space;
}

static bool is_for_today(const struct history *history, const struct result *result) {
    return text_equal(result->space, history->space_digest.hex) &&
           text_equal(result->verdict, history->verdict.hex) && has_objective_of(history, result) &&
           host_files_agree(result->read, history->host_files);
}

/* A winner that has failed since, or that was never in the space, is no winner. */
static bool winner_holds(const struct history *history, const struct result *result) {
    const struct ledger_row *trial = history_latest_trial(history, result->finalists->config);
    struct config config;
    return history_admits(history, result->finalists->config, &config) &&
           (!trial || trial->status == TRIAL_OK);
}

/* A run that goes on to a result has weighed its own trials, and those that it was told of. */
static bool is_outlived(const struct history *history, const struct ledger_row *trial) {
    FOR_EACH_RESULT(stored, history) {
        const struct ledger_row *row = stored->row;
        if (row->stream_text == trial->stream_text && row->seq > trial->seq)
            return true;
        if (row->stream_text != trial->stream_text && is_for_today(history, &stored->result) &&
            stored->result.is_audited && row->place_s >= trial->place_s)
            return true;
    }
    return false;
}

/* The trial that may have left a run without a winner: one in dispute, or one that beats
 * `winner_ms` and differs in a way that `verify` could allow. The fastest of the latter goes first.
 */
static const struct ledger_row *find_objection(const struct history *history, double winner_ms) {
    const struct ledger_row *objection = NULL;
    for (size_t i = 0; i < history->latest_count; i++) {
        const struct ledger_row *trial = history->latest_trials[i];
        if (trial->status != TRIAL_WRONG_RESULT)
            continue;
        struct trial_record body = history_trial_body(history, trial);
        bool is_faster = body.remedy && body.refused_ms > 0 && body.refused_ms < winner_ms;
        if (!(is_faster || body.disputed) || is_outlived(history, trial) ||
            !history_admits_trial(history, trial))
            continue;
        if (is_faster)
            winner_ms = body.refused_ms;
        if (is_faster || !objection)
            objection = trial;
    }
    return objection;
}

/* A budget that allowed one trial has compared nothing, unless there was nothing else to try. */
static bool had_no_rival(const struct history *history, const struct effort *effort) {
    return effort->end == END_BUDGET && effort->trials == 1 &&
           (!history->space || space_size(history->space, NULL) > 1);
}

/* Between results that know nothing of each other, the better founded one stands, and then the
 * later. Their times do not decide: the lower one may only have been luckier. */
static bool outranks_earlier(const struct stored_result *later,
                             const struct stored_result *earlier) {
    const struct effort *effort = &later->result.effort, *before = &earlier->result.effort;
    if (later->result.disturbed != earlier->result.disturbed)
        return earlier->result.disturbed;
    if ((effort->end == END_EXHAUSTED) != (before->end == END_EXHAUSTED))
        return effort->end == END_EXHAUSTED;
    if (effort->trials != before->trials)
        return effort->trials > before->trials;
    return !clock_is_future(later->row->at) || clock_is_future(earlier->row->at);
}

static void find_refused_search(struct history *history) {
    for (size_t i = 0; history->objection && i < history->latest_count; i++) {
        const struct ledger_row *trial = history->latest_trials[i];
        if (trial->status != TRIAL_WRONG_RESULT || !history_is_young(history, trial->at))
            continue;
        const json_t *searched = history_trial_body(history, trial).searched;
        struct effort effort = effort_from_json(searched);
        if (text_equal(json_get_text(searched, "space", NULL), history->space_digest.hex) &&
            effort.trials > history->refused.trials)
            history->refused = effort;
    }
}

static double winning_ms(const struct history *history) {
    if (history->standing)
        return history->standing->result.finalists->time_ms;
    double least_ms = INFINITY;
    for (size_t i = 0; i < history->latest_count; i++)
        least_ms = fmin(least_ms, history->latest_trials[i]->time_ms);
    return least_ms;
}

/* Only results for the same space, verdict and objective supersede each other, so that a narrowed
 * run leaves the full space's result standing. */
void history_choose_result(struct history *history) {
    AUTO_MAP struct map superseded = {0};
    FOR_EACH_RESULT(stored, history) {
        AUTO_STRINGS struct strings ids = {0};
        if (is_for_today(history, &stored->result))
            strings_add_json(&ids, stored->result.supersedes);
        for (size_t i = 0; i < ids.count; i++)
            map_add_text(&superseded, ids.items[i]);
    }
    FOR_EACH_RESULT(stored, history) {
        AUTO_FREE char *id =
            record_id(ledger_stream(history->ledger, stored->row), stored->row->seq);
        if (!is_for_today(history, &stored->result) || map_get_text(&superseded, id, NULL))
            continue;
        strings_add(&history->current_ids, id);
        bool is_barred = config_set_has(&history->barred, stored->result.finalists->config);
        const struct stored_result **held = is_barred ? &history->fallen : &history->standing;
        if ((!*held || outranks_earlier(stored, *held)) && winner_holds(history, &stored->result) &&
            !had_no_rival(history, &stored->result.effort))
            *held = stored;
    }
    history->objection = find_objection(history, winning_ms(history));
    find_refused_search(history);
    if (history->standing)
        history->fallen = history->objection ? TAKE(history->standing) : NULL;
}

bool history_winner_is_barred(const struct history *history) {
    return history->fallen &&
           config_set_has(&history->barred, history->fallen->result.finalists->config);
}

const struct effort *history_effort(const struct history *history) {
    const struct stored_result *stored = history->standing ? history->standing : history->fallen;
    if (history->refused.end)
        return &history->refused;
    return stored ? &stored->result.effort : NULL;
}

json_t *history_result_ids(const struct history *history) {
    return strings_to_json(&history->current_ids);
}

double history_result_at(const struct history *history) {
    return history->standing ? history->standing->row->at : 0;
}

bool history_result_is_hidden(const struct history *history, const struct cache_key *key) {
    if (!history->standing || history->problem->narrowed)
        return false;
    /* It goes by the mark alone, so that a cache.json which was written without the mark is mended.
     */
    const struct stored_result *shown = history_latest_result(history, RESULTS_UNMARKED);
    return !shown || !host_files_agree(shown->result.read, history->host_files) ||
           (has_objective_of(history, &shown->result) &&
            !text_equal(shown->result.space, history->space_digest.hex)) ||
           cache_rival_result_s(history->cache, key, history->shape) >
               history->standing->row->place_s;
}

static bool effort_suffices(const struct effort *effort, const struct goal *goal) {
    const double slack = 0.99; /* a share of a budget is computed, and then written, in reals */
    double spent_s =
        effort->end == END_BUDGET ? MAX(effort->seconds, effort->budget_s) : effort->seconds;
    if (effort->end == END_EXHAUSTED || (goal->trials > 0 && effort->trials >= goal->trials) ||
        (goal->budget_s > 0 && spent_s >= slack * goal->budget_s))
        return true;
    bool asks_for_more = goal->trials > 0 || goal->budget_s > 0;
    return effort->end == END_CONVERGED && !asks_for_more &&
           !text_equal(goal->strategy, "exhaustive");
}

static bool is_too_old(const struct history *history, const struct stored_result *stored) {
    if (history->goal.max_age_s <= 0)
        return false;
    if (!history_is_young(history, stored->row->at))
        return true;
    /* A young result may rest on old trials. Old ones that it did without do not matter. */
    size_t fresh = 0, expired = 0;
    history_count_ages(history, &fresh, &expired);
    return expired && (int64_t)fresh < stored->result.effort.trials;
}

static const char *why_none_stands(const struct history *history) {
    const struct stored_result *latest = history_latest_result(history, RESULTS_ALL);
    if (history->objection)
        return "some configs give another answer, and nothing says whether they may";
    if (history_winner_is_barred(history))
        return "its winner is wrong now and then on some shape";
    if (history->current_ids.count)
        return "its winner has failed since, or had no rival";
    if (!latest)
        return history->records->trial_count ? "its search has not finished" : "it has no records";
    return host_files_agree(latest->result.read, history->host_files)
               ? "its space, objective or verification has changed"
               : "a header on the host has changed";
}

static const char *why_search_goes_on(const struct history *history,
                                      const struct stored_result *stored) {
    const struct result *result = &stored->result;
    const struct effort *effort = &result->effort;
    const struct goal *goal = &history->goal;
    if (goal->conditions && !json_equal(goal->conditions, result->conditions))
        return "the driver or the power limit has changed";
    if (result->disturbed || effort->faults)
        return "some configs met a fault of the host, or were timed beside other work";
    if (history->has_doubts && !result->confirmed)
        return "some configs failed to compile, perhaps through a fault of the host";
    if (effort->timeouts &&
        goal->timeout_s > (effort->timeout_s > 0 ? effort->timeout_s : DEFAULT_TIMEOUT_S))
        return "some configs timed out under a smaller --timeout";
    if (!effort_suffices(effort, goal))
        return "its search was shorter than the one asked for";
    return is_too_old(history, stored) ? "its records are older than --max-age, or from the future"
                                       : NULL;
}

const char *history_why_incomplete(const struct history *history) {
    if (!history->standing)
        return why_none_stands(history);
    const struct result *result = &history->standing->result;
    const char *why = why_search_goes_on(history, history->standing);
    if (why || result->is_audited)
        return why;
    const char *verified = history->problem && history->problem->kind->has_spec
                               ? problem_verified(history->problem)
                               : result->verified;
    return text_equal(verified, "off") ? NULL : "its winner has not been audited";
}

bool history_lacks_only_race(const struct history *history) {
    const struct stored_result *stored = history->standing ? history->standing : history->fallen;
    if (history->refused.end)
        return effort_suffices(&history->refused, &history->goal);
    return stored && !history_is_complete(history) && !why_search_goes_on(history, stored);
}

bool history_is_complete(const struct history *history) {
    return !history_why_incomplete(history);
}
