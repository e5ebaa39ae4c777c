#include "cli/run.h"

#include "base/text.h"
#include "cli/flags/inventory_flags.h"
#include "cli/flags/spec_flags.h"
#include "cli/interrupts.h"
#include "cli/on_demand.h"
#include "cli/print/output.h"
#include "fleet/job/baseline.h"
#include "protocol/window.h"

#define FIELD(member) .offset = offsetof(struct run_args, member)
const struct flag run_flags[] = {
    {"hosts", 'H', FLAG_TEXT, FIELD(hosts), .meta = "PATTERN", .setting = true,
     .help = "hosts, groups or architectures to tune on (default: this machine)"},
    {.group = inventory_flags, FIELD(inventory)},
    {.group = spec_flags, FIELD(spec)},
    {"include", 'I', FLAG_LIST, FIELD(spec.includes), .meta = "PATH",
     .help = "a file or folder that a Python program needs; repeatable"},
    {"arg", 0, FLAG_LIST, FIELD(spec.argv), .meta = "WORD",
     .help = "an argument for a Python program, like those after --; repeatable"},
    {"verify", 0, FLAG_LIST, FIELD(spec.verify), .meta = "RULE",
     .help = "for a Python program: rtol=X, atol=X, ignore=ARGUMENT or off"},
    {.group = search_flags, FIELD(search)},
    {"timeout", 0, FLAG_DURATION, FIELD(timeout_s), .meta = "TIME", .setting = true,
     .help = "give up on a launch that takes longer (default: 5s)"},
    {"retune", 0, FLAG_SWITCH, FIELD(retune), .help = "measure again, whatever the cache holds"},
    {"max-age", 0, FLAG_DURATION, FIELD(max_age_s), .meta = "TIME", .setting = true,
     .help = "reuse only results younger than this, such as 7d"},
    {"tag", 0, FLAG_TEXT, FIELD(tag), .meta = "TAG", .setting = true,
     .help = "keep these results apart from others, under this name"},
    {"priority", 0, FLAG_INT, FIELD(priority), .meta = "N", .setting = true,
     .help = "in the queue for a device, higher goes first (default: 0)"},
    {"window", 0, FLAG_TEXT, FIELD(window), .meta = "HOURS", .setting = true,
     .help = "work only at these times on the host's clock, such as 22:00-06:00"},
    {"baseline", 0, FLAG_LIST, FIELD(baselines), .meta = "FILE",
     .help = "time these exported winners again, and fail unless each holds; repeatable"},
    {"fail-slower", 0, FLAG_TEXT, FIELD(fail_slower), .meta = "PERCENT",
     .help = "how much slower than the baseline is too slow (default: 5%)"},
    {"detach", 'd', FLAG_SWITCH, FIELD(detach), .help = "start the job, print its id and leave"},
    {"name", 0, FLAG_TEXT, FIELD(name), .meta = "NAME",
     .help = "name the job; if one of that name is at the same work, join it"},
    {"cancel-on-exit", 0, FLAG_SWITCH, FIELD(cancel_on_exit), .setting = true,
     .help = "stop the job if this command ends or is killed"},
    {.group = connection_flags, FIELD(connection)},
    {"dry-run", 'n', FLAG_SWITCH, FIELD(dry_run), .help = "say what would be tuned, and where"},
    {0},
};

static bool needs_gpus(const struct spec_list *specs) {
    for (size_t i = 0; i < specs->count; i++)
        if (specs->items[i].problem->language != LANGUAGE_C)
            return true;
    return false;
}

bool run_check_args(const struct run_args *args, struct error *err) {
    if (args->detach && args->cancel_on_exit) {
        error_set(err, ERROR_USAGE, "--cancel-on-exit would end a --detach job as it starts");
        return error_hint(err, "give one of them; --cancel-on-exit=no overrides a setting");
    }
    if (text_equal(args->name, "") || text_equal(args->tag, "")) {
        error_set(err, ERROR_USAGE, "--%s cannot be empty",
                  text_equal(args->tag, "") ? "tag" : "name");
        return error_hint(err, "give a word, or leave the flag out");
    }
    struct window window;
    return window_parse(args->window, &window, err) || error_wrap(err, "--window");
}

