/* `verify`: the reference, and how closely a config must match it. */
#include "model/problem/problem_reader.h"

#include <math.h>
#include <string.h>

static bool read_amount(struct spec_reader *reader, const json_t *verify, const char *key,
                        double *amount) {
    const json_t *node = reader_get(verify, key);
    const char *text = NULL;
    struct value value;
    if (!node)
        return true;
    struct expr_scope constants = reader_constant_scope(reader);
    const struct expr *expr = NULL;
    if (!reader_text(reader, node, &text) || !expr_parse(text, &constants, &expr, reader->err) ||
        !expr_eval(expr, NULL, &value, reader->err))
        return reader_wrap(reader, node, "%s", key);
    *amount = value_as_real(value);
    return (*amount >= 0 && *amount < 0x1p63) ||
           reader_fail(reader, node, "%s: expected a number that is 0 or more, not '%s'", key,
                       text);
}

static bool read_tolerances(struct spec_reader *reader, const json_t *verify) {
    struct verify_rules *rules = &reader->problem->verify;
    double mismatches = 0;
    if (!read_amount(reader, verify, "rtol", &rules->rtol) ||
        !read_amount(reader, verify, "atol", &rules->atol) ||
        !read_amount(reader, verify, "mismatches", &mismatches))
        return false;
    rules->mismatches = (int64_t)mismatches;
    return mismatches == floor(mismatches) ||
           reader_fail(reader, reader_get(verify, "mismatches"),
                       "mismatches: expected a count of elements, not %g", mismatches);
}

