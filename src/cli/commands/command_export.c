#include "base/text.h"
#include "cache/writer.h"
#include "cli/export_output.h"
#include "cli/flags/flag_groups.h"
#include "cli/print/output.h"
#include "export/freshness.h"

struct export_args {
    struct export_request request;
    bool check;
};

#define FIELD(member) .offset = offsetof(struct export_args, member)
static const struct flag export_flags[] = {
    {"format", 'f', FLAG_TEXT, FIELD(request.format), .meta = "F", .help = "one of those above",
     .suggest = export_list_formats},
    {"output", 'o', FLAG_TEXT, FIELD(request.output), .meta = "PATH",
     .help = "write here instead of to stdout; an unchanged file is left alone"},
    {"check", 0, FLAG_SWITCH, FIELD(check),
     .help = "write nothing, and exit with 5 if the file at -o is out of date"},
    {"prefix", 0, FLAG_TEXT, FIELD(request.prefix), .meta = "NAME",
     .help = "start a header's names with this instead of KERNEL_tuned"},
    {"nearest", 0, FLAG_SWITCH, FIELD(request.select.nearest),
     .help = "answer for an untuned shape or device with the nearest tuned one"},
    {.group = selection_flags, FIELD(request.select)},
    {0},
};

static enum exit_status report_freshness(const struct export_request *request, const char *why,
                                         bool by_cache) {
    const char *file = request->select.spec.path;
    if (why)
        output_warning("%s; %s", why,
                       by_cache ? "export it again" : "tune the kernel, and export it again");
    else if (by_cache)
        output_progress("%s is up to date", request->output);
    else
        output_progress("%s is of today's %s; the cache has no winners to hold it against",
                        request->output, file);
    json_t *event = json_pack("{ss ss so sb sb ss}", "event", "export", "format", request->format,
                              "path", json_text(request->output), "changed", false, "out_of_date",
                              why != NULL, "compared", by_cache ? "cache" : "source");
    output_event(event);
    return why ? EXIT_OUT_OF_DATE : EXIT_DONE;
}

/* Where the cache cannot give the export, as on a fresh CI machine, the file's hashes decide. */
static enum exit_status check_export(const struct export_request *request, const char *cache_dir) {
    SCOPED(cache) *cache = NULL;
    AUTO_EXPORT struct export export = {0};
    AUTO_FREE char *why = NULL;
    struct error err;
    if (!request->output || text_equal(request->output, "-"))
        return output_failure(ERROR_USAGE, "name it with -o", "--check needs a file to check");
    bool made = cache_open(cache_dir, &cache, &err) && export_make(cache, request, &export, &err);
    bool judged = made && freshness_compare(&export, request->output, &why, &err);
    if (!made && err.kind == ERROR_MISSING && export_holds_hashes(request)) {
        strings_release(&export.notices);
        judged = freshness_compare_hashes(&request->select.spec, request->output, &why, &err);
    }
    enum exit_status status =
        export_explain(cache, &export.notices, request->select.spec.path, judged ? NULL : &err);
    return judged ? report_freshness(request, why, made) : status;
}

static enum exit_status run_export(const struct invocation *call) {
    struct export_args *args = call->args;
    args->request.select.spec.path = call->operand;
    if (args->check)
        return check_export(&args->request, call->cache);
    SCOPED(cache) *cache = NULL;
    struct error err;
    return cache_open(call->cache, &cache, &err) ? export_and_deliver(cache, &args->request)
                                                 : output_error(&err);
}

const struct command command_export = {
    .name = "export",
    .operands = "FILE",
    .summary = "write a kernel's results for an application or another tool",
    .details =
        "Reads only the cache, and exits with 4 if it has no winner. A format that holds winners\n"
        "needs a final one for each of the spec's shapes. The formats:\n\n"
        "  header        a C, C++ and CUDA header that looks winners up by device and shape\n"
        "  json          the winners, also for `run --baseline`\n"
        "  flags         the compiler options that build one winner\n"
        "  csv           every trial, for spreadsheets and `tunectl replay`\n"
        "  t4            the trials of one search, in the T4 results format\n"
        "  kernel-tuner  the same, as a cache file of Kernel Tuner\n"
        "  triton        for a Python program: a folder for TRITON_CACHE_DIR,\n"
        "  helion        for HELION_CACHE_DIR,\n"
        "  dejavu        or for TRITON_DEJAVU_STORAGE\n\n"
        "  tunectl export gemm.cu --format header -o gemm_tuned.h\n"
        "  tunectl export gemm.cu --format header -o gemm_tuned.h --check\n"
        "  nvcc $(tunectl export gemm.cu --format flags --device H100) gemm.cu",
    .flags = export_flags,
    .args_bytes = sizeof(struct export_args),
    .run = run_export,
};
