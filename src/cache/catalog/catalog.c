#include "cache/catalog/catalog.h"

#include "base/clock.h"
#include "base/text.h"
#include "cache/catalog/program_kernels.h"
#include "cache/history/failures.h"
#include "cache/history/shape.h"
#include "cache/store/layout.h"
#include "cache/store/ledger.h"
#include "model/space/space.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <string.h>

/* Lower case, with one '_' for each run of spaces and dashes, so that folder names match too. */
static char *simplified(const char *text) {
    struct buf simple = {0};
    for (; *text; text++) {
        if (!strchr(" _-", *text))
            buf_putc(&simple, (char)tolower((unsigned char)*text));
        else if (!text_ends(buf_text(&simple), "_"))
            buf_putc(&simple, '_');
    }
    return buf_take(&simple);
}

static bool splits_number(const char *start, const char *at) {
    return at > start && isdigit((unsigned char)at[-1]) && isdigit((unsigned char)*at);
}

/* A part may not end or start within a number: "A10" is not part of "A100". */
static bool has_part(const char *whole, const char *part) {
    AUTO_FREE char *text = simplified(whole), *wanted = simplified(part);
    for (const char *at = text; *at && (at = strstr(at, wanted)); at++)
        if (!splits_number(text, at) && !splits_number(text, at + strlen(wanted)))
            return true;
    return false;
}

static bool device_matches(const struct device *device, const char *wanted) {
    if (!wanted || strcasecmp(wanted, device->arch) == 0 ||
        text_equal(wanted, device_kind_name(device->kind)) ||
        text_equal(wanted, name_of_device(device->description).text))
        return true;
    return arch_number(wanted) ? arch_number(wanted) == device->traits.arch
                               : has_part(device->name, wanted);
}

static bool toolchain_matches(const json_t *toolchain, const char *wanted) {
    AUTO_FREE char *label = toolchain_label(toolchain), *setup = toolchain_setup(toolchain);
    return !wanted || has_part(label, wanted) || text_equal(setup, wanted);
}

struct catalog_walk {
    struct cache *cache;
    const struct catalog_query *query;
    catalog_visitor *visit;
    void *context;
    const struct problem *program; /* the query's problem, if it discovers kernels */
    struct ledger *ledger;
    const json_t *identity;
    struct strings *current, *outdated; /* the names of that program's kernels */
};

static bool is_of_program(const struct catalog_walk *walk, const struct history *history) {
    enum kernel_standing standing =
        program_kernel_standing(walk->program, walk->identity, walk->ledger, history);
    if (standing != KERNEL_FOREIGN)
        strings_add_once(standing == KERNEL_CURRENT ? walk->current : walk->outdated,
                         json_get_text(walk->identity, "kernel", ""));
    return standing == KERNEL_CURRENT;
}

static bool visit_shape(const struct catalog_walk *walk, const struct shape_records *records,
                        const json_t *shape, struct error *err) {
    const struct problem *problem = walk->query->problem;
    struct cache_key key = {problem, records->device.description, records->toolchain};
    SCOPED(history) *history = NULL;
    if (!problem) {
        history = history_without_spec(walk->cache, walk->ledger, records, walk->query->goal);
        if (walk->program && !is_of_program(walk, history))
            return true;
    } else if (!history_of_ledger(walk->cache, walk->ledger, &key, shape, walk->query->goal,
                                  &history, err)) {
        if (shape != records->shape)
            return false;
        if (!walk->query->quiet)
            cache_warn(walk->cache, "a cached shape no longer fits the spec: %s", err->message);
        return true;
    }
    struct name tag = folder_part(walk->ledger->folder, PART_TAG);
    struct catalog_item item = {
        .folder = walk->ledger->folder,
        .kernel = problem ? problem->name : records->kernel,
        .hash = records->hash,
        .tag = tag.text,
        .device = records->device.description,
        .toolchain = records->toolchain,
        .shape = shape,
        .identity = walk->identity,
        .history = history,
    };
    return walk->visit(walk->context, &item, err);
}

static bool has_variables_of(const json_t *shape, const json_t *model) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)model, name, value)
        if (!json_object_get(shape, name))
            return false;
    return true;
}

/* `by_shape` are those of one device and toolchain. */
static bool visit_environment(const struct catalog_walk *walk, const struct shape_records *by_shape,
                              size_t count, struct error *err) {
    const json_t *shapes = walk->query->problem ? walk->query->problem->shapes : NULL;
    AUTO_FREE bool *visited = xcalloc(count, sizeof *visited);
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i);
        const struct shape_records *records =
            ledger_find(walk->ledger, by_shape->device.description, by_shape->toolchain, shape);
        if (!records || records < by_shape || records >= by_shape + count ||
            visited[records - by_shape])
            continue;
        visited[records - by_shape] = true;
        if (!visit_shape(walk, records, shape, err))
            return false;
    }
    for (size_t i = 0; i < count && !(shapes && walk->query->only_spec_shapes); i++)
        if (!visited[i] && has_variables_of(by_shape[i].shape, json_array_get(shapes, 0)) &&
            !visit_shape(walk, &by_shape[i], by_shape[i].shape, err))
            return false;
    return true;
}

