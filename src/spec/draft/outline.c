#include "spec/draft/outline.h"

#include "base/text.h"

#include <string.h>

enum { MAX_ALIAS_DEPTH = 8 };

static void read_tokens(const char *text, const char *end, struct ctokens *tokens) {
    struct clexer lexer = clexer_of(text);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        if (end && token.start >= end)
            return;
        *APPEND(tokens->items, tokens->count) = token;
    }
}

static size_t find_token(const struct ctokens *tokens, size_t from, const char *words) {
    while (from < tokens->count && !ctoken_is_any(tokens->items[from], words))
        from++;
    return from;
}

/* The same, outside brackets that open from `from` on. */
static size_t find_outside(const struct ctokens *tokens, size_t from, const char *words) {
    for (int depth = 0; from < tokens->count; from++) {
        if (depth <= 0 && ctoken_is_any(tokens->items[from], words))
            break;
        depth += ctoken_is_any(tokens->items[from], "( [ {") -
                 ctoken_is_any(tokens->items[from], ") ] }");
    }
    return from;
}

static void set_first(json_t *object, struct ctoken name, const struct ctoken *value,
                      size_t count) {
    AUTO_FREE char *key = ctokens_text(&name, 1), *text = ctokens_text(value, count);
    if (!json_object_get(object, key))
        json_set_text(object, key, text);
}

/* The name in `#ifndef NAME` or `#if !defined(NAME)`, else "". */
static char *guard_of(const struct ctokens *words) {
    const struct ctoken *at = words->items;
    if (words->count == 2 && ctoken_is(at[0], "ifndef"))
        return ctokens_text(at + 1, 1);
    if ((words->count == 4 || words->count == 6) && ctoken_is(at[1], "!") &&
        ctoken_is(at[2], "defined"))
        return ctokens_text(at + words->count / 2 + 1, 1);
    return xstrdup("");
}

static void read_macros(struct outline *outline) {
    AUTO_CTOKENS struct ctokens words = {0};
    AUTO_STRINGS struct strings guards = {0};
    for (struct clexer lexer = clexer_of(outline->text); clexer_next_directive(&lexer, &words);) {
        struct ctoken verb = words.items[0];
        AUTO_FREE char *guard = guard_of(&words);
        for (size_t i = 1; ctoken_is_any(verb, "if elif") && !*guard && i < words.count; i++)
            map_add(&outline->tested, words.items[i].start, words.items[i].length);
        if (guards.count && ctoken_is_any(verb, "else elif endif")) {
            free(TAKE(guards.items[guards.count - 1]));
            guards.count--;
        }
        if (ctoken_is_any(verb, "if ifdef ifndef else elif"))
            strings_add(&guards, guard);
        if (words.count < 3 || !ctoken_is(verb, "define"))
            continue;
        AUTO_FREE char *name = ctokens_text(words.items + 1, 1);
        bool guarded = strings_contain(&guards, name) || strings_contain(&guards, "kernel_tuner") ||
                       strings_contain(&guards, "TUNECTL");
        set_first(guarded ? outline->guarded : outline->fixed, words.items[1], words.items + 2,
                  words.count - 2);
    }
}

/* `at` is the word `enum`, and `length` tokens lead up to its brace. */
static void read_enum(struct outline *outline, const struct ctoken *at, size_t length) {
    size_t name = ctoken_is_any(at[1], "class struct") ? 2 : 1;
    if (name < length && at[length + 1].kind == CTOKEN_NAME)
        set_first(outline->enums, at[name], at + length + 1, 1);
}

/* `list` is what stands between an enum's braces. */
static void read_enumerators(struct outline *outline, const struct ctokens *list) {
    AUTO_FREE char *base = NULL; /* the last that was given a value */
    for (size_t i = 0, end, offset = 0; i < list->count; i = end + 1, offset++) {
        end = find_outside(list, i, ",");
        AUTO_FREE char *name = ctokens_text(list->items + i, 1);
        if (end - i > 2) {
            set_first(outline->enumerators, list->items[i], list->items + i + 2, end - i - 2);
            free(base);
            base = TAKE(name);
            offset = 0;
        } else {
            AUTO_FREE char *value = xprintf("%s%s%zu", base ? base : "", base ? " + " : "", offset);
            json_set_text(outline->enumerators, name, value);
        }
    }
}

