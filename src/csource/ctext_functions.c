/* Finds function definitions by their outline: a declaration at namespace scope that ends in a
 * name, a list in parentheses and a body. */
#include "csource/ctext.h"

#include "base/map.h"
#include "base/text.h"

#include <string.h>

/* Words that take parentheses in a signature without being the function's name. */
#define ATTRIBUTES                                                                                 \
    "__launch_bounds__ __cluster_dims__ __maxnreg__ __block_size__ __attribute__ __declspec "      \
    "__align__ alignas _Alignas _Pragma noexcept throw decltype requires asm __asm__ void"
#define QUALIFIERS                                                                                 \
    "const volatile restrict __restrict __restrict__ __grid_constant__ register struct enum union"
#define TYPE_WORDS "void bool char short int long float double signed unsigned auto typename class"

/* Defaults that each name the last one twice would double without end. No spec takes one so long.
 */
enum { MAX_PRESET_BYTES = 16384 };

struct scanned_branch {
    int braces; /* open when it began */
    bool skipped, rest_skipped;
};

/* The code outside directives. A token's `in_directive` is reused to say that an #if, #else or
 * #endif stands just before it. */
struct active_code {
    struct ctokens tokens;
    struct map kernel_macros; /* those that stand for __global__ */
    struct scanned_branch *branches;
    size_t branch_count;
    int braces;
};

static bool is_punct(struct ctoken token, const char *choices) {
    return token.kind == CTOKEN_PUNCT && strchr(choices, *token.start);
}

static bool is_skipping(const struct active_code *code) {
    return code->branch_count && code->branches[code->branch_count - 1].skipped;
}

static bool means_kernel(const struct active_code *code, struct ctoken token) {
    return ctoken_is(token, "__global__") ||
           map_get(&code->kernel_macros, token.start, token.length, NULL);
}

/* All branches are read, but where one leaves a brace open its alternatives would open it again. */
static bool follow_condition(struct active_code *code, const struct ctokens *words) {
    struct ctoken name = words->items[0];
    if (ctoken_is_any(name, "if ifdef ifndef")) {
        bool outer = is_skipping(code),
             never = words->count == 2 && ctoken_is(words->items[1], "0");
        *APPEND(code->branches, code->branch_count) =
            (struct scanned_branch){code->braces, outer || never, outer};
        return true;
    }
    if (!code->branch_count || !ctoken_is_any(name, "else elif elifdef elifndef endif"))
        return false;
    struct scanned_branch *branch = &code->branches[code->branch_count - 1];
    branch->rest_skipped |= code->braces != branch->braces;
    branch->skipped = branch->rest_skipped;
    code->branch_count -= ctoken_is(name, "endif");
    return true;
}

static void note_kernel_macro(struct active_code *code, const struct ctokens *words) {
    for (size_t i = 2; i < words->count && ctoken_is(words->items[0], "define"); i++)
        if (means_kernel(code, words->items[i]) && !is_punct(words->items[2], "("))
            map_put(&code->kernel_macros, words->items[1].start, words->items[1].length, 0);
}

static void read_code(const char *text, struct active_code *code) {
    struct clexer lexer = clexer_of(text);
    AUTO_CTOKENS struct ctokens words = {0};
    bool after_condition = false;
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        if (token.starts_directive) {
            clexer_read_directive(&lexer, &words);
            after_condition |= words.count && follow_condition(code, &words);
            note_kernel_macro(code, &words);
        } else if (!is_skipping(code)) {
            code->braces += is_punct(token, "{") - is_punct(token, "}");
            token.in_directive = after_condition;
            after_condition = false;
            *APPEND(code->tokens.items, code->tokens.count) = token;
        }
    }
}

/* Where the bracket at `open` closes, or span.count. */
static size_t closing(struct cspan span, size_t open) {
    const char *opens = is_punct(span.at[open], "{") ? "{" : "([";
    const char *closes = *opens == '{' ? "}" : ")]";
    for (size_t i = open, depth = 0; i < span.count; i++) {
        depth += is_punct(span.at[i], opens) - is_punct(span.at[i], closes);
        if (!depth)
            return i;
    }
    return span.count;
}

static bool opens_angles(struct cspan span, size_t i) {
    return is_punct(span.at[i], "<") && i && span.at[i - 1].kind == CTOKEN_NAME &&
           !strchr("<=", span.at[i].start[1]) && !ctoken_is(span.at[i - 1], "operator");
}

