#include "compile/worker/unit_build.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/dependencies.h"
#include "compile/toolchain/diagnostics.h"
#include "compile/toolchain/processor.h"
#include "compile/worker/source_set.h"
#include "csource/header_walk.h"
#include "protocol/build_failure.h"

#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

static bool is_named(const json_t *compiler, const char *name) {
    return text_equal(json_get_text(compiler, "name", ""), name);
}

enum dialect unit_build_dialect(const struct unit_builder *builder, const json_t *recipe) {
    const json_t *compiler = json_object_get(builder->job, "compiler");
    if (!is_named(compiler, "cc"))
        return is_named(compiler, "nvrtc") ? DIALECT_NVRTC : DIALECT_NVCC;
    bool is_c = !json_get_text(builder->job, "arch", NULL) ||
                text_ends(json_get_text(recipe, "source", ""), ".c");
    return is_c ? DIALECT_C : DIALECT_HOST_CXX;
}

void unit_build_survey(const struct unit_builder *builder, const json_t *recipe,
                       struct include_survey *survey) {
    AUTO_STRINGS struct strings dirs = {0};
    if (unit_build_dialect(builder, recipe) == DIALECT_NVRTC)
        strings_add(&dirs, builder->setup->std_dir);
    strings_add_json(&dirs, json_object_get(json_object_get(builder->job, "compiler"), "include"));
    include_survey_take(survey, recipe, &dirs);
}

struct compilation unit_build_compilation(const struct unit_builder *builder, const json_t *recipe,
                                          const char *tree) {
    const json_t *target = json_object_get(recipe, "target");
    const char *arch = json_get_text(builder->job, "arch", NULL);
    return (struct compilation){.compiler = json_object_get(builder->job, "compiler"),
                                .recipe = recipe,
                                .arch = json_get_text(target, "source", arch),
                                .code_arch = json_get_text(target, "code", arch),
                                .tree = tree,
                                .scratch = builder->setup->scratch,
                                .std_dir = builder->setup->std_dir,
                                .limit_s = builder->setup->limit_s};
}

static double processor_ms(void) {
    double total_ms = 0;
    static const int whose[] = {RUSAGE_SELF, RUSAGE_CHILDREN};
    for (size_t i = 0; i < ARRAY_LEN(whose); i++) {
        struct rusage usage;
        getrusage(whose[i], &usage);
        total_ms += (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
                    (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
    }
    return total_ms;
}

/* The limit is on processor time, so that a busy host does not turn into a failed config. */
static void limit_processor_time(double limit_s) {
    struct timeval limit = {(time_t)limit_s, (suseconds_t)(fmod(limit_s, 1) * 1e6)};
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = limit}, NULL);
}

enum trial_status unit_build_compile(struct compilation *compilation, double *cpu_ms) {
    struct error err;
    if (chdir(compilation->tree) < 0) {
        error_format_errno(&err, "cannot enter the folder of the sources");
        return compilation_fault(compilation, &err);
    }
    double started_ms = processor_ms();
    dependencies_begin();
    limit_processor_time(compilation->limit_s);
    enum trial_status status =
        json_get_bool(compilation->recipe, "host") ? host_compile(compilation)
        : is_named(compilation->compiler, "nvcc")  ? nvcc_compile(compilation)
                                                   : nvrtc_compile(compilation);
    limit_processor_time(0);
    dependencies_end(compilation);
    *cpu_ms += processor_ms() - started_ms;
    return status;
}

static json_t *describe_entry(const struct compilation *compilation, const json_t *recipe,
                              const char *symbol) {
    if (json_get_bool(recipe, "host"))
        return host_describe(&compilation->object, symbol);
    return cubin_describe(&compilation->cubin, symbol, json_object_get(recipe, "constants"));
}

json_t *unit_build_describe(const struct compilation *compilation, const json_t *recipe,
                            size_t first) {
    AUTO_JSON json_t *entries = json_array();
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(recipe, "entries"), i, name) {
        const struct strings *symbols = &compilation->symbols;
        const char *symbol = first + i < symbols->count ? symbols->items[first + i] : "";
        if (json_array_append_new(entries, describe_entry(compilation, recipe, symbol)) == 0)
            continue;
        AUTO_FREE char *message =
            xprintf("%s: the compiler made no machine code for '%s'",
                    json_get_text(recipe, "source", ""), json_string_value(name));
        return outcome_of_failure(TRIAL_COMPILE_ERROR, message,
                                  "`kernel` must name one __global__ function that the file "
                                  "defines, and `flags` must not ask for -dlto or -rdc");
    }
    return json_pack("{ss sO}", "status", trial_status_name(TRIAL_OK), "entries", entries);
}

json_t *unit_build_keep(const struct unit_builder *builder, const struct compilation *compilation,
                        char **name) {
    const char *suffix = json_get_bool(compilation->recipe, "host") ? ".so" : ".cubin";
    struct error err;
    if (build_store_add_object(builder->setup->store, &compilation->object, suffix, name, &err))
        return NULL;
    return outcome_of_failure(TRIAL_HOST_FAULT, err.message, NULL);
}