static void warn_of(const struct strings *warnings) {
    for (size_t i = 0; i < warnings->count && !output_mode.quiet; i++)
        output_warning("%s", warnings->items[i]);
}

static void warn_of_python_flags(const struct spec_request *request,
                                 const struct spec_list *specs) {
    for (size_t i = 0; i < specs->count; i++)
        if (specs->items[i].problem->kind->discovers_kernels)
            return;
    if (request->includes.count)
        output_warning("--include is only for Python programs; a kernel's header folders go under "
                       "`include` in its spec");
    if (request->verify.count)
        output_warning("--verify is only for Python programs; a kernel's check goes under `verify` "
                       "in its spec");
    if (request->argv.count)
        output_warning("--arg is only for Python programs");
}

/* A T1 problem may say how to search it. A job has one way, so that counts only for a lone one. */
static json_t *options_for(const struct run_args *args, const struct spec_list *specs) {
    struct search_request search = args->search;
    for (size_t i = 0; i < specs->count; i++) {
        const struct spec_search *own = &specs->items[i].search;
        if (specs->count == 1) {
            search.strategy = own->strategy && text_equal(search.strategy, "auto")
                                  ? own->strategy
                                  : search.strategy;
            search.trials = search.trials ? search.trials : own->trials;
            search.budget_s = search.budget_s > 0 ? search.budget_s : own->budget_seconds;
        } else if ((own->strategy || own->trials || own->budget_seconds > 0) &&
                   !output_mode.quiet) {
            output_warning("%s: its Search and Budget apply only when it is tuned alone",
                           specs->items[i].path);
        }
    }
    json_t *options = search_request_to_json(&search);
    json_set_real(options, "timeout_s", args->timeout_s);
    json_set_text(options, "window", args->window);
    if (args->priority)
        json_set_int(options, "priority", args->priority);
    return options;
}

static enum exit_status start(struct fleet *fleet, struct job_request request,
                              const struct attendance *how) {
    struct error err;
    /* job_start() would join it too, but only after more hosts were paid for. */
    SCOPED(job) *job = how->mode == JOB_PLAN ? NULL : on_demand_job_for(fleet, &request);
    if (job) {
        output_progress("joining job %s, which still has its hosts", job_id(job));
        return attend(job, how);
    }
    AUTO_ON_DEMAND struct on_demand demand = {0};
    int signal = on_demand_get(&request, how->mode, &demand);
    if (signal || (demand.foretold && !demand.hosts.count && !json_array_size(demand.failures))) {
        attend_failure(NULL, NULL);
        return signal ? (enum exit_status)(128 + signal) : EXIT_DONE;
    }
    request.hosts = &demand.hosts;
    request.rejected = demand.failures;
    bool started = job_start(fleet, &request, how->mode, interrupts_catch(), &job, &err);
    on_demand_assign(&demand, job);
    return started ? attend(job, how) : attend_failure(request.rejected, &err);
}

static enum exit_status run_job(const struct run_args *args, const struct run_context *context,
                                const struct job_request *request) {
    struct attendance how = {
        .mode = args->dry_run  ? JOB_PLAN
                : args->detach ? JOB_DETACH
                               : JOB_ATTACH,
        .remote = args->connection.remote,
        .pulls = !args->dry_run && !args->retune,
        .interrupt_cancels = !context->only_waits,
        .leaving_cancels = args->cancel_on_exit,
    };
    enum fleet_need need =
        request->by_arch || needs_gpus(request->specs) ? FLEET_NEEDS_GPUS : FLEET_NEEDS_CPUS;
    SCOPED(fleet) *own_fleet = context->fleet ? NULL : attend_fleet(&args->connection, need);
    struct fleet *fleet = context->fleet ? context->fleet : own_fleet;
    return start(fleet, *request, &how);
}

