#include "spec/t1/t1.h"

#include "base/fs.h"
#include "spec/bundle/source_text.h"
#include "spec/layer.h"
#include "spec/t1/t1_reader.h"

#include <string.h>

static const char *const axes[] = {"X", "Y", "Z"};

/* jansson says what is wrong with a file; YAML, of which JSON is a part, keeps lines and digits. */
static bool read_json(const char *path, struct origins *origins, json_t **out, struct error *err) {
    AUTO_BUF struct buf text = {0};
    if (!fs_read_text(path, MAX_SPEC_BYTES, &text, err) || !fs_refuse_nul(path, &text, err)) {
        err->kind = ERROR_SPEC;
        return false;
    }
    json_error_t problem;
    AUTO_JSON json_t *strict = json_loads(buf_text(&text), JSON_REJECT_DUPLICATES, &problem);
    if (!strict) {
        error_set(err, ERROR_SPEC, "%s:%d: not valid JSON: %s", path, problem.line, problem.text);
        return error_hint(
            err, "JSON has straight double quotes, no comments, and no comma before ] or }");
    }
    if (!json_object_get(strict, "KernelSpecification")) {
        error_set(err, ERROR_SPEC, "%s:1: not a T1 problem: it has no KernelSpecification", path);
        return error_hint(err, "a .json file must be a tuning problem in the T1 format");
    }
    /* In valid JSON a tab is only space, and an escape past U+FFFF is a pair that YAML refuses. */
    for (char *at = text.data; *at; at++) {
        if (*at == '\t')
            *at = ' ';
        else if (*at == '\\' && *++at == 'u' && strchr("dD", at[1]) && at[2] >= '8')
            at[1] = 'f';
    }
    SCOPED(yaml) *yaml = NULL;
    if (!yaml_read(buf_text(&text), path, 1, YAML_ANSIBLE, &yaml, err))
        return false;
    *out = origins_copy(origins, yaml->root, path, yaml);
    return true;
}

/* Kernel Tuner also looks one folder up. */
static bool find_source(const struct t1_reader *reader, const char *path) {
    const char *language, *file;
    if (!t1_need(reader, reader->kernel, "Language", &language) ||
        !t1_need(reader, reader->kernel, "KernelFile", &file))
        return false;
    if (strcasecmp(language, "CUDA") != 0 && strcasecmp(language, "C") != 0)
        return t1_fail(reader, json_object_get(reader->kernel, "Language"),
                       "tunectl tunes CUDA and C", "the Language '%s' is not supported", language);
    reader->t1->language = strcasecmp(language, "C") == 0 ? LANGUAGE_C : LANGUAGE_CUDA;
    AUTO_FREE char *folder = xstrndup(path, path_name(path) - path),
                   *above = xprintf("%s..", folder);
    AUTO_FREE char *beside = path_join(folder, file), *further = path_join(above, file);
    if (!fs_exists(beside) && !fs_exists(further))
        return t1_fail(reader, json_object_get(reader->kernel, "KernelFile"),
                       "its path is relative to the T1 file", "the KernelFile '%s' does not exist",
                       beside);
    reader->t1->source_path = fs_exists(beside) ? TAKE(beside) : TAKE(further);
    return true;
}

static char *block_size(struct t1_reader *reader, size_t axis) {
    const char *given = t1_text(json_object_get(reader->kernel, "LocalSize"), axes[axis]);
    AUTO_FREE char *usual = xprintf("block_size_%c", (int)('x' + axis));
    if (given)
        return t1_expression(reader, given);
    if (json_object_get(json_object_get(reader->t1->keys, "params"), usual))
        return TAKE(usual);
    return xstrdup(axis ? "1" : "256");
}

static char *grid_from_problem_size(struct t1_reader *reader, size_t axis, const char *block) {
    const json_t *sizes = json_object_get(reader->kernel, "ProblemSize");
    if (axis >= MAX(json_array_size(sizes), 1U))
        return xstrdup("1");
    AUTO_FREE char *field = xprintf("GridDiv%s", axes[axis]);
    const json_t *divisors = json_object_get(reader->kernel, field);
    AUTO_BUF struct buf grid = {0};
    buf_printf(&grid, "ceil(ProblemSize[%zu] / (", axis);
    for (size_t i = 0; i < json_array_size(divisors); i++) {
        const char *divisor = json_string_value(json_array_get(divisors, i));
        buf_printf(&grid, "%s(%s)", i ? " * " : "", divisor ? divisor : "");
    }
    const char *single = t1_text(reader->kernel, field);
    buf_printf(&grid, "%s))", json_array_size(divisors) ? "" : single ? single : block);
    return t1_expression(reader, buf_text(&grid));
}

