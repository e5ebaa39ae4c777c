/* The part of a search that falls to this host, which the controller may change. */
#include "tuning/tuning.h"

#include "base/text.h"

#include <string.h>

void share_set(struct tuning *tuning, const json_t *source) {
    struct share *share = &tuning->share;
    const json_t *ranges = json_object_get(source, "share");
    share->given = json_is_array(ranges);
    share->quota = json_get_int(source, "quota", -1);
    memset(share->buckets, 0, sizeof share->buckets);
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        const json_t *range = json_array_get(ranges, i);
        json_int_t from = json_integer_value(json_array_get(range, 0));
        json_int_t to = json_integer_value(json_array_get(range, 1));
        for (json_int_t bucket = MAX(from, 0); bucket < MIN(to, SPACE_BUCKETS); bucket++)
            share->buckets[bucket / 64] |= 1ULL << bucket % 64;
    }
}

void share_apply(const struct tuning *tuning) {
    if (tuning->share.given)
        search_set_share(tuning->search, tuning->share.buckets);
    if (tuning->share.quota >= 0)
        search_set_quota(tuning->search, tuning->share.quota);
}

bool share_holds(const struct tuning *tuning, const struct config *config) {
    if (!tuning->share.given)
        return true;
    unsigned bucket = space_bucket(tuning->problem, config);
    return tuning->share.buckets[bucket / 64] >> bucket % 64 & 1;
}

static void drop_surplus(struct tuning *tuning) {
    struct entries *entries = &tuning->entries;
    for (size_t i = 0; i < entries->count; i++)
        if (!share_holds(tuning, &entries->all[i]->trial.config))
            sweep_drop(tuning, entries->all[i]);
    for (size_t i = entries->count; i-- && tuning->share.quota >= 0;)
        if ((int64_t)(tuning->evaluated + entries_in_flight(entries)) > tuning->share.quota)
            sweep_drop(tuning, entries->all[i]);
}

static void change_share(struct tuning *tuning, const json_t *message) {
    bool racing = tuning->end && !tuning->share.given && !entries_in_flight(&tuning->entries);
    if (racing || !json_is_array(json_object_get(message, "share")))
        return;
    int64_t quota = json_get_int(message, "quota", tuning->share.quota);
    share_set(tuning, message);
    tuning->share.quota = quota;
    json_decref(tuning->share.to_ack);
    json_t *ack = tuning->share.to_ack = tuning_event(tuning, "share");
    json_set_shared(ack, "share", json_object_get(message, "share"));
    json_set_shared(ack, "quota", json_object_get(message, "quota"));
    if (tuning->state == TUNING_ACTIVE) {
        share_apply(tuning);
        drop_surplus(tuning);
        tuning->end = text_equal(tuning->end, "budget") ? tuning->end : NULL;
    }
    share_acknowledge(tuning);
}

void share_take_message(struct tuning *tuning, const json_t *message) {
    json_t *trials = json_object_get(message, "trials");
    if (tuning->state == TUNING_FINISHED)
        return;
    if (text_equal(json_get_text(message, "message", ""), "share"))
        change_share(tuning, message);
    else if (tuning->state == TUNING_WAITING)
        json_array_extend(tuning->early_trials, trials);
    else
        for (size_t i = 0; i < json_array_size(trials); i++)
            sweep_learn(tuning, json_array_get(trials, i));
}

/* The controller hands a config on only once it can give no trial here. */
void share_acknowledge(struct tuning *tuning) {
    for (size_t i = 0; tuning->share.to_ack && i < tuning->entries.count; i++) {
        const struct entry *entry = tuning->entries.all[i];
        if (entry->state == ENTRY_RUNNING && !share_holds(tuning, &entry->trial.config))
            return;
    }
    if (tuning->share.to_ack)
        journal_append(tuning->job->journal, TAKE(tuning->share.to_ack));
}