/* The last token of the group that starts at `i`: brackets of any kind, or the token alone. */
static size_t group_end(struct cspan span, size_t i) {
    if (is_punct(span.at[i], "([{"))
        return closing(span, i);
    if (!opens_angles(span, i))
        return i;
    for (size_t j = i, depth = 0; j < span.count; j++) {
        depth += opens_angles(span, j) - is_punct(span.at[j], ">");
        if (!depth)
            return j;
        if (is_punct(span.at[j], "([{"))
            j = closing(span, j);
    }
    return i;
}

static size_t find_outside_groups(struct cspan span, const char *punct) {
    for (size_t i = 0; i < span.count; i = group_end(span, i) + 1)
        if (is_punct(span.at[i], punct))
            return i;
    return span.count;
}

static char *name_of_param(struct cspan span) {
    const struct ctoken *name = NULL;
    bool typed = false;
    for (size_t i = 0; i < span.count; i = group_end(span, i) + 1) {
        struct ctoken token = span.at[i];
        bool follows_attribute =
            i && ctoken_is_any(span.at[i - 1], ATTRIBUTES) && !ctoken_is(span.at[i - 1], "void");
        if (is_punct(token, "(") && !follows_attribute) { /* float (*rows)[4] */
            size_t end = closing(span, i);
            struct ctoken last = span.at[end - 1];
            return last.kind == CTOKEN_NAME && is_punct(span.at[i + 1 < end ? i + 1 : i], "*&")
                       ? xstrndup(last.start, last.length)
                       : NULL;
        }
        if (token.kind != CTOKEN_NAME || ctoken_is_any(token, QUALIFIERS " __attribute__"))
            continue;
        bool is_type = !typed || ctoken_is_any(token, TYPE_WORDS) ||
                       is_punct(span.at[i - 1], ":") ||
                       (i + 1 < span.count && is_punct(span.at[i + 1], ":<*&"));
        name = is_type ? NULL : &span.at[i];
        typed = true;
    }
    return name ? xstrndup(name->start, name->length) : NULL;
}

static struct cparam *read_params(struct cspan list, size_t *count) {
    struct cparam *params = NULL;
    if (list.count == 1 && ctoken_is(list.at[0], "void"))
        return NULL;
    while (list.count) {
        size_t end = find_outside_groups(list, ",");
        size_t equals = find_outside_groups(cspan_slice(list, 0, end), "=");
        if (end)
            *APPEND(params, *count) = (struct cparam){
                .declaration = ctokens_text(list.at, equals),
                .name = name_of_param(cspan_slice(list, 0, equals)),
                .preset =
                    equals < end ? ctokens_text(list.at + equals + 1, end - equals - 1) : NULL,
            };
        list = cspan_slice(list, MIN(end + 1, list.count), list.count);
    }
    return params;
}

struct csignature {
    struct cspan template_params, params;
    size_t name; /* 0 if the declaration is no function's, since a type comes first */
    bool is_kernel, is_static;
};

/* The last call-like name wins, since macros with arguments may stand before the function. */
static struct csignature signature_of(const struct active_code *code, struct cspan head) {
    struct csignature signature = {0};
    for (size_t i = 0; i < head.count; i = group_end(head, i) + 1) {
        struct ctoken token = head.at[i];
        if (is_punct(token, "=") || ctoken_is(token, "operator"))
            return (struct csignature){0};
        if (signature.name && (is_punct(token, "-") || ctoken_is(token, "requires")))
            break;
        signature.is_kernel |= means_kernel(code, token);
        signature.is_static |= ctoken_is(token, "static");
        if (token.kind != CTOKEN_NAME || i + 1 == head.count || ctoken_is_any(token, ATTRIBUTES))
            continue;
        size_t open = opens_angles(head, i + 1) ? group_end(head, i + 1) + 1 : i + 1;
        if (ctoken_is(token, "template") && open > i + 2) {
            signature.template_params = cspan_slice(head, i + 2, open - 1);
        } else if (open < head.count && is_punct(head.at[open], "(")) {
            signature.name = i;
            signature.params = cspan_slice(head, open + 1, closing(head, open));
        }
    }
    return signature;
}

static bool declares_type(struct cspan head) {
    for (size_t i = 0; i < head.count; i = group_end(head, i) + 1)
        if (ctoken_is_any(head.at[i], "struct class union enum"))
            return !is_punct(head.at[head.count - 1], ")");
    return false;
}