static char *grid_size(struct t1_reader *reader, size_t axis, const char *block) {
    if (t1_is_kernel_tuners(reader))
        return grid_from_problem_size(reader, axis, block);
    const char *given = t1_text(json_object_get(reader->kernel, "GlobalSize"), axes[axis]);
    AUTO_FREE char *size = t1_expression(reader, given ? given : "1");
    bool counts_threads = text_equal(t1_text(reader->kernel, "GlobalSizeType"), "OpenCL");
    return counts_threads ? xprintf("cdiv(%s, %s)", size, block) : TAKE(size);
}

static bool check_launch_fields(const struct t1_reader *reader) {
    const json_t *global = json_object_get(reader->kernel, "GlobalSize");
    const json_t *local = json_object_get(reader->kernel, "LocalSize");
    const char *type = t1_text(reader->kernel, "GlobalSizeType");
    if (type && !text_equal(type, "CUDA") && !text_equal(type, "OpenCL"))
        return t1_fail(reader, json_object_get(reader->kernel, "GlobalSizeType"),
                       "use CUDA to count blocks, or OpenCL to count threads",
                       "the GlobalSizeType '%s' is not supported", type);
    if (t1_is_kernel_tuners(reader)) {
        if (global)
            t1_notice(reader, global, "GlobalSize is not used: the grid follows from ProblemSize");
        return !local || t1_check_fields(reader, local, "LocalSize", "X Y Z");
    }
    for (size_t axis = 0; axis < ARRAY_LEN(axes); axis++) {
        AUTO_FREE char *field = xprintf("GridDiv%s", axes[axis]);
        if (json_array_size(json_object_get(reader->kernel, field)))
            t1_notice(reader, json_object_get(reader->kernel, field),
                      "%s is not used without a ProblemSize", field);
    }
    return t1_check_fields(reader, global, "GlobalSize", "X Y Z") &&
           t1_check_fields(reader, local, "LocalSize", "X Y Z");
}

/* Kernel Tuner gives every kernel its launch sizes as macros. Each would cost a compile for every
 * value, so only those that the source uses are defined. */
static void define_if_used(const struct t1_reader *reader, const char *source, const char *prefix,
                           size_t axis, const char *value) {
    AUTO_FREE char *name = xprintf("%s_size_%c", prefix, (int)('x' + axis));
    if (t1_is_kernel_tuners(reader) &&
        !json_object_get(json_object_get(reader->t1->keys, "params"), name) &&
        source_text_mentions(source, name))
        t1_set(reader, "defines", name, json_text(value), reader->kernel);
}

static bool read_launch(struct t1_reader *reader) {
    AUTO_BUF struct buf source = {0};
    if (!source_text_read(reader->t1->source_path, &source, reader->err))
        return origins_blame(reader->origins, reader->root,
                             json_object_get(reader->kernel, "KernelFile"), reader->err);
    if (!check_launch_fields(reader))
        return false;
    json_t *block = json_array(), *grid = json_array();
    for (size_t axis = 0; axis < ARRAY_LEN(axes); axis++) {
        AUTO_FREE char *threads = block_size(reader, axis);
        AUTO_FREE char *blocks = grid_size(reader, axis, threads);
        json_array_append_new(block, json_text(threads));
        json_array_append_new(grid, json_text(blocks));
        define_if_used(reader, buf_text(&source), "block", axis, threads);
        define_if_used(reader, buf_text(&source), "grid", axis, blocks);
    }
    t1_set(reader, NULL, "block", block, json_object_get(reader->kernel, "LocalSize"));
    t1_set(reader, NULL, "grid", grid,
           json_object_get(reader->kernel,
                           t1_is_kernel_tuners(reader) ? "ProblemSize" : "GlobalSize"));
    const char *shared = t1_text(reader->kernel, "SharedMemory");
    AUTO_FREE char *bytes = t1_expression(reader, shared ? shared : "0");
    t1_set(reader, NULL, "shared", json_text(bytes),
           json_object_get(reader->kernel, "SharedMemory"));
    return true;
}

static bool read_flags(const struct t1_reader *reader) {
    const json_t *options;
    if (!t1_list(reader, reader->kernel, "CompilerOptions", &options))
        return false;
    AUTO_JSON json_t *flags = json_array();
    for (size_t i = 0; i < json_array_size(options); i++)
        if (!text_equal(json_string_value(json_array_get(options, i)), ""))
            json_array_append(flags, json_array_get(options, i));
    if (json_array_size(flags))
        t1_set(reader, NULL, "flags", TAKE(flags), options);
    return true;
}

