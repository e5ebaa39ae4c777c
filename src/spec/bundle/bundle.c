#include "spec/bundle/bundle.h"

#include "base/fs.h"
#include "base/text.h"
#include "model/problem/problem_files.h"
#include "spec/bundle/paths.h"
#include "spec/bundle/source_text.h"
#include "spec/bundle/sources.h"

#include <string.h>

enum { MAX_SPEC_PATHS = 4096 };

struct bundle {
    json_t *document;
    const struct origins *origins;
    char *folder; /* the kernel's, symlinks resolved */
    struct tree tree;
    struct sources sources;
    size_t *tuned, tuned_count;
    json_t *data_folders; /* from a folder of the tree to the folder on this machine */
    struct error *err;    /* of the visit under way */
    size_t paths;         /* that it has met */
    bool failed;
};

/* A path of the spec, found from the file that names it. */
struct located {
    char *path, *local_path;
    const char *from; /* for tree_cover() */
};

static void located_release(struct located *located) {
    free(located->path);
    free(located->local_path);
}
#define AUTO_LOCATED __attribute__((cleanup(located_release)))

static char *real_folder_of(const char *path) {
    AUTO_FREE char *folder = path_parent(path);
    char *real = realpath(folder, NULL);
    return real ? real : path_normalise("/", folder);
}

static struct located locate(const struct bundle *bundle, const struct path_use *use) {
    const char *naming = origins_path(bundle->origins, json_object_get(bundle->document, use->key));
    AUTO_FREE char *base = naming ? real_folder_of(naming) : xstrdup(bundle->folder);
    AUTO_FREE char *typed = path_expand_home(use->path);
    bool from_project = *typed != '/' && tree_root_holds(&bundle->tree, base);
    return (struct located){path_normalise(base, typed), path_join(base, typed),
                            from_project ? bundle->folder : NULL};
}

/* A flag may name something that only the host has, which then neither travels nor changes. */
static bool is_hosts(const struct bundle *bundle, const struct path_use *use,
                     const struct located *located) {
    if (use->role != PATH_ROLE_FLAG_FOLDER && use->role != PATH_ROLE_FLAG_HEADER)
        return false;
    if (*use->path == '/')
        return !tree_permits(&bundle->tree, located->local_path);
    return !fs_exists(located->local_path);
}

/* The folder that holds the file, whatever any ${NAME} in its path becomes. */
static char *fixed_folder(const char *path) {
    const char *variable = strstr(path, "${");
    AUTO_FREE char *fixed = variable ? xstrndup(path, variable - path) : xstrdup(path);
    return path_parent(fixed);
}

static bool collect(struct bundle *bundle, const struct path_use *use, struct error *err) {
    if (++bundle->paths > MAX_SPEC_PATHS)
        return error_set(err, ERROR_SPEC, "the spec names more than the limit of %d paths",
                         MAX_SPEC_PATHS);
    AUTO_LOCATED struct located located = locate(bundle, use);
    if (use->role == PATH_ROLE_FLAG_FOLDER && strstr(use->path, "${") &&
        (*use->path != '/' || !is_hosts(bundle, use, &located))) {
        error_set(err, ERROR_SPEC, "the headers in '%s' cannot travel: its name holds a parameter",
                  use->path);
        return error_hint(err, "write a variant for each folder, with its own -I in `flags`");
    }
    if (is_hosts(bundle, use, &located))
        return true;
    if (use->role == PATH_ROLE_FOLDER || use->role == PATH_ROLE_FLAG_FOLDER) {
        if (use->role == PATH_ROLE_FOLDER && !fs_is_dir(located.local_path)) {
            error_set(err, ERROR_SPEC, "the include folder '%s' is not at '%s'", use->path,
                      located.path);
            return error_hint(err, "paths are relative to the file that names them; for a folder "
                                   "that only the host has, put -I/ITS/PATH in `flags`");
        }
        tree_cover(&bundle->tree, located.path, located.from);
        strings_add_once(text_equal(use->key, "variants") ? &bundle->sources.variant_folders
                                                          : &bundle->sources.folders,
                         located.path);
        return true;
    }
    AUTO_FREE char *folder = fixed_folder(located.path);
    tree_cover(&bundle->tree, folder, located.from);
    if (use->role == PATH_ROLE_DATA)
        return true;
    AUTO_FREE char *what = xprintf("the source '%s'", use->path);
    size_t index;
    if (!sources_add(&bundle->sources, located.path, located.local_path, what, &index, err))
        return false;
    if (!text_equal(use->key, "verify"))
        *APPEND(bundle->tuned, bundle->tuned_count) = index;
    return true;
}

