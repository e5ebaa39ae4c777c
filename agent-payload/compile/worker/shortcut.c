#include "compile/worker/shortcut.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/diagnostics.h"
#include "compile/worker/source_set.h"
#include "csource/header_walk.h"
#include "protocol/host_files.h"

#include <string.h>
#include <unistd.h>

/* Sizes of all the system headers reached: those of mma.h, and of cooperative_groups.h. */
enum { WORTH_PRECOMPILING_BYTES = 200 << 10, HEAVY_BYTES = 3 << 20 };

struct shortcut {
    struct shortcut *next;
    struct digest id;
    bool usable, precompiles, is_warm;
    enum dialect dialect;
    char *tree;
    struct buf source;
    struct include_survey survey;
    json_t *read; /* by all its programs */
};

static bool has_precompiled_headers(const json_t *compiler) {
    return strverscmp(json_get_text(compiler, "version", ""), "12.8") >= 0;
}

static bool prepare(struct shortcut *shortcut, const struct unit_builder *builder,
                    const json_t *recipe) {
    AUTO_SOURCE_SET struct source_set sources = {0};
    AUTO_STRINGS struct strings kernels = {0};
    struct error ignored; /* a lone build will meet it again, and report it */
    strings_add_json(&sources.paths, json_object_get(builder->job, "files"));
    if (!source_set_read(&sources, json_get_text(builder->job, "tree", ""), &ignored))
        return false;
    recipe_kernel_names(recipe, &kernels);
    source_set_trim(&sources, &kernels);
    source_set_make_repeatable(&sources);
    if (!source_set_write(&sources, shortcut->tree, &ignored) || chdir(shortcut->tree) < 0 ||
        !fs_read(json_get_text(recipe, "source", ""), MAX_SOURCE_BYTES, &shortcut->source,
                 &ignored))
        return false;
    unit_build_survey(builder, recipe, &shortcut->survey);
    shortcut->dialect = unit_build_dialect(builder, recipe);
    shortcut->precompiles = shortcut->dialect == DIALECT_NVRTC &&
                            has_precompiled_headers(json_object_get(builder->job, "compiler")) &&
                            shortcut->survey.header_bytes >= WORTH_PRECOMPILING_BYTES;
    return include_survey_allows_hoisting(&shortcut->survey);
}

static bool shares_programs(const struct unit_builder *builder) {
    return json_get_int(builder->job, "way", WAY_ALONE) == WAY_SHARED;
}

struct shortcut *shortcut_find(const struct unit_builder *builder, const json_t *recipe) {
    static struct shortcut *prepared;
    AUTO_JSON json_t *identity =
        json_pack("[sOO]", recipe_family(recipe).hex, json_object_get(builder->job, "tree"),
                  json_object_get(builder->job, "compiler"));
    struct digest id = json_digest(identity);
    struct shortcut *shortcut = prepared;
    while (shortcut && !text_equal(shortcut->id.hex, id.hex))
        shortcut = shortcut->next;
    if (!shortcut) {
        shortcut = xmalloc(sizeof *shortcut);
        *shortcut = (struct shortcut){prepared, id};
        shortcut->tree = xprintf("%s/%.16s", builder->setup->scratch, id.hex);
        shortcut->usable = prepare(shortcut, builder, recipe);
        prepared = shortcut;
    }
    bool fits = shortcut->usable && !(shares_programs(builder) && shortcut->survey.counts);
    return fits ? shortcut : NULL;
}

bool shortcut_is_heavy(const struct shortcut *shortcut) {
    return shortcut->precompiles && shortcut->survey.header_bytes >= HEAVY_BYTES;
}

static void write_head(const struct shortcut *shortcut, const json_t *recipe, struct buf *unit) {
    unit_write_head(unit, shortcut->dialect, recipe, &shortcut->survey);
    if (shortcut->precompiles)
        buf_puts(unit, "#pragma nv_hdrstop\n");
}

bool shortcut_can_join(const struct shortcut *shortcut, const json_t *recipe, const json_t *other) {
    AUTO_BUF struct buf head = {0}, other_head = {0};
    write_head(shortcut, recipe, &head);
    write_head(shortcut, other, &other_head);
    return text_equal(head.data, other_head.data) &&
           json_equal(json_object_get(recipe, "flags"), json_object_get(other, "flags"));
}

static struct compilation compilation_for(const struct shortcut *shortcut,
                                          const struct unit_builder *builder,
                                          const json_t *recipe) {
    struct compilation compilation = unit_build_compilation(builder, recipe, shortcut->tree);
    compilation.precompile = shortcut->precompiles;
    return compilation;
}

double shortcut_time_fixed(struct shortcut *shortcut, const struct unit_builder *builder,
                           const json_t *recipe) {
    AUTO_BUF struct buf unit = {0};
    write_head(shortcut, recipe, &unit);
    buf_puts(&unit, "__global__ void tunectl_nothing() {}\n");
    AUTO_COMPILATION struct compilation compilation = compilation_for(shortcut, builder, recipe);
    compilation.text = unit.data;
    double cpu_ms = 0;
    unit_build_compile(&compilation, &cpu_ms);
    host_files_merge(&shortcut->read, compilation.read);
    return cpu_ms;
}

