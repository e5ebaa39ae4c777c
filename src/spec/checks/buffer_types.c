#include "spec/checks/buffer_types.h"

#include "base/text.h"
#include "csource/ctext.h"
#include "model/problem/problem_files.h"
#include "model/problem/variant.h"
#include "spec/bundle/paths.h"
#include "spec/merge.h"

#include <string.h>

#define QUALIFIERS "const volatile restrict __restrict __restrict__ register __grid_constant__"
#define KEYWORDS "char short int long float double signed unsigned"

enum { MAX_STEPS_OF_A_TYPE = 64, MAX_CONFIGS = 1024 };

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

/* An array of texts, one for each definition at namespace scope: "const float *" for
 * `typedef const float *row;`. It holds a null if the name may stand for something else, too. */
static json_t *type_name_meanings(const struct sources *sources, const char *name) {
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

struct type_checker {
    const struct sources *sources;
    const struct problem *problem;
    json_t *meanings; /* for each name that was looked up, its type_name_meanings() */
    json_t *given;    /* the texts of the flags and the prelude, which may define any name */
    const struct variant *variant;
    const struct parsed_step *step;
    struct cfunction *functions; /* every definition of the step's kernel */
    size_t function_count;
    struct expr_env env;
    struct expr_reads reads; /* what the step's types were found to depend on */
};

/* One parameter of one definition, as its names are being replaced. */
struct type_reading {
    struct type_checker *checker;
    const struct cfunction *function;
    const struct strings *arguments; /* of its template */
    struct dtype buffer, element;    /* `element` is the last that was found */
    unsigned steps;
};

static bool is_bytes(struct dtype type) {
    return type.scalar == TYPE_U8 || type.scalar == TYPE_I8;
}

/* Narrow reals are often handled as their bits, alone or several to a word. */
static bool types_agree(struct dtype buffer, struct dtype element) {
    if (buffer.scalar == element.scalar || is_bytes(buffer) || is_bytes(element))
        return true;
    if (scalar_is_real(element.scalar) || element.scalar == TYPE_BOOL)
        return false;
    bool same_width = scalar_bytes(buffer.scalar) == scalar_bytes(element.scalar);
    if (!scalar_is_real(buffer.scalar))
        return same_width;
    bool is_word = element.lanes > 1 || element.scalar >= TYPE_U8;
    return scalar_bytes(buffer.scalar) < sizeof(float) && (same_width || is_word);
}

/* False if it needs a device. */
static bool note_reads(struct type_checker *checker, struct expr_reads reads) {
    expr_reads_add(&checker->reads, reads);
    return !reads.device;
}

/* The text of a macro that the spec sets; "" if it cannot be had; NULL if there is no such macro.
 */
static char *spec_macro(struct type_checker *checker, const char *name) {
    const struct problem *problem = checker->problem;
    for (size_t i = 0; i < checker->step->define_count; i++) {
        const struct parsed_define *define = &checker->step->defines[i];
        struct buf text = {0};
        struct value value;
        struct error ignored;
        if (!text_equal(define->name, name))
            continue;
        if (note_reads(checker, define->expr->reads) &&
            expr_settle(define->expr, &checker->env, &value, &ignored))
            value_spell(&text, value, SPELL_CODE, problem->language);
        return buf_take(&text);
    }
    for (size_t i = 0; i < problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        if (!text_equal(param->name, name) || param->use != USE_MACRO ||
            !config_is_active(problem, &checker->env.config, i))
            continue;
        checker->reads.params |= UINT64_C(1) << i;
        return xstrdup(param->texts[checker->env.config.index[i]]);
    }
    return NULL;
}

static bool flags_or_prelude_name(const struct type_checker *checker, const char *name) {
    AUTO_FREE char *flag = xprintf("-D%s", name);
    for (size_t i = 0; i < json_array_size(checker->given); i++) {
        const char *text = json_string_value(json_array_get(checker->given, i));
        for (const char *at = text; at && (at = strstr(at, name)); at++)
            if (!text_is_word_char(at[strlen(name)]) &&
                (at == text || !text_is_word_char(at[-1]) || strstr(text, flag)))
                return true;
    }
    return false;
}

static bool may_fit(struct type_reading *reading, const char *type, const char *skipped,
                    int pointers, bool in_template);

static bool name_may_fit(struct type_reading *reading, const char *name, int pointers,
                         bool in_template) {
    struct type_checker *checker = reading->checker;
    for (size_t i = 0; in_template && i < reading->function->template_count; i++)
        if (text_equal(reading->function->template_params[i].name, name))
            return i >= reading->arguments->count ||
                   may_fit(reading, reading->arguments->items[i], NULL, pointers, false);
    AUTO_FREE char *macro = spec_macro(checker, name);
    if (macro)
        return may_fit(reading, macro, NULL, pointers, in_template);
    bool is_builtin = text_is_any(name, KEYWORDS) || strpbrk(name, " :");
    if (!is_builtin && flags_or_prelude_name(checker, name))
        return true;
    if (!is_builtin && !json_object_get(checker->meanings, name))
        json_object_set_new_nocheck(checker->meanings, name,
                                    type_name_meanings(checker->sources, name));
    const json_t *meanings = json_object_get(checker->meanings, name);
    for (size_t i = 0; i < json_array_size(meanings); i++) {
        const char *meaning = json_string_value(json_array_get(meanings, i));
        if (!meaning || may_fit(reading, meaning, NULL, pointers, false))
            return true;
    }
    return !json_array_size(meanings) && (pointers != 1 || !dtype_parse(name, &reading->element) ||
                                          types_agree(reading->buffer, reading->element));
}

/* False only if `type`, with `pointers` more stars, surely points to what the buffer does not hold.
 * `skipped` is the name that it declares, if any. */
static bool may_fit(struct type_reading *reading, const char *type, const char *skipped,
                    int pointers, bool in_template) {
    AUTO_BUF struct buf name = {0};
    bool is_array = false, in_parentheses = false;
    int brackets = 0;
    struct clexer lexer = clexer_of(type);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        brackets += ctoken_is(token, "[") - ctoken_is(token, "]");
        is_array |= brackets > 0;
        in_parentheses |= ctoken_is(token, "(");
        if (brackets || ctoken_is_any(token, QUALIFIERS " ] ( )") ||
            (skipped && ctoken_is(token, skipped)))
            continue;
        if (ctoken_is(token, "*"))
            pointers++;
        else if (ctoken_is(token, ":") || (token.kind == CTOKEN_NAME && !in_parentheses))
            buf_printf(&name, "%s%.*s",
                       name.length && *token.start != ':' && !text_ends(name.data, ":") ? " " : "",
                       (int)token.length, token.start);
        else
            return true;
    }
    pointers += is_array && !in_parentheses; /* float (*rows)[4] has its star */
    return !name.length || ++reading->steps > MAX_STEPS_OF_A_TYPE ||
           name_may_fit(reading, name.data, pointers, in_template);
}

