#include "cache/catalog/catalog.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "cache/catalog/program_kernels.h"
#include "cache/history/history_parts.h"
#include "cache/history/shape.h"
#include "cache/store/cache_parts.h"
#include "cache/store/layout.h"
#include "model/python/python_problem.h"

#include <ctype.h>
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

static bool device_matches(const json_t *device, const char *wanted) {
    const char *arch = json_get_text(device, "arch", "");
    if (!wanted || strcasecmp(wanted, arch) == 0 ||
        text_equal(wanted, json_get_text(device, "kind", "")) ||
        text_equal(wanted, name_of_device(device).text))
        return true;
    if (arch_number(wanted))
        return arch_number(wanted) == arch_number(arch);
    return has_part(json_get_text(device, "name", ""), wanted);
}

static bool toolchain_matches(const json_t *toolchain, const char *wanted) {
    AUTO_FREE char *label = toolchain_label(toolchain), *setup = toolchain_setup(toolchain);
    return !wanted || has_part(label, wanted) || text_equal(setup, wanted);
}

struct walk {
    struct cache *cache;
    const struct catalog_query *query;
    catalog_visitor *visit;
    void *context;
    const struct problem *program; /* the query's problem, if it was a Python program */
    struct ledger *ledger;
    const json_t *identity;
    struct strings *current, *outdated; /* the names of that program's kernels */
};

static bool is_of_program(const struct walk *walk, const struct history *history) {
    enum kernel_standing standing = program_kernel_standing(walk->program, walk->identity, history);
    if (standing != KERNEL_FOREIGN)
        strings_add_once(standing == KERNEL_CURRENT ? walk->current : walk->outdated,
                         json_get_text(walk->identity, "kernel", ""));
    return standing == KERNEL_CURRENT;
}

static bool visit_sheet(const struct walk *walk, const struct sheet *sheet, const json_t *shape,
                        struct error *err) {
    const struct problem *problem = walk->query->problem;
    struct cache_key key = {problem, sheet->device, sheet->toolchain};
    SCOPED(history) *history = NULL;
    if (!problem) {
        history = history_without_spec(walk->cache, walk->ledger, sheet, walk->query->goal);
        if (walk->program && !is_of_program(walk, history))
            return true;
    } else if (!history_of_ledger(walk->cache, walk->ledger, &key, shape, NULL, &history, err)) {
        if (shape != sheet->shape)
            return false;
        cache_warn(walk->cache, "a cached shape no longer fits the spec: %s", err->message);
        return true;
    }
    struct name tag = folder_part(walk->ledger->folder, PART_TAG);
    struct catalog_item item = {
        .folder = walk->ledger->folder,
        .kernel = problem ? problem->name : json_get_text(sheet->setting, "kernel", ""),
        .hash = json_get_text(sheet->setting, "problem", ""),
        .tag = tag.text,
        .device = sheet->device,
        .toolchain = sheet->toolchain,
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

/* `sheets` are those of one device and toolchain. */
static bool visit_environment(const struct walk *walk, const struct sheet *sheets, size_t count,
                              struct error *err) {
    const json_t *shapes = walk->query->problem ? walk->query->problem->shapes : NULL;
    AUTO_FREE bool *visited = xcalloc(count, sizeof *visited);
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i);
        const struct sheet *sheet =
            ledger_find(walk->ledger, sheets->device, sheets->toolchain, shape);
        if (!sheet || sheet < sheets || sheet >= sheets + count || visited[sheet - sheets])
            continue;
        visited[sheet - sheets] = true;
        if (!visit_sheet(walk, sheet, shape, err))
            return false;
    }
    for (size_t i = 0; i < count && !(shapes && walk->query->only_spec_shapes); i++)
        if (!visited[i] && has_variables_of(sheets[i].shape, json_array_get(shapes, 0)) &&
            !visit_sheet(walk, &sheets[i], sheets[i].shape, err))
            return false;
    return true;
}

static bool visit_ledger(const struct walk *walk, struct error *err) {
    const struct ledger *ledger = walk->ledger;
    for (size_t first = 0, count; first < ledger->sheet_count; first += count) {
        const struct sheet *sheets = &ledger->sheets[first];
        count = ledger_environment_size(ledger, first);
        if (device_matches(sheets->device, walk->query->device) &&
            toolchain_matches(sheets->toolchain, walk->query->toolchain) &&
            !visit_environment(walk, sheets, count, err))
            return false;
    }
    return true;
}

/* NULL unless the folder holds a Python kernel. */
static json_t *python_identity_in(const struct cache *cache, const char *folder) {
    enum { MAX_IDENTITY_BYTES = 4 << 20 };
    AUTO_FREE char *path = xprintf("%s/%s/" PROBLEM_FILE, cache->dir, folder);
    AUTO_JSON json_t *identity = NULL;
    struct error ignored;
    bool is_python = json_read_file(path, MAX_IDENTITY_BYTES, &identity, &ignored) &&
                     kind_of(identity)->is_discovered;
    return is_python ? TAKE(identity) : NULL;
}

