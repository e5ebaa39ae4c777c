/* A history's winner, from its result or else from its trials, and the `best` event. */
#include "base/text.h"
#include "cache/history/history_parts.h"
#include "model/problem/unfilled.h"

#include <math.h>

static double default_trial_ms(const struct history *history) {
    if (!history->has_default)
        return NAN;
    AUTO_JSON json_t *config = config_to_json(history->problem, &history->default_config);
    const struct ledger_row *latest = history_latest_trial(history, config);
    return latest && latest->status == TRIAL_OK ? latest->time_ms : NAN;
}

static struct winner winner_of_result(const struct stored_result *stored) {
    const struct result *result = &stored->result;
    const struct raced_config *first = result->finalists, *raced_default = &result->default_config;
    return (struct winner){.time_ms = first->time_ms,
                           .error_ms = first->error_ms,
                           .fastest_ms = first->fastest_ms,
                           .default_ms = raced_default->time_ms,
                           .default_error_ms = raced_default->error_ms,
                           .figures = first->figures,
                           .default_figures = raced_default->figures,
                           .verified = result->verified,
                           .disturbed = result->disturbed,
                           .end = result->effort.end,
                           .at = stored->row->at,
                           .place_s = stored->row->place_s,
                           .build = result->build,
                           .result = stored->record};
}

static struct winner winner_of_trial(const struct history *history,
                                     const struct ledger_row *trial) {
    return (struct winner){.time_ms = trial->time_ms,
                           .error_ms = NAN,
                           .default_ms = default_trial_ms(history),
                           .default_error_ms = NAN,
                           .figures = history_trial_body(history, trial).figures,
                           .provisional = true,
                           .trial = trial};
}

static json_t *stored_config(const struct history *history, const struct winner *winner) {
    return winner->trial ? ledger_config(history->ledger, winner->trial)
                         : json_share(history->standing->result.finalists->config);
}

/* A spec says what the reference was. Only the host could tell whether that settled anything. */
static const char *verified_of(const struct history *history, const struct winner *winner) {
    const struct problem *problem = history->problem;
    if (problem && problem->verify.kind == REFERENCE_OFF)
        return "off";
    if (winner->provisional)
        return "no";
    bool host_knows = winner->verified && (text_is_any(winner->verified, "disputed off") ||
                                           (problem && !problem->kind->has_spec));
    return !problem || host_knows ? winner->verified : problem_verified(problem);
}

bool history_winner(const struct history *history, struct winner *out) {
    const struct ledger_row *trial =
        history->standing ? NULL : history_best_trial(history, NULL, NULL);
    if (!history->standing && (!trial || trial->pruned))
        return false;
    *out =
        history->standing ? winner_of_result(history->standing) : winner_of_trial(history, trial);
    AUTO_JSON json_t *config = stored_config(history, out);
    history_admits(history, config, &out->config);
    out->verified = verified_of(history, out);
    return true;
}

bool history_stand_in(const struct history *history, const struct config_set *excluded,
                      struct winner *out) {
    const struct ledger_row *trial = history_best_trial(history, NULL, excluded);
    if (!trial)
        return false;
    *out = winner_of_trial(history, trial);
    out->verified = verified_of(history, out); /* it was never audited */
    out->provisional = !history->standing;
    AUTO_JSON json_t *config = ledger_config(history->ledger, trial);
    return history_admits(history, config, &out->config);
}

/* With a spec, the values come from it and not from the record. */
static json_t *local_config(const struct history *history, const json_t *stored) {
    struct config config;
    if (history->problem && config_from_json(history->problem, stored, &config))
        return config_to_json(history->problem, &config);
    return json_share(stored);
}

json_t *winner_config_to_json(const struct history *history, const struct winner *winner) {
    AUTO_JSON json_t *stored = stored_config(history, winner);
    return local_config(history, stored);
}

static json_t *timed_config(const struct history *history, const json_t *config, double time_ms,
                            double error_ms) {
    json_t *timed = json_pack("{so}", "config", local_config(history, config));
    json_set_real(timed, "time_ms", time_ms);
    json_set_real(timed, "error_ms", error_ms);
    return timed;
}

static json_t *best_of_variant(const struct history *history, const json_t *variant) {
    for (size_t i = 0; history->standing && i < history->standing->result.finalist_count; i++) {
        const struct raced_config *finalist = &history->standing->result.finalists[i];
        if (!json_equal(json_object_get(finalist->config, "variant"), variant))
            continue;
        const struct ledger_row *latest = history_latest_trial(history, finalist->config);
        if ((!latest || latest->status == TRIAL_OK) &&
            !config_set_has(&history->barred, finalist->config))
            return timed_config(history, finalist->config, finalist->time_ms, finalist->error_ms);
    }
    const struct ledger_row *trial = history_best_trial(history, variant, NULL);
    if (!trial)
        return NULL;
    AUTO_JSON json_t *config = ledger_config(history->ledger, trial);
    json_t *best = timed_config(history, config, trial->time_ms, NAN);
    json_set_bool(best, "pruned", trial->pruned);
    return best;
}

static void add_variants(const struct history *history, json_t *event) {
    const struct problem *problem = history->problem;
    if (!problem || !problem_has_variants(problem))
        return;
    json_t *variants = json_object();
    for (size_t i = 0; i < problem->params[0].count; i++) {
        AUTO_JSON json_t *variant = value_to_json(problem->params[0].values[i]);
        json_t *best = best_of_variant(history, variant);
        if (best)
            json_object_set_new(variants, problem->params[0].texts[i], best);
    }
    json_object_set_new(event, "variants", variants);
}

