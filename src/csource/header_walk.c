#include "csource/header_walk.h"

#include "base/fs.h"
#include "base/text.h"
#include "csource/ctext.h"
#include "protocol/host_files.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_HEADER_BYTES = 64 << 20, MAX_DEPTH = 400 };

static void follow(struct header_walk *walk, const char *name, const char *beside, int depth);

char *header_identity(const char *path) {
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    return xprintf("%jx.%jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

/* False if `dir` has no such header. */
static bool enter(struct header_walk *walk, const char *dir, const char *name, int depth) {
    AUTO_FREE char *path = path_join(dir, name);
    AUTO_FREE char *identity = header_identity(path);
    if (!identity || !map_add_text(&walk->seen_set, identity))
        return identity;
    strings_add(&walk->seen, identity);
    walk->changed_s = MAX(walk->changed_s, host_file_changed_s(path));
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    if (!fs_read(path, MAX_HEADER_BYTES, &text, &ignored))
        return true;
    walk->visit(name, &text, walk->context);
    AUTO_FREE char *parent = path_parent(path);
    size_t count = 0;
    struct cinclude *includes = ctext_includes(buf_text(&text), &count);
    for (size_t i = 0; i < count; i++)
        follow(walk, includes[i].name, includes[i].angled ? NULL : parent, depth + 1);
    cincludes_free(includes, count);
    return true;
}

static void follow(struct header_walk *walk, const char *name, const char *beside, int depth) {
    if (depth > MAX_DEPTH || (beside && enter(walk, beside, name, depth)))
        return;
    if (walk->skips && walk->skips(name, walk->context))
        return;
    if (name[0] == '/')
        enter(walk, "/", name, depth);
    for (size_t i = 0; i < walk->dirs.count; i++)
        if (enter(walk, walk->dirs.items[i], name, depth))
            return;
}

void header_walk_from(struct header_walk *walk, const char *name) {
    follow(walk, name, NULL, 0);
}

void header_walk_release(struct header_walk *walk) {
    strings_release(&walk->dirs);
    strings_release(&walk->seen);
    map_release(&walk->seen_set);
}

/* `options` ends in NULL. */
static void add_values(const struct strings *flags, const char *const *options,
                       struct strings *values) {
    for (size_t i = 0; i < flags->count; i++) {
        for (const char *const *option = options; *option; option++) {
            if (!text_starts(flags->items[i], *option))
                continue;
            const char *rest = flags->items[i] + strlen(*option);
            if (*rest)
                strings_add(values, rest + (*rest == '='));
            else if (i + 1 < flags->count)
                strings_add(values, flags->items[++i]);
            break;
        }
    }
}

void header_dirs_of_flags(const struct strings *flags, struct strings *dirs) {
    static const char *const options[] = {
        "-I", "-isystem", "-iquote", "-idirafter", "--include-path", "--system-include", NULL};
    add_values(flags, options, dirs);
}

void header_dirs_of_environment(struct strings *dirs) {
    static const char *const variables[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        strings_split(dirs, getenv_or(variables[i], ""), ":");
}

void header_names_of_flags(const struct strings *flags, struct strings *names) {
    static const char *const options[] = {"-include", "-imacros", "--pre-include", NULL};
    add_values(flags, options, names);
}
