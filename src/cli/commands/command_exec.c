#include "cache/writer.h"
#include "cli/command.h"
#include "cli/print/output.h"
#include "cli/print/winners.h"
#include "exec/exec_environment.h"

#include <signal.h>
#include <unistd.h>

struct exec_args {
    const char *on_miss, *tag;
};

#define FIELD(member) .offset = offsetof(struct exec_args, member)
static const struct flag exec_flags[] = {
    {"on-miss", 0, FLAG_TEXT, FIELD(on_miss), .meta = "WHAT", .preset = "tune",
     .choices = "tune|nearest|fail", .setting = true, .help = "for a call that has no winner"},
    {"tag", 0, FLAG_TEXT, FIELD(tag), .meta = "T", .setting = true,
     .help = "the results that were tuned under this tag"},
    {0},
};

static enum exit_status run_exec(const struct invocation *call) {
    const struct exec_args *args = call->args;
    SCOPED(cache) *cache = NULL;
    struct error err;
    if (!cache_open(call->cache, &cache, &err) ||
        !exec_environment_set(cache, args->tag, args->on_miss, &err))
        return output_error(&err);
    winners_print_warnings(cache);
    signal(SIGPIPE, SIG_DFL);
    execvp(call->operand, call->operands.items);
    error_format_errno(&err, "cannot run '%s'", call->operand);
    error_format_hint(&err, "give the whole command: tunectl exec -- python train.py");
    err.kind = ERROR_USAGE;
    return output_error(&err);
}

const struct command command_exec = {
    .name = "exec",
    .operands = "-- COMMAND...",
    .takes_command = true,
    .summary = "run a Triton or Helion program with its tuned configs",
    .details =
        "Becomes COMMAND. Every Python that it starts takes its configs from the cache, for the\n"
        "GPU at hand, instead of autotuning. Where the cache has none, --on-miss decides:\n\n"
        "  tune     the framework autotunes, as it would without tunectl\n"
        "  nearest  the best config of the nearest shape that failed on none, else the default\n"
        "  fail     the program exits with 4\n\n"
        "  tunectl exec -- python train.py\n"
        "  tunectl exec --on-miss fail -- torchrun --nproc-per-node 8 train.py",
    .flags = exec_flags,
    .args_bytes = sizeof(struct exec_args),
    .run = run_exec,
};
