#include "cache/store/cache.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "cache/store/cache_parts.h"
#include "cache/store/layout.h"
#include "cache/store/ledger.h"
#include "protocol/host_files.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

static char *absolute_dir(const char *dir) {
    if (!dir || !*dir)
        return path_xdg(XDG_DATA, "cache");
    AUTO_FREE char *expanded = path_expand_home(dir), *here = getcwd(NULL, 0);
    char *real = realpath(expanded, NULL);
    return real ? real : path_join(here ? here : "", expanded);
}

/* Formats lie side by side, so a newer one stops us only where there is nothing else. */
static bool check_usable(struct cache *cache, struct error *err) {
    if (!fs_exists(cache->dir))
        return true;
    if (!fs_is_dir(cache->dir)) {
        error_set(err, ERROR_USAGE, "the cache '%s' is not a folder", cache->dir);
        return error_hint(err, "give --cache a folder, or a name that is not taken");
    }
    AUTO_FREE char *own = path_join(cache->dir, FORMAT_DIR);
    if (formats_check(cache->dir, err))
        return true;
    if (!fs_is_dir(own))
        return false;
    cache_warn(cache, "%s", err->message);
    return true;
}

bool cache_new(const char *dir, struct cache **out, struct error *err) {
    SCOPED(cache) *cache = xcalloc(1, sizeof *cache);
    cache->dir = absolute_dir(dir);
    if (!check_usable(cache, err))
        return false;
    *out = TAKE(cache);
    return true;
}

void cache_free(struct cache *cache) {
    if (!cache)
        return;
    for (size_t i = 0; i < RECENT_LEDGERS; i++)
        ledger_free(cache->recent[i]);
    strings_release(&cache->warnings);
    map_release(&cache->warned);
    free(cache->dir);
    free(cache);
}

const char *cache_dir(const struct cache *cache) {
    return cache->dir;
}

void cache_warn(struct cache *cache, const char *format, ...) {
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvprintf(format, args);
    va_end(args);
    if (map_add_text(&cache->warned, text))
        strings_adopt(&cache->warnings, TAKE(text));
}

char *cache_take_warning(struct cache *cache) {
    if (cache->warnings_taken == cache->warnings.count)
        return NULL;
    return xstrdup(cache->warnings.items[cache->warnings_taken++]);
}

/* Takes the folder's ledger out of the recent ones, or makes room for it. */
static struct ledger *take_recent(struct cache *cache, const char *folder) {
    size_t at = 0;
    while (at < RECENT_LEDGERS - 1 && cache->recent[at] &&
           !text_equal(cache->recent[at]->folder, folder))
        at++;
    SCOPED(ledger) *taken = cache->recent[at];
    memmove(cache->recent + 1, cache->recent, at * sizeof *cache->recent);
    cache->recent[0] = NULL;
    return taken && text_equal(taken->folder, folder) ? TAKE(taken) : NULL;
}

bool cache_open_ledger(struct cache *cache, const char *folder, struct ledger **out,
                       struct error *err) {
    SCOPED(ledger) *ledger = take_recent(cache, folder);
    if (!ledger_refresh(cache->dir, folder, &ledger, err))
        return false;
    for (size_t i = 0; i < ledger->damage.count; i++)
        cache_warn(cache, "%s; skipped", ledger->damage.items[i]);
    cache->recent[0] = ledger_share(ledger);
    *out = TAKE(ledger);
    return true;
}

static bool holds_only_faults(const struct shape_records *records) {
    for (size_t i = 0; i < records->trial_count; i++)
        if (records->trials[i].status != TRIAL_HOST_FAULT)
            return false;
    return !records->result_count;
}

static void add_environments(json_t *environments, const struct ledger *ledger) {
    for (size_t first = 0, count; first < ledger->shape_count; first += count) {
        const struct shape_records *by_shape = &ledger->by_shape[first];
        AUTO_JSON json_t *shapes = json_array();
        count = ledger_environment_size(ledger, first);
        for (size_t i = 0; i < count; i++)
            if (!holds_only_faults(&by_shape[i]))
                json_array_append_new(shapes, json_share(by_shape[i].shape));
        if (json_array_size(shapes))
            json_array_append_new(environments,
                                  json_pack("{sO sO sO}", "device", by_shape->device.description,
                                            "toolchain", by_shape->toolchain, "shapes", shapes));
    }
}

