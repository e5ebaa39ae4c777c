/* Helion's search asks for configs a batch at a time. Equal hosts run the same search from the same
 * seed. Each measures its share of a batch, and hears the rest from the controller. */
#include "supervisor/discovery.h"

#include "base/clock.h"

#define PATIENCE_MS 45e3 /* without a word from the other hosts; a compile may take 30 s */

static bool has_trials_left(const struct tuning *tuning) {
    int64_t trials = json_get_int(tuning->job->options, "trials", 0);
    size_t begun = tuning->entries.in_state[ENTRY_DONE] + entries_in_flight(&tuning->entries);
    return !trials || (int64_t)begun < trials;
}

static struct entry *entry_at(struct call *call, size_t index) {
    struct config config;
    if (!config_from_json(call->problem, json_array_get(call->batch, index), &config))
        return NULL;
    return sweep_entry(&call->tuning, &config);
}

static void answer(struct program *program, struct call *call) {
    json_t *trials = json_array();
    for (size_t i = 0; i < json_array_size(call->batch); i++) {
        json_t *trial = trial_to_json(call->problem, &entry_at(call, i)->trial);
        json_object_del(trial, "config");
        json_array_append_new(trials, trial);
    }
    json_decref(TAKE(call->batch));
    program_send(program, json_pack("{ss so}", "op", "measured", "trials", trials));
}

void batch_step(struct program *program) {
    struct call *call = program->call;
    struct tuning *tuning = &call->tuning;
    size_t done = 0;
    for (size_t i = 0; i < json_array_size(call->batch) && !tuning->end; i++) {
        struct entry *entry = entry_at(call, i);
        if (!entry || (entry->state == ENTRY_IDLE && !has_trials_left(tuning)))
            tuning->end = "trials";
        else if (entry->state == ENTRY_DONE)
            done++;
        else if (entry->state == ENTRY_IDLE &&
                 (call->alone || share_holds(tuning, &entry->trial.config)))
            sweep_try(tuning, entry, 0);
    }
    if (!call->batch || tuning->end)
        return;
    if (done > call->batch_done || entries_in_flight(&tuning->entries)) {
        call->batch_done = done;
        call->batch_at_ms = clock_ms();
    }
    call->alone |= clock_ms() - call->batch_at_ms > PATIENCE_MS;
    if (done == json_array_size(call->batch))
        answer(program, call);
}
