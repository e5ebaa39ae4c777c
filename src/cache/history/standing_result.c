/* Which `result` record stands, and whether it leaves a run anything to do.
 *
 * A run over a part of the spec's space, as with --param, is *narrowed*. It answers a question of
 * its own, and leaves alone the winner that a reader without a spec finds, as in cache.json. */
#include "base/clock.h"
#include "base/text.h"
#include "cache/history/history_parts.h"
#include "cache/store/record.h"
#include "protocol/host_files.h"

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
        text_equal(history->objective, "time") ? history_best_trial(history, NULL) : NULL;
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
        if ((!history->standing || outranks_earlier(stored, history->standing)) &&
            winner_holds(history, &stored->result) &&
            !had_no_rival(history, &stored->result.effort))
            history->standing = stored;
    }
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

static bool is_too_old(const struct history *history) {
    if (history->goal.max_age_s <= 0)
        return false;
    if (!history_is_young(history, history->standing->row->at))
        return true;
    /* A young result may rest on old trials. Old ones that it did without do not matter. */
    size_t fresh = 0, expired = 0;
    history_count_ages(history, &fresh, &expired);
    return expired && (int64_t)fresh < history->standing->result.effort.trials;
}

static const char *why_none_stands(const struct history *history) {
    const struct stored_result *latest = history_latest_result(history, RESULTS_ALL);
    if (history->current_ids.count)
        return "its winner has failed since, or had no rival";
    if (!latest)
        return history->records->trial_count ? "its search has not finished" : "it has no records";
    return host_files_agree(latest->result.read, history->host_files)
               ? "its space, objective or verification has changed"
               : "a header on the host has changed";
}

const char *history_why_incomplete(const struct history *history) {
    if (!history->standing)
        return why_none_stands(history);
    const struct result *result = &history->standing->result;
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
    return is_too_old(history) ? "its records are older than --max-age, or from the future" : NULL;
}

bool history_is_complete(const struct history *history) {
    return !history_why_incomplete(history);
}