static char *visit_to_collect(void *context, const struct path_use *use) {
    struct bundle *bundle = context;
    if (!bundle->failed && !collect(bundle, use, bundle->err))
        bundle->failed = !origins_blame(bundle->origins, bundle->document, use->node, bundle->err);
    return NULL;
}

static char *visit_to_place(void *context, const struct path_use *use) {
    struct bundle *bundle = context;
    AUTO_LOCATED struct located located = locate(bundle, use);
    if (is_hosts(bundle, use, &located))
        return NULL;
    if (use->role == PATH_ROLE_DATA) {
        AUTO_FREE char *folder = fixed_folder(located.path);
        AUTO_FREE char *local_folder = fixed_folder(located.local_path);
        AUTO_FREE char *placed = tree_place(&bundle->tree, folder);
        json_set_text(bundle->data_folders, placed, local_folder);
    }
    return tree_place(&bundle->tree, located.path);
}

static bool add_preludes(struct bundle *bundle, struct error *err) {
    AUTO_JSON json_t *preludes = json_array();
    spec_gather(bundle->document, "prelude", preludes);
    for (size_t i = 0; i < json_array_size(preludes); i++) {
        const json_t *node = json_array_get(preludes, i);
        if (json_is_string(node) &&
            !sources_add_prelude(&bundle->sources, 0, json_string_value(node), err))
            return origins_blame(bundle->origins, bundle->document, node, err);
    }
    return true;
}

static bool add_kernel_file(struct bundle *bundle, const char *source_path, struct error *err) {
    AUTO_FREE char *path = path_join(bundle->folder, path_name(source_path));
    if (sources_add(&bundle->sources, path, path, "the kernel's file",
                    APPEND(bundle->tuned, bundle->tuned_count), err))
        return true;
    err->kind = ERROR_SPEC;
    return error_wrap(err, "%s", source_path);
}

static void place_paths(struct bundle *bundle, json_t *document) {
    json_object_clear(bundle->data_folders);
    paths_visit(document, visit_to_place, bundle);
    AUTO_FREE char *source = tree_place(&bundle->tree, bundle->sources.items[0].path);
    json_set_text(document, "source", source);
}

/* Such headers can move every path of the tree, so the macros' values come from a trial copy. */
static bool follow_macro_includes(struct bundle *bundle, struct error *err) {
    if (!sources_have_macro_includes(&bundle->sources))
        return true;
    AUTO_JSON json_t *copy = json_deep_copy(bundle->document);
    place_paths(bundle, copy);
    SCOPED(problem) *problem = NULL;
    struct error ignored; /* the real document gets it, with its place */
    return !problem_new(copy, &problem, NULL, &ignored) ||
           sources_follow_macro_includes(&bundle->sources, problem, err);
}

bool bundle_new(const char *source_path, const struct strings *allow_paths, json_t *document,
                const struct origins *origins, struct bundle **out, struct error *err) {
    SCOPED(bundle) *bundle = xcalloc(1, sizeof *bundle);
    *bundle = (struct bundle){.document = document,
                              .origins = origins,
                              .folder = real_folder_of(source_path),
                              .sources.tree = &bundle->tree,
                              .data_folders = json_object(),
                              .err = err};
    if (!tree_init(&bundle->tree, bundle->folder, allow_paths, err) ||
        !add_kernel_file(bundle, source_path, err))
        return false;
    paths_visit(document, visit_to_collect, bundle);
    if (bundle->failed || !add_preludes(bundle, err) ||
        !sources_follow_includes(&bundle->sources, err) || !follow_macro_includes(bundle, err))
        return false;
    place_paths(bundle, document);
    *out = TAKE(bundle);
    return true;
}

static bool add_file(json_t *files, json_t *local_paths, const char *placed, const char *local_path,
                     struct error *err) {
    AUTO_FREE char *real = realpath(local_path, NULL);
    return real ? tree_list_file(real, placed, files, local_paths, err)
                : error_errno(err, "cannot read '%s'", local_path);
}