static bool visit_ledger(const struct catalog_walk *walk, struct error *err) {
    const struct ledger *ledger = walk->ledger;
    for (size_t first = 0, count; first < ledger->shape_count; first += count) {
        const struct shape_records *by_shape = &ledger->by_shape[first];
        count = ledger_environment_size(ledger, first);
        if (device_matches(&by_shape->device, walk->query->device) &&
            toolchain_matches(by_shape->toolchain, walk->query->toolchain) &&
            !visit_environment(walk, by_shape, count, err))
            return false;
    }
    return true;
}

/* NULL unless the folder holds a discovered kernel. */
static json_t *discovered_identity_in(const struct cache *cache, const char *folder) {
    enum { MAX_IDENTITY_BYTES = 4 << 20 };
    AUTO_FREE char *path = xprintf("%s/%s/" PROBLEM_FILE, cache_dir(cache), folder);
    AUTO_JSON json_t *identity = NULL;
    struct error ignored;
    bool is_discovered = json_read_file(path, MAX_IDENTITY_BYTES, &identity, &ignored) &&
                         kind_of(identity)->is_discovered;
    return is_discovered ? TAKE(identity) : NULL;
}

bool catalog_visit(struct cache *cache, const struct catalog_query *query, catalog_visitor *visit,
                   void *context, struct error *err) {
    struct catalog_query of_kernels = *query;
    AUTO_STRINGS struct strings current = {0}, outdated = {0};
    struct catalog_walk walk = {
        cache, query, visit, context, .current = &current, .outdated = &outdated};
    if (query->problem && query->problem->kind->discovers_kernels) {
        walk.program = TAKE(of_kernels.problem);
        of_kernels.only_discovered = true;
        of_kernels.tag = query->tag ? query->tag : "default";
        walk.query = query = &of_kernels;
    }
    struct name problem = query->problem ? name_of_problem(query->problem) : (struct name){""};
    struct name tag = name_of_tag(query->tag);
    struct folder_filter filter = {.problem = query->problem ? problem.text : NULL,
                                   .tag = query->problem || query->tag ? tag.text : NULL};
    AUTO_STRINGS struct strings folders = {0};
    if (!folders_list(cache_dir(cache), &filter, &folders, err))
        return false;
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED(ledger) *ledger = NULL;
        AUTO_JSON json_t *identity =
            query->only_discovered ? discovered_identity_in(cache, folders.items[i]) : NULL;
        if (query->only_discovered && !identity)
            continue;
        if (!cache_open_ledger(cache, folders.items[i], &ledger, err))
            return false;
        walk.ledger = ledger;
        walk.identity = identity;
        if (!visit_ledger(&walk, err))
            return false;
    }
    for (size_t i = 0; i < outdated.count && !query->quiet; i++)
        if (!strings_contain(&current, outdated.items[i]))
            cache_warn(cache, "'%s' has changed since it was tuned; its winners are left out",
                       outdated.items[i]);
    return true;
}

static char *owner_of(const struct catalog_item *item) {
    AUTO_JSON json_t *owner = json_pack("[ssO]", item->hash, item->tag, item->device);
    return json_canonical(owner);
}

static bool gather_unfit(void *context, const struct catalog_item *item, struct error *err) {
    (void)err;
    struct unfit_configs *unfit = context;
    AUTO_FREE char *owner = owner_of(item);
    size_t at = unfit->count;
    if (!map_get_text(&unfit->places, owner, &at)) {
        map_put_text(&unfit->places, owner, at);
        (void)APPEND(unfit->sets, unfit->count);
    }
    history_add_failed(item->history, &unfit->sets[at]);
    return true;
}

bool unfit_configs_find(struct cache *cache, const struct catalog_query *query,
                        struct unfit_configs *into, struct error *err) {
    /* A timeout counts, however short its limit was. */
    struct catalog_query all = {query->problem,
                                query->device,
                                .tag = query->tag,
                                .only_discovered = query->only_discovered,
                                .goal = &(struct goal){.timeout_s = DBL_MIN},
                                .quiet = true};
    return catalog_visit(cache, &all, gather_unfit, into, err);
}

const struct config_set *unfit_configs_of(const struct unfit_configs *unfit,
                                          const struct catalog_item *item) {
    AUTO_FREE char *owner = owner_of(item);
    size_t at = 0;
    return map_get_text(&unfit->places, owner, &at) ? &unfit->sets[at] : NULL;
}

bool unfit_configs_hold(const struct unfit_configs *unfit, const json_t *config) {
    for (size_t i = 0; i < unfit->count; i++)
        if (config_set_has(&unfit->sets[i], config))
            return true;
    return false;
}