/* An array's extents stay with its type: "float[16]" for `typedef float Matrix[16]`. */
static void read_typedef(struct outline *outline, const struct ctokens *words) {
    size_t open = find_token(words, 0, "[");
    if (open < 3)
        return;
    AUTO_FREE char *name = ctokens_text(words->items + open - 1, 1);
    AUTO_FREE char *element = ctokens_text(words->items + 1, open - 2);
    AUTO_FREE char *extents = ctokens_text(words->items + open, words->count - open);
    AUTO_FREE char *type = xprintf("%s%s", element, extents);
    if (!json_object_get(outline->types, name))
        json_set_text(outline->types, name, type);
}

/* Tells `2 * RADIUS + 1` from the `const` locals of earlier functions. */
static bool names_only_constants(const struct outline *outline, const struct ctoken *at,
                                 size_t count) {
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *word = ctokens_text(at + i, 1);
        if (at[i].kind == CTOKEN_NAME && !outline_value(outline, word) &&
            !text_starts(at[i].start + at[i].length, "::"))
            return false;
    }
    return true;
}

/* Each of `const int A = 3, B = 2 * A`. */
static void read_constants(struct outline *outline, const struct ctokens *words) {
    for (size_t equals = 0; (equals = find_outside(words, equals, "=")) < words->count;) {
        size_t end = find_outside(words, equals, ","), count = end - equals - 1;
        const struct ctoken *value = words->items + equals + 1;
        if (count == 1 || names_only_constants(outline, value, count))
            set_first(outline->fixed, value[-2], value, count);
        equals = end;
    }
}

/* typedefs, `using`, enums, and constants such as `constexpr int TILE = 32;`. */
static void read_aliases(struct outline *outline) {
    AUTO_CTOKENS struct ctokens all = {0};
    read_tokens(outline->text, outline->text + outline->function->start, &all);
    for (size_t i = 0, depth = 0; i < all.count; i++) {
        struct ctoken *at = all.items + i;
        depth += ctoken_is(*at, "(") - ctoken_is(*at, ")");
        if (depth || !ctoken_is_any(*at, "typedef using enum const constexpr"))
            continue;
        size_t length = find_token(&all, i, "; {") - i;
        struct ctokens words = {at, length}, braced = {0};
        if (i + length < all.count && ctoken_is(at[length], "{"))
            braced = (struct ctokens){at + length + 1,
                                      find_token(&all, i + length + 1, "{ } ;") - i - length - 1};
        if (ctoken_is(*at, "enum") && braced.count) {
            read_enum(outline, at, length);
            read_enumerators(outline, &braced);
        } else if (ctoken_is(*at, "typedef")) {
            read_typedef(outline, &words);
        } else if (ctoken_is(*at, "using") && length > 3 && ctoken_is(at[2], "=")) {
            set_first(outline->types, at[1], at + 3, length - 3);
        } else if (!braced.items) {
            read_constants(outline, &words);
        } else if (braced.count == 1 && braced.items->kind == CTOKEN_NUMBER) { /* TILE{32} */
            set_first(outline->fixed, at[length - 1], braced.items, 1);
        }
    }
}

static void read_declared(struct outline *outline) {
    AUTO_CTOKENS struct ctokens all = {0};
    read_tokens(outline->text, NULL, &all);
    for (size_t i = 1; i + 1 < all.count; i++) {
        struct ctoken before = all.items[i - 1], after = all.items[i + 1];
        if ((before.kind == CTOKEN_NAME && !ctoken_is_any(before, "if elif ifdef unroll return")) ||
            (ctoken_is(after, "=") && after.start[1] != '=') || ctoken_is(after, "("))
            map_add(&outline->declared, all.items[i].start, all.items[i].length);
    }
}

static void use_names(struct outline *outline, const char *text, const char *end) {
    AUTO_CTOKENS struct ctokens tokens = {0};
    read_tokens(text, end, &tokens);
    for (size_t i = 0; i < tokens.count; i++) {
        struct ctoken token = tokens.items[i];
        if (token.kind == CTOKEN_NAME && map_add(&outline->is_used, token.start, token.length))
            strings_adopt(&outline->used, ctokens_text(&token, 1));
    }
}