/* Those of the step's `kernel`, then the function's defaults; fewer where some cannot be known. */
static void list_arguments(struct type_checker *checker, const struct cfunction *function,
                           struct strings *arguments) {
    const struct text_pattern *kernel = &checker->step->kernel;
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    for (size_t i = 0; i < function->template_count; i++)
        if (strstr(function->template_params[i].declaration, "..."))
            return;
    if (!function->template_count || kernel->reads.device ||
        !pattern_expand(&text, kernel, &checker->env, SPELL_CODE, checker->problem->language,
                        &ignored))
        return;
    checker->reads.shape |= kernel->reads.shape;
    for (size_t i = 0; i < checker->problem->param_count; i++) /* a tile's size is no type */
        if (kernel->reads.params >> i & 1 &&
            checker->problem->params[i].values[0].kind != VALUE_INT)
            checker->reads.params |= UINT64_C(1) << i;
    const char *start = strchr(buf_text(&text), '<');
    int depth = 0;
    for (const char *at = start; at && *at; at++) {
        depth += (strchr("<(", *at) != NULL) - (strchr(">)", *at) != NULL);
        if ((*at == ',' && depth == 1) || (!depth && at > start + 1)) {
            strings_adopt(arguments, xstrndup(start + 1, at - start - 1));
            start = at;
        }
    }
    if (depth) /* a comparison or a shift stands among them */
        strings_release(arguments);
    for (char *preset; !depth && arguments->count < function->template_count &&
                       (preset = cfunction_next_preset(function, arguments));)
        strings_adopt(arguments, preset);
}

static bool explain(const struct type_reading *reading, size_t index, struct error *err) {
    const struct parsed_step *step = reading->checker->step;
    AUTO_BUF struct buf given = {0};
    dtype_format(&given, reading->buffer);
    const char *wanted = scalar_name(reading->element.scalar);
    error_set(err, ERROR_SPEC,
              "args.%s: it holds %s, but '%s' takes '%s' there, which points to %s",
              step->args[index]->name, given.data, step->function,
              reading->function->params[index].declaration, wanted);
    return error_hint(
        err, "make it %s, and list 'args' in the kernel's order; packed data may be u8", wanted);
}

static bool check_arg(struct type_checker *checker, size_t index, struct error *err) {
    const struct parsed_arg *arg = checker->step->args[index];
    const struct parsed_type *type = &checker->variant->buffers[arg->buffer].type;
    struct type_reading reading = {checker};
    struct error ignored;
    if (arg->kind != ARG_BUFFER ||
        (type->variable && !note_reads(checker, type->variable->reads)) ||
        !type_evaluate(type, &checker->env, &reading.buffer, &ignored))
        return true;
    for (size_t i = 0; i < checker->function_count; i++) {
        const struct cfunction *function = &checker->functions[i];
        if (!kernel_names_match(function->name, checker->step->function))
            continue;
        if (function->is_conditional)
            return true;
        if (function->param_count != checker->step->arg_count)
            continue;
        AUTO_STRINGS struct strings arguments = {0};
        list_arguments(checker, function, &arguments);
        reading = (struct type_reading){checker, function, &arguments, reading.buffer};
        if (may_fit(&reading, function->params[index].declaration, function->params[index].name, 0,
                    true))
            return true;
        reading.arguments = NULL;
    }
    return !reading.function || explain(&reading, index, err);
}

