/* A framework's own search asks for configs a batch at a time. Equal hosts run the same search from
 * the same seed. Each measures its share of a batch, and hears the rest from the controller. */
#include "tuning/tuning_parts.h"

#define PATIENCE_MS 45e3 /* without a word from the other hosts; a compile may take 30 s */

void tuning_set_batch(struct tuning *tuning, const struct config *configs, size_t count) {
    struct config_batch *batch = &tuning->batch;
    free(batch->configs);
    *batch = (struct config_batch){
        .count = count, .progress_ms = now_ms_of(tuning), .alone = batch->alone};
    batch->configs = configs ? xcalloc(count + 1, sizeof *batch->configs) : NULL;
    for (size_t i = 0; configs && i < count; i++)
        batch->configs[i] = sweep_state_of(tuning, &configs[i]);
}

void tuning_end_search(struct tuning *tuning, enum search_end end) {
    tuning->end = tuning->end ? tuning->end : end;
}

static bool has_trials_left(const struct tuning *tuning) {
    int64_t trials = tuning->context->options.trials;
    size_t begun =
        tuning->configs.in_stage[CONFIG_DONE] + config_states_in_flight(&tuning->configs);
    return !trials || (int64_t)begun < trials;
}

void batch_feed(struct tuning *tuning) {
    struct config_batch *batch = &tuning->batch;
    size_t done = 0;
    for (size_t i = 0; batch->configs && i < batch->count && !tuning->end; i++) {
        struct config_state *entry = batch->configs[i];
        done += entry->stage == CONFIG_DONE;
        if (entry->stage == CONFIG_IDLE && !has_trials_left(tuning))
            tuning->end = END_TRIALS;
        else if (entry->stage == CONFIG_IDLE &&
                 (batch->alone || share_holds(tuning, &entry->trial.config)))
            sweep_try(tuning, entry, 0);
    }
    if (!batch->configs || done > batch->done || config_states_in_flight(&tuning->configs)) {
        batch->done = done;
        batch->progress_ms = now_ms_of(tuning);
    }
    batch->alone |= now_ms_of(tuning) - batch->progress_ms > PATIENCE_MS;
}

struct trial *tuning_take_batch(struct tuning *tuning, size_t *count) {
    struct config_batch *batch = &tuning->batch;
    if (!batch->configs || tuning->end)
        return NULL;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->configs[i]->stage != CONFIG_DONE)
            return NULL;
    *count = batch->count;
    struct trial *trials = xcalloc(*count + 1, sizeof *trials);
    for (size_t i = 0; i < *count; i++)
        trials[i] = batch->configs[i]->trial;
    tuning_set_batch(tuning, NULL, 0);
    return trials;
}