static void use_function(struct outline *outline, const struct cfunction *function) {
    use_names(outline, outline->text + function->start, outline->text + function->end);
}

static void find_used(struct outline *outline, const struct cfunction *functions, size_t count) {
    /* Overloads form a chain, from the first of each name; `count` ends it. */
    AUTO_MAP struct map first = {0};
    AUTO_FREE size_t *next = xcalloc(count, sizeof *next);
    for (size_t i = count; i-- > 0;) {
        if (!map_get_text(&first, cname_unqualified(functions[i].name), &next[i]))
            next[i] = count;
        map_put_text(&first, cname_unqualified(functions[i].name), i);
    }
    use_function(outline, outline->function);
    for (size_t i = 0; i < outline->used.count; i++) {
        const char *name = outline->used.items[i];
        use_names(outline, json_get_text(outline->fixed, name, ""), NULL);
        use_names(outline, json_get_text(outline->guarded, name, ""), NULL);
        size_t called;
        if (map_get_text(&first, name, &called))
            for (; called < count; called = next[called])
                use_function(outline, &functions[called]);
    }
}

void outline_init(struct outline *outline, const char *text, const struct cfunction *functions,
                  size_t count, const struct cfunction *function) {
    *outline = (struct outline){.text = text,
                                .function = function,
                                .guarded = json_object(),
                                .fixed = json_object(),
                                .types = json_object(),
                                .enums = json_object(),
                                .enumerators = json_object()};
    read_tokens(text + function->start, text + function->end, &outline->code);
    outline->body = find_token(&outline->code, 0, "{");
    read_macros(outline);
    read_aliases(outline);
    read_declared(outline);
    outline->includes_own_headers = strstr(text, "#include \"");
    find_used(outline, functions, count);
}

void outline_release(struct outline *outline) {
    ctokens_release(&outline->code);
    json_decref(outline->guarded);
    json_decref(outline->fixed);
    json_decref(outline->types);
    json_decref(outline->enums);
    json_decref(outline->enumerators);
    map_release(&outline->tested);
    map_release(&outline->declared);
    strings_release(&outline->used);
    map_release(&outline->is_used);
}

const char *outline_value(const struct outline *outline, const char *name) {
    const char *enumerator = json_get_text(outline->enumerators, name, NULL);
    return json_get_text(outline->fixed, name, json_get_text(outline->guarded, name, enumerator));
}

bool outline_uses(const struct outline *outline, const char *name) {
    return map_get_text(&outline->is_used, name, NULL);
}

bool outline_tests(const struct outline *outline, const char *name) {
    return map_get_text(&outline->tested, name, NULL);
}

/* Whether the tokens of `code` stand anywhere in [from, to). */
static bool has_between(const struct ctokens *tokens, size_t from, size_t to, const char *code) {
    for (; from < to; from++) {
        struct clexer lexer = clexer_of(code);
        struct ctoken wanted = clexer_next(&lexer);
        for (const struct ctoken *at = tokens->items + from;
             at < tokens->items + to && at->length == wanted.length &&
             memcmp(at->start, wanted.start, at->length) == 0;
             at++)
            wanted = clexer_next(&lexer);
        if (wanted.kind == CTOKEN_END)
            return true;
    }
    return false;
}

bool outline_has(const struct outline *outline, const char *code) {
    return has_between(&outline->code, outline->body, outline->code.count, code);
}

bool outline_has_together(const struct outline *outline, const char *code, const char *other) {
    for (size_t start = outline->body, end; start < outline->code.count; start = end + 1) {
        end = find_token(&outline->code, start, "; { }");
        if (has_between(&outline->code, start, end, code) &&
            has_between(&outline->code, start, end, other))
            return true;
    }
    return false;
}

bool outline_bounds_launch(const struct outline *outline, const char *name) {
    size_t at =
        find_token(&(struct ctokens){outline->code.items, outline->body}, 0, "__launch_bounds__");
    return at + 3 < outline->body && ctoken_is(outline->code.items[at + 2], name) &&
           ctoken_is_any(outline->code.items[at + 3], ") ,");
}

