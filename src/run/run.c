#include "run/run.h"

#include "base/text.h"
#include "fleet/job/baseline.h"
#include "protocol/window.h"

static json_t *rejected_of(struct run_input *input) {
    return input->rejected ? input->rejected : (input->rejected = json_array());
}

void run_input_reject(struct run_input *input, const char *file, const struct error *err) {
    json_array_append_new(rejected_of(input),
                          json_pack("{ss so so so}", "event", "spec_error", "file", json_text(file),
                                    "message", json_text(err->message), "hint",
                                    json_text(err->hint)));
}

void run_input_load(struct run_input *input, const struct spec_request *request,
                    const struct strings *files) {
    for (size_t i = 0; i < files->count; i++) {
        struct spec_request for_file = *request;
        for_file.path = files->items[i];
        for_file.to_run = true;
        struct error err;
        if (!spec_load(&for_file, &input->specs, &err))
            run_input_reject(input, for_file.path, &err);
    }
}

void run_input_absorb(struct run_input *input, struct run_input *more) {
    for (size_t i = 0; i < more->specs.count; i++)
        *APPEND(input->specs.items, input->specs.count) = more->specs.items[i];
    more->specs.count = 0;
    json_array_extend(rejected_of(input), rejected_of(more));
    json_array_clear(more->rejected);
}

void run_input_release(struct run_input *input) {
    spec_list_release(&input->specs);
    json_decref(TAKE(input->rejected));
}

struct fleet *run_fleet_new(double reconnect_s, enum fleet_need need,
                            const struct listener *listener) {
    return fleet_new(&(struct link_options){
        .interactive = listener->can_prompt(),
        .reconnect_s = reconnect_s,
        .skip_gpus = need != FLEET_NEEDS_GPUS,
        .skip_survey = need == FLEET_NEEDS_NOTHING,
        .skip_toolchains = true,
    });
}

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
    return window_parse(args->options.window, &window, err) || error_wrap(err, "--window");
}

static const struct spec *first_program(const struct spec_list *specs) {
    for (size_t i = 0; i < specs->count; i++)
        if (specs->items[i].problem->kind->discovers_kernels)
            return &specs->items[i];
    return NULL;
}

static void warn_of(const struct strings *warnings, const struct listener *listener) {
    for (size_t i = 0; i < warnings->count; i++)
        listener->caution("%s", warnings->items[i]);
}

static void warn_of_program_flags(const struct spec_request *request,
                                  const struct listener *listener) {
    if (request->includes.count)
        listener->warning("--include is only for Python programs; a kernel's header folders go "
                          "under `include` in its spec");
    if (request->verify.count)
        listener->warning("--verify is only for Python programs; a kernel's check goes under "
                          "`verify` in its spec");
    if (request->argv.count)
        listener->warning("--arg is only for Python programs");
}

/* A T1 problem may say how to search it. A job has one way, so that counts only for a lone one. */
static struct options options_for(struct options options, const struct spec_list *specs,
                                  const struct listener *listener) {
    for (size_t i = 0; i < specs->count; i++) {
        const struct spec_search *own = &specs->items[i].search;
        if (specs->count == 1) {
            if (own->strategy && text_equal(options.strategy, "auto"))
                options.strategy = own->strategy;
            options.trials = options.trials ? options.trials : own->trials;
            options.budget_s = options.budget_s > 0 ? options.budget_s : own->budget_seconds;
        } else if (own->strategy || own->trials || own->budget_seconds > 0) {
            listener->caution("%s: its Search and Budget apply only when it is tuned alone",
                              specs->items[i].path);
        }
    }
    return options;
}

static bool make_job_request(const struct run_request *request, const struct listener *listener,
                             struct run *run, struct error *err) {
    const struct run_args *args = request->args;
    const struct spec_list *specs = &request->input->specs;
    const struct spec *program = first_program(specs);
    if (run->baseline && program) {
        error_set(err, ERROR_USAGE, "--baseline cannot judge a Python program");
        return error_hint(err, "tune '%s' in a run of its own", program->path);
    }
    if (!host_selection_make(args->inventory, args->hosts, false, &run->selection, err))
        return false;
    if (!run->selection.hosts.count) {
        error_set(err, ERROR_USAGE, "--hosts '%s' selects no host", args->hosts);
        return error_hint(err, "`tunectl hosts all --list` shows the inventory");
    }

    warn_of(&run->selection.hosts.warnings, listener);
    if (!program)
        warn_of_program_flags(&args->spec, listener);
    for (size_t i = 0; i < specs->count; i++)
        warn_of(&specs->items[i].notices, listener);

    run->request = (struct job_request){
        .specs = specs,
        .rejected = run->rejected,
        .hosts = &run->selection.hosts,
        .selected = &run->selection.hosts,
        .inventory = run->selection.inventory,
        .by_arch = run->selection.by_arch,
        .pattern = args->hosts,
        .options = options_for(args->options, specs, listener),
        .baseline = run->baseline,
        .cache_dir = request->cache,
        .tag = args->tag,
        .name = args->name,
        .max_age_s = args->max_age_s,
        .retune = args->retune,
        .tied = args->cancel_on_exit,
    };
    return true;
}

static bool start_job(struct run *run, struct fleet *fleet, const struct listener *listener,
                      struct error *err) {
    /* job_start() would join it too, but only after more hosts were paid for. */
    run->job = run->mode == JOB_PLAN ? NULL : provision_find_job(fleet, &run->request);
    if (run->job) {
        listener->progress("joining job %s, which still has its hosts", job_id(run->job));
        return true;
    }
    struct provision *provision = &run->provision;
    provision->listener = listener;
    int signal = provision_acquire(provision, &run->request, run->mode);
    if (signal ||
        (provision->planned && !provision->hosts.count && !json_array_size(provision->failures))) {
        run->rejected = NULL;
        run->status = signal ? EXIT_SIGNALLED + signal : EXIT_DONE;
        return true;
    }
    run->request.hosts = &provision->hosts;
    run->request.rejected = run->rejected = provision->failures;
    bool started =
        job_start(fleet, &run->request, run->mode, listener->catch_signals(), &run->job, err);
    provision_assign(provision, run->job);
    return started;
}

bool run_start(const struct run_request *request, const struct listener *listener, struct run *into,
               struct error *err) {
    const struct run_args *args = request->args;
    const struct spec_list *specs = &request->input->specs;
    if (!baseline_load(&args->baselines, args->fail_slower, &into->baseline, err))
        return false;
    into->mode = args->dry_run ? JOB_PLAN : args->detach ? JOB_DETACH : JOB_ATTACH;
    into->rejected = request->input->rejected;
    if (!specs->count) {
        into->status = EXIT_USAGE;
        return true;
    }
    if (!make_job_request(request, listener, into, err))
        return false;
    enum fleet_need need =
        into->selection.by_arch || needs_gpus(specs) ? FLEET_NEEDS_GPUS : FLEET_NEEDS_CPUS;
    if (!request->fleet)
        into->own_fleet = run_fleet_new(args->connection.reconnect_s, need, listener);
    return start_job(into, request->fleet ? request->fleet : into->own_fleet, listener, err);
}

void run_release(struct run *run) {
    provision_release(&run->provision);
    job_free(run->job);
    fleet_free(run->own_fleet);
    host_selection_release(&run->selection);
    json_decref(run->baseline);
}
