/* Which of a shape's trials still count: for each config, the latest that today's run could reuse.
 */
#include "base/clock.h"
#include "cache/history/history_parts.h"
#include "cache/store/record.h"
#include "protocol/host_files.h"

#include <math.h>
#include <string.h>

/* The two are in the ledger's order, which cannot know that a time has yet to come. Within a stream
 * the sequence decides, since a host's clock may be set back. */
bool history_row_replaces(const struct ledger_row *later, const struct ledger_row *earlier) {
    if (later->stream_text == earlier->stream_text)
        return later->seq > earlier->seq;
    return !clock_is_future(later->at) || clock_is_future(earlier->at);
}

bool history_is_young(const struct history *history, double at_s) {
    return history->goal.max_age_s <= 0 || (at_s >= history->oldest_s && !clock_is_future(at_s));
}

static bool is_last_of_config(const struct history *history, size_t index) {
    const struct ledger_row *trial = &history->records->trials[index];
    return index + 1 == history->records->trial_count ||
           !ledger_same_config(history->ledger, trial, trial + 1);
}

struct trial_record history_trial_body(const struct history *history,
                                       const struct ledger_row *trial) {
    return trial_record_from_json(ledger_json(history->ledger, trial->body_text));
}

bool history_awaits_judging(const struct history *history, const struct ledger_row *trial) {
    if (trial->status != TRIAL_WRONG_RESULT)
        return false;
    struct trial_record body = history_trial_body(history, trial);
    return trial_record_awaits_judging(&body);
}

static bool still_counts(const struct history *history, const struct ledger_row *trial) {
    struct trial_record body = history_trial_body(history, trial);
    body.judged = JUDGE_VERSION; /* or the ok trial that it revised would count again */
    return trial_record_is_reusable(&body, history->verdict.hex, history->goal.timeout_s) &&
           host_files_agree(body.read, history->host_files) &&
           (!history->problem || trial_record_serves(&body, history->problem));
}

void history_find_latest_trials(struct history *history) {
    const struct ledger *ledger = history->ledger;
    enum { UNJUDGED, COUNTS, OUTDATED };
    AUTO_FREE char *judged = xcalloc(ledger->texts.count, 1);
    history->latest_trials = xcalloc(history->records->trial_count, sizeof *history->latest_trials);
    for (size_t i = 0; i < history->records->trial_count; i++) {
        const struct ledger_row *trial = &history->records->trials[i];
        history->has_doubts |= trial->doubtful && is_last_of_config(history, i);
        char *judgement = &judged[trial->body_text];
        if (*judgement == UNJUDGED)
            *judgement = still_counts(history, trial) ? COUNTS : OUTDATED;
        if (*judgement == OUTDATED)
            continue;
        const struct ledger_row **next = history->latest_trials + history->latest_count;
        if (!history->latest_count || !ledger_same_config(ledger, next[-1], trial))
            history->latest_trials[history->latest_count++] = trial;
        else if (history_row_replaces(trial, next[-1]))
            next[-1] = trial;
    }
}

static bool is_in_space(const struct history *history, const json_t *config, struct config *out) {
    return !history->problem ||
           (config_from_json(history->problem, config, out) && space_contains(history->space, out));
}

bool history_admits(const struct history *history, const json_t *config, struct config *out) {
    return !history->problem ||
           (config_from_json(history->problem, config, out) &&
            (space_contains(history->space, out) ||
             (history->has_default && memcmp(out, &history->default_config, sizeof *out) == 0)));
}

