#include "spec/checks/param_use.h"

#include "base/text.h"
#include "csource/ctext.h"
#include "model/problem/problem_parts.h"
#include "spec/bundle/paths.h"

#include <ctype.h>
#include <string.h>

/* The headers of C, POSIX, C++ and the CUDA toolkit read no macros but those of is_systems_macro().
 */

#define SYSTEM_HEADERS                                                                             \
    "assert.h complex.h ctype.h errno.h fcntl.h fenv.h float.h inttypes.h limits.h malloc.h "      \
    "math.h omp.h pthread.h sched.h signal.h stdalign.h stdarg.h stdatomic.h stdbool.h stddef.h "  \
    "stdint.h stdio.h stdlib.h string.h strings.h tgmath.h threads.h time.h unistd.h arm_neon.h "  \
    "arm_sve.h cuda.h cuda_runtime.h cuda_runtime_api.h cuda_fp16.h cuda_bf16.h cuda_fp8.h "       \
    "cuda_fp6.h cuda_fp4.h cuda_pipeline.h cudaTypedefs.h cuComplex.h cooperative_groups.h mma.h " \
    "math_constants.h device_launch_parameters.h vector_types.h"
#define CXX_HEADERS                                                                                \
    "algorithm array atomic cassert cfloat chrono climits cmath complex cstddef cstdint cstdio "   \
    "cstdlib cstring ctime functional iomanip iostream limits memory numeric random string tuple " \
    "type_traits utility vector"

static bool is_systems_header(const char *name) {
    static const char *const folders[] = {"sys/", "cuda/", "cub/", "thrust/", "cooperative_groups/",
                                          NULL};
    return text_is_any(name, SYSTEM_HEADERS " " CXX_HEADERS) || text_ends(name, "intrin.h") ||
           text_any(text_starts, name, folders);
}

static bool is_systems_macro(const char *name) {
    static const char *const prefixes[] = {"_",       "NDEBUG", "CUDA_",       "CUB_",
                                           "THRUST_", "CCCL_",  "LIBCUDACXX_", NULL};
    return text_any(text_starts, name, prefixes);
}

/* All that the compiler is given from this machine. */
struct given_code {
    struct strings words; /* names and numbers, each once */
    struct map index;
    struct map defaulted; /* those that an #ifndef or a `defined` tests */
    bool pastes, computes_include;
};

static void code_release(struct given_code *code) {
    strings_release(&code->words);
    map_release(&code->index);
    map_release(&code->defaulted);
}

static void add_text(struct given_code *code, const char *text) {
    struct ctoken before = {.start = ""};
    struct clexer lexer = clexer_of(text);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        bool is_word = token.kind == CTOKEN_NAME || token.kind == CTOKEN_NUMBER;
        code->pastes |= ctoken_is(token, "#") && token.start[1] == '#';
        code->computes_include |= is_word && token.in_directive && ctoken_is(before, "include");
        if (is_word && map_add(&code->index, token.start, token.length))
            strings_adopt(&code->words, xstrndup(token.start, token.length));
        if (is_word && token.in_directive && ctoken_is_any(before, "ifndef defined"))
            map_add(&code->defaulted, token.start, token.length);
        before = ctoken_is(token, "(") ? before : token;
    }
}

/* The C text that a spec may hold: a prelude, -D flags, `defines`, and values that are tokens. */
static void add_spec(struct given_code *code, const struct problem *problem) {
    AUTO_JSON json_t *nodes = json_array();
    spec_gather(problem->document, "prelude", nodes);
    spec_gather(problem->document, "flags", nodes);
    spec_gather(problem->document, "defines", nodes);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        json_t *node = json_array_get(nodes, i), *value;
        const char *name;
        json_object_foreach (node, name, value)
            json_array_append(nodes, value);
        if (!json_is_string(node))
            continue;
        AUTO_FREE char *text = xstrdup(json_string_value(node));
        for (char *quote = text; (quote = strpbrk(quote, "\"'"));)
            *quote = ' ';
        add_text(code, text);
    }
    for (size_t i = 0; i < problem->param_count; i++)
        for (size_t k = 0; k < problem->params[i].total; k++)
            add_text(code, problem->params[i].texts[k]);
}

/* Whether `##` could make the name from the code's words, and digits that a macro counts. */
static bool can_paste(const struct given_code *code, const char *name) {
    size_t length = strlen(name);
    AUTO_FREE bool *reached = xcalloc(length + 1, sizeof *reached);
    reached[0] = code->pastes;
    for (size_t from = 0; from < length; from++) {
        reached[from + 1] |= reached[from] && isdigit((unsigned char)name[from]);
        for (size_t to = from + 1; reached[from] && to <= length; to++)
            reached[to] |= map_get(&code->index, name + from, to - from, NULL);
    }
    return reached[length];
}