static json_t *metrics_of(const struct history *history, const struct winner *winner) {
    if (history->problem) {
        struct point point = space_point(history->space, &winner->config);
        return problem_metrics(&point, winner->time_ms);
    }
    const json_t *stored = json_object_get(winner->result, "metrics");
    return json_is_object(stored) ? json_share(stored) : json_object();
}

static void add_figures(const struct winner *winner, json_t *event) {
    AUTO_JSON json_t *of_default = json_object();
    figures_to_json(&winner->figures, event);
    figures_to_json(&winner->default_figures, of_default);
    if (json_object_size(of_default))
        json_set_shared(event, "default_figures", of_default);
}

static void add_audit(const struct result *result, json_t *event) {
    if (result->is_audited)
        json_object_set_new(event, "audit", audit_checks_to_json(result->audit));
    if (result->waived)
        json_object_set_new(event, "waived", audit_checks_to_json(result->waived));
    if (isfinite(result->deviation))
        json_set_real(event, "deviation", result->deviation);
    if (json_array_size(result->unchecked))
        json_set_shared(event, "unchecked", result->unchecked);
    if (result->own_shape_only)
        json_set_bool(event, "own_shape_only", true);
}

static void add_objection(const struct history *history, json_t *event) {
    if (!history->objection)
        return;
    json_set_bool(event, "unsettled", true);
    json_set_text(event, "remedy", history_trial_body(history, history->objection).remedy);
}

static void add_unfilled(const struct history *history, const struct winner *winner,
                         json_t *event) {
    if (!history->problem)
        return;
    struct point point = space_point(history->space, &winner->config);
    AUTO_JSON json_t *names = unfilled_inputs(&point);
    if (json_array_size(names))
        json_set_shared(event, "unfilled", names);
}

json_t *winner_to_event(const struct history *history, const struct winner *winner, bool cached) {
    const struct shape_records *records = history->records;
    AUTO_FREE char *toolchain = toolchain_label(records->toolchain);
    AUTO_FREE char *setup = toolchain_setup(records->toolchain);
    json_t *event = json_pack("{ss}", "event", "best");
    json_set_text(event, "device", records->device.name);
    json_set_text(event, "kernel", history->problem ? history->problem->name : records->kernel);
    json_set_shared(event, "shape", history->shape);
    json_object_set_new(event, "config", winner_config_to_json(history, winner));
    json_set_real(event, "time_ms", winner->time_ms);
    json_set_real(event, "error_ms", winner->error_ms);
    json_set_real(event, "default_ms", winner->default_ms);
    json_object_set_new(event, "metrics", metrics_of(history, winner));
    json_object_set_new(event, "verified",
                        winner->verified ? json_text(winner->verified) : json_null());
    if (!winner->trial)
        add_audit(&history->standing->result, event);
    add_objection(history, event);
    add_unfilled(history, winner, event);
    json_set_bool(event, "cached", cached);
    json_set_bool(event, "provisional", winner->provisional);
    json_set_text(event, "arch", records->device.arch);
    json_set_text(event, "toolchain", toolchain);
    json_set_text(event, "setup", setup);
    json_set_text(event, "objective", history->objective);
    if (winner->fastest_ms != 0)
        json_set_real(event, "fastest_ms", winner->fastest_ms);
    json_set_shared(event, "answer", json_object_get(winner->result, "answer"));
    add_figures(winner, event);
    json_set_shared(event, "at", json_object_get(winner->result, "at"));
    if (winner->disturbed)
        json_set_bool(event, "disturbed", true);
    add_variants(history, event);
    return event;
}

json_t *history_best_event(const struct history *history, bool cached) {
    struct winner winner;
    return history_winner(history, &winner) ? winner_to_event(history, &winner, cached) : NULL;
}

json_t *history_times(const struct history *history) {
    json_t *times = json_array();
    for (size_t i = 0; i < history->latest_count; i++) {
        const struct ledger_row *trial = history->latest_trials[i];
        if (trial->status == TRIAL_OK)
            json_array_append_new(
                times, json_pack("[of]", ledger_config(history->ledger, trial), trial->time_ms));
    }
    for (size_t i = 0; history->standing && i < history->standing->result.finalist_count; i++) {
        const struct raced_config *finalist = &history->standing->result.finalists[i];
        json_array_append_new(times, json_pack("[Of]", finalist->config, finalist->time_ms));
    }
    return times;
}

char *toolchain_setup(const json_t *toolchain) {
    enum { SETUP_DIGITS = 8 };
    static const char *const keys[] = {"libraries", "macro_headers", "env"};
    AUTO_JSON json_t *setup = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_set_shared(setup, keys[i], json_object_get(toolchain, keys[i]));
    return json_object_size(setup) ? xstrndup(json_digest(setup).hex, SETUP_DIGITS) : NULL;
}

static char *label_with_setup(const char *label, const char *setup) {
    return xprintf(setup ? "%s (%s)" : "%s", label, setup);
}

char *toolchain_full_label(const json_t *toolchain) {
    AUTO_FREE char *label = toolchain_label(toolchain), *setup = toolchain_setup(toolchain);
    return label_with_setup(label, setup);
}

char *best_event_toolchain(const json_t *event) {
    return label_with_setup(json_get_text(event, "toolchain", ""),
                            json_get_text(event, "setup", NULL));
}

char *toolchain_label(const json_t *toolchain) {
    const char *settings = json_get_text(toolchain, "settings", "");
    return xprintf("%s %s%s%s", json_get_text(toolchain, "name", ""),
                   json_get_text(toolchain, "version", ""), *settings ? " " : "", settings);
}
