#include "fleet/project/project.h"

#include "base/fs.h"
#include "base/map.h"
#include "base/text.h"
#include "cache/store/layout.h"
#include "fleet/job/job_store.h"
#include "fleet/project/tuned_files.h"
#include "model/python/program_text.h"
#include "spec/bundle/file_tree.h"
#include "spec/file_kind.h"

#include <fts.h>
#include <string.h>

enum { MAX_READ_BYTES = 4 << 20 };

struct cached_problem {
    struct name name;
    char *identity_path;
    json_t *identity; /* NULL until it is read */
    bool taken;
};

struct project {
    struct cached_problem *cached;
    size_t cached_count;
    struct map by_hash;
    struct strings taken;
    struct strings places; /* the files and folders that were asked for */
    struct tuned_files tuned;
    bool has_read_tuned;
};

bool project_new(const struct cache *cache, const char *tag, struct project **out,
                 struct error *err) {
    struct name tag_name = name_of_tag(tag);
    AUTO_STRINGS struct strings folders = {0};
    if (!folders_list(cache_dir(cache), &(struct folder_filter){.tag = tag ? tag_name.text : NULL},
                      &folders, err))
        return false;
    struct project *project = *out = xcalloc(1, sizeof *project);
    for (size_t i = 0; i < folders.count; i++) {
        struct name name = folder_part(folders.items[i], PART_PROBLEM);
        const char *hash = problem_name_hash(name.text);
        if (!hash || map_get_text(&project->by_hash, hash, NULL))
            continue;
        map_put_text(&project->by_hash, hash, project->cached_count);
        *APPEND(project->cached, project->cached_count) = (struct cached_problem){
            name, xprintf("%s/%s/" PROBLEM_FILE, cache_dir(cache), folders.items[i])};
    }
    return true;
}

void project_free(struct project *project) {
    if (!project)
        return;
    for (size_t i = 0; i < project->cached_count; i++) {
        free(project->cached[i].identity_path);
        json_decref(project->cached[i].identity);
    }
    free(project->cached);
    map_release(&project->by_hash);
    strings_release(&project->taken);
    strings_release(&project->places);
    tuned_files_release(&project->tuned);
    free(project);
}

static void take(struct project *project, struct cached_problem *problem) {
    if (!problem->taken)
        strings_add(&project->taken, problem->name.text);
    problem->taken = true;
}

static void take_hash(struct project *project, const char *hash) {
    size_t at = 0;
    if (map_get_text(&project->by_hash, hash, &at))
        take(project, &project->cached[at]);
}