static bool list_folders(const struct cache *cache, const struct problem *problem, const char *tag,
                         struct strings *folders, struct error *err) {
    struct name problem_name = name_of_problem(problem), tag_name = name_of_tag(tag);
    struct folder_filter filter = {.problem = problem_name.text, .tag = tag_name.text};
    return folders_list(cache->dir, &filter, folders, err);
}

bool cache_environments(struct cache *cache, const struct problem *problem, const char *tag,
                        json_t **out, struct error *err) {
    AUTO_STRINGS struct strings folders = {0};
    if (!list_folders(cache, problem, tag, &folders, err))
        return false;
    AUTO_JSON json_t *environments = json_array();
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED(ledger) *ledger = NULL;
        if (!cache_open_ledger(cache, folders.items[i], &ledger, err))
            return false;
        add_environments(environments, ledger);
    }
    *out = TAKE(environments);
    return true;
}

json_t *cache_host_files(struct cache *cache, const struct problem *problem, const char *tag) {
    AUTO_STRINGS struct strings folders = {0};
    struct error ignored; /* whoever reads the records reports it */
    json_t *files = NULL;
    if (!list_folders(cache, problem, tag, &folders, &ignored))
        return NULL;
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED(ledger) *ledger = NULL;
        if (!cache_open_ledger(cache, folders.items[i], &ledger, &ignored))
            continue;
        for (uint32_t text = 0; text < ledger->texts.count; text++)
            if (strstr(ledger->texts.items[text], "\"read\":"))
                host_files_merge(&files, json_object_get(ledger_json(ledger, text), "read"));
    }
    return files;
}

static double latest_rival_s(const struct ledger *ledger, const struct cache_key *key,
                             const json_t *shape) {
    double latest_s = 0;
    for (size_t at = 0; at < ledger->shape_count; at += ledger_environment_size(ledger, at)) {
        const json_t *toolchain = ledger->by_shape[at].toolchain;
        const struct shape_records *records =
            json_equal(toolchain, key->toolchain)
                ? NULL
                : ledger_find(ledger, key->device, toolchain, shape);
        for (size_t i = 0; records && i < records->result_count; i++)
            if (!clock_is_future(records->results[i].place_s))
                latest_s = fmax(latest_s, records->results[i].place_s);
    }
    return latest_s;
}

double cache_rival_result_s(struct cache *cache, const struct cache_key *key, const json_t *shape) {
    AUTO_STRINGS struct strings folders = {0};
    struct error ignored; /* whoever reads the records reports it */
    double latest_s = 0;
    (void)!list_folders(cache, key->problem, key->tag, &folders, &ignored);
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED(ledger) *ledger = NULL;
        if (text_equal(folder_part(folders.items[i], PART_DEVICE).text,
                       name_of_device(key->device).text) &&
            cache_open_ledger(cache, folders.items[i], &ledger, &ignored))
            latest_s = fmax(latest_s, latest_rival_s(ledger, key, shape));
    }
    return latest_s;
}

double cache_folder_age_s(struct cache *cache, const struct cache_key *key) {
    AUTO_FREE char *folder = folder_of(key->problem, key->device, key->toolchain, key->tag);
    SCOPED(ledger) *ledger = NULL;
    struct error ignored;
    if (!cache_open_ledger(cache, folder, &ledger, &ignored) || !ledger->row_count)
        return INFINITY;
    double first_s = INFINITY;
    for (const struct ledger_row *row = ledger->rows; row < ledger->rows + ledger->row_count; row++)
        first_s = fmin(first_s, clock_is_future(row->at) ? -INFINITY : row->at);
    return clock_unix_s() - first_s;
}
