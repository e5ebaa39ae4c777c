#include "export/trials.h"

#include <math.h>
#include <string.h>
#include <time.h>

struct trial_gathering {
    const struct problem *problem;
    struct trial_list *list;
};

static bool gather_trial(void *context, json_t *record) {
    struct trial_gathering *gathering = context;
    struct trial trial;
    struct trial_record read = trial_record_from_json(record);
    if (trial_from_json(gathering->problem, record, &trial))
        *APPEND(gathering->list->items, gathering->list->count) =
            (struct listed_trial){trial, read.at, xstrdup(read.message)};
    return true;
}

static int compare_age(const void *left, const void *right) {
    const struct listed_trial *a = left, *b = right;
    if (a->at != b->at)
        return a->at < b->at ? -1 : 1;
    return memcmp(&a->trial.config, &b->trial.config, sizeof a->trial.config);
}

bool trial_list_load(struct cache *cache, const char *tag, const struct pick *pick,
                     struct trial_list *into, struct error *err) {
    const struct ranked_winner *ranked = pick->ranked;
    struct cache_key key = {pick->spec->problem, ranked->device.description, ranked->toolchain,
                            tag};
    SCOPED(history) *history = NULL;
    if (!history_load(cache, &key, ranked->shape, NULL, &history, err) ||
        !history_visit_trials(history, gather_trial, &(struct trial_gathering){key.problem, into},
                              err))
        return false;
    if (into->count)
        qsort(into->items, into->count, sizeof *into->items, compare_age);
    return true;
}

void trial_list_release(struct trial_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].message);
    free(list->items);
    *list = (struct trial_list){0};
}

json_t *listed_trial_timestamp(const struct listed_trial *listed) {
    const double end_of_year_9999 = 253402300799;
    double at = fmin(fmax(listed->at, 0), end_of_year_9999);
    time_t seconds = (time_t)at;
    struct tm utc;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", gmtime_r(&seconds, &utc));
    return json_sprintf("%s.%06d+00:00", text, (int)((at - floor(at)) * 1e6));
}

json_t *listed_trial_metrics(const struct listed_trial *listed, const struct pick *pick) {
    struct point point = pick_point(pick);
    point.shape = pick->ranked->shape;
    point.config = listed->trial.config;
    return problem_metrics(&point, listed->trial.time_ms);
}