static bool has_capital(const char *name) {
    while (*name && !isupper((unsigned char)*name))
        name++;
    return *name;
}

/* The name in the code that may have been meant. A short one is an edit away from too many. */
static const char *find_meant(const struct given_code *code, const struct problem *problem,
                              const char *name, bool only_defaulted) {
    struct nearest nearest = {.typed = name};
    for (size_t i = 0; i < code->words.count; i++) {
        const char *word = code->words.items[i];
        bool is_defaulted = map_get_text(&code->defaulted, word, NULL);
        bool is_alike = has_capital(word) == has_capital(name) && strlen(name) > 2;
        if ((is_defaulted || (is_alike && !only_defaulted)) &&
            problem_find_param(problem, word, -1) < 0 && (name[1] || strcasecmp(name, word) == 0))
            nearest_offer(&nearest, word);
    }
    return nearest.best;
}

/* False, with the error, if the parameter is of no use. One with a single value misleads nobody,
 * unless it was meant to replace a default of the source. */
static bool check_param(const struct given_code *code, const struct problem *problem,
                        const struct param *param, struct error *err) {
    const char *name = param->name;
    bool in_code = map_get_text(&code->index, name, NULL);
    if (param->use != USE_LAUNCH && (in_code || is_systems_macro(name) || can_paste(code, name)))
        return true;
    const char *defaulted = find_meant(code, problem, name, true);
    if (param->total == 1 && !defaulted && !map_get_text(&code->defaulted, name, NULL))
        return true;
    if (in_code) {
        error_set(err, ERROR_SPEC,
                  "params.%s: the spec does not use it, and `as: launch` keeps it from the source",
                  name);
        return error_hint(err, "remove `as: launch`, or use '%s' in `block`, `grid` or `args`",
                          name);
    }
    error_set(err, ERROR_SPEC,
              "params.%s: neither the source nor the spec uses it, so it would change nothing",
              name);
    const char *meant = defaulted ? defaulted : find_meant(code, problem, name, false);
    if (meant)
        return error_hint(err, "did you mean '%s'?", meant);
    return error_hint(err, "use '%s' in the source or in a key such as `block`, or remove it",
                      name);
}

/* The host's headers that may use any name: those of #include lines, and those that flags force. */
static bool list_hosts_headers(const struct sources *sources, const struct problem *problem,
                               json_t *headers) {
    for (size_t i = 0; i < sources->external.count; i++)
        if (!is_systems_header(sources->external.items[i]))
            json_array_append_new(headers, json_text(sources->external.items[i]));
    AUTO_JSON json_t *flags = json_array();
    spec_gather(problem->document, "flags", flags);
    return json_array_size(headers) || spec_find_text(flags, "-include") ||
           spec_find_text(flags, "-imacros");
}

static const json_t *node_of(const struct problem *problem, const struct param *param) {
    const json_t *holder = problem->document;
    if (param->variant >= 0)
        holder = json_object_get(json_object_get(holder, "variants"),
                                 problem->params[0].texts[param->variant]);
    return json_object_get(json_object_get(holder, "params"), param->name);
}

bool param_use_check(const struct sources *sources, const struct problem *problem,
                     const struct origins *origins, struct strings *notices, struct error *err) {
    __attribute__((cleanup(code_release))) struct given_code code = {0};
    AUTO_JSON json_t *for_host = json_object();
    for (size_t i = 0; i < problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        if (param->use == USE_VARIANT || param->use == USE_TEMPLATE ||
            (problem->parts->params_read | problem->verify.per) >> i & 1 ||
            (param->use != USE_LAUNCH && sources_mention(sources, param->name)))
            continue;
        if (!code.words.count) {
            for (size_t k = 0; k < sources->count; k++)
                add_text(&code, sources->items[k].text);
            add_spec(&code, problem);
        }
        struct error cause = {0};
        bool is_given = param->use != USE_LAUNCH;
        if ((is_given && code.computes_include) || check_param(&code, problem, param, &cause))
            continue;
        AUTO_JSON json_t *headers = json_array();
        bool host_may_use = is_given && list_hosts_headers(sources, problem, headers);
        if (host_may_use) {
            json_object_set_new(for_host, param->name,
                                json_pack("{so so sO}", "message", json_text(cause.message), "hint",
                                          json_text(cause.hint), "headers", headers));
            continue;
        }
        origins_put_place(origins, problem->document, node_of(problem, param), &cause);
        if (!notices) {
            *err = cause;
            return false;
        }
        strings_add(notices, cause.message);
    }
    if (!notices && json_object_size(for_host))
        json_object_set(problem->document, "unused", for_host);
    return true;
}
