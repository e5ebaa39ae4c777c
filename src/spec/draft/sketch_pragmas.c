/* Kernel Launcher's `#pragma kernel tune(...)` lines, whose expressions are C's. */
#include "spec/draft/sketch.h"

#include "base/text.h"

#include <string.h>

enum { MAX_NESTING = 64 };

struct converter {
    struct sketch *sketch;
    int nesting;
    struct error *err;
};

/* The first of `words` outside brackets, from `from` on; or span.count. */
static size_t find(struct cspan span, size_t from, const char *words) {
    for (int depth = 0; from < span.count; from++) {
        if (!depth && ctoken_is_any(span.at[from], words))
            break;
        depth += ctoken_is_any(span.at[from], "( [") - ctoken_is_any(span.at[from], ") ]");
    }
    return MIN(from, span.count);
}

static bool refuse(const struct converter *converter, struct cspan span, const char *what) {
    AUTO_FREE char *text = ctokens_text(span.at, span.count);
    error_set(converter->err, ERROR_SPEC, "cannot convert %s '%s'", what, text);
    return error_hint(converter->err,
                      "docs/spec.md lists what `tunectl init` converts; take it out of "
                      "the pragma, and write it in the draft");
}

static bool write_name(const struct converter *converter, struct cspan token, struct buf *into) {
    static const char *const words[][2] = {
        {"div_ceil", "cdiv"},
        {"true", "True"},
        {"false", "False"},
        {"DEVICE_MULTIPROCESSOR_COUNT", "device.sm_count"},
        {"DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN", "device.max_shared"},
        {"DEVICE_MAX_SHARED_MEMORY_PER_BLOCK", "49152"},
        {"DEVICE_MAX_THREADS_PER_BLOCK", "1024"},
        {"DEVICE_WARP_SIZE", "32"},
        {"DEVICE_COMPUTE_CAPABILITY_MAJOR", "(device.arch // 10)"},
        {"DEVICE_COMPUTE_CAPABILITY_MINOR", "(device.arch % 10)"},
    };
    AUTO_FREE char *name = ctokens_text(token.at, 1);
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (text_equal(name, words[i][0])) {
            buf_puts(into, words[i][1]);
            return true;
        }
    }
    if (text_starts(name, "DEVICE_") || text_equal(name, "null"))
        return refuse(converter, token, "the name");
    const char *size = sketch_size(converter->sketch, name);
    buf_puts(into, size ? size : name);
    return true;
}

static bool write_expression(struct converter *converter, struct cspan span, struct buf *into);

/* Writes the operand or operator at `*i`, and moves `*i` to its last token. */
static bool write_piece(struct converter *converter, struct cspan span, size_t *i, bool is_real,
                        struct buf *into) {
    struct ctoken token = span.at[*i];
    bool rounds = ctoken_is(token, "round") && *i + 1 < span.count;
    if (ctoken_is(token, "(") || rounds) {
        size_t open = *i + rounds;
        *i = find(span, open + 1, ")");
        buf_puts(into, rounds ? "floor(0.5 + " : "(");
        bool ok = write_expression(converter, cspan_slice(span, open + 1, *i), into);
        buf_putc(into, ')');
        return ok;
    }
    if (ctoken_is(token, "!") && token.start[1] != '=' && *i + 1 < span.count) {
        ++*i;
        buf_puts(into, "(not ");
        bool ok = write_piece(converter, span, i, is_real, into);
        buf_putc(into, ')');
        return ok;
    }
    if (token.kind == CTOKEN_NAME)
        return write_name(converter, cspan_slice(span, *i, *i + 1), into);
    if (ctoken_is_any(token, "& |") && token.start[1] == *token.start) {
        ++*i;
        buf_puts(into, *token.start == '&' ? " and " : " or ");
    } else {
        buf_printf(into, "%.*s%s", (int)token.length, token.start,
                   ctoken_is(token, "/") && !is_real ? "/" : "");
    }
    return true;
}

