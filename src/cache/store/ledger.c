#include "cache/store/ledger.h"

#include "base/text.h"
#include "cache/store/index.h"
#include "cache/store/ledger_build.h"
#include "cache/store/segment.h"

#include <string.h>
#include <sys/stat.h>

/* The segments that a folder has now. */
struct segment_listing {
    struct strings names;
    struct segment_note *notes;
    bool *known; /* to the ledger last held against it */
};

static void listing_release(struct segment_listing *listing) {
    strings_release(&listing->names);
    free(listing->notes);
    free(listing->known);
}

#define AUTO_LISTING __attribute__((cleanup(listing_release)))

static bool listing_read(struct segment_listing *listing, const char *root, const char *folder,
                         struct error *err) {
    if (!folder_list_segments(root, folder, &listing->names, err))
        return false;
    listing->notes = xcalloc(listing->names.count, sizeof *listing->notes);
    listing->known = xcalloc(listing->names.count, sizeof *listing->known);
    for (size_t i = 0; i < listing->names.count; i++) {
        AUTO_FREE char *path = segment_path(root, folder, listing->names.items[i]);
        struct stat info;
        if (stat(path, &info) < 0)
            continue;
        listing->notes[i].size_bytes = info.st_size;
        listing->notes[i].changed_ns = info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec;
    }
    return true;
}

static int compare_name(const void *name, const void *item) {
    return strcmp(name, *(char *const *)item);
}

/* Whether every segment that the ledger has read is still there, untouched. */
static bool listing_covers(struct segment_listing *listing, const struct ledger *ledger) {
    const struct strings *names = &listing->names;
    memset(listing->known, 0, names->count * sizeof *listing->known);
    if (ledger->segment_count > names->count)
        return false;
    for (size_t i = 0; i < ledger->segment_count; i++) {
        const struct segment_note *note = &ledger->segments[i];
        char **found = bsearch(ledger->texts.items[note->name_text], names->items, names->count,
                               sizeof *names->items, compare_name);
        const struct segment_note *now = found ? &listing->notes[found - names->items] : NULL;
        if (!now || now->size_bytes != note->size_bytes || now->changed_ns != note->changed_ns)
            return false;
        listing->known[found - names->items] = true;
    }
    return true;
}

static struct ledger *ledger_new(const char *root, const char *folder) {
    struct ledger *ledger = xcalloc(1, sizeof *ledger);
    *ledger = (struct ledger){.root = xstrdup(root), .folder = xstrdup(folder), .holders = 1};
    return ledger;
}

static struct ledger *start_from_index(const char *root, const char *folder,
                                       struct segment_listing *listing) {
    SCOPED(ledger) *ledger = ledger_new(root, folder);
    if (index_load(ledger) && listing_covers(listing, ledger))
        return TAKE(ledger);
    memset(listing->known, 0, listing->names.count * sizeof *listing->known);
    return ledger_new(root, folder);
}

static void note_unread_lines(struct ledger *ledger, const struct segment_note *note) {
    AUTO_FREE char *path =
        segment_path(ledger->root, ledger->folder, ledger->texts.items[note->name_text]);
    if (note->newer_format)
        strings_adopt(&ledger->damage, xprintf("the segment '%s' has records of the newer cache "
                                               "format 'v%u', which need a later tunectl",
                                               path, note->newer_format));
    else if (note->unread)
        strings_adopt(&ledger->damage,
                      xprintf("the segment '%s' has lines that are not records of its folder (%u "
                              "of %u)",
                              path, note->unread, note->unread + note->records));
}

static int compare_values(const json_t *a, const json_t *b) {
    if (!a || !b)
        return !!a - !!b;
    if (json_equal(a, b))
        return 0;
    if (json_is_number(a) != json_is_number(b))
        return json_is_number(a) ? -1 : 1;
    if (json_number_value(a) != json_number_value(b))
        return json_number_value(a) < json_number_value(b) ? -1 : 1;
    AUTO_FREE char *left = json_canonical(a), *right = json_canonical(b);
    return strcmp(left, right);
}

/* Lowers `*first` to the first key of `a`, by name, on which the objects differ. */
static void find_difference(const json_t *a, const json_t *b, const char **first) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)a, key, value)
        if ((!*first || strcmp(key, *first) < 0) && !json_equal(value, json_object_get(b, key)))
            *first = key;
}

