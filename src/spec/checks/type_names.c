#include "spec/checks/type_names.h"

#include "csource/ctext.h"

#include <string.h>

struct finder {
    const char *name;
    json_t *meanings;
    struct ctokens statement;
    size_t braces;      /* open ones, from the first that is not a namespace's */
    size_t conditions;  /* open ones, from the first that is not an #ifndef, as guards are */
    size_t conditional; /* how many of the meanings stand under those */
};

/* `span` is empty for a meaning that cannot be written out. */
static void add_meaning(struct finder *finder, struct cspan span) {
    AUTO_FREE char *text = ctokens_text(span.at, span.count);
    json_array_append_new(finder->meanings, span.count ? json_text(text) : json_null());
    finder->conditional += finder->conditions > 0;
}

static void read_directive(struct finder *finder, struct cspan words) {
    struct ctoken verb = words.at[0];
    finder->conditions += ctoken_is_any(verb, finder->conditions ? "if ifdef ifndef" : "if ifdef");
    finder->conditions -= finder->conditions && ctoken_is(verb, "endif");
    if (words.count > 1 && ctoken_is_any(verb, "define undef") &&
        ctoken_is(words.at[1], finder->name))
        add_meaning(finder, cspan_slice(words, 2, words.count));
}

static void read_statement(struct finder *finder, struct cspan words) {
    for (size_t i = 1; i < words.count; i++) {
        if (!ctoken_is(words.at[i], finder->name))
            continue;
        bool is_last = i + 1 == words.count;
        if (ctoken_is(words.at[0], "typedef") && is_last)
            add_meaning(finder, cspan_slice(words, 1, i));
        else if (ctoken_is(words.at[0], "using") && i == 1 && !is_last &&
                 ctoken_is(words.at[2], "="))
            add_meaning(finder, cspan_slice(words, 3, words.count));
        else if ((ctoken_is(words.at[0], "using") && is_last && ctoken_is(words.at[i - 1], ":")) ||
                 (ctoken_is(words.at[0], "typedef") &&
                  ctoken_is_any(words.at[i + 1], "[ , ) __attribute__")) ||
                 (ctoken_is_any(words.at[i - 1], "struct class union enum") &&
                  !ctoken_is(words.at[0], "template")))
            add_meaning(finder, (struct cspan){0});
    }
}

static bool opens_namespace(const struct ctokens *head) {
    for (size_t i = 0; i < head->count; i++)
        if (ctoken_is(head->items[i], "namespace"))
            return true;
    return head->count && head->items[head->count - 1].kind == CTOKEN_STRING; /* extern "C" */
}

static void read_token(struct finder *finder, struct ctoken token) {
    struct ctokens *statement = &finder->statement;
    if (finder->braces) {
        finder->braces += ctoken_is(token, "{") - ctoken_is(token, "}");
        return;
    }
    bool in_typedef = statement->count && ctoken_is(statement->items[0], "typedef");
    finder->braces = ctoken_is(token, "{") && !opens_namespace(statement);
    if (!ctoken_is_any(token, "; { }") || (in_typedef && finder->braces)) {
        *APPEND(statement->items, statement->count) = token;
        return;
    }
    read_statement(finder, (struct cspan){statement->items, statement->count});
    ctokens_release(statement);
}

json_t *type_name_meanings(const struct sources *sources, const char *name) {
    struct finder finder = {name, json_array()};
    AUTO_CTOKENS struct ctokens words = {0};
    for (size_t i = 0; i < sources->count; i++) {
        if (!strstr(sources->items[i].text, name))
            continue;
        finder.braces = finder.conditions = 0;
        struct clexer lexer = clexer_of(sources->items[i].text);
        for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
            if (!token.starts_directive) {
                read_token(&finder, token);
                continue;
            }
            clexer_read_directive(&lexer, &words);
            if (words.count)
                read_directive(&finder, (struct cspan){words.items, words.count});
        }
        ctokens_release(&finder.statement);
    }
    /* Where its only definition is left out, a header of the host may give another. */
    if (finder.conditional == 1 && json_array_size(finder.meanings) == 1)
        json_array_append_new(finder.meanings, json_null());
    return finder.meanings;
}