static bool read_per(struct scope *scope, const json_t *node) {
    struct spec_reader *reader = scope->reader;
    struct items names;
    if (!reader_list(reader, node, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        size_t param = 0;
        if (!reader_param(reader, names.items[i].text, scope->variant_index, &param))
            return reader_blame(reader, names.items[i].node);
        reader->problem->verify.per |= UINT64_C(1) << param;
    }
    return true;
}

static bool read_waivers(struct spec_reader *reader, const json_t *node) {
    struct items names;
    if (!reader_list(reader, node, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        size_t index = 0;
        if (!reader_choice(reader, "check", names.items[i].text, audit_check_names + 1, &index))
            return reader_blame(reader, names.items[i].node);
        reader->problem->verify.waived |= AUDIT_BIT(index + 1);
    }
    return true;
}

static bool read_trust(struct spec_reader *reader, const json_t *verify) {
    static const char *const trusted[] = {"default", "reference", NULL};
    const char *choice = NULL;
    reader->problem->verify.trusts_reference = reader_get(verify, "trust") != NULL;
    return read_choice(reader, verify, "trust", trusted, &choice);
}

static bool set_comparison(struct scope *scope, struct parsed_buffer *output,
                           enum comparison comparison) {
    if (output->comparison != COMPARE_VALUES && output->comparison != comparison)
        return reader_fail(scope->reader, NULL, "'%s' is under both '%s' and '%s'", output->name,
                           comparison_names[output->comparison], comparison_names[comparison]);
    output->comparison = comparison;
    return true;
}

typedef bool output_reader(struct scope *scope, const char *text, struct parsed_buffer *output);

static bool read_reduction(struct scope *scope, const char *text, struct parsed_buffer *output) {
    static const char *const reductions[] = {"sum", NULL};
    size_t index = 0;
    return reader_choice(scope->reader, "reduction", text, reductions, &index) &&
           set_comparison(scope, output, COMPARE_SUM);
}

static bool read_tie_scores(struct scope *scope, const char *text, struct parsed_buffer *output) {
    if (!scope_buffer(scope, text, &output->tie_scores))
        return false;
    const struct parsed_buffer *scores = &scope->variant->buffers[output->tie_scores];
    if (scores == output || scores->role == ROLE_OUT || scores->role == ROLE_SCRATCH) {
        reader_fail(scope->reader, NULL, "'%s' is not an input that '%s' could point into", text,
                    output->name);
        return reader_hint(scope->reader, "write 'ties: {INDEXES: SCORES}', where the kernel reads "
                                          "SCORES and writes INDEXES");
    }
    if (!output->type.variable && scalar_is_real(output->type.fixed.scalar))
        return reader_fail(scope->reader, NULL,
                           "'%s' is not of an integer type, so it holds no indexes", output->name);
    return set_comparison(scope, output, COMPARE_TIES);
}

static bool read_expected_fill(struct scope *scope, const char *text,
                               struct parsed_buffer *output) {
    if (output->expected)
        return reader_fail(scope->reader, NULL, "it is under both 'files' and 'values'");
    if (output->comparison == COMPARE_NOTHING)
        return reader_fail(scope->reader, NULL, "it is also under 'ignore'");
    return read_fill(scope, text, &output->expected);
}

static bool read_expected_file(struct scope *scope, const char *text,
                               struct parsed_buffer *output) {
    bool is_call = phrase_call(scope->reader->arena, text, "file");
    const char *quote = strchr(text, '"') ? "'" : "\"";
    const char *call =
        arena_adopt(scope->reader->arena, xprintf("file(%s%s%s)", quote, text, quote));
    return read_expected_fill(scope, is_call ? text : call, output);
}

static bool find_output(struct scope *scope, const char *name, struct parsed_buffer **out) {
    size_t index = 0;
    if (!scope_buffer(scope, name, &index))
        return false;
    *out = &scope->variant->buffers[index];
    if ((*out)->role == ROLE_OUT || (*out)->role == ROLE_INOUT)
        return true;
    reader_fail(scope->reader, NULL, "'%s' is not an output", name);
    return reader_hint(scope->reader, "only 'out' and 'inout' buffers are compared");
}

/* A mapping from outputs to a text for each. */
static bool read_outputs(struct scope *scope, const json_t *verify, const char *key,
                         output_reader *read) {
    struct spec_reader *reader = scope->reader;
    const json_t *outputs = reader_get(verify, key), *node;
    if (!reader_mapping(reader, outputs, NULL))
        return reader_wrap(reader, outputs, "%s", key);
    if (outputs && !json_object_size(outputs))
        return reader_fail(reader, outputs, "%s: it names no buffer", key);
    const char *name, *text = NULL;
    reader_foreach(outputs, name, node) {
        struct parsed_buffer *output = NULL;
        if (!find_output(scope, name, &output) || !reader_text(reader, node, &text) ||
            !read(scope, text, output))
            return reader_wrap(reader, node, "%s.%s", key, name) || reader_blame(reader, outputs);
    }
    return true;
}

/* A list of outputs, under the comparison's name. */
static bool read_compared(struct scope *scope, const json_t *verify, enum comparison comparison) {
    struct spec_reader *reader = scope->reader;
    const char *key = comparison_names[comparison];
    const json_t *node = reader_get(verify, key);
    struct items names;
    if (!reader_list(reader, node, &names))
        return reader_wrap(reader, node, "%s", key);
    for (size_t i = 0; i < names.count; i++) {
        struct parsed_buffer *output = NULL;
        if (!find_output(scope, names.items[i].text, &output) ||
            !set_comparison(scope, output, comparison))
            return reader_wrap(reader, names.items[i].node, "%s", key);
    }
    return true;
}

static bool read_kind(struct spec_reader *reader, const json_t *verify) {
    static const char *const keys_of_calls[] = {"source", "defines", "args",  "block",
                                                "grid",   "cluster", "shared"};
    bool kernel = reader_get(verify, "kernel") || reader_get(verify, "steps");
    bool host = reader_get(verify, "host");
    bool files = reader_get(verify, "files") || reader_get(verify, "values");
    if (kernel + host + files > 1) {
        reader_fail(reader, verify, "it names more than one reference");
        return reader_hint(reader, "keep one of 'kernel', 'host' and 'files'");
    }
    for (size_t i = 0; !kernel && !host && i < ARRAY_LEN(keys_of_calls); i++) {
        const json_t *node = reader_get(verify, keys_of_calls[i]);
        if (!node)
            continue;
        reader_fail(reader, node, "'%s' is given, but no function to call", keys_of_calls[i]);
        return reader_hint(reader, "name the reference: 'kernel: NAME' or 'host: NAME'");
    }
    reader->problem->verify.kind = kernel  ? REFERENCE_KERNEL
                                   : host  ? REFERENCE_HOST
                                   : files ? REFERENCE_FILES
                                           : REFERENCE_DEFAULT;
    return true;
}

static bool read_word(struct spec_reader *reader, const json_t *verify) {
    const char *word = NULL;
    if (!reader_text(reader, verify, &word))
        return false;
    bool off = text_equal(word, "off") || text_equal(word, "false");
    reader->problem->verify.kind = off ? REFERENCE_OFF : REFERENCE_DEFAULT;
    if (off || text_equal(word, "default"))
        return true;
    reader_fail(reader, verify, "expected 'off', 'default' or a mapping, not '%s'", word);
    return reader_hint(reader, "to compare with a kernel, write 'verify: {kernel: %s}'", word);
}

bool read_verify(struct scope *scope) {
    static const char *const keys[] = {
        "kernel",     "host",  "files",   "values", "steps",     "source", "defines", "args",
        "block",      "grid",  "cluster", "shared", "rtol",      "atol",   "per",     "reduce",
        "mismatches", "waive", "trust",   "ignore", "unordered", "random", "ties",    NULL};
    struct spec_reader *reader = scope->reader;
    struct verify_rules *rules = &reader->problem->verify;
    const json_t *verify = reader_get(scope->layers[LAYER_SPEC], "verify");
    const json_t *per = reader_get(verify, "per"), *waive = reader_get(verify, "waive");
    rules->rtol = rules->atol = NAN;
    if (!verify) {
        /* Without buffers there is nothing to compare, and the result must not claim otherwise. */
        rules->kind = scope->variant->buffer_count ? REFERENCE_DEFAULT : REFERENCE_OFF;
        return true;
    }
    if (!json_is_object(verify))
        return read_word(reader, verify);
    if (!reader_mapping(reader, verify, keys) || !read_kind(reader, verify) ||
        !read_tolerances(reader, verify) ||
        !(read_per(scope, per) || reader_wrap(reader, per, "per")) ||
        !(read_waivers(reader, waive) || reader_wrap(reader, waive, "waive")) ||
        !read_trust(reader, verify) || !read_outputs(scope, verify, "reduce", read_reduction) ||
        !read_outputs(scope, verify, "ties", read_tie_scores) ||
        !read_compared(scope, verify, COMPARE_UNORDERED) ||
        !read_compared(scope, verify, COMPARE_RANDOM) ||
        !read_compared(scope, verify, COMPARE_NOTHING) ||
        !read_outputs(scope, verify, "files", read_expected_file) ||
        !read_outputs(scope, verify, "values", read_expected_fill))
        return false;
    bool is_called = rules->kind == REFERENCE_KERNEL || rules->kind == REFERENCE_HOST;
    return !is_called || read_reference_steps(scope, verify);
}