bool outline_awaits(const struct outline *outline, const char *name) {
    bool kernel_tuners = text_starts(name, "block_size_") || text_starts(name, "tile_size_");
    return (kernel_tuners || !strpbrk(name, "abcdefghijklmnopqrstuvwxyz")) &&
           !outline->includes_own_headers && !map_get_text(&outline->declared, name, NULL);
}

/* The token after the subscripts and members that start at `i`: `[a[j]].x`. */
static size_t skip_element(const struct ctokens *code, size_t i) {
    for (size_t depth = 0; i < code->count; i++) {
        if (!depth && ctoken_is(code->items[i], "."))
            i++;
        else if (!depth && !ctoken_is(code->items[i], "["))
            break;
        else
            depth += ctoken_is(code->items[i], "[") - ctoken_is(code->items[i], "]");
    }
    return MIN(i, code->count - 1);
}

/* A pointer that is passed on, cast or offset may be used in any way. */
struct access outline_access(const struct outline *outline, const char *pointer) {
    struct access access = {0};
    const struct ctokens *code = &outline->code;
    for (size_t i = outline->body + 1; i + 1 < code->count; i++) {
        if (!ctoken_is(code->items[i], pointer) || ctoken_is(code->items[i - 1], "."))
            continue;
        const char *after = code->items[skip_element(code, i + 1)].start;
        if (ctoken_is(code->items[i - 1], "(") && *after == ')') /* AS_FLOAT4(y[i]) = ... */
            after += strspn(after, ") ");
        size_t signs = strspn(after, "+-*/%&|^<>");
        bool assigned = after[0] == '=' && after[1] != '=';
        bool updated = (signs && after[signs] == '=' && (signs > 1 || !strchr("<>", *after))) ||
                       text_starts(after, "++") || text_starts(after, "--");
        bool escapes = !ctoken_is(code->items[i + 1], "[") || ctoken_is(code->items[i - 1], "&") ||
                       (i > 2 && ctoken_is_any(code->items[i - 1], "+ -") &&
                        code->items[i - 1].start[-1] == *code->items[i - 1].start);
        access.read |= !assigned || escapes;
        access.written |= assigned || updated || escapes;
    }
    return access;
}

/* `a[4][N * 2]` and `(*a)[16]` lie flat, and so are one pointer. */
static int count_pointers(const char *declaration) {
    int pointers = 0;
    for (const char *at = declaration; *at; at++) {
        if (*at == '[')
            return pointers + !strstr(declaration, "(*");
        pointers = *at == '>' ? 0 : pointers + (*at == '*');
    }
    return pointers;
}

static struct declared type_of(const struct outline *outline, const char *declaration, int depth) {
    struct declared declared = {.pointers = count_pointers(declaration)};
    AUTO_CTOKENS struct ctokens tokens = {0};
    read_tokens(declaration, strpbrk(declaration, "*&[<"), &tokens);
    AUTO_BUF struct buf spelling = {0};
    for (size_t i = 0; i < tokens.count; i++) {
        struct ctoken token = tokens.items[i];
        AUTO_FREE char *word = ctokens_text(&token, 1);
        const char *alias = json_get_text(outline->types, word, outline_value(outline, word));
        declared.is_const |= ctoken_is(token, "const");
        if (ctoken_is_any(token, "signed unsigned char short int long double")) {
            buf_printf(&spelling, "%s%s", spelling.length ? " " : "", word);
        } else if (!declared.is_known && !spelling.length && alias && depth < MAX_ALIAS_DEPTH) {
            struct declared inner = type_of(outline, alias, depth + 1);
            declared.is_known = inner.is_known;
            bool is_row = declared.pointers && strchr(alias, '['); /* those lie flat */
            declared.pointers += inner.pointers - is_row;
            declared.type = inner.type;
        } else if (!declared.is_known && !spelling.length) {
            declared.is_known = dtype_parse(word, &declared.type);
        }
    }
    if (!declared.is_known && spelling.length)
        declared.is_known = dtype_parse(buf_text(&spelling), &declared.type);
    return declared;
}

