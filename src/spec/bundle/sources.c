#include "spec/bundle/sources.h"

#include "base/fs.h"
#include "base/text.h"
#include "csource/ctext.h"
#include "spec/bundle/macro_includes.h"
#include "spec/bundle/source_text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void sources_release(struct sources *sources) {
    for (size_t i = 0; i < sources->count; i++) {
        free(sources->items[i].path);
        free(sources->items[i].local_path);
        free(sources->items[i].text);
        free(sources->items[i].includes);
    }
    free(sources->items);
    strings_release(&sources->folders);
    strings_release(&sources->variant_folders);
    strings_release(&sources->external);
    strings_release(&sources->macro_external);
    map_release(&sources->by_path);
    map_release(&sources->is_external);
}

bool files_are_same(const char *a, const char *b) {
    struct stat first, second;
    return text_equal(a, b) || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                                first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

bool sources_add(struct sources *sources, const char *path, const char *local_path,
                 const char *what, size_t *index, struct error *err) {
    if (map_get_text(&sources->by_path, path, index)) {
        if (files_are_same(sources->items[*index].local_path, local_path))
            return true;
        error_set(err, ERROR_SPEC, "%s and '%s' would have the same place on a host", what,
                  sources->items[*index].local_path);
        return error_hint(err, "reach it without a '..' after a symlink");
    }
    if (sources->count == MAX_SOURCE_FILES)
        return error_set(err, ERROR_SPEC, "more headers than the limit of %d", MAX_SOURCE_FILES);
    AUTO_BUF struct buf text = {0};
    if (!tree_check(sources->tree, local_path, what, err))
        return false;
    if (!fs_is_file(local_path))
        return error_set(err, ERROR_SPEC, "%s is not a file", what);
    if (!source_text_read(local_path, &text, err))
        return false;
    *index = sources->count;
    map_put_text(&sources->by_path, path, *index);
    *APPEND(sources->items, sources->count) =
        (struct source_file){xstrdup(path), xstrdup(local_path), buf_take(&text)};
    return true;
}

/* A header that finds itself on the include path means the next of its name. */
static bool folder_answers(const char *folder, const struct source_file *from, const char *name) {
    AUTO_FREE char *candidate = path_join(folder, name);
    return fs_is_file(candidate) && !files_are_same(candidate, from->local_path);
}

static bool link_header(struct sources *sources, size_t from, const char *folder,
                        const char *local_folder, const char *name, int line, struct error *err) {
    AUTO_FREE char *path = path_normalise(folder, name),
                   *local_path = path_join(local_folder, name);
    AUTO_FREE char *what = xprintf("the header '%s'", name);
    size_t index;
    if (!sources_add(sources, path, local_path, what, &index, err))
        return false;
    sources->links_found++;
    /* The tree must also hold the folders that the name climbs through. */
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *steps = xstrndup(name, slash - name);
        AUTO_FREE char *passed = path_normalise(folder, steps);
        tree_cover(sources->tree, passed, folder);
    }

    struct source_file *source = &sources->items[from];
    for (size_t i = 0; sources->macros && i < source->include_count; i++)
        if (source->includes[i].line == line && source->includes[i].source == index)
            return true; /* an earlier pass found it */
    *APPEND(source->includes, source->include_count) = (struct source_link){line, index};
    return true;
}

/* Each variant may get another file, so all that answer must travel. */
static bool link_variants_headers(struct sources *sources, size_t from, const char *name, int line,
                                  struct error *err) {
    size_t first = sources->items[from].include_count;
    for (size_t i = 0; i < sources->variant_folders.count; i++) {
        const char *folder = sources->variant_folders.items[i];
        if (folder_answers(folder, &sources->items[from], name) &&
            !link_header(sources, from, folder, folder, name, line, err))
            return false;
    }
    const struct source_link *links = sources->items[from].includes;
    for (size_t i = first + 1; i < sources->items[from].include_count; i++)
        if (links[i].source != links[first].source)
            sources->items[links[i].source].has_rival =
                sources->items[links[first].source].has_rival = true;
    return true;
}