static struct cfunction function_of(struct cspan head, const struct csignature *signature,
                                    const char *scope) {
    size_t first = signature->name;
    while (first > 3 && is_punct(head.at[first - 1], ":") && is_punct(head.at[first - 2], ":"))
        first -= 3;
    AUTO_FREE char *name = ctokens_text(head.at + first, signature->name - first + 1);
    struct cfunction function = {.name = xprintf("%s%s", scope, name),
                                 .line = head.at[signature->name].line,
                                 .is_kernel = signature->is_kernel,
                                 .is_static = signature->is_static};
    function.params = read_params(signature->params, &function.param_count);
    function.template_params = read_params(signature->template_params, &function.template_count);
    /* An #if around `extern "C"` alone leaves the lists as they are. */
    const struct ctoken *from = signature->template_params.count ? signature->template_params.at
                                                                 : head.at + signature->name + 1;
    for (; from <= head.at + head.count; from++)
        function.is_conditional |= from->in_directive;
    return function;
}

/* What a `namespace a::b` or `extern "C"` before a brace adds to names, or NULL for anything else.
 */
static char *scope_opened_by(struct cspan head) {
    if (head.count && head.at[head.count - 1].kind == CTOKEN_STRING)
        return xstrdup("");
    for (size_t i = 0; i < head.count; i++) {
        if (!ctoken_is(head.at[i], "namespace"))
            continue;
        AUTO_FREE char *name = ctokens_text(head.at + i + 1, head.count - i - 1);
        return xprintf("%s%s", name, *name ? "::" : "");
    }
    return NULL;
}

static struct cfunction *find_functions(const struct active_code *code, const char *text,
                                        size_t *count) {
    struct cfunction *functions = NULL;
    struct cspan all = {code->tokens.items, code->tokens.count};
    AUTO_STRINGS struct strings scopes = {0};
    for (size_t i = 0, start = 0; i < all.count; i++) {
        if (is_punct(all.at[i], "(["))
            i = closing(all, i);
        if (i == all.count || !is_punct(all.at[i], ";{}"))
            continue;
        struct cspan head = cspan_slice(all, start, i);
        char *opened = is_punct(all.at[i], "{") ? scope_opened_by(head) : NULL;
        if (opened) {
            strings_adopt(&scopes, opened);
        } else if (is_punct(all.at[i], "}") && scopes.count) {
            free(TAKE(scopes.items[scopes.count - 1]));
            scopes.count--;
        } else if (is_punct(all.at[i], "{")) {
            i = MIN(closing(all, i), all.count - 1);
            struct csignature signature = signature_of(code, head);
            if (signature.name && !declares_type(head)) {
                AUTO_FREE char *scope = strings_join(&scopes, "");
                struct cfunction function = function_of(head, &signature, scope);
                function.start = head.at->start - text;
                function.end = all.at[i].start + all.at[i].length - text;
                *APPEND(functions, *count) = function;
            }
        }
        start = i + 1;
    }
    return functions;
}

struct cfunction *ctext_functions(const char *text, size_t *count) {
    struct active_code code = {0};
    read_code(text, &code);
    *count = 0;
    struct cfunction *functions = find_functions(&code, text, count);
    ctokens_release(&code.tokens);
    map_release(&code.kernel_macros);
    free(code.branches);
    return functions;
}

static const char *argument_named(const struct cfunction *function, const struct strings *arguments,
                                  struct ctoken word) {
    for (size_t i = 0; i < arguments->count; i++)
        if (function->template_params[i].name && ctoken_is(word, function->template_params[i].name))
            return arguments->items[i];
    return NULL;
}

char *cfunction_next_preset(const struct cfunction *function, const struct strings *arguments) {
    const char *copied = function->template_params[arguments->count].preset;
    if (!copied)
        return NULL;
    struct buf text = {0};
    struct clexer lexer = clexer_of(copied);
    for (struct ctoken word; (word = clexer_next(&lexer)).kind != CTOKEN_END;) {
        const char *argument = argument_named(function, arguments, word);
        buf_append(&text, copied, word.start - copied);
        copied = word.start;
        if (!argument || text.length > MAX_PRESET_BYTES || text_ends(buf_text(&text), "::"))
            continue;
        /* A sum needs brackets, and a type must have none. */
        bool computes = strpbrk(argument, "+-/%?|^") || strstr(argument, "<<") ||
                        strstr(argument, " >> ") ||
                        (strchr(argument, '*') && !text_ends(argument, "*"));
        buf_printf(&text, computes && !text_ends(argument, ">") ? "(%s)" : "%s", argument);
        copied += word.length;
    }
    buf_puts(&text, copied);
    return buf_take(&text);
}

static void cparams_free(struct cparam *params, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(params[i].declaration);
        free(params[i].name);
        free(params[i].preset);
    }
    free(params);
}

void cfunctions_free(struct cfunction *functions, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(functions[i].name);
        cparams_free(functions[i].params, functions[i].param_count);
        cparams_free(functions[i].template_params, functions[i].template_count);
    }
    free(functions);
}