/* A total order on objects that ignores the order of their keys and counts numbers by size. */
static int assignments_compare(const json_t *a, const json_t *b) {
    const char *key = NULL;
    find_difference(a, b, &key);
    find_difference(b, a, &key);
    return key ? compare_values(json_object_get(a, key), json_object_get(b, key)) : 0;
}

static int compare_shapes(const void *left, const void *right) {
    const struct shape_records *a = left, *b = right;
    int order = assignments_compare(a->device.description, b->device.description);
    if (!order)
        order = assignments_compare(a->toolchain, b->toolchain);
    return order ? order : assignments_compare(a->shape, b->shape);
}

/* Finds where the settled rows of each shape lie. */
static void group_by_shape(struct ledger *ledger) {
    ledger->parsed = xcalloc(ledger->texts.count, sizeof *ledger->parsed);
    struct shape_records *records = NULL;
    for (size_t i = 0; i < ledger->row_count; i++) {
        const struct ledger_row *row = &ledger->rows[i];
        if (!records || row->setting_text != row[-1].setting_text) {
            records = APPEND(ledger->by_shape, ledger->shape_count);
            records->setting = ledger_json(ledger, row->setting_text);
            records->kernel = json_get_text(records->setting, "kernel", "");
            records->hash = json_get_text(records->setting, "problem", "");
            records->device = device_of(json_object_get(records->setting, "device"));
            records->toolchain = json_object_get(records->setting, "toolchain");
            records->shape = json_object_get(records->setting, "shape");
            records->results = records->trials = row;
        }
        records->result_count += row->is_result;
        records->trials += row->is_result;
        records->trial_count += !row->is_result;
    }
    if (records)
        qsort(ledger->by_shape, ledger->shape_count, sizeof *records, compare_shapes);
}

/* Reads the segments that the ledger lacks. False if one vanished meanwhile. */
static bool catch_up(struct ledger *ledger, const struct segment_listing *listing, bool save) {
    size_t before = ledger->segment_count;
    bool steady = true;
    AUTO_MAP struct map text_ids = {0};
    if (before < listing->names.count)
        ledger_map_texts(ledger, &text_ids);
    for (size_t i = 0; i < listing->names.count; i++) {
        struct error err;
        if (listing->known[i] ||
            ledger_add_segment(ledger, &text_ids, listing->names.items[i], listing->notes[i], &err))
            continue;
        strings_add(&ledger->damage, err.message);
        steady = steady && err.kind != ERROR_MISSING;
    }
    if (ledger->segment_count > before) {
        ledger_settle(ledger);
        if (save)
            index_save(ledger);
    }
    for (size_t i = 0; i < ledger->segment_count; i++)
        note_unread_lines(ledger, &ledger->segments[i]);
    group_by_shape(ledger);
    return steady;
}

bool ledger_read_afresh(const char *root, const char *folder, struct ledger **out,
                        struct error *err) {
    AUTO_LISTING struct segment_listing listing = {0};
    if (!listing_read(&listing, root, folder, err))
        return false;
    *out = ledger_new(root, folder);
    catch_up(*out, &listing, false);
    return true;
}

bool ledger_refresh(const char *root, const char *folder, struct ledger **ledger,
                    struct error *err) {
    enum { ATTEMPTS = 3 }; /* gc may replace segments while we read them */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        AUTO_LISTING struct segment_listing listing = {0};
        if (!listing_read(&listing, root, folder, err))
            return false;
        if (*ledger && (*ledger)->segment_count == listing.names.count &&
            listing_covers(&listing, *ledger))
            break;
        ledger_free(*ledger);
        *ledger = start_from_index(root, folder, &listing);
        if (catch_up(*ledger, &listing, true))
            break;
    }
    return true;
}

struct ledger *ledger_share(struct ledger *ledger) {
    ledger->holders++;
    return ledger;
}

void ledger_free(struct ledger *ledger) {
    if (!ledger || --ledger->holders)
        return;
    for (size_t i = 0; ledger->parsed && i < ledger->texts.count; i++)
        json_decref(ledger->parsed[i]);
    free(ledger->parsed);
    strings_release(&ledger->texts);
    strings_release(&ledger->damage);
    free(ledger->assignments);
    free(ledger->rows);
    free(ledger->segments);
    free(ledger->by_shape);
    free(ledger->root);
    free(ledger->folder);
    free(ledger);
}

