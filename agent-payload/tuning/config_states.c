#include "tuning/config_states.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

void config_states_release(struct config_states *configs) {
    for (size_t i = 0; i < configs->count; i++) {
        binary_free(configs->all[i]->binary);
        json_decref(configs->all[i]->needs);
        json_decref(configs->all[i]->audit.unchecked);
        free(configs->all[i]);
    }
    free(configs->all);
    free(configs->ready);
    map_release(&configs->by_config);
    map_release(&configs->by_message);
    strings_release(&configs->messages);
    *configs = (struct config_states){0};
}

static size_t key_bytes(const struct config_states *configs) {
    return configs->problem->param_count * sizeof(uint16_t);
}

struct config_state *config_states_find(const struct config_states *configs,
                                        const struct config *config) {
    size_t at = 0;
    return map_get(&configs->by_config, config, key_bytes(configs), &at) ? configs->all[at] : NULL;
}

struct config_state *config_states_add(struct config_states *configs, const struct config *config) {
    struct config_state *entry = config_states_find(configs, config);
    if (entry)
        return entry;
    map_put(&configs->by_config, config, key_bytes(configs), configs->count);
    entry = *APPEND(configs->all, configs->count) = xcalloc(1, sizeof *entry);
    entry->index = configs->count - 1;
    entry->trial = (struct trial){*config, TRIAL_HOST_FAULT, INFINITY};
    configs->in_stage[CONFIG_IDLE]++;
    return entry;
}

void config_states_move(struct config_states *configs, struct config_state *entry,
                        enum config_stage stage) {
    if (entry->stage == CONFIG_READY) {
        size_t at = 0;
        while (configs->ready[at] != entry)
            at++;
        configs->ready_count--;
        memmove(&configs->ready[at], &configs->ready[at + 1],
                (configs->ready_count - at) * sizeof *configs->ready);
    }
    if (stage == CONFIG_READY)
        *APPEND(configs->ready, configs->ready_count) = entry;
    configs->in_stage[entry->stage]--;
    configs->in_stage[stage]++;
    entry->stage = stage;
}

const char *config_states_keep(struct config_states *configs, const char *text) {
    size_t at = configs->messages.count;
    if (!text || !*text)
        return NULL;
    if (!map_get_text(&configs->by_message, text, &at)) {
        map_put_text(&configs->by_message, text, at);
        strings_add(&configs->messages, text);
    }
    return configs->messages.items[at];
}

size_t config_states_in_flight(const struct config_states *configs) {
    const size_t *counts = configs->in_stage;
    return counts[CONFIG_COMPILING] + counts[CONFIG_READY] + counts[CONFIG_RUNNING];
}

bool config_has_time(const struct config_state *entry) {
    return entry->stage == CONFIG_DONE && entry->in_space && entry->trial.status == TRIAL_OK;
}

bool config_precedes(const struct config_state *entry, const struct config_state *other) {
    return !other ||
           objective_precedes(entry->cost, entry->trial.time_ms, other->cost, other->trial.time_ms);
}

const struct config_state *config_states_best(const struct config_states *configs) {
    const struct config_state *best = NULL;
    for (size_t i = 0; i < configs->count; i++) {
        const struct config_state *entry = configs->all[i];
        if (config_has_time(entry) && !entry->trial.pruned && config_precedes(entry, best))
            best = entry;
    }
    return best;
}

static char *cause_of(const struct config_state *entry) {
    struct buf cause = {0};
    buf_puts(&cause, trial_status_name(entry->trial.status));
    for (const char *at = entry->message; at && *at && *at != '\n'; at++)
        if (!isdigit((unsigned char)*at) && *at != '-' && *at != '.')
            buf_putc(&cause, *at);
    return buf_take(&cause);
}

const struct config_state *config_states_commonest_failure(const struct config_states *configs,
                                                           size_t *sharing) {
    struct map counts = {0};
    const struct config_state *commonest = NULL;
    *sharing = 0;
    for (size_t i = 0; i < configs->count; i++) {
        const struct config_state *entry = configs->all[i];
        if (entry->stage != CONFIG_DONE || entry->trial.status == TRIAL_OK)
            continue;
        AUTO_FREE char *cause = cause_of(entry);
        size_t count = 0;
        map_get_text(&counts, cause, &count);
        map_put_text(&counts, cause, ++count);
        if (count > *sharing) {
            *sharing = count;
            commonest = entry;
        }
    }
    map_release(&counts);
    return commonest;
}