static bool add_sources(const struct bundle *bundle, json_t *files, json_t *local_paths,
                        struct error *err) {
    /* A macro of one file may use __LINE__ in any other. */
    bool by_line = sources_mention(&bundle->sources, "__LINE__");
    for (size_t i = 0; i < bundle->sources.count; i++) {
        const struct source_file *source = &bundle->sources.items[i];
        AUTO_FREE char *placed = tree_place(&bundle->tree, source->path);
        if (!add_file(files, local_paths, placed, source->local_path, err))
            return false;
        struct digest code = source_code_digest(source->text, by_line);
        json_t *entry = json_object_get(files, placed), *includes = json_array();
        json_set_text(entry, "code", code.hex);
        json_object_set_new(entry, "includes", includes);
        if (source->has_rival)
            json_set_bool(entry, "has_rival", true);
        for (size_t k = 0; k < source->include_count; k++) {
            const struct source_file *header = &bundle->sources.items[source->includes[k].source];
            AUTO_FREE char *header_placed = tree_place(&bundle->tree, header->path);
            json_array_append_new(includes, json_text(header_placed));
        }
    }
    return true;
}

static char *local_data_path(const struct bundle *bundle, const char *placed) {
    AUTO_FREE char *folder = xstrdup(placed);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        const char *local_folder = json_get_text(bundle->data_folders, folder, NULL);
        if (local_folder)
            return path_join(local_folder, placed + (slash - folder) + 1);
    }
    return path_join(json_get_text(bundle->data_folders, ".", bundle->folder), placed);
}

/* The text that named a data file, of which a ${NAME} may have made the later part. */
static const json_t *node_naming(const json_t *document, const char *placed) {
    static const char *const keys[] = {"args", "constants", "verify", "variants"};
    AUTO_FREE char *start = xstrdup(placed);
    for (size_t length = strlen(placed); length; start[--length] = '\0') {
        AUTO_FREE char *part = xprintf("%s%s", start, placed[length] ? "${" : "");
        for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
            const json_t *node = spec_find_text(json_object_get(document, keys[i]), part);
            if (node)
                return node;
        }
    }
    return json_object_get(document, "args");
}

static bool add_data(const struct bundle *bundle, const char *placed, json_t *files,
                     json_t *local_paths, struct error *err) {
    if (!path_stays_inside(placed)) {
        error_set(err, ERROR_SPEC, "the data file '%s' gets its '..' or '/' from a ${NAME}",
                  placed);
        return error_hint(err, "write the folder out, and let the name choose within it");
    }
    AUTO_FREE char *local_path = local_data_path(bundle, placed);
    AUTO_FREE char *what = xprintf("the data file '%s'", path_name(placed));
    return json_object_get(files, placed) ||
           (tree_check(&bundle->tree, local_path, what, err) &&
            add_file(files, local_paths, placed, local_path, err));
}

bool bundle_finish(struct bundle *bundle, const struct problem *problem, json_t *local_paths,
                   struct error *err) {
    json_t *document = bundle->document;
    AUTO_JSON json_t *files = json_object();
    AUTO_STRINGS struct strings data = {0};
    if (!add_sources(bundle, files, local_paths, err) || !problem_data_files(problem, &data, err))
        return origins_blame(bundle->origins, document, document, err);
    for (size_t i = 0; i < data.count; i++)
        if (!add_data(bundle, data.items[i], files, local_paths, err))
            return origins_blame(bundle->origins, document, node_naming(document, data.items[i]),
                                 err);
    json_object_set(problem->document, "files", files);
    json_object_set_new(problem->document, "external", strings_to_json(&bundle->sources.external));
    if (bundle->sources.macro_external.count)
        json_object_set_new(problem->document, "macro_external",
                            strings_to_json(&bundle->sources.macro_external));
    return true;
}

void bundle_free(struct bundle *bundle) {
    if (!bundle)
        return;
    sources_release(&bundle->sources);
    tree_release(&bundle->tree);
    json_decref(bundle->data_folders);
    free(bundle->tuned);
    free(bundle->folder);
    free(bundle);
}

const struct sources *bundle_sources(const struct bundle *bundle) {
    return &bundle->sources;
}

const size_t *bundle_tuned(const struct bundle *bundle, size_t *count) {
    *count = bundle->tuned_count;
    return bundle->tuned;
}
