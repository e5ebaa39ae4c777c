#include "compile/worker/include_survey.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/worker/source_set.h"
#include "csource/ctext.h"
#include "csource/header_walk.h"

#include <string.h>

struct local_walk {
    struct include_survey *survey;
    struct strings dirs; /* within the tree */
    struct strings seen;
};

static void read_text(struct local_walk *walk, const char *text, const char *dir);

static bool enter(struct local_walk *walk, const char *dir, const char *name) {
    AUTO_FREE char *path = path_join(dir, name);
    AUTO_FREE char *real = name[0] == '/' || fs_is_dir(path) ? NULL : realpath(path, NULL);
    if (!real || strings_contain(&walk->seen, real))
        return real;
    strings_add(&walk->seen, real);
    AUTO_BUF struct buf text = {0};
    AUTO_FREE char *parent = path_parent(path);
    struct error ignored;
    if (fs_read(path, MAX_SOURCE_BYTES, &text, &ignored))
        read_text(walk, buf_text(&text), parent);
    return true;
}

static void follow(struct local_walk *walk, const char *spelling, const char *dir) {
    bool angled = *spelling == '<';
    size_t length = strcspn(spelling + 1, angled ? ">\n" : "\"\n");
    AUTO_FREE char *name = xstrndup(spelling + 1, length);
    if (!angled && enter(walk, dir, name))
        return;
    for (size_t i = 0; i < walk->dirs.count; i++)
        if (enter(walk, walk->dirs.items[i], name))
            return;
    struct include_survey *survey = walk->survey;
    AUTO_FREE char *include = xprintf(angled ? "<%s>" : "\"%s\"", name);
    if (!strings_contain(&survey->includes, include)) {
        strings_add(&survey->includes, include);
        survey->early_macros = survey->macros.count;
    }
}

static void read_text(struct local_walk *walk, const char *text, const char *dir) {
    struct include_survey *survey = walk->survey;
    survey->counts |= strstr(text, "__COUNTER__") != NULL;
    AUTO_CTOKENS struct ctokens words = {0};
    for (struct clexer lexer = clexer_of(text); clexer_next_directive(&lexer, &words);) {
        if (words.count < 2)
            continue;
        struct ctoken subject = words.items[1];
        AUTO_FREE char *name = xstrndup(subject.start, subject.length);
        if (ctoken_is(words.items[0], "define"))
            strings_add_once(&survey->macros, name);
        if (ctoken_is(words.items[0], "include") && strchr("<\"", *subject.start))
            follow(walk, subject.start, dir);
    }
}

static void note_tested_names(const char *name, const struct buf *text, void *context) {
    (void)name;
    struct include_survey *survey = context;
    survey->header_bytes += text->length;
    AUTO_CTOKENS struct ctokens words = {0};
    for (struct clexer lexer = clexer_of(buf_text(text)); clexer_next_directive(&lexer, &words);) {
        if (!ctoken_is_any(words.items[0], "if ifdef ifndef elif elifdef elifndef"))
            continue;
        for (size_t i = 1; i < words.count; i++)
            if (words.items[i].kind == CTOKEN_NAME)
                map_put(&survey->tested, words.items[i].start, words.items[i].length, 0);
    }
}

void include_survey_take(struct include_survey *survey, const struct unit_request *request,
                         const struct strings *system_dirs) {
    AUTO_STRINGS struct strings dirs = {0};
    strings_add_all(&dirs, &request->include_dirs);
    header_dirs_of_flags(&request->flags, &dirs);
    struct local_walk local = {survey};
    AUTO_WALK struct header_walk system = {.visit = note_tested_names, .context = survey};
    for (size_t i = 0; i < dirs.count; i++)
        strings_add(dirs.items[i][0] == '/' ? &system.dirs : &local.dirs, dirs.items[i]);
    strings_add_all(&system.dirs, system_dirs);

    AUTO_FREE char *source_dir = path_parent(request->source);
    read_text(&local, request->prelude, source_dir);
    enter(&local, ".", request->source);
    strings_release(&local.dirs);
    strings_release(&local.seen);

    for (size_t i = 0; i < survey->includes.count; i++) {
        const char *include = survey->includes.items[i];
        AUTO_FREE char *name = xstrndup(include + 1, strlen(include) - 2);
        header_walk_from(&system, name);
    }
}

void include_survey_release(struct include_survey *survey) {
    strings_release(&survey->includes);
    strings_release(&survey->macros);
    map_release(&survey->tested);
}

/* The C library is not walked; what it tests is NDEBUG and names such as _GNU_SOURCE. */
bool include_survey_reaches_system(const struct include_survey *survey, const char *name) {
    bool selects_features = name[0] == '_' && (text_ends(name, "_SOURCE") || name[1] == '_');
    bool is_guard = text_ends(name, "H_") || text_ends(name, "H__");
    return map_get_text(&survey->tested, name, NULL) || text_equal(name, "NDEBUG") ||
           (selects_features && !is_guard);
}

bool include_survey_allows_hoisting(const struct include_survey *survey) {
    for (size_t i = 0; i < survey->early_macros; i++)
        if (include_survey_reaches_system(survey, survey->macros.items[i]))
            return false;
    return true;
}
