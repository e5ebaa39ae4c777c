/* The trials from elsewhere in the cache that give a new search its start. */
#include "base/text.h"
#include "cache/history/history_parts.h"
#include "cache/history/shape.h"
#include "cache/store/layout.h"

#include <math.h>
#include <sys/stat.h>

enum {
    MAX_FOLDERS = 16,
    MAX_GROUPS = 8,
    FEWEST_TRIALS = 2, /* one time compares with nothing */
    GROUP_BEST = 96,
    GROUP_SPREAD = 352,
    GROUP_FAILURES = 64,
};

/* What each difference adds to a distance, in which a size that is twice as large adds 0.25. */
#define PER_DOUBLING 0.25
#define OTHER_TOKEN 1.0
#define OTHER_DEVICE 0.5
#define OTHER_ARCH 0.5
#define OTHER_TOOLCHAIN 0.1
#define OTHER_SOURCE 0.3
#define OTHER_TAG 0.05

struct source_folder {
    const char *folder;
    double distance; /* as far as its name tells */
    time_t changed;
};

struct warm_group {
    struct ledger *ledger;
    const struct shape_records *records;
    double distance;
};

struct warm_selection {
    const struct cache_key *key;
    const json_t *shape;
    const char *own_folder;
    struct warm_group groups[MAX_GROUPS + 1]; /* the nearest first */
    size_t count;
};

static double if_differs(const char *a, const char *b, enum folder_part part, double distance) {
    return text_equal(folder_part(a, part).text, folder_part(b, part).text) ? 0 : distance;
}

static double version_distance(const char *a, const char *b) {
    return if_differs(a, b, PART_PROBLEM, OTHER_SOURCE) + if_differs(a, b, PART_TAG, OTHER_TAG);
}

static int compare_folders(const void *left, const void *right) {
    const struct source_folder *a = left, *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return COMPARE(b->changed, a->changed);
}

/* Nearest first, and among the versions of a source the latest. */
static struct source_folder *rank_folders(const char *root, const struct strings *folders,
                                          const char *own) {
    struct source_folder *ranked = xcalloc(folders->count, sizeof *ranked);
    for (size_t i = 0; i < folders->count; i++) {
        const char *folder = folders->items[i];
        AUTO_FREE char *dir = segment_path(root, folder, "");
        struct stat info;
        ranked[i].folder = folder;
        ranked[i].changed = stat(dir, &info) == 0 ? info.st_mtime : 0;
        ranked[i].distance = version_distance(own, folder) +
                             if_differs(own, folder, PART_DEVICE, OTHER_DEVICE) +
                             if_differs(own, folder, PART_TOOLCHAIN, OTHER_TOOLCHAIN);
    }
    qsort(ranked, folders->count, sizeof *ranked, compare_folders);
    return ranked;
}

static double records_distance(const struct warm_selection *selection, const struct ledger *ledger,
                               const struct shape_records *records) {
    const struct cache_key *key = selection->key;
    double shapes = shape_distance(selection->shape, records->shape);
    double distance = floor(shapes / SHAPE_MISMATCH) * OTHER_TOKEN +
                      fmod(shapes, SHAPE_MISMATCH) * PER_DOUBLING +
                      version_distance(selection->own_folder, ledger->folder);
    struct device device = device_of(key->device);
    if (!device_equal(&device, &records->device))
        distance += OTHER_DEVICE;
    if (!text_equal(device.arch, records->device.arch))
        distance += OTHER_ARCH;
    /* Before a host has answered, its toolchain is not known. */
    if (key->toolchain && !json_equal(key->toolchain, records->toolchain))
        distance += OTHER_TOOLCHAIN;
    return distance;
}

/* Unrelated kernels may share a name; then they share no parameter. */
static bool shares_a_param(const struct problem *problem, const struct ledger *ledger,
                           const struct shape_records *records) {
    for (size_t i = 0; i < problem->param_count; i++)
        if (ledger_value(ledger, records->trials, problem->params[i].name))
            return true;
    return false;
}

