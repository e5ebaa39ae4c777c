#include "cache/catalog/program_kernels.h"

#include "base/text.h"
#include "cache/store/ledger.h"
#include "model/python/python_problem.h"
#include "model/python/python_source.h"

#include <string.h>

static bool take_later_sources(void *latest, json_t *trial) {
    json_t **held = latest;
    if (json_object_get(trial, "sources") &&
        json_get_real(trial, "at", 0) >= json_get_real(*held, "at", 0)) {
        json_decref(*held);
        *held = json_incref(trial);
    }
    return true;
}

/* NULL for the records of 0.1.0. */
static json_t *sources_of(const struct history *history, const json_t *result) {
    AUTO_JSON json_t *trial = NULL;
    struct error ignored; /* the reader of its trials meets that too */
    if (!result && !history_visit_trials(history, take_later_sources, &trial, &ignored))
        return NULL;
    return json_share(json_object_get(result ? result : trial, "sources"));
}

/* All the shapes of a folder have one code. So a run of today's files on any of them vouches for
 * the others, as long as their winners are still on the list. */
static bool is_vouched_for(const struct problem *program, const struct ledger *ledger,
                           const json_t *config) {
    for (size_t i = 0; i < ledger->shape_count; i++) {
        const struct shape_records *other = &ledger->by_shape[i];
        if (!other->result_count)
            continue;
        const json_t *result =
            ledger_json(ledger, other->results[other->result_count - 1].body_text);
        const char *listed = json_get_text(result, "listed", NULL);
        if ((!listed || !config || python_is_listed(listed, config)) &&
            python_sources_hold(json_object_get(result, "sources"),
                                program->program_text->outlines))
            return true;
    }
    return false;
}

enum kernel_standing program_kernel_standing(const struct problem *program, const json_t *identity,
                                             const struct ledger *ledger,
                                             const struct history *history) {
    const char *kernel = json_get_text(identity, "kernel", "");
    const char *text = buf_text(&program->program_text->squeezed);
    if (!text_equal(json_get_text(program->document, "only", kernel), kernel))
        return KERNEL_FOREIGN;
    AUTO_FREE char *definition = xprintf("def%s(", kernel);
    bool is_defined = strstr(text, definition);
    struct winner winner = {0};
    AUTO_JSON json_t *config =
        history_winner(history, &winner) ? winner_config_to_json(history, &winner) : NULL;
    bool was_called = text_equal(json_get_text(winner.result, "program", ""), program->name);
    if (!is_defined && !was_called)
        return KERNEL_FOREIGN; /* of a library's kernels, it has those that it had tuned */
    if (is_defined && !strstr(text, json_get_text(identity, "text", "#")))
        return was_called ? KERNEL_OUTDATED : KERNEL_FOREIGN;
    AUTO_JSON json_t *sources = sources_of(history, winner.result);
    if (!sources || python_sources_hold(sources, program->program_text->outlines) ||
        is_vouched_for(program, ledger, config))
        return KERNEL_CURRENT;
    return is_defined ? KERNEL_OUTDATED : KERNEL_FOREIGN;
}

json_t *program_kernel_times(const struct history *history) {
    struct winner winner = {0};
    const char *listed =
        history_winner(history, &winner) ? json_get_text(winner.result, "listed", NULL) : NULL;
    json_t *times = history_times(history);
    for (size_t i = json_array_size(times); listed && i-- > 0;)
        if (!python_is_listed(listed, json_array_get(json_array_get(times, i), 0)))
            json_array_remove(times, i);
    return times;
}
