#include "cli/export_output.h"
#include "cli/output.h"

struct export_args {
    struct export_request request;
    const char *output;
};

#define FIELD(member) .offset = offsetof(struct export_args, member)
static const struct flag export_flags[] = {
    {"format", 'f', FLAG_TEXT, FIELD(request.format), .meta = "F", .help = "one of those above",
     .suggest = export_list_formats},
    {"output", 'o', FLAG_TEXT, FIELD(output), .meta = "PATH",
     .help = "write here instead of to stdout; an unchanged file is left alone"},
    {"prefix", 0, FLAG_TEXT, FIELD(request.prefix), .meta = "NAME",
     .help = "start a header's names with this instead of KERNEL_tuned"},
    {"nearest", 0, FLAG_SWITCH, FIELD(request.select.nearest),
     .help = "answer for an untuned shape or device with the nearest tuned one"},
    {.group = selection_flags, FIELD(request.select)},
    {0},
};

static enum exit_status run_export(const struct invocation *call) {
    struct export_args *args = call->args;
    const char *file = args->request.select.spec.path = call->operands.items[0];
    SCOPED(cache) *cache = NULL;
    AUTO_EXPORT struct export export = {0};
    struct error err;
    bool made =
        cache_open(call->cache, &cache, &err) && export_make(cache, &args->request, &export, &err);
    enum exit_status status = export_explain(cache, &export.notices, file, made ? NULL : &err);
    return made ? export_deliver(&export, args->request.format, args->output) : status;
}

const struct command command_export = {
    .name = "export",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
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
        "  nvcc $(tunectl export gemm.cu --format flags --device H100) gemm.cu",
    .flags = export_flags,
    .args_bytes = sizeof(struct export_args),
    .run = run_export,
};
