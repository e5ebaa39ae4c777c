#include "compile/toolchain/toolchain.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/libraries.h"
#include "compile/toolchain/toolkit.h"
#include "compile/toolchain/toolkit_homes.h"
#include "csource/header_walk.h"
#include "protocol/host_files.h"

#include <string.h>

static json_t *fields_of(const json_t *compiler, const char *last) {
    const char *const keys[] = {"name", "version", "build", last};
    json_t *fields = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_set_text(fields, keys[i], json_get_text(compiler, keys[i], ""));
    return fields;
}

json_t *toolchain_of(const json_t *compiler) {
    static const char *const optional[] = {"macro_headers", "libraries", "env"};
    json_t *toolchain = fields_of(compiler, "headers");
    for (size_t i = 0; i < ARRAY_LEN(optional); i++)
        json_set_shared(toolchain, optional[i], json_object_get(compiler, optional[i]));
    return toolchain;
}

json_t *toolchains_found(const char *cuda_home) {
    AUTO_JSON json_t *compilers = toolkit_list(cuda_home);
    json_t *found = json_array(), *compiler;
    size_t i;
    json_array_foreach (compilers, i, compiler)
        json_array_append_new(found, fields_of(compiler, "path"));
    return found;
}

/* The C library counts as part of the compiler. The C++ library lies in no folder searched here. */
static bool is_system_header(const char *name) {
    static const char *const folders[] = {"sys/", "bits/", "linux/", "asm/", "gnu/", "arpa/"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++)
        if (text_starts(name, folders[i]))
            return true;
    return text_is_any(name,
                       "alloca.h assert.h complex.h ctype.h dirent.h dlfcn.h endian.h errno.h "
                       "fcntl.h features.h fenv.h getopt.h inttypes.h limits.h locale.h malloc.h "
                       "math.h memory.h poll.h pthread.h sched.h semaphore.h setjmp.h signal.h "
                       "stdint.h stdio.h stdlib.h string.h strings.h tgmath.h threads.h time.h "
                       "uchar.h unistd.h wchar.h wctype.h");
}

static bool is_of_c_or_cxx_library(const char *path) {
    if (strstr(path, "/gcc/") || strstr(path, "/lib/clang/") || strstr(path, "/lib64/clang/") ||
        strstr(path, "/c++/"))
        return true;
    const char *name = strstr(path, "/usr/include/");
    if (!name)
        return false;
    name += strlen("/usr/include/");
    if (strstr(name, "-linux-gnu/"))
        name = strchr(name, '/') + 1;
    return is_system_header(name) || text_starts(name, "asm-generic/") ||
           text_is_any(name, "stdc-predef.h features-time64.h xlocale.h libintl.h");
}

bool compiler_covers(const json_t *compiler, const char *path) {
    if (is_of_c_or_cxx_library(path))
        return true;
    AUTO_FREE char *identity = header_identity(path), *real = realpath(path, NULL);
    if (identity && json_object_get(json_object_get(compiler, "walked"), identity))
        return true;
    size_t i;
    json_t *dir;
    json_array_foreach (real ? json_object_get(compiler, "include") : NULL, i, dir) {
        AUTO_FREE char *toolkit = realpath(json_string_value(dir), NULL);
        if (toolkit && text_starts(real, toolkit) && real[strlen(toolkit)] == '/')
            return true;
    }
    return false;
}

struct header_digest {
    const json_t *compiler;
    const struct strings *named_dirs; /* by the spec, so they come before the toolkit's */
    struct sha256 hash;
    bool any;
};

static bool dir_holds(const char *dir, const char *name) {
    AUTO_FREE char *path = path_join(dir, name);
    return fs_exists(path);
}

static bool belongs_to_compiler(const char *name, void *context) {
    const struct header_digest *digest = context;
    for (size_t i = 0; i < digest->named_dirs->count; i++)
        if (dir_holds(digest->named_dirs->items[i], name))
            return false;
    size_t i;
    json_t *dir;
    json_array_foreach (json_object_get(digest->compiler, "include"), i, dir)
        if (name[0] != '/' && dir_holds(json_string_value(dir), name))
            return true;
    return is_system_header(name);
}

static void add_header(const char *name, const struct buf *text, void *context) {
    struct header_digest *digest = context;
    sha256_add_text(&digest->hash, name);
    sha256_add_text(&digest->hash, buf_text(text));
    digest->any = true;
}

/* The values of every `key` in the document, which may stand in steps and variants too. */
static void collect(const json_t *node, const char *key, const char *separators,
                    struct strings *into) {
    const char *name;
    size_t i;
    json_t *child, *found = json_object_get(node, key);
    if (json_is_string(found))
        strings_split(into, json_string_value(found), separators);
    json_array_foreach (found, i, child)
        if (json_is_string(child))
            strings_split(into, json_string_value(child), separators);
    json_object_foreach ((json_t *)node, name, child)
        collect(child, key, separators, into);
    json_array_foreach (node, i, child)
        collect(child, key, separators, into);
}

