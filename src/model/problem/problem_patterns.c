/* Texts with expressions in them: `${NAME}` in flags and file names, and template arguments. */
#include "model/problem/problem_reader.h"

#include "base/text.h"

#include <string.h>

static void add_text(struct scope *scope, struct text_pattern *pattern, const char *text,
                     size_t length) {
    if (length)
        READER_APPEND(scope->reader, pattern->pieces, pattern->count)->text =
            arena_text(scope->reader->arena, text, length);
}

static void add_expr(struct scope *scope, struct text_pattern *pattern, const struct expr *expr) {
    READER_APPEND(scope->reader, pattern->pieces, pattern->count)->expr = expr;
    expr_reads_add(&pattern->reads, expr->reads);
}

bool scope_pattern(struct scope *scope, const char *text, struct text_pattern *out) {
    *out = (struct text_pattern){0};
    for (const char *open; (open = strstr(text, "${"));) {
        const char *close = strchr(open, '}');
        if (!close)
            return reader_fail(scope->reader, NULL, "'%s' lacks its closing '}'", open);
        const struct expr *expr = NULL;
        if (!scope_parse(scope, arena_text(scope->reader->arena, open + 2, close - open - 2),
                         &expr))
            return false;
        add_text(scope, out, text, open - text);
        add_expr(scope, out, expr);
        text = close + 1;
    }
    add_text(scope, out, text, strlen(text));
    return true;
}

/* The comma or the end that closes the argument at `text`, which may itself be `Tile<A, B>`. */
static const char *argument_end(const char *text) {
    int angles = 0;
    for (const char *at = text; (at = phrase_find(at, "<>,")); at++) {
        if (*at == ',' && !angles)
            return at;
        if (*at == '<' && at > text && text_is_word_char(at[-1]) && !strchr("<=", at[1]) &&
            strchr(at, '>'))
            angles++;
        else if (*at == '>' && angles)
            angles--;
    }
    return text + strlen(text);
}

/* C++ that is no expression of ours, such as `Mode::Fast`: only the names we know are replaced. */
static bool add_cxx(struct scope *scope, const char *text, struct text_pattern *out) {
    for (const char *at = text; *at;) {
        bool starts_word = at == text || !(text_is_word_char(at[-1]) || at[-1] == ':');
        size_t length = starts_word ? text_name_length(at) : 0;
        const char *name = arena_text(scope->reader->arena, at, length);
        const struct expr *expr = NULL;
        if (!length || !scope_knows(scope, name))
            add_text(scope, out, at, MAX(length, 1));
        else if (scope_parse(scope, name, &expr))
            add_expr(scope, out, expr);
        else
            return false;
        at += MAX(length, 1);
    }
    return true;
}

static bool add_template(struct scope *scope, const char *text, unsigned depth,
                         struct text_pattern *out);

static bool add_argument(struct scope *scope, const char *text, unsigned depth,
                         struct text_pattern *out) {
    const char *angle = strchr(text, '<');
    if (angle && angle > text && text_is_word_char(angle[-1]) && text_ends(text, ">"))
        return add_template(scope, text, depth + 1, out);
    struct dtype type;
    if (text_is_name(text) && !scope_knows(scope, text) && !dtype_parse(text, &type) &&
        value_of_text(text).kind == VALUE_TOKEN)
        return add_cxx(scope, text, out);
    const struct expr *expr = NULL;
    if (scope_parse(scope, text, &expr)) {
        add_expr(scope, out, expr);
        return true;
    }
    bool is_ours = !*text || strstr(text, "//") || strstr(text, "**") || strstr(text, "cdiv(") ||
                   strstr(text, " if ");
    return !is_ours && !scope->reader->misread && add_cxx(scope, text, out);
}

static bool add_template(struct scope *scope, const char *text, unsigned depth,
                         struct text_pattern *out) {
    struct arena *arena = scope->reader->arena;
    const char *open = strchr(text, '<');
    if (depth > MAX_EXPR_DEPTH)
        return reader_fail(scope->reader, NULL, "it nests deeper than the limit of %d levels",
                           MAX_EXPR_DEPTH);
    if (!add_cxx(scope, depth ? phrase_trimmed(arena, text, open - text) : "", out))
        return false;
    add_text(scope, out, "<", 1);
    const char *rest = phrase_trimmed(arena, open + 1, strlen(open) - 2);
    while (*rest) {
        const char *end = argument_end(rest);
        if (!add_argument(scope, phrase_trimmed(arena, rest, end - rest), depth, out))
            return false;
        add_text(scope, out, ", ", *end ? 2 : 0);
        rest = end + (*end != '\0');
    }
    add_text(scope, out, ">", 1);
    return true;
}

static uint64_t params_named(const struct scope *scope, const char *text) {
    uint64_t named = 0;
    while (*text) {
        size_t length = 0;
        while (text_is_word_char(text[length]))
            length++;
        AUTO_FREE char *word = xstrndup(text, length);
        int param = problem_find_param(scope->reader->problem, word, scope->variant_index);
        named |= param < 0 ? 0 : UINT64_C(1) << param;
        text += MAX(length, 1);
    }
    return named;
}

bool scope_kernel(struct scope *scope, const char *text, struct text_pattern *out,
                  uint64_t *named_params) {
    enum { MAX_KERNEL_BYTES = 16384 };
    if (!reader_within(scope->reader, NULL, strlen(text), MAX_KERNEL_BYTES, "bytes"))
        return false;
    size_t length = 0;
    while (text_is_word_char(text[length]) || text[length] == ':')
        length++;
    const char *arguments = text + length + strspn(text + length, " ");
    if (!length || (*arguments && !(*arguments == '<' && text_ends(arguments, ">")))) {
        reader_fail(scope->reader, NULL, "'%s' is not a function's name", text);
        return reader_hint(scope->reader, "write a name such as 'sgemm' or 'sgemm<T, BM>'");
    }
    *out = (struct text_pattern){0};
    *named_params = params_named(scope, arguments);
    add_text(scope, out, text, length);
    return !*arguments || add_template(scope, arguments, 0, out);
}
