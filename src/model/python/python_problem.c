#include "model/python/python_problem.h"

#include "base/text.h"
#include "model/problem/identity.h"
#include "model/problem/variant.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { PYTHON_IDENTITY_VERSION = 1, MAX_KEY_VALUES = 256 };
#define ABSENT "" /* the value of a parameter that a config does not have */

void python_squeeze(struct buf *into, const char *source) {
    for (const char *at = source; *at; at++) {
        if (*at == '#')
            at += strcspn(at, "\n") - 1;
        else if (!isspace((unsigned char)*at))
            buf_putc(into, *at);
    }
}

static bool find_value(const struct problem *problem, size_t column, const json_t *json,
                       bool may_add, uint16_t *out) {
    struct param *param = &problem->params[column];
    struct value value = value_of_token(ABSENT);
    if (json && !json_is_null(json) && !value_from_json(json, &value))
        return false;
    for (*out = 0; *out < param->count; ++*out)
        if (param->values[*out].kind == value.kind && value_equal(param->values[*out], value))
            return true;
    if (!may_add || param->count == MAX_PARAM_VALUES)
        return false;
    struct buf text = {0};
    value_format(&text, value);
    const char *kept = arena_adopt(&problem->parts->arena, buf_take(&text));
    *APPEND(param->values, param->count) = value.kind == VALUE_TOKEN ? value_of_token(kept) : value;
    *APPEND(param->texts, param->total) = kept;
    return true;
}

static bool read_config(const struct problem *problem, const json_t *json, bool exact,
                        struct config *out) {
    (void)exact; /* only the framework writes them */
    struct config config = {0};
    size_t named = 0;
    for (size_t i = 0; i < problem->param_count; i++) {
        const json_t *value = json_object_get(json, problem->params[i].name);
        named += value != NULL;
        if (!find_value(problem, i, value, problem->kind->searches_itself, &config.index[i]))
            return false;
    }
    if (!json_is_object(json) || named != json_object_size(json))
        return false;
    *out = config;
    return true;
}

static bool read_table(struct problem *problem) {
    const json_t *columns = json_object_get(problem->document, "columns");
    const json_t *rows = json_object_get(problem->document, "rows");
    if (json_array_size(columns) > MAX_PARAMS || json_array_size(rows) > MAX_PYTHON_CONFIGS)
        return false;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name = json_string_value(json_array_get(columns, i));
        if (!name)
            return false;
        *APPEND(problem->params, problem->param_count) = (struct param){name, USE_CONSTEXPR, -1};
    }
    problem->rows.width = problem->param_count;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        struct config config = {0};
        for (size_t j = 0; j < problem->param_count; j++)
            if (!find_value(problem, j, json_array_get(json_array_get(rows, i), j), true,
                            &config.index[j]))
                return false;
        config_table_add(&problem->rows, &config, NULL);
    }
    return problem->param_count && problem->rows.count;
}

static bool read_document(struct problem *problem, bool from_user, const json_t **culprit,
                          struct error *err) {
    (void)from_user, (void)culprit; /* nobody types these documents */
    const json_t *document = problem->document, *verify = json_object_get(document, "verify");
    problem->language = LANGUAGE_OTHER;
    problem->name = json_get_text(document, "kernel", "");
    problem->source = json_get_text(document, "source", NULL);
    problem->compiler = "auto";
    problem->framework = json_get_text(json_object_get(document, "toolchain"), "name", "");
    problem->objective = "time";
    problem->cold_l2 = true;
    problem->verify = (struct verify_rules){
        json_get_bool(verify, "off") ? REFERENCE_OFF : REFERENCE_DEFAULT,
        json_get_real(verify, "rtol", NAN), json_get_real(verify, "atol", NAN),
        .waived = audit_checks_from_json(json_object_get(verify, "waive")),
        .trusts_reference = json_get_bool(verify, "trust")};
    problem->parts->variant_count = 1;
    problem->parts->variants = ARENA_NEW(&problem->parts->arena, struct variant, 1);
    if (problem->kind->discovers_kernels) {
        problem->shapes = json_pack("[{}]");
        return problem->source || error_set(err, ERROR_SPEC, "a program needs a file");
    }
    json_t *shape = json_object_get(document, "shape");
    problem->shapes = json_pack("[O*]", shape);
    if (*problem->name && assignments_are_valid(shape) &&
        json_object_size(shape) <= MAX_KEY_VALUES && read_table(problem) &&
        json_is_object(json_object_get(document, "toolchain")))
        return true;
    return error_set(err, ERROR_KERNEL,
                     "the kernel '%s' is past the limit of %d configs, %d parameters or %d "
                     "values in its key, or is malformed",
                     problem->name, MAX_PYTHON_CONFIGS, MAX_PARAMS, MAX_KEY_VALUES);
}

