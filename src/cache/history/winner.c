/* A history's winner, from its result or else from its trials, and the `best` event. */
#include "base/text.h"
#include "cache/history/history_parts.h"

#include <math.h>
#include <string.h>

static struct figures figures_of(const struct history *history, const struct entry *trial) {
    return figures_from_json(ledger_json(history->ledger, trial->body_text));
}

/* Without a spec, the time stands in for the objective. */
static double score_of(const struct history *history, const struct entry *trial) {
    if (!history->problem || history->problem->aim == AIM_TIME)
        return trial->time_ms;
    AUTO_JSON json_t *json = ledger_config(history->ledger, trial);
    struct config config;
    if (!history_permits(history, json, &config))
        return INFINITY;
    struct point point = space_point(history->space, &config);
    struct figures figures = figures_of(history, trial);
    return objective_cost(&point, trial->time_ms, &figures);
}

struct candidate {
    const struct entry *trial;
    double score;
};

static bool precedes(const struct ledger *ledger, const struct candidate *a,
                     const struct candidate *b) {
    if (a->trial->pruned != b->trial->pruned)
        return b->trial->pruned;
    if (a->score == b->score && a->trial->time_ms == b->trial->time_ms)
        return ledger_compare_age(ledger, a->trial, b->trial) < 0;
    return objective_precedes(a->score, a->trial->time_ms, b->score, b->trial->time_ms);
}

/* The best ok trial in today's space, of one variant unless that is NULL. It is a pruned one only
 * if there is no other. */
static const struct entry *best_trial(const struct history *history, const json_t *variant) {
    enum { STRIDE = 1009 }; /* neighbours are alike, so striding finds a good one early */
    struct candidate best = {0};
    for (size_t start = 0; start < MIN(history->word_count, STRIDE); start++) {
        for (size_t i = start; i < history->word_count; i += STRIDE) {
            const struct entry *trial = history->words[i];
            if (trial->status != TRIAL_OK)
                continue;
            struct candidate candidate = {trial, score_of(history, trial)};
            if ((best.trial && !precedes(history->ledger, &candidate, &best)) ||
                (variant && !json_equal(variant, ledger_value(history->ledger, trial, "variant"))))
                continue;
            AUTO_JSON json_t *json = ledger_config(history->ledger, trial);
            struct config config;
            if (history_permits(history, json, &config))
                best = candidate;
        }
    }
    return best.trial;
}

static double default_trial_ms(const struct history *history) {
    if (!history->has_default)
        return NAN;
    AUTO_JSON json_t *config = config_to_json(history->problem, &history->default_config);
    const struct entry *word = history_word_on(history, config);
    return word && word->status == TRIAL_OK ? word->time_ms : NAN;
}

/* Gives the winner's config as it is stored, or NULL. */
static json_t *find_winner(const struct history *history, struct winner *out) {
    json_t *result = history->result, *config = NULL;
    struct winner winner = {.provisional = !result, .result = result, .error_ms = NAN};
    if (result) {
        const json_t *first = json_array_get(json_object_get(result, "finalists"), 0);
        config = json_share(json_object_get(first, "config"));
        winner.time_ms = json_get_real(first, "time_ms", NAN);
        winner.figures = figures_from_json(first);
        winner.error_ms = json_get_real(first, "error_ms", NAN);
        winner.default_ms = json_get_real(json_object_get(result, "default"), "time_ms", NAN);
    } else {
        const struct entry *trial = best_trial(history, NULL);
        if (!trial || trial->pruned)
            return NULL;
        config = ledger_config(history->ledger, trial);
        winner.time_ms = trial->time_ms;
        winner.figures = figures_of(history, trial);
        winner.default_ms = default_trial_ms(history);
    }
    history_admits(history, config, &winner.config);
    winner.verified = history->problem ? problem_verified(history->problem) : NULL;
    if (!history->problem || !history->problem->kind->has_spec) /* then only the host could tell */
        winner.verified = json_get_text(result, "verified", winner.verified);
    *out = winner;
    return config;
}

bool history_winner(const struct history *history, struct winner *out) {
    AUTO_JSON json_t *config = find_winner(history, out);
    return config != NULL;
}

/* With a spec, the values come from it and not from the record. */
static json_t *local_config(const struct history *history, const json_t *stored) {
    struct config config;
    if (history->problem && config_from_json(history->problem, stored, &config))
        return config_to_json(history->problem, &config);
    return json_share(stored);
}

static json_t *timed_config(const struct history *history, const json_t *config, double time_ms,
                            double error_ms) {
    json_t *timed = json_pack("{so}", "config", local_config(history, config));
    json_set_real(timed, "time_ms", time_ms);
    json_set_real(timed, "error_ms", error_ms);
    return timed;
}

