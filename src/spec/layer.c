#include "spec/layer.h"

#include "base/fs.h"
#include "base/text.h"
#include "csource/ctext.h"

#include <string.h>

static const char *const sidecar_endings[] = {".tune.yml", ".tune.yaml", ".yml", ".yaml"};
enum { FOUND_ENDINGS = 2 }; /* the others count only for a file that the user names */

void layers_release(struct layers *layers) {
    for (size_t i = 0; i < layers->count; i++) {
        json_decref(layers->items[i].keys);
        free(layers->items[i].name);
    }
    free(layers->items);
    *layers = (struct layers){0};
}

bool path_has_ending(const char *path, const char *ending) {
    size_t length = strlen(path), wanted = strlen(ending);
    return length >= wanted && strcasecmp(path + length - wanted, ending) == 0;
}

static bool add_layer(struct layers *layers, const struct buf *text, const char *path,
                      int first_line, struct origins *origins, struct error *err) {
    SCOPED(yaml) *yaml = NULL;
    if (!yaml_read_bytes(buf_text(text), text->length, path, first_line, YAML_STRICT, &yaml, err))
        return false;
    if (!json_is_object(yaml->root)) {
        error_set(err, ERROR_SPEC, "%s:%d: the spec %s", path, first_line,
                  json_is_null(yaml->root) ? "is empty" : "is not a mapping of keys to values");
        return error_hint(err, "write keys such as `params:` and `args:`, one to a line and with a "
                               "space after each colon; `tunectl init` drafts them");
    }
    APPEND(layers->items, layers->count)->keys = origins_copy(origins, yaml->root, path, yaml);
    return true;
}

const char *layer_in_comment(const char *comment) {
    if (!text_starts(comment, "/*") || text_starts(comment, "/**/"))
        return NULL;
    comment += 2 + strspn(comment + 2, "*! \t\n");
    return text_starts(comment, "tunectl:") ? comment + strlen("tunectl:") : NULL;
}

static bool is_blank(const char *line) {
    return !line[strspn(line, " \t")];
}

/* Removes a star from the start of each line, if all have one. */
static void strip_stars(char **lines, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!is_blank(lines[i]) && lines[i][strspn(lines[i], " \t")] != '*')
            return;
    for (size_t i = 0; i < count; i++)
        if (!is_blank(lines[i]))
            lines[i] = strchr(lines[i], '*') + 1;
}

static size_t common_indent(char *const *lines, size_t count) {
    const char *first = NULL;
    size_t indent = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t own = strspn(lines[i], " \t"), shared = 0;
        if (!lines[i][own] || lines[i][own] == '#')
            continue;
        first = first ? first : lines[i];
        while (shared < MIN(own, indent) && lines[i][shared] == first[shared])
            shared++;
        indent = shared;
    }
    return indent;
}

/* The YAML of a comment's `body`, which this cuts up, line for line and without the margin. */
static void strip_margin(struct buf *into, char *body) {
    buf_puts(into, text_trim(strsep(&body, "\n")));
    AUTO_FREE char **lines = NULL;
    size_t count = 0;
    while (body)
        *APPEND(lines, count) = strsep(&body, "\n");
    strip_stars(lines, count);
    size_t indent = common_indent(lines, count);
    for (size_t i = 0; i < count; i++) {
        size_t own = strspn(lines[i], " \t");
        bool is_remark = lines[i][own] == '#' && memchr(lines[i], '\t', own);
        buf_printf(into, "\n%s", lines[i] + (!lines[i][own] || is_remark ? own : MIN(own, indent)));
    }
}

static bool add_comment(struct layers *layers, struct ctoken comment, const char *body,
                        const char *path, struct origins *origins, struct error *err) {
    int line = comment.line;
    for (const char *at = comment.start; at < body; at++)
        line += *at == '\n';
    const char *end = comment.start + comment.length - 2;
    if (end < body || !text_starts(end, "*/")) {
        error_set(err, ERROR_SPEC, "%s:%d: the spec's comment is never closed", path, line);
        return error_hint(err, "end it with */");
    }
    while (end[-1] == '*')
        end--;
    AUTO_FREE char *lines = xstrndup(body, end - body);
    AUTO_BUF struct buf yaml = {0};
    strip_margin(&yaml, lines);
    if (!add_layer(layers, &yaml, path, line, origins, err))
        return false;
    origins_note(origins, layers->items[layers->count - 1].keys, path, line);
    return true;
}