static bool read_budget(const struct t1_reader *reader, const json_t *budget) {
    const char *type, *value;
    if (!t1_check_fields(reader, budget, "a Budget", "Type BudgetValue") ||
        !t1_need(reader, budget, "Type", &type) || !t1_need(reader, budget, "BudgetValue", &value))
        return false;
    double amount;
    if (!text_to_real(value, &amount) || amount <= 0 || amount > INT32_MAX)
        return t1_fail(reader, budget, "give a number above 0", "cannot use the BudgetValue '%s'",
                       value);
    if (text_equal(type, "TuningDuration"))
        reader->t1->search.budget_seconds = amount;
    else if (text_equal(type, "ConfigurationCount"))
        reader->t1->search.trials = MAX((int64_t)amount, 1);
    else
        t1_notice(reader, budget, "a Budget of Type '%s' is not used; pass --trials or --budget",
                  type);
    return true;
}

static bool read_search(const struct t1_reader *reader) {
    const json_t *search = json_object_get(reader->root, "Search"), *budgets;
    const char *name = json_get_text(search, "Name", "");
    if (text_equal(name, "Deterministic") || text_equal(name, "brute_force"))
        reader->t1->search.strategy = "exhaustive";
    else if (text_equal(name, "Random") || text_equal(name, "random_sample"))
        reader->t1->search.strategy = "random";
    else if (search)
        t1_notice(reader, search,
                  "the Search '%s' is not used; --strategy chooses among tunectl's own", name);
    if (json_array_size(json_object_get(search, "Attributes")))
        t1_notice(reader, json_object_get(search, "Attributes"),
                  "the Attributes of Search are not used");
    if (!t1_list(reader, reader->root, "Budget", &budgets))
        return false;
    for (size_t i = 0; i < json_array_size(budgets); i++)
        if (!read_budget(reader, json_array_get(budgets, i)))
            return false;
    return true;
}

/* Names, in one notice, the fields of `object` that ask for something and are not among `used`. */
static void name_unused(const struct t1_reader *reader, const json_t *object, const char *used,
                        const char *remedy) {
    AUTO_STRINGS struct strings unused = {0};
    const char *field;
    json_t *value;
    json_object_foreach ((json_t *)object, field, value) {
        if (!text_is_any(field, used) && !json_is_null(value) &&
            !text_equal(json_string_value(value), "false"))
            strings_add(&unused, field);
    }
    AUTO_FREE char *names = strings_join(&unused, ", ");
    if (unused.count)
        t1_notice(reader, json_object_get(object, unused.items[0]), "%s %s not used%s", names,
                  unused.count > 1 ? "are" : "is", remedy);
}

#define KERNEL_FIELDS                                                                              \
    "Language KernelName KernelFile BenchmarkName CompilerOptions GlobalSize GlobalSizeType "      \
    "LocalSize ProblemSize GridDivX GridDivY GridDivZ SharedMemory Arguments ReferenceArguments"

static bool check_expansion(const struct t1_reader *reader) {
    return reader->expanded_bytes <= MAX_SPEC_BYTES ||
           t1_fail(reader, reader->root, "write numbers in place of ProblemSize, max() and min()",
                   "written out, its expressions are larger than the limit of %s",
                   text_of_bytes(MAX_SPEC_BYTES).text);
}

static bool read_problem(struct t1_reader *reader, const char *path) {
    const char *name;
    if (!t1_check_fields(reader, reader->kernel, "KernelSpecification",
                         KERNEL_FIELDS " Device Profiling SimulationInput Stream Misc") ||
        !find_source(reader, path) || !t1_need(reader, reader->kernel, "KernelName", &name))
        return false;
    t1_set(reader, NULL, "kernel", json_text(name), json_object_get(reader->kernel, "KernelName"));
    name_unused(reader, reader->root,
                "General ConfigurationSpace KernelSpecification BenchmarkConfig Search Budget", "");
    name_unused(reader, json_object_get(reader->root, "General"), "FormatVersion BenchmarkName",
                ": results go to the cache, and `tunectl export` writes files");
    name_unused(reader, reader->kernel, KERNEL_FIELDS, "");
    json_t *value;
    json_object_foreach (json_object_get(reader->root, "BenchmarkConfig"), name, value)
        t1_set(reader, "let", name, json_incref(value), value);
    return t1_read_space(reader) && read_flags(reader) &&
           (reader->t1->language != LANGUAGE_CUDA || read_launch(reader)) &&
           t1_read_arguments(reader) && read_search(reader) && check_expansion(reader);
}

bool t1_read(const char *path, struct origins *origins, struct strings *notices, struct t1 *out,
             struct error *err) {
    AUTO_JSON json_t *root = NULL;
    if (!read_json(path, origins, &root, err))
        return false;
    struct t1 t1 = {.keys = origins_inherit(origins, json_object(), root)};
    struct t1_reader reader = {.root = root,
                               .kernel = json_object_get(root, "KernelSpecification"),
                               .t1 = &t1,
                               .origins = origins,
                               .notices = notices,
                               .err = err};
    bool ok = read_problem(&reader, path);
    strings_release(&reader.sizing);
    if (ok) {
        *out = t1;
    } else {
        json_decref(t1.keys);
        free(t1.source_path);
    }
    return ok;
}