/* Searches as a compiler would, and links the source to what it finds, if anything. */
static bool find_header(struct sources *sources, size_t from, const struct cinclude *include,
                        int line, struct error *err) {
    const struct source_file *source = &sources->items[from];
    AUTO_FREE char *beside = path_parent(source->path), *local = path_parent(source->local_path);
    AUTO_FREE char *candidate = path_join(local, include->name);
    if (!include->angled && fs_is_file(candidate))
        return link_header(sources, from, beside, local, include->name, line, err);
    for (size_t i = 0; i < sources->folders.count; i++) {
        const char *folder = sources->folders.items[i];
        if (folder_answers(folder, source, include->name))
            return link_header(sources, from, folder, folder, include->name, line, err);
    }
    return link_variants_headers(sources, from, include->name, line, err);
}

static bool follow_include(struct sources *sources, size_t from, const struct cinclude *include,
                           int line, struct error *err) {
    size_t linked = sources->links_found;
    if (*include->name != '/' && !find_header(sources, from, include, line, err))
        return false;
    if (sources->links_found == linked && map_add_text(&sources->is_external, include->name))
        strings_add(sources->macros ? &sources->macro_external : &sources->external, include->name);
    return true;
}

static bool follow_text(struct sources *sources, size_t index, const char *text, bool is_prelude,
                        bool by_macro, struct error *err) {
    size_t count;
    struct cinclude *includes =
        by_macro ? macro_includes_of(sources->macros, text, &count) : ctext_includes(text, &count);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = follow_include(sources, index, &includes[i], is_prelude ? 0 : includes[i].line, err);
        if (!ok && !is_prelude) {
            AUTO_FREE char *shown = source_shown_path(&sources->items[index]);
            err->kind = ERROR_SPEC;
            error_format_context(err, "%s:%d", shown, includes[i].line);
        }
    }
    cincludes_free(includes, count);
    return ok;
}

bool sources_add_prelude(struct sources *sources, size_t index, const char *text,
                         struct error *err) {
    return follow_text(sources, index, text, true, false, err);
}

bool sources_follow_includes(struct sources *sources, struct error *err) {
    for (size_t i = 0; i < sources->count; i++)
        if (!follow_text(sources, i, sources->items[i].text, false, false, err))
            return false;
    strings_sort(&sources->external);
    return true;
}

bool sources_have_macro_includes(const struct sources *sources) {
    for (size_t i = 0; i < sources->count; i++)
        if (macro_includes_exist(sources->items[i].text))
            return true;
    return false;
}

/* A header that is found this way may define a macro that names another. */
bool sources_follow_macro_includes(struct sources *sources, const struct problem *problem,
                                   struct error *err) {
    AUTO_JSON json_t *macros = sources->macros = macro_table_new(problem);
    bool ok = true;
    for (size_t followed = sources->count, read = 0; ok && read < sources->count;) {
        for (; ok && followed < sources->count; followed++)
            ok = follow_text(sources, followed, sources->items[followed].text, false, false, err);
        for (; read < sources->count; read++)
            macro_table_read(macros, sources->items[read].text);
        for (size_t i = 0; ok && i < read; i++)
            ok = follow_text(sources, i, sources->items[i].text, false, true, err);
    }
    sources->macros = NULL;
    strings_sort(&sources->macro_external);
    return ok;
}

bool sources_mention(const struct sources *sources, const char *name) {
    for (size_t i = 0; i < sources->count; i++)
        if (source_text_mentions(sources->items[i].text, name))
            return true;
    return false;
}

bool sources_test_macro(const struct sources *sources, const char *name) {
    AUTO_CTOKENS struct ctokens words = {0};
    for (size_t i = 0; i < sources->count; i++) {
        if (!strstr(sources->items[i].text, name))
            continue;
        struct clexer lexer = clexer_of(sources->items[i].text);
        while (clexer_next_directive(&lexer, &words))
            for (size_t k = 1; k < words.count; k++)
                if (ctoken_is(words.items[k], name) &&
                    ctoken_is_any(words.items[0], "if ifdef ifndef elif"))
                    return true;
    }
    return false;
}

char *source_shown_path(const struct source_file *source) {
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *prefix = xprintf("%s/", here ? here : "");
    return xstrdup(source->path + (here && text_starts(source->path, prefix) ? strlen(prefix) : 0));
}