static void write_configs(const struct shortcut *shortcut, const json_t *recipes, bool shared,
                          struct buf *unit, struct strings *entries) {
    size_t i, k;
    json_t *recipe, *entry;
    const char *source = buf_text(&shortcut->source);
    json_array_foreach (recipes, i, recipe) {
        if (shared)
            unit_write_copy(unit, shortcut->dialect, recipe, source, &shortcut->survey, i);
        else
            unit_write_body(unit, shortcut->dialect, recipe, source);
        json_array_foreach (json_object_get(recipe, "entries"), k, entry) {
            const char *name = json_string_value(entry);
            strings_adopt(entries,
                          shared ? xprintf(UNIT_NAMESPACE "%zu::%s", i, name) : xstrdup(name));
        }
    }
}

/* The number that follows the namespace's stem. In a mangled name other digits may follow it, but
 * there the length of the whole stands before. */
static size_t copy_named_at(const char *text, const char *stem) {
    const char *digits = stem + strlen(UNIT_NAMESPACE);
    size_t count = strspn(digits, "0123456789");
    if (stem - text >= 2 && stem[-2] == '1' && stem[-1] > '3' && stem[-1] <= '9')
        count = MIN(count, (size_t)(stem[-1] - '3'));
    AUTO_FREE char *number = xstrndup(digits, count);
    return count ? strtoul(number, NULL, 10) : SIZE_MAX;
}

static void blame(const char *log, bool *blamed, size_t count) {
    AUTO_STRINGS struct strings errors = {0};
    diagnostics_errors(log, &errors);
    for (size_t i = 0; i < errors.count; i++) {
        const char *stem = strstr(errors.items[i], UNIT_NAMESPACE);
        size_t copy = stem ? copy_named_at(errors.items[i], stem) : SIZE_MAX;
        if (copy < count)
            blamed[copy] = true;
    }
}

static size_t code_bytes(const struct elf_file *cubin, const json_t *outcome) {
    size_t total = 0, i;
    json_t *entry;
    json_array_foreach (json_object_get(outcome, "entries"), i, entry)
        total += elf_section_named(cubin, ".text.", json_get_text(entry, "symbol", "")).length;
    return total;
}

/* Each config is charged by the size of its code, which follows its compile time well. */
static void share_time(const struct elf_file *cubin, json_t *outcomes, double cpu_ms) {
    size_t total_bytes = 1, i;
    json_t *outcome;
    json_array_foreach (outcomes, i, outcome)
        total_bytes += code_bytes(cubin, outcome);
    json_array_foreach (outcomes, i, outcome)
        json_set_real(outcome, "compile_ms",
                      cpu_ms * (double)code_bytes(cubin, outcome) / (double)total_bytes);
}

static json_t *describe_all(const struct unit_builder *builder,
                            const struct compilation *compilation, const json_t *recipes) {
    AUTO_FREE char *object = NULL;
    AUTO_JSON json_t *fault = unit_build_keep(builder, compilation, &object);
    AUTO_JSON json_t *outcomes = json_array();
    size_t first = 0, i;
    json_t *recipe;
    json_array_foreach (recipes, i, recipe) {
        json_t *outcome = unit_build_describe(compilation, recipe, first);
        json_array_append_new(outcomes, outcome);
        if (fault || outcome_status(outcome) != TRIAL_OK)
            return NULL;
        json_set_text(outcome, "object", object);
        json_set_shared(outcome, "read", compilation->read);
        json_set_shared(outcome, "way", json_object_get(builder->job, "way"));
        json_set_int(outcome, "copies", (int64_t)json_array_size(recipes));
        first += json_array_size(json_object_get(recipe, "entries"));
    }
    return TAKE(outcomes);
}

void shortcut_build(struct shortcut *shortcut, const struct unit_builder *builder,
                    const json_t *recipes, struct attempt *out) {
    const json_t *first = json_array_get(recipes, 0);
    /* Otherwise the first config would be charged for the headers, and mislead the schedule. */
    if (shortcut->precompiles && !shortcut->is_warm)
        shortcut_time_fixed(shortcut, builder, first);
    shortcut->is_warm = true;

    *out = (struct attempt){.blamed = xcalloc(json_array_size(recipes), sizeof(bool))};
    AUTO_COMPILATION struct compilation compilation = compilation_for(shortcut, builder, first);
    AUTO_BUF struct buf unit = {0};
    write_head(shortcut, first, &unit);
    write_configs(shortcut, recipes, shares_programs(builder), &unit, &compilation.entries);
    compilation.text = unit.data;
    double cpu_ms = 0;
    if (unit_build_compile(&compilation, &cpu_ms) != TRIAL_OK) {
        blame(buf_text(&compilation.log), out->blamed, json_array_size(recipes));
        return;
    }
    /* A header is opened only when it is precompiled, so earlier programs' count too. */
    host_files_merge(&shortcut->read, compilation.read);
    host_files_merge(&compilation.read, shortcut->read);
    out->unfit = shares_programs(builder) && cubin_has_own_data(&compilation.cubin, UNIT_NAMESPACE);
    out->outcomes = out->unfit ? NULL : describe_all(builder, &compilation, recipes);
    share_time(&compilation.cubin.file, out->outcomes, cpu_ms);
}

void attempt_release(struct attempt *attempt) {
    json_decref(attempt->outcomes);
    free(attempt->blamed);
}
