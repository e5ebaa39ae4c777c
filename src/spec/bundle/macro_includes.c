#include "spec/bundle/macro_includes.h"

#include "base/text.h"
#include "model/problem/problem_options.h"

#include <string.h>

/* Bounds on one #include: the ways to expand it, and the tokens that all of them handle. */
enum { MAX_WAYS = 4096, MAX_STEPS = 1 << 20, MAX_DEPTH = 64, MAX_TEXT_BYTES = 1 << 16 };

static void define(json_t *table, const char *line) {
    AUTO_FREE char *name = xstrndup(line, text_name_length(line));
    AUTO_JSON json_t *definition = json_text(line + strlen(name));
    if (!json_object_get(table, name))
        json_object_set_new(table, name, json_array());
    json_t *known = json_object_get(table, name);
    for (size_t i = 0; i < json_array_size(known); i++)
        if (json_equal(json_array_get(known, i), definition))
            return;
    json_array_append(known, definition);
}

json_t *macro_table_new(const struct problem *problem) {
    json_t *table = json_object();
    AUTO_STRINGS struct strings lines = {0};
    problem_macros(problem, &lines);
    for (size_t i = 0; i < lines.count; i++)
        define(table, lines.items[i]);
    return table;
}

void macro_table_read(json_t *table, const char *text) {
    AUTO_CTOKENS struct ctokens words = {0};
    for (struct clexer lexer = clexer_of(text); clexer_next_directive(&lexer, &words);) {
        if (words.count < 2 || !ctoken_is(words.items[0], "define"))
            continue;
        AUTO_FREE char *line = ctokens_text(words.items + 1, words.count - 1);
        define(table, line);
    }
}

/* One way to expand: the definition that each macro met so far has in it. */
struct expansion {
    const json_t *table;
    struct choice {
        const json_t *definitions;
        size_t index;
        bool is_open; /* a macro is not expanded within itself */
    } choices[MAX_DEPTH];
    size_t choice_count, steps, depth;
};

static struct choice *choice_for(struct expansion *expansion, struct ctoken name) {
    const json_t *definitions = json_object_getn(expansion->table, name.start, name.length);
    for (size_t i = 0; i < expansion->choice_count; i++)
        if (expansion->choices[i].definitions == definitions)
            return expansion->choices[i].is_open ? NULL : &expansion->choices[i];
    if (!definitions || expansion->choice_count == MAX_DEPTH)
        return NULL;
    expansion->choices[expansion->choice_count] = (struct choice){definitions};
    return &expansion->choices[expansion->choice_count++];
}

static bool next_way(struct expansion *expansion) {
    for (; expansion->choice_count; expansion->choice_count--) {
        struct choice *last = &expansion->choices[expansion->choice_count - 1];
        if (++last->index < json_array_size(last->definitions))
            return true;
    }
    return false;
}

/* Reads "(a, f(b, c))" as the texts between its commas. False if no such list comes next. */
static bool read_list(struct clexer *lexer, struct strings *items) {
    struct clexer ahead = *lexer;
    if (!ctoken_is(clexer_next_code(&ahead), "("))
        return false;
    const char *start = ahead.at;
    for (int depth = 1; depth;) {
        struct ctoken token = clexer_next_code(&ahead);
        if (token.kind == CTOKEN_END)
            return false;
        depth += ctoken_is(token, "(") - ctoken_is(token, ")");
        if (depth > 1 || (depth && !ctoken_is(token, ",")))
            continue;
        AUTO_FREE char *item = xstrndup(start, token.start - start);
        strings_add(items, text_trim(item));
        start = ahead.at;
    }
    *lexer = ahead;
    return true;
}

static const char *argument_for(struct ctoken token, const struct strings *params,
                                const struct strings *args) {
    for (size_t i = 0; i < MIN(params->count, args->count); i++)
        if (ctoken_is(token,
                      text_equal(params->items[i], "...") ? "__VA_ARGS__" : params->items[i]))
            return args->items[i];
    return NULL;
}

static void expand(struct expansion *expansion, const char *text, struct buf *into);

static bool starts_with_paste(const char *text) {
    return text_starts(text + strspn(text, " "), "##");
}