static bool write_choice(struct converter *converter, struct cspan span, size_t question,
                         struct buf *into) {
    size_t colon = question;
    for (int open = 1; open && colon < span.count;) {
        colon = find(span, colon + 1, "? :");
        open += colon < span.count && ctoken_is(span.at[colon], "?") ? 1 : -1;
    }
    if (colon == span.count)
        return refuse(converter, span, "the expression");
    struct cspan parts[] = {cspan_slice(span, question + 1, colon), cspan_slice(span, 0, question),
                            cspan_slice(span, colon + 1, span.count)};
    static const char *const after[] = {") if (", ") else (", ")"};
    buf_putc(into, '(');
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        if (!write_expression(converter, parts[i], into))
            return false;
        buf_puts(into, after[i]);
    }
    return true;
}

static bool write_expression(struct converter *converter, struct cspan span, struct buf *into) {
    if (++converter->nesting > MAX_NESTING)
        return error_set(converter->err, ERROR_SPEC, "nested deeper than the limit of %d",
                         MAX_NESTING);
    size_t question = find(span, 0, "?");
    bool ok = question == span.count || write_choice(converter, span, question, into);
    bool is_real = find(span, 0, "float") < span.count;
    for (size_t i = 0; ok && question == span.count && i < span.count; i++) {
        bool gap = i && span.at[i].start != span.at[i - 1].start + span.at[i - 1].length;
        if (gap && !ctoken_is_any(span.at[i], "& |") && !text_ends(buf_text(into), " "))
            buf_putc(into, ' ');
        ok = write_piece(converter, span, &i, is_real, into);
    }
    converter->nesting--;
    return ok;
}

static bool convert_list(struct converter *converter, struct cspan list, struct strings *texts) {
    for (size_t start = 0, end; start < list.count; start = end + 1) {
        end = find(list, start, ",");
        AUTO_BUF struct buf text = {0};
        if (!write_expression(converter, cspan_slice(list, start, end), &text))
            return false;
        strings_add(texts, buf_text(&text));
    }
    return true;
}

static bool is_template_param(const struct sketch *sketch, const char *name) {
    const struct cfunction *function = sketch->outline.function;
    for (size_t i = 0; i < function->template_count; i++)
        if (text_equal(function->template_params[i].name, name))
            return true;
    return false;
}

/* The first value is the default, so one that `preset` names moves to the front. */
static bool convert_tune(struct converter *converter, struct cspan inner, struct cspan preset) {
    if (inner.count < 3 || !ctoken_is(inner.at[1], "="))
        return refuse(converter, inner, "the parameter");
    AUTO_FREE char *name = ctokens_text(inner.at, 1);
    AUTO_STRINGS struct strings listed = {0}, values = {0};
    if (!convert_list(converter, preset, &values) ||
        !convert_list(converter, cspan_slice(inner, 2, inner.count), &listed))
        return false;
    for (size_t i = 0; i < listed.count; i++)
        strings_add_once(&values, listed.items[i]);
    AUTO_FREE char *joined = strings_join(&values, ", ");
    struct sketch *sketch = converter->sketch;
    const char *use = is_template_param(sketch, name)        ? NULL
                      : outline_uses(&sketch->outline, name) ? "constexpr"
                                                             : "launch";
    if (use && !outline_tests(&sketch->outline, name))
        sketch_line(sketch, SECTION_PARAMS, NULL, "%s: {values: [%s], as: %s}", name, joined, use);
    else
        sketch_line(sketch, SECTION_PARAMS, NULL, "%s: [%s]", name, joined);
    strings_add(&sketch->names, name);
    return true;
}