/* Equal once written: a real loses its last digits on the way into a record. */
static bool stored_as(const json_t *stored, const json_t *given) {
    if (json_equal(stored, given))
        return true;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)given, key, value)
        if (!json_is_real(value) && !json_equal(value, json_object_get(stored, key)))
            return false;
    AUTO_FREE char *left = json_canonical(stored), *right = json_canonical(given);
    return text_equal(left, right);
}

const struct shape_records *ledger_find(const struct ledger *ledger, const json_t *device,
                                        const json_t *toolchain, const json_t *shape) {
    for (size_t i = 0; i < ledger->shape_count; i++) {
        const struct shape_records *records = &ledger->by_shape[i];
        if (stored_as(records->shape, shape) && stored_as(records->device.description, device) &&
            stored_as(records->toolchain, toolchain))
            return records;
    }
    return NULL;
}

size_t ledger_environment_size(const struct ledger *ledger, size_t first) {
    const struct shape_records *by_shape = ledger->by_shape;
    size_t end = first + 1;
    while (end < ledger->shape_count &&
           device_equal(&by_shape[end].device, &by_shape[first].device) &&
           json_equal(by_shape[end].toolchain, by_shape[first].toolchain))
        end++;
    return end - first;
}

json_t *ledger_json(const struct ledger *ledger, uint32_t text) {
    if (!ledger->parsed[text])
        ledger->parsed[text] = json_loads(ledger->texts.items[text], 0, NULL);
    return ledger->parsed[text];
}

json_t *ledger_config(const struct ledger *ledger, const struct ledger_row *trial) {
    json_t *config = json_object();
    for (size_t i = 0; i < trial->config_size; i++) {
        const json_t *pair = ledger_json(ledger, ledger->assignments[trial->config + i]);
        json_object_set_nocheck(config, json_string_value(json_array_get(pair, 0)),
                                json_array_get(pair, 1));
    }
    return config;
}

const json_t *ledger_value(const struct ledger *ledger, const struct ledger_row *trial,
                           const char *param) {
    for (size_t i = 0; i < trial->config_size; i++) {
        const json_t *pair = ledger_json(ledger, ledger->assignments[trial->config + i]);
        if (text_equal(json_string_value(json_array_get(pair, 0)), param))
            return json_array_get(pair, 1);
    }
    return NULL;
}

struct row_walk {
    const struct ledger_row **next, **end; /* those of the segment being read */
    row_visitor *visit;
    void *context;
    bool stopped;
};

static bool visit_line(void *context, uint32_t number, const char *line, size_t length) {
    struct row_walk *visit = context;
    if ((*visit->next)->line == number)
        visit->stopped = !visit->visit(visit->context, *visit->next++, line, length);
    return !visit->stopped && visit->next < visit->end;
}

static int compare_storage(const void *left, const void *right) {
    const struct ledger_row *a = *(const struct ledger_row *const *)left;
    const struct ledger_row *b = *(const struct ledger_row *const *)right;
    if (a->segment != b->segment)
        return a->segment < b->segment ? -1 : 1;
    return COMPARE(a->line, b->line);
}

bool ledger_visit(const struct ledger *ledger, const struct ledger_row *const *rows, size_t count,
                  row_visitor *visit, void *context, struct error *err) {
    if (!count)
        return true;
    AUTO_FREE const struct ledger_row **sorted = xcalloc(count, sizeof *sorted);
    memcpy(sorted, rows, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_storage);
    struct row_walk walk = {sorted, sorted, visit, context};
    while (!walk.stopped && walk.end < sorted + count) {
        walk.next = walk.end;
        uint32_t segment = (*walk.next)->segment;
        while (walk.end < sorted + count && (*walk.end)->segment == segment)
            walk.end++;
        AUTO_FREE char *path = segment_path(
            ledger->root, ledger->folder, ledger->texts.items[ledger->segments[segment].name_text]);
        if (!segment_read(path, visit_line, &walk, err))
            return false;
    }
    return true;
}