void unfit_configs_release(struct unfit_configs *unfit) {
    for (size_t i = 0; i < unfit->count; i++)
        config_set_release(&unfit->sets[i]);
    free(unfit->sets);
    map_release(&unfit->places);
    *unfit = (struct unfit_configs){0};
}

static void ranked_release(struct ranked_winner *ranked) {
    free(ranked->kernel);
    json_decref((json_t *)ranked->device.description);
    json_decref(ranked->toolchain);
    json_decref(ranked->shape);
    json_decref(ranked->winner.result);
    json_decref(ranked->event);
    if (ranked->stand_in)
        ranked_release(ranked->stand_in);
    free(ranked->stand_in);
}

struct ranking {
    struct ranked_winners *winners;
    const struct unfit_configs *unfit;
    struct map places; /* by problem, tag, device and shape */
};

/* Only a host can tell which version of a library's kernel is today's. Nor is it known here under
 * which settings the program will run, so each has a winner. */
static char *place_of(const struct catalog_item *item) {
    AUTO_JSON json_t *place =
        json_pack("[sssOO]", item->identity ? item->kernel : item->hash, item->tag,
                  json_get_text(item->toolchain, "settings", ""), item->device, item->shape);
    return json_canonical(place);
}

static struct ranked_winner ranked_of(const struct catalog_item *item, struct winner winner,
                                      size_t passed_over) {
    json_t *event = winner_to_event(item->history, &winner, true);
    json_incref(winner.result); /* all else that it borrows lies in there, but for its `trial` */
    winner.trial = NULL;
    return (struct ranked_winner){xstrdup(item->kernel),
                                  device_of(json_share(item->device)),
                                  json_share(item->toolchain),
                                  json_share(item->shape),
                                  winner,
                                  event,
                                  passed_over};
}

static void find_stand_in(const struct catalog_item *item, const struct config_set *unfit,
                          struct ranked_winner *ranked) {
    const json_t *config = json_object_get(ranked->event, "config");
    struct winner other;
    ranked->is_unfit = config_set_has(unfit, config);
    if (!ranked->is_unfit || !history_stand_in(item->history, unfit, &other))
        return;
    ranked->stand_in = xmalloc(sizeof *ranked->stand_in);
    *ranked->stand_in = ranked_of(item, other, ranked->passed_over);
    json_set_shared(ranked->stand_in->event, "instead_of", config);
    json_object_del(ranked->stand_in->event, "variants");
}

static bool rank_winner(void *context, const struct catalog_item *item, struct error *err) {
    struct ranking *ranking = context;
    struct ranked_winners *winners = ranking->winners;
    (void)err;
    struct winner winner;
    if (!history_winner(item->history, &winner)) {
        winners->without_winner++;
        return true;
    }
    AUTO_FREE char *place = place_of(item);
    size_t at = winners->count, passed_over = 0;
    if (map_get_text(&ranking->places, place, &at)) {
        double held_s = winners->items[at].winner.place_s;
        passed_over = ++winners->items[at].passed_over;
        if (held_s > 0 && (winner.place_s <= 0 || clock_compare(winner.place_s, held_s) < 0))
            return true;
        ranked_release(&winners->items[at]);
    } else {
        map_put_text(&ranking->places, place, at);
        (void)APPEND(winners->items, winners->count);
    }
    winners->items[at] = ranked_of(item, winner, passed_over);
    if (ranking->unfit)
        find_stand_in(item, unfit_configs_of(ranking->unfit, item), &winners->items[at]);
    return true;
}

bool catalog_rank_winners(struct cache *cache, const struct catalog_query *query,
                          const struct unfit_configs *unfit, struct ranked_winners *into,
                          struct error *err) {
    struct ranking ranking = {into, unfit};
    bool done = catalog_visit(cache, query, rank_winner, &ranking, err);
    map_release(&ranking.places);
    return done;
}

void ranked_winners_release(struct ranked_winners *winners) {
    for (size_t i = 0; i < winners->count; i++)
        ranked_release(&winners->items[i]);
    free(winners->items);
    *winners = (struct ranked_winners){0};
}

const struct ranked_winner *ranked_winners_nearest(const struct ranked_winners *winners,
                                                   const struct problem *problem,
                                                   const struct device *device,
                                                   const json_t *shape) {
    SCOPED(space) *space = NULL;
    struct error ignored;
    if (!space_new(problem, shape, device->traits, &space, &ignored))
        return NULL;
    const struct ranked_winner *nearest = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < winners->count; i++) {
        const struct ranked_winner *ranked = ranked_for_others(&winners->items[i]);
        if (!ranked)
            continue;
        double distance = shape_distance(shape, ranked->shape);
        if (distance < least && device_equal(&ranked->device, device) &&
            space_contains(space, &ranked->winner.config)) {
            nearest = ranked;
            least = distance;
        }
    }
    return nearest;
}
