#include "search/hints.h"

#include "base/text.h"
#include "protocol/trial.h"
#include "search/regression.h"

#include <math.h>
#include <string.h>

enum {
    MAX_GROUPS = 64,
    MAX_HINTS = 200000,
    FIT_STEPS = 10,
    FAVOURITES = 256,
};

/* Speeds that compare with each other; a failure's is 0. */
struct hint_group {
    char *name;
    double distance;
    struct config_table configs;
    struct hint {
        float speed;
        bool is_exact; /* else it was moved to the nearest values of this space */
    } * items;
    size_t count;
};

struct hint_source {
    struct hint_group merged;
    struct ranked *order;    /* of those, the fastest first */
    struct regression speed; /* for the configs that it lacks */
};

struct hints {
    const struct space *space;
    const struct features *features;
    struct hint_group groups[MAX_GROUPS];
    size_t group_count, count;
    struct hint_source sources[MAX_SOURCES];
    size_t source_count;
    struct config_table favourites;
};

struct hints *hints_new(const struct space *space, const struct features *features) {
    struct hints *hints = xcalloc(1, sizeof *hints);
    hints->space = space;
    hints->features = features;
    hints->favourites.width = space_problem(space)->param_count;
    return hints;
}

static void group_release(struct hint_group *group) {
    free(group->name);
    config_table_release(&group->configs);
    free(group->items);
}

static void forget_sources(struct hints *hints) {
    for (size_t i = 0; i < hints->source_count; i++) {
        group_release(&hints->sources[i].merged);
        free(hints->sources[i].order);
        regression_release(&hints->sources[i].speed);
    }
    hints->source_count = 0;
    config_table_release(&hints->favourites);
}

void hints_free(struct hints *hints) {
    if (!hints)
        return;
    forget_sources(hints);
    for (size_t i = 0; i < hints->group_count; i++)
        group_release(&hints->groups[i]);
    free(hints);
}

enum match { MATCH_NONE, MATCH_NEAR, MATCH_EXACT };

static enum match match_value(const struct param *param, struct value value, uint16_t *index) {
    double nearest = INFINITY, real = value_as_real(value);
    for (size_t i = 0; i < param->count; i++) {
        if (value_equal(param->values[i], value)) {
            *index = i;
            return MATCH_EXACT;
        }
    }
    for (size_t i = 0; i < param->count; i++) {
        double other = value_as_real(param->values[i]);
        double distance = fabs(other - real) / (fabs(other) + fabs(real));
        if (distance < nearest) {
            nearest = distance;
            *index = i;
        }
    }
    return nearest < INFINITY || param->count == 1 ? MATCH_NEAR : MATCH_NONE;
}

/* A parameter that the hint does not name takes its empty value, which is how a recording marks
 * that a config lacks it, or else its first. */
static enum match match_config(const struct problem *problem, const json_t *json,
                               struct config *out) {
    enum match match = MATCH_EXACT;
    size_t named = 0;
    *out = (struct config){0};
    for (size_t i = 0; i < problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        struct value value;
        if (!config_is_active(problem, out, i))
            continue;
        if (!value_from_json(json_object_get(json, param->name), &value)) {
            match_value(param, value_of_token(""), &out->index[i]);
            continue;
        }
        enum match found = match_value(param, value, &out->index[i]);
        match = MIN(match, found);
        named++;
    }
    return named ? match : MATCH_NONE;
}

static struct hint_group *group_for(struct hints *hints, const json_t *record) {
    const json_t *id = json_object_get(record, "group");
    AUTO_FREE char *name =
        json_is_string(id) ? xstrdup(json_string_value(id)) : xprintf("%g", json_number_value(id));
    for (size_t i = 0; i < hints->group_count; i++)
        if (text_equal(hints->groups[i].name, name))
            return &hints->groups[i];
    if (hints->group_count == MAX_GROUPS)
        return NULL;
    struct hint_group *group = &hints->groups[hints->group_count++];
    *group = (struct hint_group){TAKE(name), fmax(json_get_real(record, "distance", 0), 0),
                                 .configs = {.width = hints->favourites.width}};
    return group;
}

/* Of several hints on one config, an exact one counts first, and then the best. */
static void group_put(struct hint_group *group, const struct config *config, struct hint hint) {
    size_t number = 0;
    if (config_table_add(&group->configs, config, &number))
        *APPEND(group->items, group->count) = hint;
    struct hint *old = &group->items[number];
    if (hint.is_exact != old->is_exact ? hint.is_exact : hint.speed > old->speed)
        *old = hint;
}