enum exit_status run_tune(const struct run_args *args, const struct run_input *input,
                          const struct run_context *context) {
    const struct spec_list *specs = &input->specs;
    const json_t *rejected = input->rejected;
    struct error err;
    AUTO_JSON json_t *baseline = NULL;
    if (!baseline_load(&args->baselines, args->fail_slower, &baseline, &err))
        return attend_failure(NULL, &err);
    if (!specs->count)
        return attend_failure(rejected, NULL);
    for (size_t i = 0; baseline && i < specs->count; i++) {
        if (!specs->items[i].problem->kind->discovers_kernels)
            continue;
        error_set(&err, ERROR_USAGE, "--baseline cannot judge a Python program");
        error_hint(&err, "tune '%s' in a run of its own", specs->items[i].path);
        return attend_failure(rejected, &err);
    }

    SCOPED(inventory) *inventory = NULL;
    AUTO_HOSTS struct host_list hosts = {0};
    bool by_arch = false;
    if (!inventory_load(args->inventory, &inventory, &err) ||
        !inventory_select(inventory, args->hosts, &hosts, &by_arch, &err))
        return attend_failure(rejected, &err);
    if (!hosts.count) {
        error_set(&err, ERROR_USAGE, "--hosts '%s' selects no host", args->hosts);
        error_hint(&err, "`tunectl hosts all --list` shows the inventory");
        return attend_failure(rejected, &err);
    }

    warn_of(&hosts.warnings);
    warn_of_python_flags(&args->spec, specs);
    for (size_t i = 0; i < specs->count; i++)
        warn_of(&specs->items[i].notices);

    AUTO_JSON json_t *options = options_for(args, specs);
    return run_job(args, context,
                   &(struct job_request){
                       .specs = specs,
                       .rejected = rejected,
                       .hosts = &hosts,
                       .selected = &hosts,
                       .inventory = inventory,
                       .by_arch = by_arch,
                       .pattern = args->hosts,
                       .options = options,
                       .baseline = baseline,
                       .cache_dir = context->cache,
                       .tag = args->tag,
                       .name = args->name,
                       .max_age_s = args->max_age_s,
                       .retune = args->retune,
                       .tied = args->cancel_on_exit,
                   });
}

/* After a Python program, "--" starts its arguments. Gives the files, borrowed. */
static struct strings split_operands(const struct invocation *call, struct strings *argv) {
    struct strings files = call->operands;
    for (size_t i = 0; i < call->dashes; i++)
        if (text_ends(files.items[i], ".py"))
            files.count = call->dashes;
    for (size_t i = files.count; i < call->operands.count; i++)
        strings_add(argv, call->operands.items[i]);
    return files;
}

static enum exit_status run(const struct invocation *call) {
    struct run_args *args = call->args;
    struct error err;
    if (!run_check_args(args, &err))
        return attend_failure(NULL, &err);
    AUTO_RUN_INPUT struct run_input input = {0};
    struct strings files = split_operands(call, &args->spec.argv);
    run_input_load(&input, &args->spec, &files);
    return run_tune(args, &input, &(struct run_context){.cache = call->cache});
}

const struct command command_run = {
    .name = "run",
    .operands = "FILE... [-- ARGUMENTS]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "tune what the cache lacks",
    .details =
        "Tunes each kernel on each device model of the hosts, and prints the winners. What the\n"
        "cache holds is not measured again. Ctrl-C cancels and keeps the results; a closed\n"
        "terminal or a lost connection does not stop the job.\n\n"
        "  tunectl run gemm.cu\n"
        "  tunectl run gemm.cu --hosts me@gpubox --shape M=4096,N=4096,K=4096\n"
        "  tunectl run train.py --hosts sm90 --include configs -- --steps 1\n"
        "  tunectl run kernels/*.cu --hosts sm100,sm120 --budget 2h --detach",
    .flags = run_flags,
    .args_bytes = sizeof(struct run_args),
    .run = run,
};
