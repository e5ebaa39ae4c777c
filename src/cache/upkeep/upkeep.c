#include "cache/upkeep/upkeep.h"

#include "base/clock.h"
#include "base/fs.h"
#include "cache/history/history.h"
#include "cache/store/ledger.h"
#include "cache/store/segment.h"

bool cache_folders(const struct cache *cache, const char *tag, struct strings *folders,
                   struct error *err) {
    struct name name = name_of_tag(tag);
    struct folder_filter filter = {.tag = tag ? name.text : NULL};
    return folders_list(cache_dir(cache), &filter, folders, err);
}

static json_t *describe(const struct ledger *ledger, const struct shape_records *by_shape,
                        size_t count) {
    size_t trials = 0, results = 0;
    double latest = by_shape->results->at;
    for (const struct shape_records *records = by_shape; records < by_shape + count; records++) {
        trials += records->trial_count;
        results += records->result_count;
        for (size_t i = 0; i < records->result_count + records->trial_count; i++)
            if (clock_compare(records->results[i].at, latest) > 0)
                latest = records->results[i].at;
    }
    AUTO_FREE char *toolchain = toolchain_label(by_shape->toolchain);
    AUTO_FREE char *path = path_join(ledger->root, ledger->folder);
    json_t *entry = json_object();
    json_set_text(entry, "kernel", by_shape->kernel);
    json_set_text(entry, "problem", by_shape->hash);
    json_set_text(entry, "device", by_shape->device.name);
    json_set_text(entry, "arch", by_shape->device.arch);
    json_set_text(entry, "toolchain", toolchain);
    json_set_text(entry, "tag", folder_part(ledger->folder, PART_TAG).text);
    json_set_int(entry, "shapes", (int64_t)count);
    json_set_int(entry, "trials", (int64_t)trials);
    json_set_int(entry, "results", (int64_t)results);
    json_set_real(entry, "at", latest);
    json_set_text(entry, "path", path);
    return entry;
}

bool cache_list(struct cache *cache, const char *tag, json_t *into, struct error *err) {
    AUTO_STRINGS struct strings folders = {0};
    if (!cache_folders(cache, tag, &folders, err))
        return false;
    for (size_t i = 0; i < folders.count; i++) {
        SCOPED(ledger) *ledger = NULL;
        if (!cache_open_ledger(cache, folders.items[i], &ledger, err))
            return false;
        for (size_t first = 0, count; first < ledger->shape_count; first += count) {
            count = ledger_environment_size(ledger, first);
            json_array_append_new(into, describe(ledger, &ledger->by_shape[first], count));
        }
    }
    return true;
}

/* A segment that was renamed is never read, so its records would be lost without a word. */
static bool find_misnamed(const char *root, const char *folder, struct audit *audit,
                          struct error *err) {
    AUTO_FREE char *dir = segment_path(root, folder, "");
    AUTO_STRINGS struct strings names = {0};
    if (!fs_list(dir, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (names.items[i][0] != '.' && !name_is_segment(names.items[i]))
            strings_adopt(&audit->damage, xprintf("'%s%s' is not named as a segment is, so it is "
                                                  "never read",
                                                  dir, names.items[i]));
    return true;
}

static void verify_folder(const char *root, const char *folder, struct audit *audit) {
    SCOPED(ledger) *ledger = NULL;
    struct error err;
    audit->folders++;
    if (!problem_file_verify(root, folder, &err))
        strings_add(&audit->damage, err.message);
    if (!find_misnamed(root, folder, audit, &err) ||
        !ledger_read_afresh(root, folder, &ledger, &err)) {
        strings_add(&audit->damage, err.message);
        return;
    }
    audit->segments += ledger->segment_count;
    audit->records += ledger->row_count;
    strings_add_all(&audit->damage, &ledger->damage);
}

bool cache_verify(struct cache *cache, const char *tag, struct audit *audit, struct error *err) {
    AUTO_STRINGS struct strings folders = {0};
    if (!cache_folders(cache, tag, &folders, err))
        return false;
    for (size_t i = 0; i < folders.count; i++)
        verify_folder(cache_dir(cache), folders.items[i], audit);
    return formats_check(cache_dir(cache), err);
}