static void add_host_dirs(const struct problem *problem, struct strings *into) {
    AUTO_STRINGS struct strings dirs = {0}, flags = {0};
    collect(problem->document, "include", "\n", &dirs);
    collect(problem->document, "flags", " \t\n", &flags);
    header_dirs_of_flags(&flags, &dirs);
    for (size_t i = 0; i < dirs.count; i++)
        if (dirs.items[i][0] == '/')
            strings_add(into, dirs.items[i]);
}

static void set_headers(json_t *compiler, const struct problem *problem) {
    AUTO_STRINGS struct strings named_dirs = {0}, flags = {0}, names = {0};
    add_host_dirs(problem, &named_dirs);
    struct header_digest digest = {compiler, &named_dirs};
    sha256_init(&digest.hash);
    AUTO_WALK struct header_walk walk = {
        .skips = belongs_to_compiler, .visit = add_header, .context = &digest};
    add_host_dirs(problem, &walk.dirs);
    if (!text_equal(json_get_text(compiler, "name", ""), "nvrtc")) {
        static const char *const variables[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};
        for (size_t i = 0; i < ARRAY_LEN(variables); i++)
            strings_split(&walk.dirs, getenv_or(variables[i], ""), ":");
        paths_matching(&walk.dirs, "/usr", "{local/include,include/*-linux-gnu,include}");
    }
    strings_add_json(&names, json_object_get(problem->document, "external"));
    collect(problem->document, "flags", " \t\n", &flags);
    header_names_of_flags(&flags, &names);
    for (size_t i = 0; i < names.count; i++)
        header_walk_from(&walk, names.items[i]);
    json_set_text(compiler, "headers", digest.any ? sha256_finish(&digest.hash).hex : "");

    digest.any = false;
    sha256_init(&digest.hash);
    walk.changed_s = 0;
    strings_release(&names);
    strings_add_json(&names, json_object_get(problem->document, "macro_external"));
    for (size_t i = 0; i < names.count; i++)
        header_walk_from(&walk, names.items[i]);
    json_set_text(compiler, "macro_headers", digest.any ? sha256_finish(&digest.hash).hex : NULL);
    json_set_real(compiler, "changed_s", walk.changed_s);
    json_set_shared(compiler, "walked", walk.seen);
}

/* Where they lie does not count, so that hosts with equal libraries are equal. */
static json_t *describe_libraries(const struct problem *problem, const char *build_dir) {
    AUTO_STRINGS struct strings paths = {0}, digests = {0};
    double changed_s = 0;
    libraries_find(problem, build_dir, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        changed_s = MAX(changed_s, host_file_changed_s(paths.items[i]));
        strings_add_once(&digests, library_digest(paths.items[i], build_dir).hex);
    }
    json_t *found = json_pack("{sf}", "changed_s", changed_s);
    AUTO_FREE char *all = strings_join(&digests, " ");
    json_set_text(found, "digest", paths.count ? sha256_of(all, strlen(all)).hex : NULL);
    return found;
}

static json_t *libraries_of(const struct problem *problem, const struct toolchain_site *site) {
    AUTO_FREE char *key = xprintf("%p", (const void *)problem);
    json_t *found = json_share(json_object_get(site->libraries, key));
    if (!found && site->build_dir)
        found = describe_libraries(problem, site->build_dir);
    if (site->libraries)
        json_set_shared(site->libraries, key, found);
    return found;
}

bool compilers_for(const struct problem *problem, const char *wanted,
                   const struct toolchain_site *site, const char *arch, json_t **out,
                   struct error *err) {
    static const char *const names[] = {"nvrtc", "nvcc"};
    AUTO_JSON json_t *compilers = json_array();
    if (problem->language == LANGUAGE_C)
        wanted = "cc";
    if (text_equal(wanted, "cc"))
        json_array_append_new(compilers, toolkit_cc());
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (text_equal(wanted, names[i]) || text_equal(wanted, "auto"))
            json_array_append_new(compilers, toolkit_choose(names[i], site->cuda_home, arch));
    if (!json_array_size(compilers))
        return toolkit_report_missing(wanted, site->cuda_home, err);
    size_t i;
    json_t *compiler;
    AUTO_JSON json_t *libraries = libraries_of(problem, site);
    json_array_foreach (compilers, i, compiler) {
        set_headers(compiler, problem);
        json_set_shared(compiler, "libraries", json_object_get(libraries, "digest"));
        json_set_real(
            compiler, "changed_s",
            MAX(json_get_real(compiler, "changed_s", 0), json_get_real(libraries, "changed_s", 0)));
        json_set_text(compiler, "env", site->env);
    }
    *out = TAKE(compilers);
    return true;
}

bool toolchains_for_arch(const struct problem *problem, const struct toolchain_site *site,
                         const char *arch, json_t **out, double *changed_s, struct error *err) {
    AUTO_JSON json_t *compilers = NULL;
    if (!compilers_for(problem, problem->compiler, site, arch, &compilers, err))
        return false;
    *out = json_array();
    size_t i;
    json_t *compiler;
    *changed_s = 0;
    json_array_foreach (compilers, i, compiler) {
        json_array_append_new(*out, toolchain_of(compiler));
        *changed_s = MAX(*changed_s, json_get_real(compiler, "changed_s", 0));
    }
    return true;
}
