#include "cache/remote/survey.h"

#include "base/text.h"

#include <string.h>

enum path_kind {
    PATH_FILE,
    PATH_DIR,
    PATH_UNWANTED, /* out of scope, or harmless: cache.json, a README, a staged file */
    PATH_MISNAMED,
};

static bool is_in_scope(const struct survey_scope *scope, enum folder_part part, const char *name) {
    if (part == PART_PROBLEM && scope->problems)
        return strings_contain(scope->problems, name);
    return part != PART_TAG || !scope->tag || text_equal(scope->tag, name);
}

/* `rest` is what follows a folder's last slash. */
static enum path_kind kind_within_folder(const char *rest) {
    if (text_equal(rest, PROBLEM_FILE))
        return PATH_FILE;
    if (!text_starts(rest, SEGMENT_DIR "/"))
        return PATH_UNWANTED;
    const char *name = rest + strlen(SEGMENT_DIR "/");
    if (!*name)
        return PATH_DIR;
    if (name[0] == '.' && name[1] != '.')
        return PATH_UNWANTED;
    return name_is_segment(name) ? PATH_FILE : PATH_MISNAMED;
}

static enum path_kind path_kind_of(const char *path, const struct survey_scope *scope) {
    if (!text_starts(path, FORMAT_DIR "/"))
        return PATH_UNWANTED;
    const char *rest = path + strlen(FORMAT_DIR "/");
    for (enum folder_part part = PART_DEVICE; part < PART_COUNT && *rest; part++) {
        const char *slash = strchr(rest, '/');
        if (!slash || (rest[0] == '.' && rest[1] != '.'))
            return PATH_UNWANTED;
        AUTO_FREE char *name = xstrndup(rest, slash - rest);
        if (!name_is_valid(name) || (part == PART_PROBLEM && !problem_name_hash(name)))
            return PATH_MISNAMED;
        if (!is_in_scope(scope, part, name))
            return PATH_UNWANTED;
        rest = slash + 1;
    }
    return *rest ? kind_within_folder(rest) : PATH_DIR;
}

static void note_format(struct store_survey *survey, const char *path) {
    struct name first = folder_part(path, PART_FORMAT);
    if (!strchr(path, '/'))
        return;
    survey->has_own_format |= text_equal(first.text, FORMAT_DIR);
    if (name_format(first.text) > CACHE_FORMAT)
        survey->newer_format = first;
}

static bool sort_out(struct store_survey *survey, const struct survey_scope *scope,
                     const struct stored *found, struct strings *dirs, struct error *err) {
    note_format(survey, found->path);
    enum path_kind kind = path_kind_of(found->path, scope);
    if (kind == PATH_UNWANTED || map_get_text(&survey->seen, found->path, NULL))
        return true;
    map_put_text(&survey->seen, found->path, kind == PATH_FILE ? survey->files.count : SIZE_MAX);
    if (kind == PATH_DIR)
        strings_add(dirs, found->path);
    if (kind == PATH_MISNAMED && !survey->misnamed++)
        survey->first_misnamed = xstrdup(found->path);
    return kind != PATH_FILE ||
           stored_list_add(&survey->files, "", found->path, found->size_bytes, err);
}

/* One level at a time, so that each is one parallel batch. */
bool survey_store(struct store *store, const struct survey_scope *scope, struct store_survey *into,
                  struct error *err) {
    AUTO_STRINGS struct strings dirs = {0};
    strings_add(&dirs, "");
    for (unsigned depth = 0; dirs.count && depth <= PART_COUNT + 1; depth++) {
        bool deep = depth > (scope->problems ? PART_PROBLEM : PART_FORMAT);
        AUTO_STORED struct stored_list found = {0};
        if (!store->ops->list(store, &dirs, deep, &found, err))
            return false;
        strings_release(&dirs);
        for (size_t i = 0; i < found.count; i++)
            if (!sort_out(into, scope, &found.items[i], &dirs, err))
                return false;
    }
    return true;
}

const struct stored *survey_find(const struct store_survey *survey, const char *path) {
    size_t at = SIZE_MAX;
    map_get_text(&survey->seen, path, &at);
    return at < survey->files.count ? &survey->files.items[at] : NULL;
}

void survey_release(struct store_survey *survey) {
    stored_list_release(&survey->files);
    map_release(&survey->seen);
    free(survey->first_misnamed);
}