/* Each of "a = x, b = y" for set(), or of "a[x], b[y]" for buffers(). */
static bool convert_pairs(struct converter *converter, struct cspan list, bool are_buffers) {
    struct sketch *sketch = converter->sketch;
    for (size_t start = 0, end; start < list.count; start = end + 1) {
        end = find(list, start, ",");
        if (end - start < 3U + are_buffers ||
            !ctoken_is(list.at[start + 1], are_buffers ? "[" : "="))
            return refuse(converter, cspan_slice(list, start, end),
                          are_buffers ? "the buffer" : "the setting");
        AUTO_FREE char *name = ctokens_text(list.at + start, 1);
        AUTO_BUF struct buf value = {0};
        if (!write_expression(converter, cspan_slice(list, start + 2, end - are_buffers), &value))
            return false;
        if (are_buffers) {
            json_set_text(sketch->counts, name, buf_text(&value));
            continue;
        }
        bool is_macro = !is_template_param(sketch, name) && outline_uses(&sketch->outline, name);
        const char *quote = strchr("\"'", *buf_text(&value)) ? "'" : "";
        sketch_line(sketch, is_macro ? SECTION_DEFINES : SECTION_LET, NULL, "%s: %s%s%s", name,
                    quote, buf_text(&value), quote);
        strings_add(&sketch->names, name);
    }
    return true;
}

static bool convert_directive(struct converter *converter, struct cspan whole,
                              struct cspan preset) {
    struct sketch *sketch = converter->sketch;
    struct ctoken verb = whole.at[0];
    struct cspan inner = cspan_slice(whole, 2, whole.count - 1);
    struct strings *sizes = ctoken_is_any(verb, "problem_size problem_dim")     ? &sketch->extents
                            : ctoken_is_any(verb, "block_size block_dim")       ? &sketch->block
                            : ctoken_is_any(verb, "grid_size grid_dim")         ? &sketch->grid
                            : ctoken_is_any(verb, "grid_divisor grid_divisors") ? &sketch->divisors
                                                                                : NULL;
    if (sizes) {
        strings_release(sizes);
        return convert_list(converter, inner, sizes);
    }
    if (ctoken_is(verb, "tune"))
        return convert_tune(converter, inner, preset);
    if (ctoken_is_any(verb, "set buffer buffers"))
        return convert_pairs(converter, inner, !ctoken_is(verb, "set"));
    if (ctoken_is(verb, "tuning_key")) {
        sketch_line(sketch, SECTION_KERNEL, NULL,
                    "# tuning_key is left out: the cache is keyed on the code itself.");
        return true;
    }
    AUTO_STRINGS struct strings rules = {0};
    if (!ctoken_is_any(verb, "restriction restrictions"))
        return refuse(converter, whole, "the directive");
    if (!convert_list(converter, inner, &rules))
        return false;
    for (size_t i = 0; i < rules.count; i++)
        sketch_line(sketch, SECTION_REQUIRE, NULL, "- %s", rules.items[i]);
    return true;
}

/* The length of the "name(...)" that `span` starts with, or 0. */
static size_t call_length(struct cspan span) {
    size_t close = span.count > 2 && ctoken_is(span.at[1], "(") ? find(span, 2, ")") : span.count;
    return close < span.count ? close + 1 : 0;
}

static bool convert_line(struct converter *converter, struct cspan line) {
    while (line.count) {
        size_t length = call_length(line);
        if (!length)
            return refuse(converter, line, "the directive");
        struct cspan rest = cspan_slice(line, length, line.count), preset = {0};
        if (call_length(rest) && ctoken_is(rest.at[0], "default")) {
            preset = cspan_slice(rest, 2, call_length(rest) - 1);
            rest = cspan_slice(rest, call_length(rest), rest.count);
        }
        if (!convert_directive(converter, cspan_slice(line, 0, length), preset))
            return false;
        line = rest;
    }
    return true;
}

bool sketch_pragmas(struct sketch *sketch, size_t start, const char *path, struct error *err) {
    const char *text = sketch->outline.text;
    struct converter converter = {.sketch = sketch, .err = err};
    AUTO_CTOKENS struct ctokens words = {0};
    for (struct clexer lexer = clexer_of(text); clexer_next_directive(&lexer, &words);) {
        size_t offset = words.items[0].start - text;
        if (offset < start || offset > sketch->outline.function->start || words.count < 2 ||
            !ctoken_is(words.items[0], "pragma") ||
            !ctoken_is_any(words.items[1], "kernel kernel_launcher kernel_tuner"))
            continue;
        if (!convert_line(&converter, (struct cspan){words.items + 2, words.count - 2}))
            return error_wrap(err, "%s:%d", path, words.items[0].line);
    }
    return true;
}