static const char *hint_for(const struct compilation *compilation) {
    const char *log = buf_text(&compilation->log);
    if (compilation->unknown_arch)
        return "name an architecture that this toolkit knows, or use another toolkit";
    if (is_named(compilation->compiler, "nvrtc") &&
        (strstr(log, "JIT mode") || strstr(log, "cannot open source file")))
        return "NVRTC builds no host code and has few system headers; nvcc does, where it is "
               "installed and `compiler` is auto or nvcc";
    if (strstr(log, "undefined reference"))
        return "define it in the file or a header, or name its library in `flags`";
    return build_failure_remedy(build_failure_of(log));
}

static json_t *describe_failure(const struct compilation *compilation, enum trial_status status) {
    const json_t *compiler = compilation->compiler;
    AUTO_FREE char *message =
        compilation->unknown_arch
            ? xprintf("%s %s cannot build for %s", json_get_text(compiler, "name", ""),
                      json_get_text(compiler, "version", ""), compilation->arch)
            : diagnostics_message(buf_text(&compilation->log));
    json_t *outcome = outcome_of_failure(status, message, hint_for(compilation));
    json_set_bool(outcome, "unknown_arch", compilation->unknown_arch);
    return outcome;
}

static enum trial_status survey_processor(const struct unit_builder *builder,
                                          struct compilation *compilation) {
    AUTO_SOURCE_SET struct source_set sources = {0};
    struct error err;
    strings_add_json(&sources.paths, json_object_get(builder->job, "files"));
    if (!source_set_read(&sources, compilation->tree, &err))
        return compilation_fault(compilation, &err);
    if (chdir(compilation->tree) < 0) {
        error_format_errno(&err, "cannot enter the folder of the sources");
        return compilation_fault(compilation, &err);
    }
    strings_add(&sources.texts, compilation->text);
    AUTO_FREE char *text = strings_join(&sources.texts, "\n");
    return processor_survey(compilation, text);
}

/* Gives the outcome, and whether a failure started within a system header. */
static json_t *build(const struct unit_builder *builder, const json_t *recipe, const char *tree,
                     const struct include_survey *survey, bool *in_system_header) {
    AUTO_FREE char *path = path_join(tree, json_get_text(recipe, "source", ""));
    AUTO_BUF struct buf source = {0}, unit = {0};
    struct error err;
    if (!fs_read(path, MAX_SOURCE_BYTES, &source, &err))
        return outcome_of_failure(TRIAL_HOST_FAULT, err.message, NULL);
    unit_write_head(&unit, unit_build_dialect(builder, recipe), recipe, survey);
    unit_write_body(&unit, unit_build_dialect(builder, recipe), recipe, buf_text(&source));
    AUTO_COMPILATION struct compilation compilation = unit_build_compilation(builder, recipe, tree);
    compilation.text = unit.data;
    strings_add_json(&compilation.entries, json_object_get(recipe, "entries"));
    double cpu_ms = 0;
    enum trial_status status = json_get_bool(recipe, "survey")
                                   ? survey_processor(builder, &compilation)
                                   : unit_build_compile(&compilation, &cpu_ms);
    if (compilation.findings)
        return json_pack("{ss sO}", "status", trial_status_name(status), "findings",
                         compilation.findings);
    *in_system_header =
        status == TRIAL_COMPILE_ERROR && diagnostics_start_in_host_file(buf_text(&compilation.log));
    AUTO_JSON json_t *outcome = status == TRIAL_OK ? unit_build_describe(&compilation, recipe, 0)
                                                   : describe_failure(&compilation, status);
    json_set_real(outcome, "compile_ms", cpu_ms);
    json_set_shared(outcome, "read", compilation.read);
    if (outcome_status(outcome) != TRIAL_OK)
        return TAKE(outcome);
    AUTO_FREE char *object = NULL;
    json_t *fault = unit_build_keep(builder, &compilation, &object);
    json_set_text(outcome, "object", object);
    return fault ? fault : TAKE(outcome);
}

static bool write_host_tree(const struct unit_builder *builder, const char *dir,
                            struct error *err) {
    AUTO_SOURCE_SET struct source_set sources = {0};
    strings_add_json(&sources.paths, json_object_get(builder->job, "files"));
    if (!source_set_read(&sources, json_get_text(builder->job, "tree", ""), err))
        return false;
    source_set_keep_host_code(&sources);
    fs_remove_tree(dir);
    return source_set_write(&sources, dir, err);
}

/* A parameter named N or T breaks system headers that use the name for their own ends. The file's
 * author would define it below the #includes, so the second attempt does. */
json_t *unit_build_build_alone(const struct unit_builder *builder, const json_t *recipe) {
    const char *tree = json_get_text(builder->job, "tree", "");
    AUTO_FREE char *host_tree = path_join(builder->setup->scratch, "host");
    struct error err;
    if (unit_build_dialect(builder, recipe) == DIALECT_HOST_CXX) {
        if (!write_host_tree(builder, host_tree, &err))
            return outcome_of_failure(TRIAL_HOST_FAULT, err.message, NULL);
        tree = host_tree;
    }
    bool in_system_header = false;
    json_t *outcome = build(builder, recipe, tree, NULL, &in_system_header);
    if (!in_system_header)
        return outcome;
    json_decref(outcome);
    AUTO_INCLUDE_SURVEY struct include_survey survey = {0};
    unit_build_survey(builder, recipe, &survey);
    outcome = build(builder, recipe, tree, &survey, &in_system_header);
    json_set_bool(outcome, "headers_first", true);
    return outcome;
}
