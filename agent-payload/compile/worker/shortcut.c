#include "compile/worker/shortcut.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/diagnostics.h"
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
    json_t *read; /* by all its compiles */
};

static bool prepare(struct shortcut *shortcut, const struct worker_task *task) {
    const struct unit_request *request = task->batch.units[0];
    const struct compiler *compiler = task->batch.compiler;
    AUTO_SOURCE_SET struct source_set sources = {0};
    AUTO_STRINGS struct strings kernels = {0};
    struct error ignored; /* a lone build will meet it again, and report it */
    if (!unit_build_read_sources(task, &sources, &ignored))
        return false;
    unit_request_kernel_names(request, &kernels);
    source_set_trim(&sources, &kernels);
    source_set_make_repeatable(&sources);
    if (!source_set_write(&sources, shortcut->tree, &ignored) || chdir(shortcut->tree) < 0 ||
        !fs_read(request->source, MAX_SOURCE_BYTES, &shortcut->source, &ignored))
        return false;
    unit_build_survey(task, request, &shortcut->survey);
    const char *since = compiler->toolchain->precompiles_since;
    shortcut->dialect = compiler->toolchain->dialect;
    shortcut->precompiles = since && strverscmp(compiler->version, since) >= 0 &&
                            shortcut->survey.header_bytes >= WORTH_PRECOMPILING_BYTES;
    return include_survey_allows_hoisting(&shortcut->survey);
}

struct shortcut *shortcut_find(const struct worker_task *task) {
    static struct shortcut *prepared;
    const struct batch_request *batch = &task->batch;
    AUTO_FREE char *identity = xprintf("%s %s %s", unit_request_group(batch->units[0]).hex,
                                       batch->tree, batch->compiler->path);
    struct digest id = sha256_of(identity, strlen(identity));
    struct shortcut *shortcut = prepared;
    while (shortcut && !text_equal(shortcut->id.hex, id.hex))
        shortcut = shortcut->next;
    if (!shortcut) {
        shortcut = xmalloc(sizeof *shortcut);
        *shortcut = (struct shortcut){prepared, id};
        shortcut->tree = xprintf("%s/%.16s", task->setup->scratch, id.hex);
        shortcut->usable = prepare(shortcut, task);
        prepared = shortcut;
    }
    return shortcut->usable && !(batch->mode == MODE_SHARED && shortcut->survey.counts) ? shortcut
                                                                                        : NULL;
}

bool shortcut_is_heavy(const struct shortcut *shortcut) {
    return shortcut->precompiles && shortcut->survey.header_bytes >= HEAVY_BYTES;
}

static void write_head(const struct shortcut *shortcut, const struct unit_request *request,
                       struct buf *unit) {
    unit_write_head(unit, shortcut->dialect, request, &shortcut->survey);
    if (shortcut->precompiles)
        buf_puts(unit, "#pragma nv_hdrstop\n");
}

bool shortcut_can_join(const struct shortcut *shortcut, const struct unit_request *request,
                       const struct unit_request *other) {
    AUTO_BUF struct buf head = {0}, other_head = {0};
    write_head(shortcut, request, &head);
    write_head(shortcut, other, &other_head);
    bool same =
        text_equal(head.data, other_head.data) && request->flags.count == other->flags.count;
    for (size_t i = 0; same && i < request->flags.count; i++)
        same = text_equal(request->flags.items[i], other->flags.items[i]);
    return same;
}

double shortcut_time_fixed(struct shortcut *shortcut, const struct worker_task *task,
                           const struct unit_request *request) {
    AUTO_BUF struct buf unit = {0};
    write_head(shortcut, request, &unit);
    buf_puts(&unit, "__global__ void tunectl_nothing() {}\n");
    AUTO_COMPILATION struct compilation compilation =
        unit_build_compilation(task, request, shortcut->tree);
    compilation.precompile = shortcut->precompiles;
    compilation.text = unit.data;
    double cpu_ms = 0;
    unit_build_compile(&compilation, &cpu_ms);
    host_files_merge(&shortcut->read, compilation.read);
    return cpu_ms;
}