bool hints_add(struct hints *hints, const json_t *record) {
    enum trial_status status = trial_status_named(json_get_text(record, "status", ""));
    double time_ms = json_get_real(record, "time_ms", 0);
    bool is_timed = status == TRIAL_OK && time_ms > 1e-30 && time_ms < 1e30;
    if (hints->count == MAX_HINTS || status == TRIAL_HOST_FAULT ||
        (status == TRIAL_OK && !is_timed))
        return false;
    struct config config;
    enum match match =
        match_config(space_problem(hints->space), json_object_get(record, "config"), &config);
    struct hint_group *group = match == MATCH_NONE ? NULL : group_for(hints, record);
    if (!group)
        return false;
    group_put(group, &config, (struct hint){is_timed ? 1 / time_ms : 0, match == MATCH_EXACT});
    hints->count++;
    return true;
}

static float top_speed(const struct hint_group *group) {
    float top = 0;
    for (size_t i = 0; i < group->count; i++)
        top = MAX(top, group->items[i].speed);
    return top;
}

static void merge(struct hint_group *into, const struct hint_group *group) {
    float top = top_speed(group);
    for (size_t i = 0; i < group->count; i++) {
        struct config config = config_table_get(&group->configs, i);
        group_put(into, &config,
                  (struct hint){group->items[i].speed / top, group->items[i].is_exact});
    }
}

static int by_distance(const void *a, const void *b) {
    const struct hint_group *left = a, *right = b;
    if (left->distance != right->distance)
        return left->distance < right->distance ? -1 : 1;
    if (left->count != right->count)
        return left->count > right->count ? -1 : 1;
    return strcmp(left->name, right->name);
}

struct ranked {
    float score;
    uint32_t number;
};

static int by_score(const void *a, const void *b) {
    const struct ranked *left = a, *right = b;
    if (left->score != right->score)
        return left->score > right->score ? -1 : 1;
    return COMPARE(left->number, right->number);
}

static struct ranked *rank_group(const struct hint_group *group) {
    struct ranked *order = xcalloc(group->count, sizeof *order);
    for (size_t i = 0; i < group->count; i++)
        order[i] = (struct ranked){group->items[i].speed, i};
    qsort(order, group->count, sizeof *order, by_score);
    return order;
}

/* Learns from the best third of its rows and a random choice of the others. Spoils `order`. */
static void fit_source(struct hint_source *source, const struct features *features,
                       struct rng *rng) {
    const struct hint_group *group = &source->merged;
    struct ranked *order = source->order;
    regression_start(&source->speed, features);
    for (size_t i = 0; i < MIN(group->count, REGRESSION_ROWS); i++) {
        size_t pick = i < REGRESSION_ROWS / 3 ? i : i + rng_below(rng, group->count - i);
        struct config config = config_table_get(&group->configs, order[pick].number);
        float point[MAX_FEATURES];
        features_of(features, &config, point);
        regression_add(&source->speed, point, order[pick].score);
        order[pick] = order[i];
    }
    regression_fit(&source->speed, FIT_STEPS);
}

/* Takes the sources' best configs in turn. */
static void choose_favourites(struct hints *hints) {
    for (size_t rank = 0; rank < MAX_HINTS && hints->favourites.count < FAVOURITES; rank++) {
        for (size_t i = 0; i < hints->source_count; i++) {
            const struct hint_group *group = &hints->sources[i].merged;
            const struct ranked *order = hints->sources[i].order;
            if (rank >= group->count || order[rank].score == 0)
                continue;
            struct config config = config_table_get(&group->configs, order[rank].number);
            if (space_contains(hints->space, &config))
                config_table_add(&hints->favourites, &config, NULL);
        }
    }
}

size_t hints_digest(struct hints *hints, struct rng *rng) {
    forget_sources(hints);
    qsort(hints->groups, hints->group_count, sizeof *hints->groups, by_distance);
    for (size_t i = 0; i < hints->group_count; i++) {
        if (top_speed(&hints->groups[i]) == 0)
            continue;
        if (hints->source_count < MAX_SOURCES)
            hints->sources[hints->source_count++] =
                (struct hint_source){.merged.configs.width = hints->favourites.width};
        merge(&hints->sources[hints->source_count - 1].merged, &hints->groups[i]);
    }
    for (size_t i = 0; i < hints->source_count; i++)
        hints->sources[i].order = rank_group(&hints->sources[i].merged);
    choose_favourites(hints);
    for (size_t i = 0; i < hints->source_count; i++)
        fit_source(&hints->sources[i], hints->features, rng);
    return hints->source_count;
}

void hints_guess(const struct hints *hints, const struct config *config, const float *features,
                 float *out) {
    for (size_t i = 0; i < hints->source_count; i++) {
        const struct hint_source *source = &hints->sources[i];
        size_t number = 0;
        if (config_table_find(&source->merged.configs, config, &number))
            out[i] = source->merged.items[number].speed;
        else
            out[i] = regression_predict(&source->speed, features);
    }
}

const struct config_table *hints_favourites(const struct hints *hints) {
    return &hints->favourites;
}
