/* The part of a search that falls to this host, which the controller may change. */
#include "tuning/tuning_parts.h"

void share_set(struct tuning *tuning, const struct allotment *allotment) {
    share_release(&tuning->allotment.share);
    tuning->allotment = *allotment;
    tuning->allotment.share = share_clip(&allotment->share, 0, SPACE_BUCKETS);
}

void share_apply(const struct tuning *tuning) {
    const struct share *share = &tuning->allotment.share;
    uint64_t buckets[SPACE_BUCKETS / 64] = {0};
    for (size_t i = 0; i < share->count; i++)
        for (unsigned bucket = share->ranges[i].from; bucket < share->ranges[i].to; bucket++)
            buckets[bucket / 64] |= 1ULL << bucket % 64;
    if (tuning->allotment.is_shared)
        search_set_share(tuning->search, buckets);
    if (tuning->allotment.quota != NO_QUOTA)
        search_set_quota(tuning->search, tuning->allotment.quota);
}

bool share_holds(const struct tuning *tuning, const struct config *config) {
    if (!tuning->allotment.is_shared)
        return true;
    const struct share *share = &tuning->allotment.share;
    unsigned bucket = space_bucket(tuning->problem, config);
    for (size_t i = 0; i < share->count; i++)
        if (share->ranges[i].from <= bucket && bucket < share->ranges[i].to)
            return true;
    return false;
}

static void drop_surplus(struct tuning *tuning) {
    struct config_states *configs = &tuning->configs;
    int64_t quota = tuning->allotment.quota;
    for (size_t i = 0; i < configs->count; i++)
        if (!share_holds(tuning, &configs->all[i]->trial.config))
            sweep_drop(tuning, configs->all[i]);
    for (size_t i = configs->count; i-- && quota != NO_QUOTA;)
        if ((int64_t)(tuning->evaluated + config_states_in_flight(configs)) > quota)
            sweep_drop(tuning, configs->all[i]);
}

static void change_share(struct tuning *tuning, struct allotment allotment) {
    if (tuning->end && !tuning->allotment.is_shared && !config_states_in_flight(&tuning->configs))
        return; /* it is racing */
    if (allotment.quota == NO_QUOTA)
        allotment.quota = tuning->allotment.quota;
    share_set(tuning, &allotment);
    tuning->owes_share = true;
    if (tuning->state == TUNING_ACTIVE) {
        share_apply(tuning);
        drop_surplus(tuning);
        tuning->end = tuning->end == END_BUDGET ? END_BUDGET : END_NONE;
    }
    share_acknowledge(tuning);
}

void tuning_take_message(struct tuning *tuning, const struct message *message) {
    if (tuning->state == TUNING_FINISHED)
        return;
    if (message->kind == MESSAGE_SHARE)
        change_share(tuning, message->allotment);
    else if (tuning->state == TUNING_WAITING)
        json_array_extend(tuning->early_trials, (json_t *)message->trials);
    else
        for (size_t i = 0; i < json_array_size(message->trials); i++)
            sweep_learn(tuning, json_array_get(message->trials, i));
}

/* The controller hands a config on only once it can give no trial here. */
void share_acknowledge(struct tuning *tuning) {
    for (size_t i = 0; tuning->owes_share && i < tuning->configs.count; i++) {
        const struct config_state *entry = tuning->configs.all[i];
        if (entry->stage == CONFIG_RUNNING && !share_holds(tuning, &entry->trial.config))
            return;
    }
    if (tuning->owes_share)
        tuning_emit(tuning, (struct event){EVENT_SHARE, .share = tuning->allotment});
    tuning->owes_share = false;
}
