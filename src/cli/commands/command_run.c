#include "cli/flags/flag_groups.h"
#include "cli/job_monitor.h"
#include "spec/file_kind.h"

/* After a program, "--" starts its arguments. Gives the files, borrowed. */
static struct strings split_operands(const struct invocation *call, struct strings *argv) {
    struct strings files = call->operands;
    for (size_t i = 0; i < call->dashes; i++)
        if (!kind_of_file(files.items[i])->has_spec)
            files.count = call->dashes;
    for (size_t i = files.count; i < call->operands.count; i++)
        strings_add(argv, call->operands.items[i]);
    return files;
}

static enum exit_status run(const struct invocation *call) {
    struct run_args *args = call->args;
    struct error err;
    if (!run_check_args(args, &err))
        return monitor_no_job(NULL, &err);
    AUTO_RUN_INPUT struct run_input input = {0};
    struct strings files = split_operands(call, &args->spec.argv);
    run_input_load(&input, &args->spec, &files);
    return monitor_run(&(struct run_request){args, &input, call->cache}, true);
}

const struct command command_run = {
    .name = "run",
    .operands = "FILE... [-- ARGUMENTS]",
    .summary = "tune what the cache lacks",
    .details =
        "Tunes each kernel on each device model of the hosts, and prints the winners. What the\n"
        "cache holds is not measured again. Ctrl-C cancels and keeps the results; a closed\n"
        "terminal or a lost connection does not stop the job.\n\n"
        "  tunectl run gemm.cu\n"
        "  tunectl run gemm.cu --hosts me@gpubox --shape M=4096,N=4096,K=4096\n"
        "  tunectl run train.py --hosts sm90 --include configs -- --steps 1\n"
        "  tunectl run kernels/*.cu --hosts sm100,sm120 --budget 2h --detach\n\n"
        "The rules of --verify are rtol=X, atol=X, waive=CHECK, trust=default and off; and for "
        "one\n"
        "argument, as ARG or KERNEL.ARG: ignore=ARG, reduce=ARG, unordered=ARG, random=ARG and\n"
        "ties=ARG:SCORES.",
    .flags = run_flags,
    .args_bytes = sizeof(struct run_args),
    .run = run,
};