/* Counts through the values of the parameters that the types depend on; false after the last. */
static bool next_config(struct type_checker *checker) {
    const struct problem *problem = checker->problem;
    struct config *config = &checker->env.config;
    for (size_t i = 0; i < problem->param_count; i++) {
        if (!(checker->reads.params >> i & 1) || problem->params[i].use == USE_VARIANT)
            continue;
        if (++config->index[i] < problem->params[i].count)
            return true;
        config->index[i] = 0;
    }
    return false;
}

/* Whether `require` may keep the config or the shape out, for what its types depend on. */
static bool may_be_excluded(const struct type_checker *checker) {
    const struct problem_parts *parts = checker->problem->parts;
    uint64_t variant = checker->variant->name != NULL, known = checker->reads.params | variant;
    for (const struct rule *rule = parts->rules; rule < parts->rules + parts->rule_count; rule++) {
        struct error ignored;
        bool holds = false;
        if (rule->variant >= 0 && rule->variant != checker->env.config.index[0])
            continue;
        if (rule->params & ~known || rule->expr->reads.device) {
            if (rule->params & checker->reads.params & ~variant)
                return true;
        } else if (!expr_test(rule->expr, &checker->env, &holds, &ignored) || !holds) {
            return true;
        }
    }
    return false;
}

static bool check_configs(struct type_checker *checker, const char **culprit, struct error *err) {
    size_t count = 0;
    do {
        for (size_t i = 0; i < checker->step->arg_count; i++) {
            struct error cause;
            if (check_arg(checker, i, &cause) || may_be_excluded(checker))
                continue;
            *culprit = checker->step->args[i]->name;
            *err = cause;
            return false;
        }
    } while (++count < MAX_CONFIGS && next_config(checker));
    return true;
}

/* Thousands of shapes may have one type. */
static bool is_new_shape(const struct type_checker *checker, struct map *seen) {
    AUTO_BUF struct buf key = {0};
    for (size_t i = 0; i < checker->problem->parts->shape_name_count; i++) {
        if (checker->reads.shape >> i & 1)
            value_format(&key, checker->env.shape[i]);
        buf_putc(&key, ',');
    }
    return map_add_text(seen, buf_text(&key));
}

static bool check_step(struct type_checker *checker, const char **culprit, struct error *err) {
    const struct problem *problem = checker->problem;
    AUTO_MAP struct map seen = {0};
    checker->reads = (struct expr_reads){0};
    for (size_t i = 0; i < json_array_size(problem->shapes); i++) {
        struct point point = {problem, json_array_get(problem->shapes, i)};
        point.config.index[0] = (uint16_t)(checker->variant - problem->parts->variants);
        point_env(&point, &checker->env);
        if (is_new_shape(checker, &seen) && !check_configs(checker, culprit, err))
            return false;
    }
    return true;
}

static void find_functions(struct type_checker *checker) {
    AUTO_STRINGS struct strings names = {0};
    problem_kernels(checker->problem, &names);
    for (size_t i = 0; i < checker->sources->count; i++) {
        const char *text = checker->sources->items[i].text;
        bool names_one = false;
        for (size_t k = 0; k < names.count; k++)
            names_one |= strstr(text, cname_unqualified(names.items[k])) != NULL;
        size_t count = 0;
        AUTO_FREE struct cfunction *found = names_one ? ctext_functions(text, &count) : NULL;
        for (size_t k = 0; k < count; k++)
            *APPEND(checker->functions, checker->function_count) = found[k];
    }
}

static void checker_release(struct type_checker *checker) {
    json_decref(checker->meanings);
    json_decref(checker->given);
    cfunctions_free(checker->functions, checker->function_count);
}

bool buffer_types_check(const struct sources *sources, const struct problem *problem,
                        const struct origins *origins, struct error *err) {
    __attribute__((cleanup(checker_release))) struct type_checker checker = {
        sources, problem, json_object(), json_array()};
    json_t *document = problem->document;
    spec_gather(document, "flags", checker.given);
    spec_gather(document, "prelude", checker.given);
    find_functions(&checker);
    for (size_t i = 0; i < problem->parts->variant_count; i++) {
        checker.variant = &problem->parts->variants[i];
        const char *culprit = NULL;
        for (size_t k = 0; (checker.step = variant_step(checker.variant, k)); k++)
            if (!check_step(&checker, &culprit, err))
                return origins_blame(origins, document,
                                     json_object_get(json_object_get(document, "args"), culprit),
                                     err);
    }
    return true;
}
