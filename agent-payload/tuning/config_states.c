#include "tuning/config_states.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

void entries_release(struct entries *entries) {
    for (size_t i = 0; i < entries->count; i++) {
        json_decref(entries->all[i]->program);
        json_decref(entries->all[i]->needs);
        free(entries->all[i]);
    }
    free(entries->all);
    free(entries->ready);
    map_release(&entries->by_config);
    map_release(&entries->by_message);
    strings_release(&entries->messages);
    *entries = (struct entries){0};
}

static size_t key_bytes(const struct entries *entries) {
    return entries->problem->param_count * sizeof(uint16_t);
}

bool entries_index(const struct entries *entries, const struct config *config, size_t *at) {
    return map_get(&entries->by_config, config, key_bytes(entries), at);
}

struct entry *entries_find(const struct entries *entries, const struct config *config) {
    size_t at = 0;
    return entries_index(entries, config, &at) ? entries->all[at] : NULL;
}

struct entry *entries_add(struct entries *entries, const struct config *config) {
    struct entry *entry = entries_find(entries, config);
    if (entry)
        return entry;
    map_put(&entries->by_config, config, key_bytes(entries), entries->count);
    entry = *APPEND(entries->all, entries->count) = xcalloc(1, sizeof *entry);
    entry->trial = (struct trial){*config, TRIAL_HOST_FAULT, INFINITY};
    entries->in_state[ENTRY_IDLE]++;
    return entry;
}

void entries_move(struct entries *entries, struct entry *entry, enum entry_state state) {
    if (entry->state == ENTRY_READY) {
        size_t at = 0;
        while (entries->ready[at] != entry)
            at++;
        entries->ready_count--;
        memmove(&entries->ready[at], &entries->ready[at + 1],
                (entries->ready_count - at) * sizeof *entries->ready);
    }
    if (state == ENTRY_READY)
        *APPEND(entries->ready, entries->ready_count) = entry;
    entries->in_state[entry->state]--;
    entries->in_state[state]++;
    entry->state = state;
}

void entries_set_message(struct entries *entries, struct entry *entry, const char *message) {
    size_t at = entries->messages.count;
    if (message && !map_get_text(&entries->by_message, message, &at)) {
        map_put_text(&entries->by_message, message, at);
        strings_add(&entries->messages, message);
    }
    entry->message = message ? entries->messages.items[at] : NULL;
}

size_t entries_in_flight(const struct entries *entries) {
    const size_t *counts = entries->in_state;
    return counts[ENTRY_COMPILING] + counts[ENTRY_READY] + counts[ENTRY_RUNNING];
}

bool entry_has_time(const struct entry *entry) {
    return entry->state == ENTRY_DONE && entry->in_space && entry->trial.status == TRIAL_OK;
}

bool entry_precedes(const struct entry *entry, const struct entry *other) {
    return !other ||
           objective_precedes(entry->cost, entry->trial.time_ms, other->cost, other->trial.time_ms);
}

const struct entry *entries_best(const struct entries *entries) {
    const struct entry *best = NULL;
    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *entry = entries->all[i];
        if (entry_has_time(entry) && !entry->trial.pruned && entry_precedes(entry, best))
            best = entry;
    }
    return best;
}

static char *cause_of(const struct entry *entry) {
    struct buf cause = {0};
    buf_puts(&cause, trial_status_name(entry->trial.status));
    for (const char *at = entry->message; at && *at && *at != '\n'; at++)
        if (!isdigit((unsigned char)*at) && *at != '-' && *at != '.')
            buf_putc(&cause, *at);
    return buf_take(&cause);
}

const struct entry *entries_commonest_failure(const struct entries *entries, size_t *sharing) {
    struct map counts = {0};
    const struct entry *commonest = NULL;
    *sharing = 0;
    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *entry = entries->all[i];
        if (entry->state != ENTRY_DONE || entry->trial.status == TRIAL_OK)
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
