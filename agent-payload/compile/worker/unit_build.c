#include "compile/worker/unit_build.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/dependencies.h"
#include "compile/toolchain/diagnostics.h"
#include "compile/toolchain/processor.h"
#include "protocol/build_failure.h"

#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

bool unit_build_read_sources(const struct worker_task *task, struct source_set *sources,
                             struct error *err) {
    strings_add_all(&sources->paths, &task->batch.files);
    return source_set_read(sources, task->batch.tree, err);
}

void unit_build_survey(const struct worker_task *task, const struct unit_request *request,
                       struct include_survey *survey) {
    AUTO_STRINGS struct strings dirs = {0};
    if (task->batch.compiler->toolchain->dialect == DIALECT_BARE_CUDA)
        strings_add(&dirs, task->setup->std_dir);
    strings_add_all(&dirs, &task->batch.compiler->include_dirs);
    include_survey_take(survey, request, &dirs);
}

static enum dialect dialect_of(const struct batch_request *batch,
                               const struct unit_request *request) {
    enum dialect own = batch->compiler->toolchain->dialect;
    return own == DIALECT_C && batch->arch && !text_ends(request->source, ".c") ? DIALECT_HOST_CXX
                                                                                : own;
}

struct compilation unit_build_compilation(const struct worker_task *task,
                                          const struct unit_request *request, const char *tree) {
    const struct batch_request *batch = &task->batch;
    return (struct compilation){.compiler = batch->compiler,
                                .request = request,
                                .dialect = dialect_of(batch, request),
                                .arch = request->arch ? request->arch : batch->arch,
                                .code_arch = request->arch ? request->code_arch : batch->arch,
                                .tree = tree,
                                .scratch = task->setup->scratch,
                                .std_dir = task->setup->std_dir,
                                .limit_s = task->setup->limit_s};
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

static bool enter_tree(const struct compilation *compilation, struct error *err) {
    return chdir(compilation->tree) == 0 ||
           error_errno(err, "cannot enter the folder of the sources");
}

enum trial_status unit_build_compile(struct compilation *compilation, double *cpu_ms) {
    struct error err;
    if (!enter_tree(compilation, &err))
        return compilation_fault(compilation, &err);
    double started_ms = processor_ms();
    dependencies_begin();
    limit_processor_time(compilation->limit_s);
    enum trial_status status = compilation->compiler->toolchain->compile(compilation);
    limit_processor_time(0);
    dependencies_end(compilation);
    *cpu_ms += processor_ms() - started_ms;
    return status;
}

const char *unit_build_describe(const struct compilation *compilation,
                                const struct unit_request *request, size_t first,
                                struct unit_result *result) {
    const struct strings *symbols = &compilation->symbols;
    for (size_t i = 0; i < request->entries.count; i++) {
        const char *symbol = first + i < symbols->count ? symbols->items[first + i] : "";
        struct unit_entry *entry = APPEND(result->entries, result->entry_count);
        if (!compilation->compiler->toolchain->describe_object(compilation, symbol, entry))
            return request->entries.items[i];
    }
    return NULL;
}

bool unit_build_keep(const struct worker_task *task, const struct compilation *compilation,
                     char **name, struct error *err) {
    const char *suffix = compilation->request->on_host ? ".so" : ".cubin";
    return build_store_add_object(task->setup->store, &compilation->object, suffix, name, err);
}

/* A failure may come of something that the key cannot see, such as a missing library, so it is
 * remembered only within the job. */
void unit_build_reply(const struct worker_task *task, size_t unit,
                      const struct unit_result *result) {
    AUTO_FREE char *name = unit_result_name(task->batch.keys.items[unit], result->mode);
    AUTO_JSON json_t *record = unit_result_write(result);
    if (result->status != TRIAL_HOST_FAULT)
        build_store_put(task->setup->store, name, record, result->status == TRIAL_OK);
    channel_send(task->channel, batch_reply_write(&(struct batch_reply){(int64_t)unit, record}));
}

static bool reply_fault(const struct worker_task *task, size_t unit, const struct error *err) {
    unit_build_reply(task, unit, &(struct unit_result){TRIAL_HOST_FAULT, err->message});
    return false;
}

static const char *hint_for(const struct compilation *compilation) {
    const char *log = buf_text(&compilation->log);
    if (compilation->unknown_arch)
        return "name an architecture that this toolkit knows, or use another toolkit";
    if (compilation->hint)
        return compilation->hint;
    if (strstr(log, "undefined reference"))
        return "define it in the file or a header, or name its library in `flags`";
    return build_failure_remedy(build_failure_of(log));
}

/* Completes the result from the compilation, and replies. True if it is ok. */
static bool finish(const struct worker_task *task, size_t unit,
                   const struct compilation *compilation, struct unit_result *result) {
    const struct unit_request *request = compilation->request;
    const struct compiler *compiler = compilation->compiler;
    bool has_object = result->status == TRIAL_OK && !request->survey;
    const char *missing = has_object ? unit_build_describe(compilation, request, 0, result) : NULL;
    AUTO_FREE char *message = NULL, *object = NULL;
    struct error err;
    if (missing) {
        result->status = TRIAL_COMPILE_ERROR;
        message =
            xprintf("%s: the compiler made no machine code for '%s'", request->source, missing);
        result->hint = "`kernel` must name one __global__ function that the file defines, and "
                       "`flags` must not ask for -dlto or -rdc";
    } else if (result->status != TRIAL_OK) {
        message = compilation->unknown_arch
                      ? xprintf("%s %s cannot build for %s", compiler->toolchain->name,
                                compiler->version, compilation->arch)
                      : diagnostics_message(buf_text(&compilation->log));
        result->hint = hint_for(compilation);
    } else if (has_object && !unit_build_keep(task, compilation, &object, &err)) {
        return reply_fault(task, unit, &err);
    }
    result->message = message;
    result->object = object;
    result->unknown_arch = compilation->unknown_arch;
    result->read = compilation->read;
    unit_build_reply(task, unit, result);
    return result->status == TRIAL_OK;
}

static enum trial_status survey_processor(const struct worker_task *task,
                                          struct compilation *compilation,
                                          struct unit_result *result) {
    AUTO_SOURCE_SET struct source_set sources = {0};
    struct error err;
    if (!unit_build_read_sources(task, &sources, &err) || !enter_tree(compilation, &err))
        return compilation_fault(compilation, &err);
    strings_add(&sources.texts, compilation->text);
    AUTO_FREE char *text = strings_join(&sources.texts, "\n");
    return processor_survey(compilation, text, result);
}

/* A parameter named N or T breaks system headers that use the name for their own ends. The file's
 * author would define it below the #includes, so a second attempt does, with a survey. */
static bool build_in(const struct worker_task *task, size_t unit, const char *tree,
                     const struct include_survey *survey) {
    const struct unit_request *request = task->batch.units[unit];
    AUTO_FREE char *path = path_join(tree, request->source);
    AUTO_BUF struct buf source = {0}, text = {0};
    struct error err;
    if (!fs_read(path, MAX_SOURCE_BYTES, &source, &err))
        return reply_fault(task, unit, &err);
    AUTO_COMPILATION struct compilation compilation = unit_build_compilation(task, request, tree);
    unit_write_head(&text, compilation.dialect, request, survey);
    unit_write_body(&text, compilation.dialect, request, buf_text(&source));
    compilation.text = text.data;
    strings_add_all(&compilation.entries, &request->entries);
    AUTO_UNIT_RESULT struct unit_result result = {.headers_first = survey != NULL};
    result.status = request->survey ? survey_processor(task, &compilation, &result)
                                    : unit_build_compile(&compilation, &result.compile_ms);
    if (survey || result.status != TRIAL_COMPILE_ERROR ||
        !diagnostics_start_in_host_file(buf_text(&compilation.log)))
        return finish(task, unit, &compilation, &result);
    AUTO_INCLUDE_SURVEY struct include_survey includes = {0};
    unit_build_survey(task, request, &includes);
    return build_in(task, unit, tree, &includes);
}

bool unit_build_alone(const struct worker_task *task, size_t unit) {
    if (dialect_of(&task->batch, task->batch.units[unit]) != DIALECT_HOST_CXX)
        return build_in(task, unit, task->batch.tree, NULL);
    AUTO_FREE char *tree = path_join(task->setup->scratch, "host");
    AUTO_SOURCE_SET struct source_set sources = {0};
    struct error err;
    if (!unit_build_read_sources(task, &sources, &err))
        return reply_fault(task, unit, &err);
    source_set_keep_host_code(&sources);
    fs_remove_tree(tree);
    return source_set_write(&sources, tree, &err) ? build_in(task, unit, tree, NULL)
                                                  : reply_fault(task, unit, &err);
}
