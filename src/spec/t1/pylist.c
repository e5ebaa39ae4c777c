#include "spec/t1/pylist.h"

#include "base/text.h"
#include "model/expr/expr.h"
#include "model/expr/phrase.h"
#include "spec/request.h"

#include <string.h>

enum { MAX_STEPS = 250000, MAX_NESTING = 32, MAX_BYTES = 4 << 20 };

struct list_reader {
    json_t *names; /* the loop variables */
    size_t steps, bytes;
    int nesting;
    struct error *err;
};

struct binding {
    const json_t *names;
    struct arena *arena;
};

static bool resolve(void *context, const char *name, bool subscripted, const struct expr **out,
                    struct error *err) {
    (void)err;
    const struct binding *binding = context;
    const char *text = subscripted ? NULL : json_get_text(binding->names, name, NULL);
    if (text)
        *out = expr_constant(binding->arena, value_of_text(text));
    return true;
}

static bool evaluate(const char *text, const json_t *names, struct arena *arena, struct value *out,
                     struct error *err) {
    struct binding binding = {names, arena};
    struct expr_scope scope = {
        .arena = arena, .resolve = resolve, .context = &binding, .misread = &(bool){false}};
    const struct expr *expr;
    return expr_parse(text, &scope, &expr, err) && expr_eval(expr, NULL, out, err);
}

bool pylist_test(const char *text, const json_t *names, bool *truth, struct error *err) {
    AUTO_ARENA struct arena arena = {0};
    struct value value;
    if (!evaluate(text, names, &arena, &value, err))
        return false;
    *truth = value_is_true(value);
    return true;
}

/* The first `word` that no bracket or quote encloses, or NULL. */
static const char *find_outside(const char *text, const char *word) {
    for (const char *at = text; (at = phrase_find(at, (char[]){*word, '\0'})); at++) {
        if (!text_starts(at, word))
            continue;
        bool touches =
            (at > text && text_is_word_char(at[-1])) || text_is_word_char(at[strlen(word)]);
        if (!touches || !text_is_word_char(*word))
            return at;
    }
    return NULL;
}

static bool take_step(struct list_reader *reader, const json_t *items) {
    if (json_array_size(items) >= MAX_PARAM_VALUES)
        return error_set(reader->err, ERROR_SPEC, "more values than the limit of %d",
                         MAX_PARAM_VALUES);
    return reader->steps++ < MAX_STEPS ||
           error_set(reader->err, ERROR_SPEC, "more steps than the limit of %d", MAX_STEPS);
}

/* A comprehension reads its parts again at each turn. */
static bool take_text(struct list_reader *reader, const char *text) {
    reader->bytes += strlen(text);
    return reader->bytes <= MAX_BYTES ||
           error_set(reader->err, ERROR_SPEC, "written out, it is larger than the limit of %s",
                     text_of_bytes(MAX_BYTES).text);
}

static bool add_item(struct list_reader *reader, const char *text, json_t *items) {
    AUTO_ARENA struct arena arena = {0};
    struct value value;
    if (!take_step(reader, items) || !evaluate(text, reader->names, &arena, &value, reader->err))
        return false;
    AUTO_BUF struct buf item = {0};
    value_format(&item, value);
    json_array_append_new(items, json_text(buf_text(&item)));
    return true;
}

static bool add_items(struct list_reader *reader, const char *text, json_t *items) {
    AUTO_STRINGS struct strings parts = {0};
    list_split(&parts, text);
    for (size_t i = 0; i < parts.count; i++)
        if (!add_item(reader, parts.items[i], items))
            return false;
    return true;
}

static bool add_range(struct list_reader *reader, const char *arguments, json_t *items) {
    AUTO_JSON json_t *given = json_array();
    if (!add_items(reader, arguments, given))
        return false;
    int64_t bounds[3] = {0, 0, 1};
    size_t count = json_array_size(given);
    bool ok = count >= 1 && count <= 3;
    for (size_t i = 0; ok && i < count; i++)
        ok = text_to_int(json_string_value(json_array_get(given, i)), &bounds[count == 1 ? 1 : i]);
    if (!ok || !bounds[2])
        return error_set(reader->err, ERROR_SPEC,
                         "range() takes one to three integers, and no step of 0");
    for (int64_t at = bounds[0]; bounds[2] > 0 ? at < bounds[1] : at > bounds[1];) {
        if (!take_step(reader, items))
            return false;
        json_array_append_new(items, json_sprintf("%lld", (long long)at));
        if (__builtin_add_overflow(at, bounds[2], &at))
            break;
    }
    return true;
}