static void write_config(const struct shortcut *shortcut, const struct unit_request *request,
                         bool shared, size_t number, struct buf *unit, struct strings *entries) {
    const char *source = buf_text(&shortcut->source);
    if (shared)
        unit_write_copy(unit, shortcut->dialect, request, source, &shortcut->survey, number);
    else
        unit_write_body(unit, shortcut->dialect, request, source);
    for (size_t i = 0; i < request->entries.count; i++) {
        const char *name = request->entries.items[i];
        strings_adopt(entries,
                      shared ? xprintf(UNIT_NAMESPACE "%zu::%s", number, name) : xstrdup(name));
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

static double code_bytes(const struct elf_file *cubin, const struct unit_result *result) {
    size_t total = 0;
    for (size_t i = 0; i < result->entry_count; i++)
        total += elf_section_named(cubin, ".text.", result->entries[i].symbol).length;
    return (double)total;
}

/* Replies for all the units, or gives false and replies for none. */
static bool reply_all(const struct worker_task *task, const struct compilation *compilation,
                      const size_t *units, size_t count, double cpu_ms) {
    AUTO_FREE char *object = NULL;
    AUTO_FREE struct unit_result *results = xcalloc(count, sizeof *results);
    struct error ignored; /* a lone build will meet it again, and report it */
    bool ok = unit_build_keep(task, compilation, &object, &ignored);
    double total_bytes = 1;
    for (size_t i = 0, first = 0; ok && i < count; first += results[i++].entry_count) {
        results[i] = (struct unit_result){.read = compilation->read,
                                          .mode = task->batch.mode,
                                          .object = object,
                                          .copies = (int64_t)count};
        ok = !unit_build_describe(compilation, task->batch.units[units[i]], first, &results[i]);
        total_bytes += ok ? code_bytes(&compilation->cubin.file, &results[i]) : 0;
    }
    for (size_t i = 0; ok && i < count; i++) {
        /* Each config is charged by the size of its code, which follows its compile time well. */
        results[i].compile_ms =
            cpu_ms * code_bytes(&compilation->cubin.file, &results[i]) / total_bytes;
        unit_build_reply(task, units[i], &results[i]);
    }
    for (size_t i = 0; i < count; i++)
        unit_result_release(&results[i]);
    return ok;
}

enum shortcut_end shortcut_build(struct shortcut *shortcut, const struct worker_task *task,
                                 const size_t *units, size_t count, bool *blamed) {
    const struct unit_request *first = task->batch.units[units[0]];
    bool shared = task->batch.mode == MODE_SHARED;
    /* Otherwise the first config would be charged for the headers, and mislead the schedule. */
    if (shortcut->precompiles && !shortcut->is_warm)
        shortcut_time_fixed(shortcut, task, first);
    shortcut->is_warm = true;

    AUTO_COMPILATION struct compilation compilation =
        unit_build_compilation(task, first, shortcut->tree);
    compilation.precompile = shortcut->precompiles;
    AUTO_BUF struct buf unit = {0};
    write_head(shortcut, first, &unit);
    for (size_t i = 0; i < count; i++)
        write_config(shortcut, task->batch.units[units[i]], shared, i, &unit, &compilation.entries);
    compilation.text = unit.data;
    double cpu_ms = 0;
    if (unit_build_compile(&compilation, &cpu_ms) != TRIAL_OK) {
        blame(buf_text(&compilation.log), blamed, count);
        return SHORTCUT_FAILED;
    }
    /* A header is opened only when it is precompiled, so those of earlier compiles count too. */
    host_files_merge(&shortcut->read, compilation.read);
    host_files_merge(&compilation.read, shortcut->read);
    if (shared && cubin_has_own_data(&compilation.cubin, UNIT_NAMESPACE))
        return SHORTCUT_UNFIT;
    return reply_all(task, &compilation, units, count, cpu_ms) ? SHORTCUT_BUILT : SHORTCUT_FAILED;
}
