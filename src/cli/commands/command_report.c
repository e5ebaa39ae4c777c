#include "cache/writer.h"
#include "cli/cache_copy.h"
#include "cli/export_output.h"
#include "cli/flags/flag_groups.h"
#include "export/report/report.h"

struct report_args {
    struct selection_request select;
    const char *output;
    bool all;
};

#define FIELD(member) .offset = offsetof(struct report_args, member)
static const struct flag report_flags[] = {
    {"output", 'o', FLAG_TEXT, FIELD(output), .meta = "PATH", .preset = "report.html",
     .help = "where to write the page, or - for stdout"},
    {"all", 0, FLAG_SWITCH, FIELD(all), .help = "cover the whole cache, other projects included"},
    {.group = selection_flags, FIELD(select)},
    {0},
};

/* Leaves `*project` NULL where a file or --all says what to cover. */
static bool choose_project(const struct cache *cache, const struct report_args *args,
                           struct project **project, struct error *err) {
    if (args->all && args->select.spec.path) {
        error_set(err, ERROR_USAGE, "--all covers the whole cache, so it takes no file");
        return error_hint(err, "give one of them");
    }
    if (args->all || args->select.spec.path)
        return true;
    return project_new(cache, args->select.tag, project, err) &&
           project_add_paths(*project, &(struct strings){0}, ".",
                             "run it in the project's folder, name a file, or add --all", err);
}

static enum exit_status run_report(const struct invocation *call) {
    struct report_args *args = call->args;
    args->select.spec.path = call->operand;
    SCOPED(cache) *cache = NULL;
    SCOPED(project) *project = NULL;
    AUTO_EXPORT struct export page = {0};
    struct error err;
    bool made =
        cache_open(call->cache, &cache, &err) && choose_project(cache, args, &project, &err) &&
        report_make(cache, &args->select, project ? project_problems(project) : NULL, &page, &err);
    enum exit_status status =
        export_explain(cache, &page.notices, args->select.spec.path, made ? NULL : &err);
    if (project && project_problems(project)->count)
        cache_tell_left_out(project, "--all");
    return made ? export_deliver(&page, "html", args->output) : status;
}

const struct command command_report = {
    .name = "report",
    .operands = "[FILE]",
    .summary = "write a project's results as one HTML page",
    .details = "The page needs no network. With FILE it covers that file's kernels as they are\n"
               "today, and without it the project: the git checkout that you are in, or else this\n"
               "folder. Exits with 4 if there is nothing to show.\n\n"
               "  tunectl report gemm.cu -o gemm.html\n"
               "  tunectl report --device H100",
    .flags = report_flags,
    .args_bytes = sizeof(struct report_args),
    .run = run_report,
};
