#include "spec/outline.h"

#include "common/text.h"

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

/* `at` is the word `enum`, and `length` tokens lead up to the next brace or semicolon. */
static void read_enum(struct outline *outline, const struct ctoken *at, size_t length) {
    size_t name = ctoken_is_any(at[1], "class struct") ? 2 : 1;
    if (name < length && ctoken_is(at[length], "{") && at[length + 1].kind == CTOKEN_NAME)
        set_first(outline->enums, at[name], at + length + 1, 1);
}

/* typedefs, `using`, enums, and constants such as `constexpr int TILE = 32;`. */
static void read_aliases(struct outline *outline) {
    AUTO_CTOKENS struct ctokens all = {0};
    read_tokens(outline->text, outline->text + outline->function->start, &all);
    for (size_t i = 0, depth = 0; i < all.count; i++) {
        const struct ctoken *at = all.items + i;
        depth += ctoken_is(*at, "(") - ctoken_is(*at, ")");
        if (depth || !ctoken_is_any(*at, "typedef using enum const constexpr"))
            continue;
        size_t length = find_token(&all, i, "; {") - i;
        if (ctoken_is(*at, "enum") && i + length + 1 < all.count)
            read_enum(outline, at, length);
        else if (ctoken_is(*at, "typedef") && length > 2)
            set_first(outline->types, at[length - 1], at + 1, length - 2);
        else if (ctoken_is(*at, "using") && length > 3 && ctoken_is(at[2], "="))
            set_first(outline->types, at[1], at + 3, length - 3);
        else if (length > 3 && ctoken_is(at[length - 2], "="))
            set_first(outline->fixed, at[length - 3], at + length - 1, 1);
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
    __attribute__((cleanup(map_release))) struct map first = {0};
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
                                .enums = json_object()};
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
    map_release(&outline->tested);
    map_release(&outline->declared);
    strings_release(&outline->used);
    map_release(&outline->is_used);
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

static struct declared type_of(const struct outline *outline, const char *declaration, int depth) {
    struct declared declared = {.is_pointer = strpbrk(declaration, "*[")};
    AUTO_CTOKENS struct ctokens tokens = {0};
    read_tokens(declaration, strpbrk(declaration, "*&["), &tokens);
    AUTO_BUF struct buf spelling = {0};
    for (size_t i = 0; i < tokens.count; i++) {
        struct ctoken token = tokens.items[i];
        AUTO_FREE char *word = ctokens_text(&token, 1);
        const char *alias = json_get_text(
            outline->types, word,
            json_get_text(outline->fixed, word, json_get_text(outline->guarded, word, NULL)));
        declared.is_const |= ctoken_is(token, "const");
        if (ctoken_is_any(token, "signed unsigned char short int long double")) {
            buf_printf(&spelling, "%s%s", spelling.length ? " " : "", word);
        } else if (!declared.is_known && !spelling.length && alias && depth < MAX_ALIAS_DEPTH) {
            struct declared inner = type_of(outline, alias, depth + 1);
            declared.is_known = inner.is_known;
            declared.is_pointer |= inner.is_pointer;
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

/* The product of the extents `[4][N + 1]` in [from, to). */
static json_t *count_of(const struct ctokens *tokens, size_t from, size_t to) {
    AUTO_BUF struct buf count = {0};
    for (size_t close; from < to && ctoken_is(tokens->items[from], "["); from = close + 1) {
        close = MIN(find_token(tokens, from, "]"), to);
        AUTO_FREE char *extent = ctokens_text(tokens->items + from + 1, close - from - 1);
        buf_printf(&count, strpbrk(extent, "+-/<") ? "%s(%s)" : "%s%s", count.length ? " * " : "",
                   extent);
    }
    return json_text(count.length ? count.data : "1");
}

json_t *outline_constants(const struct outline *outline) {
    json_t *constants = json_object();
    AUTO_CTOKENS struct ctokens all = {0};
    read_tokens(outline->text, NULL, &all);
    for (size_t i = 0; (i = find_token(&all, i, "__constant__")) < all.count; i++) {
        AUTO_FREE char *type = ctokens_text(all.items + i, find_token(&all, i, "; = , [") - i - 1);
        /* One that has an initialiser needs nothing from the spec. */
        for (size_t start = i, end; start < all.count; start = end + 1) {
            end = find_token(&all, start + 1, "; = ,");
            if (end == all.count || ctoken_is(all.items[end], "="))
                break;
            size_t name = MIN(find_token(&all, start, "["), end) - 1;
            AUTO_FREE char *key = ctokens_text(all.items + name, 1);
            if (outline_uses(outline, key))
                json_object_set_new(
                    constants, key,
                    json_pack("[oo]", json_text(type), count_of(&all, name + 1, end)));
            if (ctoken_is(all.items[end], ";"))
                break;
        }
    }
    return constants;
}