struct declared outline_type(const struct outline *outline, const char *declaration) {
    return type_of(outline, declaration, 0);
}

char *outline_first_enumerator(const struct outline *outline, const char *declaration) {
    const char *type = declaration + (text_starts(declaration, "const ") ? strlen("const ") : 0);
    struct clexer lexer = clexer_of(type);
    for (struct ctoken token; (token = clexer_next(&lexer)).kind != CTOKEN_END;) {
        AUTO_FREE char *word = ctokens_text(&token, 1);
        const char *first = json_get_text(outline->enums, word, NULL);
        if (first)
            return xprintf("%.*s::%s", (int)(lexer.at - type), type, first);
    }
    return NULL;
}

/* The product of the extents in "[4][N + 1]". */
static json_t *count_of(const char *extents) {
    AUTO_CTOKENS struct ctokens tokens = {0};
    AUTO_BUF struct buf count = {0};
    read_tokens(extents, NULL, &tokens);
    for (size_t open = 0, close; (open = find_outside(&tokens, open, "[")) < tokens.count;
         open = close + 1) {
        close = find_outside(&tokens, open + 1, "]");
        if (close == open + 1)
            return json_text("");
        AUTO_FREE char *extent = ctokens_text(tokens.items + open + 1, close - open - 1);
        buf_printf(&count, strpbrk(extent, "+-/%<>&|^") ? "%s(%s)" : "%s%s",
                   count.length ? " * " : "", extent);
    }
    return json_text(count.length ? count.data : "1");
}

/* The last name before the extents or the initialiser, passing over `__align__(16)`. */
static size_t find_variable(const struct ctokens *words) {
    size_t name = words->count;
    for (size_t i = 0; i < words->count && !ctoken_is_any(words->items[i], "[ = {"); i++) {
        if (i + 1 < words->count && ctoken_is(words->items[i + 1], "("))
            i = find_outside(words, i + 2, ")");
        else if (words->items[i].kind == CTOKEN_NAME)
            name = i;
    }
    return name;
}

/* Each variable of `__constant__ float a[4], b`. */
static void add_constants(const struct outline *outline, const struct ctokens *statement,
                          json_t *constants) {
    AUTO_FREE char *type = NULL, *type_name = NULL;
    size_t past_template = 0; /* the comma of `Table<float, 4>` parts no variables */
    for (size_t i = 0, end = find_token(statement, 0, "[ = {"); i < end; i++)
        past_template = ctoken_is(statement->items[i], ">") ? i : past_template;
    for (size_t start = 0, end; start < statement->count; start = end + 1) {
        end = find_outside(statement, MAX(start, past_template), ",");
        struct ctokens words = {statement->items + start, end - start};
        size_t name = find_variable(&words);
        if (name == words.count || (!type && !name))
            return;
        if (!type) {
            type = ctokens_text(words.items, name);
            type_name = ctokens_text(words.items + name - 1, 1);
        }
        AUTO_FREE char *key = ctokens_text(words.items + name, 1);
        /* One that has an initialiser needs nothing from the spec. */
        if (!outline_uses(outline, key) || find_outside(&words, name, "= {") < words.count)
            continue;
        AUTO_FREE char *own = ctokens_text(words.items + name, words.count - name);
        AUTO_FREE char *extents =
            xprintf("%s %s", own, json_get_text(outline->types, type_name, ""));
        json_object_set_new(
            constants, key,
            json_pack("{soso}", "type", json_text(type), "count", count_of(extents)));
    }
}

json_t *outline_constants(const struct outline *outline) {
    json_t *constants = json_object();
    AUTO_CTOKENS struct ctokens all = {0};
    read_tokens(outline->text, NULL, &all);
    for (size_t i = 0; (i = find_token(&all, i, "__constant__")) < all.count; i++) {
        if (all.items[i].in_directive)
            continue;
        size_t start = i; /* the type may come first */
        while (start && all.items[start - 1].kind == CTOKEN_NAME &&
               !all.items[start - 1].in_directive)
            start--;
        i = find_token(&all, i, ";");
        add_constants(outline, &(struct ctokens){all.items + start, i - start}, constants);
    }
    return constants;
}
