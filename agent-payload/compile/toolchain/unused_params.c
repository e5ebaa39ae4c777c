#include "compile/toolchain/unused_params.h"

#include "base/fs.h"
#include "base/text.h"
#include "csource/ctext.h"
#include "csource/header_walk.h"
#include "model/problem/variant.h"

#include <string.h>
#include <sys/utsname.h>

struct name_search {
    const char *name;
    bool may_use;
};

/* Whether `piece`, beside a `##`, could be the name's start or end. */
static bool is_end_of(const char *name, struct ctoken piece) {
    size_t length = strlen(name);
    return piece.kind == CTOKEN_NAME && piece.length > 1 && piece.length < length &&
           (memcmp(name, piece.start, piece.length) == 0 ||
            memcmp(name + length - piece.length, piece.start, piece.length) == 0);
}

static void search_header(const char *path, const struct buf *text, void *context) {
    (void)path;
    struct name_search *search = context;
    struct ctoken recent[2] = {{.start = ""}, {.start = ""}};
    struct clexer lexer = clexer_of(buf_text(text));
    for (struct ctoken token;
         !search->may_use && (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        bool is_computed = recent[0].starts_directive && ctoken_is(recent[1], "include") &&
                           token.kind == CTOKEN_NAME;
        search->may_use = is_computed || ctoken_is(token, search->name) ||
                          (text_starts(token.start, "##") && is_end_of(search->name, recent[1])) ||
                          (text_starts(recent[0].start, "##") && is_end_of(search->name, token));
        recent[0] = recent[1];
        recent[1] = token;
    }
}

static void list_flags(const struct problem *problem, struct strings *flags) {
    for (size_t i = 0; i < problem->parts->variant_count; i++) {
        const struct variant *variant = &problem->parts->variants[i];
        for (size_t k = 0; k < variant->flag_count; k++) {
            AUTO_BUF struct buf text = {0};
            pattern_format(&text, &variant->flags[k]);
            strings_split(flags, buf_text(&text), " \t\n");
        }
    }
}

static void list_dirs(const struct strings *flags, const struct compiler *compiler,
                      struct strings *dirs) {
    struct utsname system;
    uname(&system);
    header_dirs_of_flags(flags, dirs);
    header_dirs_of_environment(dirs);
    strings_add_all(dirs, &compiler->include_dirs);
    strings_add(dirs, "/usr/local/include");
    strings_adopt(dirs, xprintf("/usr/include/%s-linux-gnu", system.machine));
    strings_add(dirs, "/usr/include");
}

/* Variants and parameters may each choose another folder, so every file of the name is read. */
static bool header_may_use(const char *header, const char *name, const struct strings *dirs) {
    bool found = false;
    for (size_t i = 0; i < dirs->count; i++) {
        AUTO_FREE char *path = path_join(dirs->items[i], header);
        if (strstr(path, "${"))
            return true;
        if (*path != '/' || !fs_is_file(path))
            continue;
        struct name_search search = {name};
        AUTO_WALK struct header_walk walk = {.visit = search_header, .context = &search};
        strings_add_all(&walk.dirs, dirs);
        header_walk_from(&walk, path);
        if (search.may_use)
            return true;
        found = true;
    }
    return !found;
}

bool unused_params_check(const struct problem *problem, const struct compiler *compiler,
                         struct error *err) {
    const char *name;
    json_t *entry;
    json_object_foreach (json_object_get(problem->document, "unused"), name, entry) {
        AUTO_STRINGS struct strings flags = {0}, dirs = {0}, headers = {0};
        list_flags(problem, &flags);
        list_dirs(&flags, compiler, &dirs);
        strings_add_json(&headers, json_object_get(entry, "headers"));
        header_names_of_flags(&flags, &headers);
        bool may_use = false;
        for (size_t i = 0; !may_use && i < headers.count; i++)
            may_use = header_may_use(headers.items[i], name, &dirs);
        if (may_use)
            continue;
        error_set(err, ERROR_SPEC, "%s", json_get_text(entry, "message", name));
        return error_hint(err, "%s", json_get_text(entry, "hint", ""));
    }
    return true;
}