static bool add_list(struct list_reader *reader, const char *text, json_t *items);

static const char *next_clause(const char *text) {
    const char *loop = find_outside(text, "for"), *test = find_outside(text, "if");
    const char *first = loop && (!test || loop < test) ? loop : test;
    return first ? first : text + strlen(text);
}

/* `clauses` is what remains of "for x in ... if ...". */
static bool add_comprehension(struct list_reader *reader, const char *item, const char *clauses,
                              json_t *items) {
    if (!take_text(reader, *clauses ? clauses : item))
        return false;
    if (!*clauses)
        return add_item(reader, item, items);
    bool is_test = *clauses == 'i';
    const char *body = clauses + strlen(is_test ? "if" : "for"), *rest = next_clause(body);
    AUTO_FREE char *clause = xstrndup(body, rest - body);
    bool holds = true;
    if (is_test)
        return pylist_test(clause, reader->names, &holds, reader->err) &&
               (!holds || add_comprehension(reader, item, rest, items));
    const char *in = find_outside(clause, "in");
    if (!in)
        return error_set(reader->err, ERROR_SPEC, "a `for` lacks its `in`");
    AUTO_FREE char *name = xstrndup(clause, in - clause);
    AUTO_JSON json_t *values = json_array();
    bool ok = add_list(reader, in + strlen("in"), values);
    for (size_t i = 0; ok && i < json_array_size(values); i++) {
        json_object_set(reader->names, text_trim(name), json_array_get(values, i));
        ok = take_step(reader, NULL) && add_comprehension(reader, item, rest, items);
    }
    return ok;
}

static bool add_enclosed(struct list_reader *reader, const char *inner, json_t *items) {
    const char *clauses = find_outside(inner, "for");
    if (!clauses)
        return add_items(reader, inner, items);
    int count = 0;
    for (const char *at = clauses; *at; at = next_clause(at + 2))
        count++;
    if (count > MAX_NESTING)
        return error_set(reader->err, ERROR_SPEC, "more clauses than the limit of %d", MAX_NESTING);
    AUTO_FREE char *item = xstrndup(inner, clauses - inner);
    return add_comprehension(reader, item, clauses, items);
}

static bool add_term(struct list_reader *reader, char *term, json_t *items) {
    size_t open = strcspn(term, "(["), length = strlen(term);
    AUTO_FREE char *padded = xstrndup(term, open);
    const char *function = text_trim(padded);
    if (open == length && strchr(term, ',')) /* a tuple needs no brackets */
        return add_items(reader, term, items);
    if (open < length && term[length - 1] == (term[open] == '[' ? ']' : ')')) {
        AUTO_FREE char *inner = xstrndup(term + open + 1, length - open - 2);
        bool converts = text_equal(function, "list") || text_equal(function, "tuple");
        if (text_equal(function, "range"))
            return add_range(reader, inner, items);
        if (converts && !find_outside(inner, "for"))
            return add_list(reader, inner, items);
        if (converts || !*function)
            return add_enclosed(reader, inner, items);
    }
    error_set(reader->err, ERROR_SPEC, "cannot read '%s' as a list", term);
    return error_hint(reader->err, "write a list such as [1, 2], range(1, 9) or [2**i for i in "
                                   "range(6)], or several joined by +; no Python is run");
}

static bool add_list(struct list_reader *reader, const char *text, json_t *items) {
    if (++reader->nesting > MAX_NESTING)
        return error_set(reader->err, ERROR_SPEC, "nested deeper than the limit of %d",
                         MAX_NESTING);
    for (const char *plus = text; plus; text = plus ? plus + 1 : text) {
        plus = find_outside(text, "+");
        AUTO_FREE char *term = plus ? xstrndup(text, plus - text) : xstrdup(text);
        if (!add_term(reader, text_trim(term), items))
            return false;
    }
    reader->nesting--;
    return true;
}

bool pylist_read(const char *text, json_t *items, struct error *err) {
    AUTO_JSON json_t *names = json_object();
    return add_list(&(struct list_reader){.names = names, .err = err}, text, items);
}