static void release(struct problem *problem) {
    table_problem_release(problem);
    if (!problem->program_text)
        return;
    buf_release(&problem->program_text->squeezed);
    json_decref(problem->program_text->outlines);
    free(problem->program_text);
}

static json_t *pick(const struct problem *problem, const char *const *keys) {
    json_t *picked = json_object();
    for (; *keys; keys++)
        json_set_shared(picked, *keys, json_object_get(problem->document, *keys));
    return picked;
}

static json_t *identify(const struct problem *problem) {
    static const char *const of_kernel[] = {"language", "kernel", "text", "code", NULL};
    static const char *const of_program[] = {"language", "kernel", "files", "argv", "only", NULL};
    json_t *identity = pick(problem, problem->kind->discovers_kernels ? of_program : of_kernel);
    json_set_int(identity, "version", PYTHON_IDENTITY_VERSION);
    json_set_int(identity, "timing_version", TIMING_VERSION);
    return identity;
}

static struct digest digest_space(const struct problem *problem) {
    AUTO_JSON json_t *space = pick(problem, (const char *const[]){"columns", "rows", "open", NULL});
    return json_digest(space);
}

static struct digest digest_verdict(const struct point *default_point) {
    AUTO_JSON json_t *verdict = pick(default_point->problem, (const char *const[]){"verify", NULL});
    return json_digest(verdict);
}

#define PYTHON_KIND                                                                                \
    .builds_itself = true, .executor = EXECUTOR_PROCESS, .read = read_document,                    \
    .release = release, .identity = identify, .space = digest_space, .verdict = digest_verdict,    \
    .config_to_json = table_config_to_json, .config_from_json = read_config

const struct kind program_kind = {PYTHON_KIND, .discovers_kernels = true, .searches_itself = true};
static const struct kind listed_kind = {PYTHON_KIND, .is_discovered = true};
static const struct kind open_kind = {PYTHON_KIND, .is_discovered = true, .searches_itself = true};

const struct kind *program_kind_of(const json_t *document) {
    if (!text_equal(json_get_text(document, "language", ""), "python"))
        return NULL;
    if (!json_object_get(document, "rows") && !json_object_get(document, "code"))
        return &program_kind;
    return json_get_bool(document, "open") ? &open_kind : &listed_kind;
}

json_t *python_listed(const struct problem *problem) {
    struct buf listed = {0};
    for (size_t i = 0; i < problem->rows.count; i++) {
        struct config row = config_table_get(&problem->rows, i);
        AUTO_JSON json_t *config = table_config_to_json(problem, &row);
        buf_printf(&listed, "%.8s ", json_digest(config).hex);
    }
    return json_take_text(&listed);
}

bool python_is_listed(const char *listed, const json_t *config) {
    AUTO_FREE char *word = xprintf("%.8s ", json_digest(config).hex);
    return strstr(listed, word);
}

struct digest python_records_id(const char *hash, const json_t *toolchain, const json_t *shape) {
    AUTO_JSON json_t *parts = json_pack("[o O O]", json_text(hash), toolchain, shape);
    return json_digest(parts);
}
