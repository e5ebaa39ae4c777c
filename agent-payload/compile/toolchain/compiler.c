#include "compile/toolchain/compiler.h"

#include "base/fs.h"
#include "base/process/process.h"
#include "compile/toolchain/toolkit.h"
#include "csource/header_walk.h"

#include <string.h>

enum { VERSION_TIMEOUT_S = 60 };

struct compiler *compiler_new(const struct toolchain *toolchain, const char *version,
                              const char *build, const char *path) {
    struct compiler *compiler = xmalloc(sizeof *compiler);
    *compiler = (struct compiler){toolchain, xstrdup(version), xstrdup(build), xstrdup(path)};
    return compiler;
}

void compiler_add(struct compiler **list, struct compiler *compiler) {
    while (*list && !(text_equal((*list)->build, compiler->build) &&
                      (*list)->include_dirs.count >= compiler->include_dirs.count))
        list = &(*list)->next;
    if (*list)
        compiler_free(compiler);
    else
        *list = compiler;
}

void compiler_free(struct compiler *list) {
    if (!list)
        return;
    compiler_free(list->next);
    strings_release(&list->include_dirs);
    strings_release(&list->walked);
    free(list->version);
    free(list->build);
    free(list->path);
    free(list->builtins);
    free(list);
}

char *compiler_version_text(const char *path) {
    AUTO_PROCESS struct process process = {.argv = (const char *[]){path, "--version", NULL},
                                           .env = (const char *[]){"LC_ALL=C", NULL},
                                           .timeout_s = VERSION_TIMEOUT_S};
    struct error ignored;
    return process_run(&process, &ignored) && process.status == 0 ? buf_take(&process.out) : NULL;
}

json_t *compiler_identity(const struct compiler *compiler) {
    json_t *identity = json_pack("{ss so so ss}", "name", compiler->toolchain->name, "version",
                                 json_text(compiler->version), "build", json_text(compiler->build),
                                 "headers", compiler->headers.hex);
    if (*compiler->macro_headers.hex)
        json_set_text(identity, "macro_headers", compiler->macro_headers.hex);
    if (*compiler->libraries.hex)
        json_set_text(identity, "libraries", compiler->libraries.hex);
    json_set_text(identity, "env", compiler->env);
    return identity;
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

bool compiler_covers(const struct compiler *compiler, const char *path) {
    if (is_of_c_or_cxx_library(path))
        return true;
    AUTO_FREE char *identity = header_identity(path), *real = realpath(path, NULL);
    if (identity && strings_contain(&compiler->walked, identity))
        return true;
    for (size_t i = 0; real && i < compiler->include_dirs.count; i++) {
        AUTO_FREE char *toolkit = realpath(compiler->include_dirs.items[i], NULL);
        if (toolkit && text_starts(real, toolkit) && real[strlen(toolkit)] == '/')
            return true;
    }
    return false;
}

struct header_digest {
    const struct strings *toolkit_dirs;
    const struct strings *named_dirs; /* by the spec, so they come before the toolkit's */
    struct sha256 hash;
    bool any;
};

static bool dirs_hold(const struct strings *dirs, const char *name) {
    for (size_t i = 0; i < dirs->count; i++) {
        AUTO_FREE char *path = path_join(dirs->items[i], name);
        if (fs_exists(path))
            return true;
    }
    return false;
}

static bool belongs_to_compiler(const char *name, void *context) {
    const struct header_digest *digest = context;
    return !dirs_hold(digest->named_dirs, name) &&
           ((name[0] != '/' && dirs_hold(digest->toolkit_dirs, name)) || is_system_header(name));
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

/* Of the headers that `names` lead to and that the walk has not met before; "" if there are none.
 */
static struct digest digest_from(struct header_walk *walk, const struct strings *names) {
    struct header_digest *digest = walk->context;
    digest->any = false;
    sha256_init(&digest->hash);
    for (size_t i = 0; i < names->count; i++)
        header_walk_from(walk, names->items[i]);
    return digest->any ? sha256_finish(&digest->hash) : (struct digest){""};
}

void compiler_digest_headers(struct compiler *compiler, const struct problem *problem) {
    AUTO_STRINGS struct strings flags = {0}, dirs = {0}, named_dirs = {0}, names = {0},
                                by_macro = {0};
    collect(problem->document, "include", "\n", &dirs);
    collect(problem->document, "flags", " \t\n", &flags);
    header_dirs_of_flags(&flags, &dirs);
    for (size_t i = 0; i < dirs.count; i++)
        if (dirs.items[i][0] == '/')
            strings_add(&named_dirs, dirs.items[i]);
    struct header_digest digest = {&compiler->include_dirs, &named_dirs};
    AUTO_WALK struct header_walk walk = {
        .skips = belongs_to_compiler, .visit = add_header, .context = &digest};
    strings_add_all(&walk.dirs, &named_dirs);
    if (compiler->toolchain->dialect != DIALECT_BARE_CUDA) {
        header_dirs_of_environment(&walk.dirs);
        paths_matching(&walk.dirs, "/usr", "{local/include,include/*-linux-gnu,include}");
    }
    strings_add_json(&names, json_object_get(problem->document, "external"));
    header_names_of_flags(&flags, &names);
    compiler->headers = digest_from(&walk, &names);

    walk.changed_s = 0;
    strings_add_json(&by_macro, json_object_get(problem->document, "macro_external"));
    compiler->macro_headers = digest_from(&walk, &by_macro);
    compiler->changed_s = walk.changed_s;
    strings_add_all(&compiler->walked, &walk.seen);
}