static bool has_config(const struct ledger *ledger, const struct ledger_row *trial,
                       const json_t *config, char *known) {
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

const struct ledger_row *history_latest_trial(const struct history *history, const json_t *config) {
    AUTO_FREE char *known = xcalloc(history->ledger->texts.count, 1);
    for (size_t i = 0; i < history->latest_count; i++)
        if (has_config(history->ledger, history->latest_trials[i], config, known))
            return history->latest_trials[i];
    return NULL;
}

/* Without a spec, the time stands in for the objective. */
static double score_of(const struct history *history, const struct ledger_row *trial) {
    if (!history->problem || history->problem->aim == AIM_TIME)
        return trial->time_ms;
    AUTO_JSON json_t *json = ledger_config(history->ledger, trial);
    struct config config;
    if (!is_in_space(history, json, &config))
        return INFINITY;
    struct point point = space_point(history->space, &config);
    struct figures figures = history_trial_body(history, trial).figures;
    return objective_cost(&point, trial->time_ms, &figures);
}

struct scored_trial {
    const struct ledger_row *trial;
    double score;
};

static bool precedes(const struct ledger *ledger, const struct scored_trial *a,
                     const struct scored_trial *b) {
    if (a->trial->pruned != b->trial->pruned)
        return b->trial->pruned;
    if (a->score == b->score && a->trial->time_ms == b->trial->time_ms)
        return ledger_compare_age(ledger, a->trial, b->trial) < 0;
    return objective_precedes(a->score, a->trial->time_ms, b->score, b->trial->time_ms);
}

const struct ledger_row *history_best_trial(const struct history *history, const json_t *variant,
                                            const struct config_set *excluded) {
    enum { STRIDE = 1009 }; /* neighbours are alike, so striding finds a good one early */
    struct scored_trial best = {0};
    for (size_t start = 0; start < MIN(history->latest_count, STRIDE); start++) {
        for (size_t i = start; i < history->latest_count; i += STRIDE) {
            const struct ledger_row *trial = history->latest_trials[i];
            if (trial->status != TRIAL_OK)
                continue;
            struct scored_trial candidate = {trial, score_of(history, trial)};
            if ((best.trial && !precedes(history->ledger, &candidate, &best)) ||
                (variant && !json_equal(variant, ledger_value(history->ledger, trial, "variant"))))
                continue;
            AUTO_JSON json_t *json = ledger_config(history->ledger, trial);
            struct config config;
            if (is_in_space(history, json, &config) && !config_set_has(&history->barred, json) &&
                !config_set_has(excluded, json))
                best = candidate;
        }
    }
    return best.trial;
}

typedef bool config_test(const struct history *history, const json_t *config, struct config *out);

static bool trial_passes(const struct history *history, const struct ledger_row *trial,
                         config_test *test) {
    AUTO_JSON json_t *json = ledger_config(history->ledger, trial);
    struct config config;
    return test(history, json, &config);
}

bool history_admits_trial(const struct history *history, const struct ledger_row *trial) {
    return trial_passes(history, trial, history_admits);
}

json_t *history_unjudged(const struct history *history) {
    json_t *configs = json_array();
    for (size_t i = 0; i < history->latest_count; i++)
        if (history_awaits_judging(history, history->latest_trials[i]) &&
            history_admits_trial(history, history->latest_trials[i]))
            json_array_append_new(configs,
                                  ledger_config(history->ledger, history->latest_trials[i]));
    return configs;
}

size_t history_reusable_count(const struct history *history) {
    size_t count = 0;
    for (size_t i = 0; i < history->latest_count; i++)
        count += history_is_young(history, history->latest_trials[i]->at) &&
                 !history_awaits_judging(history, history->latest_trials[i]) &&
                 trial_passes(history, history->latest_trials[i], is_in_space);
    return count;
}

void history_count_ages(const struct history *history, size_t *fresh, size_t *expired) {
    *fresh = *expired = 0;
    for (size_t i = 0; i < history->latest_count; i++)
        if (history_admits_trial(history, history->latest_trials[i]))
            ++*(history_is_young(history, history->latest_trials[i]->at) ? fresh : expired);
}

double history_not_before(const struct history *history) {
    const double step_s = 0.001; /* one that survives being written */
    const struct shape_records *records = history->records;
    double latest_s =
        records->result_count ? records->results[records->result_count - 1].place_s : 0;
    for (size_t i = 0; i < records->trial_count; i++)
        latest_s = fmax(latest_s, records->trials[i].place_s);
    return latest_s + step_s;
}

struct event_walk {
    struct record_reader reader;
    trial_visitor *visit;
    void *context;
};

static bool take_event(void *context, const struct ledger_row *row, const char *line,
                       size_t length) {
    struct event_walk *walk = context;
    (void)row;
    if (!record_reader_split(&walk->reader, line, length))
        return true;
    AUTO_JSON json_t *trial = record_reader_event(&walk->reader);
    return !trial || walk->visit(walk->context, trial);
}

bool history_visit_trials(const struct history *history, trial_visitor *visit, void *context,
                          struct error *err) {
    AUTO_FREE const struct ledger_row **wanted = xcalloc(history->latest_count, sizeof *wanted);
    size_t count = 0;
    for (size_t i = 0; i < history->latest_count; i++)
        if (history_is_young(history, history->latest_trials[i]->at) &&
            history_admits_trial(history, history->latest_trials[i]))
            wanted[count++] = history->latest_trials[i];
    struct event_walk walk = {.visit = visit, .context = context};
    bool whole = ledger_visit(history->ledger, wanted, count, take_event, &walk, err);
    record_reader_release(&walk.reader);
    return whole;
}
