#include "export/report/report.h"
#include "cli/export_output.h"
#include "cli/output.h"

struct report_args {
    struct selection_request select;
    const char *output;
};

#define FIELD(member) .offset = offsetof(struct report_args, member)
static const struct flag report_flags[] = {
    {"output", 'o', FLAG_TEXT, FIELD(output), .meta = "PATH", .preset = "report.html",
     .help = "where to write the page, or - for stdout"},
    {.group = selection_flags, FIELD(select)},
    {0},
};

static enum exit_status run_report(const struct invocation *call) {
    struct report_args *args = call->args;
    args->select.spec.path = call->operands.count ? call->operands.items[0] : NULL;
    SCOPED(cache) *cache = NULL;
    AUTO_EXPORT struct export page = {0};
    struct error err;
    bool made =
        cache_open(call->cache, &cache, &err) && report_make(cache, &args->select, &page, &err);
    enum exit_status status =
        export_explain(cache, &page.notices, args->select.spec.path, made ? NULL : &err);
    return made ? export_deliver(&page, "html", args->output) : status;
}

const struct command command_report = {
    .name = "report",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "write the cache's results as one HTML page",
    .details =
        "The page needs no network. With FILE it covers that file's kernels as they are\n"
        "today, and without it the whole cache. Exits with 4 if there is nothing to show.\n\n"
        "  tunectl report gemm.cu -o gemm.html\n"
        "  tunectl report --device H100",
    .flags = report_flags,
    .args_bytes = sizeof(struct report_args),
    .run = run_report,
};
