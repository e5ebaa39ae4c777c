#include "compile/worker/source_set.h"

#include "base/fs.h"
#include "base/text.h"
#include "csource/ctext.h"

#include <string.h>

bool source_set_read(struct source_set *sources, const char *root, struct error *err) {
    for (size_t i = 0; i < sources->paths.count; i++) {
        if (!path_stays_inside(sources->paths.items[i]))
            return error_set(err, ERROR_SPEC, "'%s' lies outside the project",
                             sources->paths.items[i]);
        AUTO_FREE char *path = path_join(root, sources->paths.items[i]);
        AUTO_BUF struct buf text = {0};
        if (!fs_read(path, MAX_SOURCE_BYTES, &text, err))
            return false;
        strings_add(&sources->texts, buf_text(&text));
    }
    return true;
}

bool source_set_write(const struct source_set *sources, const char *dir, struct error *err) {
    for (size_t i = 0; i < sources->paths.count; i++) {
        AUTO_FREE char *path = path_join(dir, sources->paths.items[i]);
        AUTO_FREE char *parent = path_parent(path);
        const char *text = sources->texts.items[i];
        if (!fs_make_dirs(parent, 0700, err) || !fs_replace(path, text, strlen(text), 0600, err))
            return false;
    }
    return true;
}

void source_set_release(struct source_set *sources) {
    strings_release(&sources->paths);
    strings_release(&sources->texts);
}

static void blank(char *text, struct ctoken token) {
    char *start = text + (token.start - text);
    for (size_t i = 0; i < token.length; i++)
        start[i] = start[i] == '\n' || start[i] == '\r' ? start[i] : ' ';
}

/* Leaves "{}" or ";" in place of a function's body. Directives stay, as they may define macros or
 * close an #if; a #pragma goes with the code that it governs. */
static void remove_body(char *text, const struct cfunction *function, bool keep_braces) {
    AUTO_CTOKENS struct ctokens body = {0};
    struct clexer lexer = clexer_of(text + function->start);
    bool in_pragma = false;
    int depth = 0;
    for (struct ctoken token; (token = clexer_next(&lexer)).kind != CTOKEN_END;) {
        if (token.start >= text + function->end)
            break;
        struct clexer ahead = lexer;
        if (token.starts_directive)
            in_pragma = ctoken_is(clexer_next_code(&ahead), "pragma");
        if (token.in_directive && !(in_pragma && body.count))
            continue;
        depth += ctoken_is(token, "(") - ctoken_is(token, ")");
        if (body.count || (!depth && ctoken_is(token, "{")))
            *APPEND(body.items, body.count) = token;
    }
    for (size_t i = keep_braces; i + keep_braces < body.count; i++)
        blank(text, body.items[i]);
    if (body.count && !keep_braces)
        text[body.items[0].start - text] = ';';
}

struct name_mentions {
    size_t count;
    bool as_macro;
};

static struct name_mentions mentions_of(const struct source_set *sources, const char *name) {
    struct name_mentions mentions = {0};
    for (size_t i = 0; i < sources->texts.count; i++) {
        struct clexer lexer = clexer_of(sources->texts.items[i]);
        struct ctoken before = {.start = ""};
        for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
            if (ctoken_is(token, name)) {
                mentions.count++;
                mentions.as_macro |= before.in_directive && ctoken_is(before, "define");
            }
            before = token;
        }
    }
    return mentions;
}

/* A kernel that the text does not name plainly could be any of those that it defines. */
static bool names_plainly(const struct source_set *sources, const struct strings *kernels) {
    AUTO_STRINGS struct strings defined = {0};
    for (size_t i = 0; i < sources->texts.count; i++) {
        size_t count = 0;
        struct cfunction *functions = ctext_functions(sources->texts.items[i], &count);
        for (size_t k = 0; k < count; k++)
            strings_add(&defined, cname_unqualified(functions[k].name));
        cfunctions_free(functions, count);
    }
    for (size_t i = 0; i < kernels->count; i++)
        if (!strings_contain(&defined, kernels->items[i]) ||
            mentions_of(sources, kernels->items[i]).as_macro)
            return false;
    return true;
}

void source_set_trim(struct source_set *sources, const struct strings *kernels) {
    if (!names_plainly(sources, kernels))
        return;
    for (size_t i = 0; i < sources->texts.count; i++) {
        size_t count = 0;
        struct cfunction *functions = ctext_functions(sources->texts.items[i], &count);
        for (size_t k = 0; k < count; k++) {
            const struct cfunction *function = &functions[k];
            if (!function->is_kernel || function->is_conditional ||
                strings_contain(kernels, cname_unqualified(function->name)))
                continue;
            struct name_mentions mentions = mentions_of(sources, cname_unqualified(function->name));
            if (!mentions.as_macro)
                remove_body(sources->texts.items[i], function, mentions.count > 1);
        }
        cfunctions_free(functions, count);
    }
}

