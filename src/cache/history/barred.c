/* The configs that may win on no shape, because they were wrong now and then on one. A later trial
 * that passed proves nothing about such a config, so only other rules of `verify` lift the bar. */
#include "base/text.h"
#include "cache/history/history_parts.h"
#include "model/problem/identity.h"
#include "protocol/host_files.h"

/* A spec's verdict depends on the shape. It is "" for one that no longer fits the spec. */
static struct digest verdict_on(const struct history *history, const struct shape_records *other) {
    if (!history->problem || other == history->records)
        return history->verdict;
    SCOPED(space) *space = NULL;
    struct error ignored;
    struct config config = {0};
    if (!space_new(history->problem, other->shape, other->device.traits, &space, &ignored) ||
        !space_default(space, &config))
        return (struct digest){0};
    struct point point = space_point(space, &config);
    return identity_verdict(&point);
}

/* A ledger is of one problem, device and toolchain. */
void history_find_barred(struct history *history) {
    const struct ledger *ledger = history->ledger;
    for (const struct shape_records *other = ledger->by_shape;
         other < ledger->by_shape + ledger->shape_count; other++) {
        if (!other->unsteady_count)
            continue;
        struct digest verdict = verdict_on(history, other);
        for (const struct ledger_row *trial = other->trials;
             *verdict.hex && trial < other->trials + other->trial_count; trial++) {
            if (!trial->unsteady)
                continue;
            struct trial_record body = history_trial_body(history, trial);
            AUTO_JSON json_t *config = ledger_config(ledger, trial);
            if (text_equal(body.verdict, verdict.hex) &&
                host_files_agree(body.read, history->host_files))
                config_set_add(&history->barred, config);
        }
    }
}

const json_t *history_barred(const struct history *history) {
    return history->barred.list;
}