/* Puts the arguments into a macro's body, and carries out its # and ##. */
static void substitute(struct expansion *expansion, const char *body, const struct strings *params,
                       const struct strings *args, struct buf *into) {
    bool pastes = false, quotes = false;
    for (struct clexer lexer = clexer_of(body); into->length < MAX_TEXT_BYTES;) {
        const char *gap = lexer.at;
        struct ctoken token = clexer_next_code(&lexer);
        if (token.kind == CTOKEN_END)
            return;
        if (text_starts(token.start, "##")) {
            clexer_next_code(&lexer);
            pastes = true;
            continue;
        }
        if (token.start > gap && into->length && !pastes && !quotes)
            buf_putc(into, ' ');
        const char *argument = argument_for(token, params, args);
        if (argument && (quotes || pastes || starts_with_paste(lexer.at)))
            buf_printf(into, quotes ? "\"%s\"" : "%s", argument);
        else if (argument)
            expand(expansion, argument, into);
        else if (!ctoken_is(token, "#"))
            buf_append(into, token.start, token.length);
        quotes = ctoken_is(token, "#");
        pastes = false;
    }
}

/* False if the macro takes arguments, and `lexer` is not at any. */
static bool expand_macro(struct expansion *expansion, struct choice *choice, struct clexer *lexer,
                         struct buf *into) {
    const char *definition = json_string_value(json_array_get(choice->definitions, choice->index));
    struct clexer body = clexer_of(definition);
    AUTO_STRINGS struct strings params = {0}, args = {0};
    if (*definition == '(' && !(read_list(&body, &params) && read_list(lexer, &args)))
        return false;
    AUTO_BUF struct buf replaced = {0};
    substitute(expansion, body.at, &params, &args, &replaced);
    choice->is_open = true;
    expand(expansion, buf_text(&replaced), into);
    choice->is_open = false;
    return true;
}

static void expand(struct expansion *expansion, const char *text, struct buf *into) {
    expansion->depth++;
    for (struct clexer lexer = clexer_of(text); expansion->depth < MAX_DEPTH &&
                                                into->length < MAX_TEXT_BYTES &&
                                                expansion->steps++ < MAX_STEPS;) {
        const char *gap = lexer.at;
        struct ctoken token = clexer_next_code(&lexer);
        if (token.kind == CTOKEN_END)
            break;
        if (token.start > gap && gap > text)
            buf_putc(into, ' ');
        struct choice *choice = token.kind == CTOKEN_NAME ? choice_for(expansion, token) : NULL;
        if (!choice || !expand_macro(expansion, choice, &lexer, into))
            buf_append(into, token.start, token.length);
    }
    expansion->depth--;
}

static bool next_include(struct clexer *lexer, struct ctokens *words) {
    while (clexer_next_directive(lexer, words))
        if (words->count > 1 && ctoken_is_any(words->items[0], "include include_next") &&
            words->items[1].kind == CTOKEN_NAME)
            return true;
    return false;
}

bool macro_includes_exist(const char *text) {
    AUTO_CTOKENS struct ctokens words = {0};
    struct clexer lexer = clexer_of(text);
    return next_include(&lexer, &words);
}

struct cinclude *macro_includes_of(const json_t *table, const char *text, size_t *count) {
    struct cinclude *includes = NULL;
    *count = 0;
    AUTO_CTOKENS struct ctokens words = {0};
    for (struct clexer lexer = clexer_of(text); next_include(&lexer, &words);) {
        AUTO_FREE char *operand = ctokens_text(words.items + 1, words.count - 1);
        struct expansion expansion = {table};
        size_t ways = 0;
        do {
            AUTO_BUF struct buf line = {0};
            buf_puts(&line, "#include ");
            expand(&expansion, operand, &line);
            size_t found = 0;
            struct cinclude *named = ctext_includes(line.data, &found);
            if (found)
                *APPEND(includes, *count) =
                    (struct cinclude){xstrdup(named->name), named->angled, words.items[0].line};
            cincludes_free(named, found);
        } while (++ways < MAX_WAYS && next_way(&expansion));
    }
    return includes;
}