static json_t *best_of_variant(const struct history *history, const json_t *variant) {
    const json_t *finalists = json_object_get(history->result, "finalists");
    for (size_t i = 0; i < json_array_size(finalists); i++) {
        const json_t *finalist = json_array_get(finalists, i);
        const json_t *config = json_object_get(finalist, "config");
        if (!json_equal(json_object_get(config, "variant"), variant))
            continue;
        const struct entry *word = history_word_on(history, config);
        if (!word || word->status == TRIAL_OK)
            return timed_config(history, config, json_get_real(finalist, "time_ms", NAN),
                                json_get_real(finalist, "error_ms", NAN));
    }
    const struct entry *trial = best_trial(history, variant);
    if (!trial)
        return NULL;
    AUTO_JSON json_t *config = ledger_config(history->ledger, trial);
    json_t *best = timed_config(history, config, trial->time_ms, NAN);
    json_set_bool(best, "pruned", trial->pruned);
    return best;
}

static void add_variants(const struct history *history, json_t *event) {
    const struct problem *problem = history->problem;
    if (!problem || !problem->param_count || problem->params[0].use != USE_VARIANT)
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
    struct figures standard = figures_from_json(json_object_get(winner->result, "default"));
    AUTO_JSON json_t *of_default = json_object();
    figures_to_json(&winner->figures, event);
    figures_to_json(&standard, of_default);
    if (json_object_size(of_default))
        json_set_shared(event, "default_figures", of_default);
}

json_t *history_best_event(const struct history *history, bool cached) {
    struct winner winner;
    AUTO_JSON json_t *config = find_winner(history, &winner);
    if (!config)
        return NULL;
    const struct sheet *sheet = history->sheet;
    json_t *event = json_pack("{ss}", "event", "best");
    json_set_text(event, "device", json_get_text(sheet->device, "name", ""));
    json_set_text(event, "kernel",
                  history->problem ? history->problem->name
                                   : json_get_text(sheet->setting, "kernel", ""));
    json_set_shared(event, "shape", history->problem ? history->shape : sheet->shape);
    json_object_set_new(event, "config", local_config(history, config));
    json_set_real(event, "time_ms", winner.time_ms);
    json_set_real(event, "error_ms", winner.error_ms);
    json_set_real(event, "default_ms", winner.default_ms);
    json_object_set_new(event, "metrics", metrics_of(history, &winner));
    json_object_set_new(event, "verified",
                        winner.verified ? json_text(winner.verified) : json_null());
    json_set_bool(event, "cached", cached);
    json_set_bool(event, "provisional", winner.provisional);
    json_set_text(event, "arch", json_get_text(sheet->device, "arch", ""));
    AUTO_FREE char *toolchain = toolchain_label(sheet->toolchain);
    json_set_text(event, "toolchain", toolchain);
    AUTO_FREE char *setup = toolchain_setup(sheet->toolchain);
    json_set_text(event, "setup", setup);
    json_set_text(event, "objective", history->objective);
    const json_t *first = json_array_get(json_object_get(winner.result, "finalists"), 0);
    json_set_shared(event, "fastest_ms", json_object_get(first, "fastest_ms"));
    json_set_shared(event, "answer", json_object_get(winner.result, "answer"));
    add_figures(&winner, event);
    json_set_shared(event, "at", json_object_get(winner.result, "at"));
    if (json_get_bool(winner.result, "disturbed"))
        json_set_bool(event, "disturbed", true);
    add_variants(history, event);
    return event;
}

json_t *history_times(const struct history *history) {
    json_t *times = json_array(), *finalist = NULL;
    size_t i = 0;
    for (i = 0; i < history->word_count; i++)
        if (history->words[i]->status == TRIAL_OK)
            json_array_append_new(
                times, json_pack("[of]", ledger_config(history->ledger, history->words[i]),
                                 history->words[i]->time_ms));
    json_array_foreach (json_object_get(history->result, "finalists"), i, finalist)
        json_array_append_new(times, json_pack("[OO]", json_object_get(finalist, "config"),
                                               json_object_get(finalist, "time_ms")));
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

char *best_event_toolchain(const json_t *event) {
    const char *setup = json_get_text(event, "setup", NULL);
    return xprintf(setup ? "%s (%s)" : "%s", json_get_text(event, "toolchain", ""), setup);
}

char *toolchain_label(const json_t *toolchain) {
    const char *settings = json_get_text(toolchain, "settings", "");
    return xprintf("%s %s%s%s", json_get_text(toolchain, "name", ""),
                   json_get_text(toolchain, "version", ""), *settings ? " " : "", settings);
}