bool catalog_visit(struct cache *cache, const struct catalog_query *query, catalog_visitor *visit,
                   void *context, struct error *err) {
    struct catalog_query of_kernels = *query;
    AUTO_STRINGS struct strings current = {0}, outdated = {0};
    struct walk walk = {cache, query, visit, context, .current = &current, .outdated = &outdated};
    if (query->problem && query->problem->kind->discovers_kernels) {
        walk.program = TAKE(of_kernels.problem);
        of_kernels.only_python = true;
        of_kernels.tag = query->tag ? query->tag : "default";
        walk.query = query = &of_kernels;
    }
    struct name problem = query->problem ? name_of_problem(query->problem) : (struct name){""};
    struct name tag = name_of_tag(query->tag);
    struct folder_filter filter = {.problem = query->problem ? problem.text : NULL,
                                   .tag = query->problem || query->tag ? tag.text : NULL};
    AUTO_STRINGS struct strings folders = {0};
    if (!folders_list(cache->dir, &filter, &folders, err))
        return false;
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED(ledger) *ledger = NULL;
        AUTO_JSON json_t *identity =
            query->only_python ? python_identity_in(cache, folders.items[i]) : NULL;
        if (query->only_python && !identity)
            continue;
        if (!ledger_open(cache, folders.items[i], &ledger, err))
            return false;
        walk.ledger = ledger;
        walk.identity = identity;
        if (!visit_ledger(&walk, err))
            return false;
    }
    for (size_t i = 0; i < outdated.count; i++)
        if (!strings_contain(&current, outdated.items[i]))
            cache_warn(cache, "'%s' has changed since it was tuned; its winners are left out",
                       outdated.items[i]);
    return true;
}

static void champion_release(struct champion *champion) {
    free(champion->hash);
    free(champion->tag);
    json_decref(champion->device);
    json_decref(champion->toolchain);
    json_decref(champion->shape);
    json_decref(champion->event);
    json_decref(champion->build);
}

struct gathering {
    struct champions *champions;
    struct map places; /* by problem, tag, device and shape */
};

static bool gather_champion(void *context, const struct catalog_item *item, struct error *err) {
    struct gathering *gathering = context;
    struct champions *champions = gathering->champions;
    (void)err;
    json_t *event = history_best_event(item->history, true);
    champions->without_winner += !event;
    if (!event)
        return true;
    struct champion found = {
        .hash = xstrdup(item->hash),
        .tag = xstrdup(item->tag),
        .device = json_share(item->device),
        .toolchain = json_share(item->toolchain),
        .shape = json_share(item->shape),
        .event = event,
    };
    history_admits(item->history, json_object_get(event, "config"), &found.config);
    struct winner winner;
    if (!json_get_bool(event, "provisional") && history_winner(item->history, &winner)) {
        found.build = json_share(json_object_get(winner.result, "build"));
        found.place_s = MAX(json_get_real(winner.result, "at", 0),
                            json_get_real(winner.result, "not_before", 0));
    }

    /* Only a host can tell which version of a library's kernel is today's. Nor is it known here
     * under which settings the program will run, so each has a winner. */
    const char *subject = item->identity ? item->kernel : found.hash;
    AUTO_JSON json_t *place =
        json_pack("[sssOO]", subject, found.tag, json_get_text(found.toolchain, "settings", ""),
                  found.device, found.shape);
    AUTO_FREE char *key = json_canonical(place);
    size_t at = champions->count;
    if (!map_get_text(&gathering->places, key, &at)) {
        map_put_text(&gathering->places, key, at);
        *APPEND(champions->items, champions->count) = found;
        return true;
    }
    struct champion *held = &champions->items[at];
    found.passed_over = ++held->passed_over;
    double at_s = found.place_s, held_s = held->place_s;
    bool replaces = held_s <= 0 || (at_s > 0 && clock_compare(at_s, held_s) >= 0);
    champion_release(replaces ? held : &found);
    if (replaces)
        *held = found;
    return true;
}

bool catalog_champions(struct cache *cache, const struct catalog_query *query,
                       struct champions *into, struct error *err) {
    struct gathering gathering = {into};
    bool done = catalog_visit(cache, query, gather_champion, &gathering, err);
    map_release(&gathering.places);
    return done;
}

void champions_release(struct champions *champions) {
    for (size_t i = 0; i < champions->count; i++)
        champion_release(&champions->items[i]);
    free(champions->items);
    *champions = (struct champions){0};
}

const struct champion *champions_nearest(const struct champions *champions,
                                         const struct problem *problem, const json_t *device,
                                         const json_t *shape) {
    SCOPED(space) *space = NULL;
    struct error ignored;
    if (!space_new(problem, shape, device_of(device).traits, &space, &ignored))
        return NULL;
    const struct champion *nearest = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < champions->count; i++) {
        const struct champion *champion = &champions->items[i];
        double distance = shape_distance(shape, champion->shape);
        if (distance < least && json_equal(champion->device, device) &&
            space_contains(space, &champion->config)) {
            nearest = champion;
            least = distance;
        }
    }
    return nearest;
}