bool layers_read_comments(struct layers *layers, const char *source, const char *path,
                          struct origins *origins, struct error *err) {
    struct clexer lexer = clexer_of(source);
    for (struct ctoken token; (token = clexer_next(&lexer)).kind != CTOKEN_END;) {
        const char *body = token.kind == CTOKEN_COMMENT ? layer_in_comment(token.start) : NULL;
        if (!body)
            continue;
        if (layers->count == MAX_SPECS_OF_A_FILE)
            return error_set(err, ERROR_SPEC, "%s:%d: there are more than the limit of %d specs",
                             path, token.line, MAX_SPECS_OF_A_FILE);
        if (layers->count)
            layers->items[layers->count - 1].end = token.start - source;
        if (!add_comment(layers, token, body, path, origins, err))
            return false;
        layers->items[layers->count - 1].start = token.start - source;
        layers->items[layers->count - 1].end = SIZE_MAX;
    }
    return true;
}

bool layers_read_file(struct layers *layers, const char *path, struct origins *origins,
                      struct error *err) {
    AUTO_BUF struct buf text = {0};
    if (fs_read(path, MAX_SPEC_BYTES, &text, err))
        return add_layer(layers, &text, path, 1, origins, err);
    err->kind = ERROR_SPEC;
    return false;
}

static char *without_extension(const char *path) {
    const char *dot = strrchr(path_name(path), '.');
    return dot ? xstrndup(path, dot - path) : xstrdup(path);
}

/* `path` without the first of `endings` sidecar endings that it has, or NULL. */
static char *without_ending(const char *path, size_t endings) {
    for (size_t i = 0; i < endings; i++)
        if (path_has_ending(path, sidecar_endings[i]))
            return xstrndup(path, strlen(path) - strlen(sidecar_endings[i]));
    return NULL;
}

static char *source_with_stem(const char *stem) {
    static const char *const extensions[] = {"", ".cu", ".c", ".cuh", ".cpp", ".cc", ".hpp", ".h"};
    /* The stem itself is the source in gemm.cu.tune.yml, but may as well be a built program. */
    for (size_t i = !text_ends(stem, ".cu") && !text_ends(stem, ".c"); i < ARRAY_LEN(extensions);
         i++) {
        AUTO_FREE char *path = xprintf("%s%s", stem, extensions[i]);
        if (fs_exists(path))
            return TAKE(path);
    }
    return NULL;
}

/* Whether `stem`.tune.yml is a sidecar of the source, rather than of gemm.v2.cu or gemm.c. */
static bool belongs_to(const char *stem, const char *source_path, const char *source_stem) {
    if (text_equal(stem, source_stem) || text_equal(stem, source_path))
        return true;
    size_t length = strlen(source_stem);
    if (!text_starts(stem, source_stem) || stem[length] != '.' || strchr(stem + length + 1, '.'))
        return false;
    AUTO_FREE char *owner = source_with_stem(stem);
    return !owner;
}

bool layers_read_sidecars(struct layers *layers, const char *source_path, struct origins *origins,
                          struct error *err) {
    AUTO_FREE char *folder = path_parent(source_path);
    AUTO_FREE char *source_stem = without_extension(source_path);
    AUTO_STRINGS struct strings names = {0};
    if (!fs_list(folder, &names, err))
        return false;
    int folder_length = (int)(path_name(source_path) - source_path);
    for (int named = 0; named <= 1; named++) {
        for (size_t i = 0; i < names.count; i++) {
            AUTO_FREE char *path = xprintf("%.*s%s", folder_length, source_path, names.items[i]);
            AUTO_FREE char *stem = without_ending(path, FOUND_ENDINGS);
            if (!stem || !belongs_to(stem, source_path, source_stem) ||
                named == (text_equal(stem, source_stem) || text_equal(stem, source_path)))
                continue;
            if (!layers_read_file(layers, path, origins, err))
                return false;
            if (named)
                layers->items[layers->count - 1].name = xstrdup(stem + strlen(source_stem) + 1);
        }
    }
    return true;
}

char *sidecar_path_for(const char *source_path, const char *name) {
    AUTO_FREE char *stem = without_extension(source_path);
    return xprintf("%s%s%s%s", stem, name ? "." : "", name ? name : "", sidecar_endings[0]);
}

bool sidecar_is_named(const char *path) {
    AUTO_FREE char *stem = without_ending(path, ARRAY_LEN(sidecar_endings));
    return stem;
}

char *sidecar_find_source(const char *path, char **name) {
    AUTO_FREE char *stem = without_ending(path, ARRAY_LEN(sidecar_endings));
    char *source = stem ? source_with_stem(stem) : NULL;
    if (source || !stem || !strchr(path_name(stem), '.'))
        return source;
    AUTO_FREE char *shorter = without_extension(stem);
    source = source_with_stem(shorter);
    if (source)
        *name = xstrdup(stem + strlen(shorter) + 1);
    return source;
}