static void offer_shapes(struct warm_selection *selection, struct ledger *ledger) {
    const struct cache_key *key = selection->key;
    const struct shape_records *own =
        text_equal(ledger->folder, selection->own_folder)
            ? ledger_find(ledger, key->device, key->toolchain, selection->shape)
            : NULL;
    for (size_t i = 0; i < ledger->shape_count; i++) {
        const struct shape_records *records = &ledger->by_shape[i];
        if (records == own || records->trial_count < FEWEST_TRIALS ||
            !shares_a_param(key->problem, ledger, records))
            continue;
        struct warm_group group = {ledger_share(ledger), records,
                                   records_distance(selection, ledger, records)};
        size_t at = selection->count++;
        for (; at && selection->groups[at - 1].distance > group.distance; at--)
            selection->groups[at] = selection->groups[at - 1];
        selection->groups[at] = group;
        if (selection->count > MAX_GROUPS)
            ledger_free(selection->groups[--selection->count].ledger);
    }
}

static int compare_times(const void *left, const void *right, void *ledger) {
    const struct ledger_row *a = *(const struct ledger_row *const *)left;
    const struct ledger_row *b = *(const struct ledger_row *const *)right;
    if (a->time_ms != b->time_ms)
        return a->time_ms < b->time_ms ? -1 : 1;
    return ledger_compare_age(ledger, a, b);
}

/* Writes up to `limit` of the trials, evenly spaced. */
static void write_spread(const struct warm_group *group, size_t number,
                         const struct ledger_row **trials, size_t count, size_t limit,
                         struct buf *into) {
    size_t taken = MIN(count, limit);
    for (size_t i = 0; i < taken; i++) {
        const struct ledger_row *trial = trials[(i + 1) * count / taken - 1];
        AUTO_JSON json_t *line = json_pack("{sI sf so ss}", "group", (json_int_t)number, "distance",
                                           round(group->distance * 1000) / 1000, "config",
                                           ledger_config(group->ledger, trial), "status",
                                           trial_status_name(trial->status));
        json_set_real(line, "time_ms", trial->time_ms);
        json_set_bool(line, "pruned", trial->pruned);
        json_append_line(into, line);
    }
}

static void write_group(struct cache *cache, const struct warm_group *group, size_t number,
                        struct buf *into) {
    SCOPED(history) *history = history_without_spec(cache, group->ledger, group->records, NULL);
    const struct ledger_row **trials = history->latest_trials;
    size_t count = history->latest_count, ok = 0;
    qsort_r(trials, count, sizeof *trials, compare_times, group->ledger);
    while (ok < count && trials[ok]->status == TRIAL_OK)
        ok++;
    size_t best = MIN(ok, GROUP_BEST);
    write_spread(group, number, trials, best, GROUP_BEST, into);
    write_spread(group, number, trials + best, ok - best, GROUP_SPREAD, into);
    write_spread(group, number, trials + ok, count - ok, GROUP_FAILURES, into);
}

void history_write_warm(struct cache *cache, const struct cache_key *key, const json_t *shape,
                        struct buf *into) {
    struct name kernel = name_of_kernel(key->problem->name);
    AUTO_STRINGS struct strings folders = {0};
    struct error err;
    if (!folders_list(cache_dir(cache), &(struct folder_filter){.kernel = kernel.text}, &folders,
                      &err))
        cache_warn(cache, "%s", err.message);
    AUTO_FREE char *own = folder_of(key->problem, key->device, key->toolchain, key->tag);
    AUTO_FREE struct source_folder *ranked = rank_folders(cache_dir(cache), &folders, own);
    struct warm_selection selection = {key, shape, own};
    for (size_t i = 0; i < MIN(folders.count, MAX_FOLDERS); i++) {
        SCOPED(ledger) *ledger = NULL;
        if (cache_open_ledger(cache, ranked[i].folder, &ledger, &err))
            offer_shapes(&selection, ledger);
        else
            cache_warn(cache, "%s", err.message);
    }
    for (size_t i = 0; i < selection.count; i++) {
        write_group(cache, &selection.groups[i], i, into);
        ledger_free(selection.groups[i].ledger);
    }
}