static bool runs_only_on_gpu(const char *text, const struct cfunction *function) {
    bool on_gpu = function->is_kernel;
    struct clexer lexer = clexer_of(text + function->start);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        if (ctoken_is_any(token, "{ __host__ constexpr"))
            return on_gpu && ctoken_is(token, "{");
        on_gpu |= ctoken_is(token, "__device__");
    }
    return false;
}

void source_set_keep_host_code(struct source_set *sources) {
    for (size_t i = 0; i < sources->texts.count; i++) {
        char *text = sources->texts.items[i];
        size_t count = 0;
        struct cfunction *functions = ctext_functions(text, &count);
        for (size_t k = 0; k < count; k++)
            if (runs_only_on_gpu(text, &functions[k]))
                remove_body(text, &functions[k], false);
        cfunctions_free(functions, count);
    }
}

static bool blank_torch_includes(char *text) {
    static const char *const folders[] = {"torch/", "ATen/", "c10/", "pybind11/", NULL};
    bool found = false;
    AUTO_CTOKENS struct ctokens words = {0};
    for (struct clexer lexer = clexer_of(text); clexer_next_directive(&lexer, &words);) {
        bool is_torch = words.count > 1 && text_any(text_starts, words.items[1].start + 1, folders);
        if (!is_torch || !ctoken_is(words.items[0], "include"))
            continue;
        for (size_t i = 0; i < words.count; i++)
            blank(text, words.items[i]); /* a lone '#' is a directive that does nothing */
        found = true;
    }
    return found;
}

static bool names_torch(struct ctoken token) {
    if (token.kind != CTOKEN_NAME)
        return false;
    return text_starts(token.start, "TORCH_") ||
           (ctoken_is_any(token, "torch at c10") && text_starts(token.start + token.length, "::"));
}

static void blank_if_binding(char *text, const struct cfunction *function) {
    AUTO_CTOKENS struct ctokens code = {0};
    bool is_binding = false;
    struct clexer lexer = clexer_of(text + function->start);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        if (token.start >= text + function->end)
            break;
        is_binding |= names_torch(token);
        if (!token.in_directive)
            *APPEND(code.items, code.count) = token;
    }
    for (size_t i = 0; is_binding && i < code.count; i++)
        blank(text, code.items[i]);
}

/* These macros open a body, but have no return type that would mark them as functions. */
static void blank_registrations(char *text) {
    struct clexer lexer = clexer_of(text);
    bool inside = false;
    int depth = 0;
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        if (token.in_directive)
            continue;
        inside |= ctoken_is_any(token, "PYBIND11_MODULE TORCH_LIBRARY TORCH_LIBRARY_IMPL "
                                       "TORCH_LIBRARY_FRAGMENT");
        if (!inside)
            continue;
        depth += ctoken_is(token, "{") - ctoken_is(token, "}");
        inside = depth > 0 || !ctoken_is(token, "}");
        blank(text, token);
    }
}

void source_set_drop_torch(struct source_set *sources) {
    bool is_extension = false;
    for (size_t i = 0; i < sources->texts.count; i++)
        is_extension |= blank_torch_includes(sources->texts.items[i]);
    for (size_t i = 0; is_extension && i < sources->texts.count; i++) {
        char *text = sources->texts.items[i];
        blank_registrations(text);
        size_t count = 0;
        struct cfunction *functions = ctext_functions(text, &count);
        for (size_t k = 0; k < count; k++)
            if (!runs_only_on_gpu(text, &functions[k]))
                blank_if_binding(text, &functions[k]);
        cfunctions_free(functions, count);
    }
}

static char *repeatable(const char *text, size_t number) {
    struct buf edited = {0};
    const char *copied = text_after_mark(text); /* which may only start a file */
    bool is_once = false;
    struct ctoken recent[2] = {{.start = ""}, {.start = ""}};
    struct clexer lexer = clexer_of(text);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        bool ends_once = recent[0].starts_directive && ctoken_is(recent[1], "pragma") &&
                         ctoken_is(token, "once");
        bool ends_linkage = ctoken_is(recent[1], "extern") && ctoken_is(token, "\"C\"");
        if (ends_once || ends_linkage) {
            buf_append(&edited, copied, (ends_once ? recent[0].start : token.start) - copied);
            buf_puts(&edited, ends_once ? "" : "\"C++\"");
            copied = token.start + token.length;
        }
        is_once |= ends_once;
        recent[0] = recent[1];
        recent[1] = token;
    }
    buf_puts(&edited, copied);
    if (!is_once)
        return buf_take(&edited);
    AUTO_FREE char *inner = buf_take(&edited);
    return xprintf(
        "#ifndef TUNECTL_ONCE_%1$zu\n#define TUNECTL_ONCE_%1$zu\n#line 1\n%2$s\n#endif\n", number,
        inner);
}

void source_set_make_repeatable(struct source_set *sources) {
    for (size_t i = 0; i < sources->texts.count; i++) {
        AUTO_FREE char *original = sources->texts.items[i];
        sources->texts.items[i] = repeatable(original, i);
    }
}