/* What follows `folder` and its slash in `path`, or NULL. */
static const char *path_below(const char *folder, const char *path) {
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

/* Cron starts in the home, and the folders below that are many projects, not one. */
static bool holds_home(const char *folder) {
    AUTO_FREE char *typed = path_home(), *home = realpath(typed, NULL);
    return text_equal(folder, "/") ||
           (home && (text_equal(folder, home) || path_below(folder, home)));
}

static bool has_entry(const char *folder, const char *name) {
    AUTO_FREE char *path = path_join(folder, name);
    return fs_exists(path);
}

/* Whether `file` is `place`, or lies below it and in no checkout of its own. */
static bool place_holds(const char *place, bool only_top, const char *file) {
    const char *below = path_below(place, file);
    if (!below)
        return text_equal(place, file);
    for (const char *slash = below; (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *folder = xstrndup(file, slash - file);
        if (only_top || has_entry(folder, ".git"))
            return false;
    }
    return true;
}

static void read_job(const char *id, struct tuned_files *into) {
    AUTO_JSON json_t *record = NULL;
    struct error ignored;
    if (job_store_read(id, &record, &ignored))
        tuned_files_of_record(record, into);
}

static void read_tuned(struct project *project) {
    AUTO_STRINGS struct strings ids = {0};
    struct error ignored;
    if (job_store_list(&ids, &ignored))
        for (size_t i = 0; i < ids.count; i++)
            read_job(ids.items[i], &project->tuned);
    tuned_files_of_deleted_jobs(&project->tuned);
    project->has_read_tuned = true;
}

/* A file that is gone counts for nothing: another project may have been checked out in its place.
 */
static void take_tuned_from(struct project *project, const char *place) {
    if (!project->has_read_tuned)
        read_tuned(project);
    bool only_top = holds_home(place);
    for (size_t i = 0; i < project->tuned.count; i++) {
        AUTO_FREE char *file = realpath(project->tuned.items[i].path, NULL);
        if (file && place_holds(place, only_top, file))
            take_hash(project, project->tuned.items[i].problem.hex);
    }
}

static const json_t *identity_of(struct cached_problem *problem) {
    struct error ignored;
    if (!problem->identity &&
        !json_read_file(problem->identity_path, MAX_READ_BYTES, &problem->identity, &ignored))
        problem->identity = json_null();
    return problem->identity;
}

static void take_defined(struct project *project, const struct problem *problem) {
    if (!problem->kind->discovers_kernels) {
        take_hash(project, problem_name_hash(name_of_problem(problem).text));
        return;
    }
    for (size_t i = 0; i < project->cached_count; i++) {
        struct cached_problem *cached = &project->cached[i];
        if (!cached->taken && program_text_defines(problem, identity_of(cached)))
            take(project, cached);
    }
}

/* A file that does not load today may still have been tuned before, so that is no error. */
static void take_defined_in(struct project *project, const char *path) {
    AUTO_SPECS struct spec_list specs = {0};
    struct error ignored;
    if (spec_load(&(struct spec_request){.path = path}, &specs, &ignored))
        for (size_t i = 0; i < specs.count; i++)
            take_defined(project, specs.items[i].problem);
}

static bool is_foreign_folder(const FTSENT *entry) {
    return entry->fts_name[0] == '.' ||
           text_is_any(entry->fts_name, "site-packages dist-packages node_modules") ||
           has_entry(entry->fts_path, ".git");
}

/* Finds what no job here remembers: results that were pulled, or tuned in another checkout. */
static void take_defined_under(struct project *project, char *folder) {
    bool only_top = holds_home(folder);
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return;
    for (FTSENT *entry; (entry = fts_read(walk)) && project_count_left_out(project);) {
        if (entry->fts_info == FTS_D && entry->fts_level && (only_top || is_foreign_folder(entry)))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info != FTS_D && file_may_define_kernels(entry->fts_path))
            take_defined_in(project, entry->fts_path);
    }
    fts_close(walk);
}

static char *real_source_of(const struct spec *spec) {
    const char *source = json_get_text(spec->problem->document, "source", "");
    return realpath(json_get_text(spec->local_paths, source, ""), NULL);
}

void project_add_spec(struct project *project, const struct spec *spec) {
    take_defined(project, spec->problem);
    AUTO_FREE char *program = spec->problem->kind->discovers_kernels ? real_source_of(spec) : NULL;
    if (program)
        take_tuned_from(project, program);
}

void project_add_job(struct project *project, const char *id) {
    AUTO_TUNED_FILES struct tuned_files files = {0};
    read_job(id, &files);
    for (size_t i = 0; i < files.count; i++)
        take_hash(project, files.items[i].problem.hex);
}

static bool resolve(const char *path, char **out, struct error *err) {
    *out = realpath(path, NULL);
    if (*out)
        return true;
    error_errno(err, "cannot find '%s'", path);
    err->kind = ERROR_USAGE;
    return error_hint(err, "name a kernel's file, a Python program or a folder");
}

static bool add_path(struct project *project, const char *path, struct error *err) {
    AUTO_FREE char *place = NULL;
    if (!resolve(path, &place, err))
        return false;
    strings_add(&project->places, place);
    take_tuned_from(project, place);
    if (fs_is_dir(place))
        take_defined_under(project, place);
    else
        take_defined_in(project, path);
    return true;
}

static bool add_checkout(struct project *project, const char *folder, struct error *err) {
    AUTO_FREE char *real = NULL;
    __attribute__((cleanup(tree_release))) struct tree tree = {0};
    return resolve(folder, &real, err) && tree_init(&tree, real, &(struct strings){0}, err) &&
           add_path(project, holds_home(tree.root) ? real : tree.root, err);
}

bool project_add_paths(struct project *project, const struct strings *paths, const char *folder,
                       const char *remedy, struct error *err) {
    for (size_t i = 0; i < paths->count; i++)
        if (!add_path(project, paths->items[i], err))
            return false;
    if (!paths->count && !add_checkout(project, folder, err))
        return false;
    if (project->taken.count || !project->cached_count)
        return true;
    AUTO_FREE char *places = strings_join(&project->places, "', '");
    error_set(err, ERROR_MISSING, "the cache holds only other projects' results, none of '%s'",
              places);
    return error_hint(err, "%s", remedy);
}

const struct strings *project_problems(const struct project *project) {
    return &project->taken;
}

size_t project_count_left_out(const struct project *project) {
    return project->cached_count - project->taken.count;
}
