#include "cli/play.h"

#include "base/fs.h"
#include "base/text.h"
#include "cli/cache_copy.h"
#include "cli/export_output.h"
#include "cli/print/output.h"
#include "fleet/job/baseline.h"
#include "model/problem/identity.h"
#include "playbook/webhook.h"

#include <string.h>

char *play_describe_task(const struct play_task *task) {
    const char *subject = task->subjects.items[0];
    if (task->action <= PLAY_EXPORT)
        return strings_join(&task->subjects, " ");
    if (task->action != PLAY_NOTIFY)
        return remote_label(subject);
    char *origin = NULL;
    struct error ignored;
    if (webhook_origin(subject, &origin, &ignored))
        return origin;
    return text_starts(subject, "${") ? xstrndup(subject, strcspn(subject, "}") + 1)
                                      : xstrdup("a webhook");
}

static bool check_export(const struct play_args *args, struct error *err) {
    if (!export_check_format(args->format, err))
        return false;
    if (args->to)
        return true;
    error_set(err, ERROR_USAGE, "the export does not say where it goes");
    return error_hint(err, "add `to: PATH`");
}

/* A variable is looked up only when its task runs, which may be in a later `wait`. */
static bool check_webhook(const char *url, struct error *err) {
    AUTO_FREE char *origin = NULL;
    return strstr(url, "${") || webhook_origin(url, &origin, err);
}

bool play_check_task(const struct play *play, size_t index, struct error *err) {
    const struct play_task *task = &play->book->tasks[index];
    AUTO_PLAY_ARGS struct play_args args = {0};
    if (!play_args_read(play->book, task, play->typed, &args, err))
        return false;
    if ((task->action == PLAY_EXPORT && !check_export(&args, err)) ||
        (task->action == PLAY_NOTIFY && !check_webhook(task->subjects.items[0], err)))
        return playbook_blame(play->book, task->keys, err);
    return true;
}

static void load_task(const struct play *play, const struct play_task *task,
                      const struct play_args *args, struct run_input *into) {
    for (size_t i = 0; i < task->subjects.count; i++) {
        AUTO_STRINGS struct strings files = {0};
        struct error err;
        if (!playbook_match(play->book, task->subjects.items[i], &files, &err)) {
            playbook_blame(play->book, task->keys, &err);
            run_input_reject(into, task->subjects.items[i], &err);
        }
        run_input_load(into, &args->run.spec, &files);
    }
}

/* What cannot be read is left for the task to report. */
static void add_inputs(const struct play *play, const struct play_task *task, struct sha256 *hash) {
    AUTO_PLAY_ARGS struct play_args args = {0};
    AUTO_RUN_INPUT struct run_input input = {0};
    AUTO_JSON json_t *baseline = NULL;
    struct error err;
    if (!play_args_read(play->book, task, play->typed, &args, &err) ||
        !baseline_load(&args.run.baselines, args.run.fail_slower, &baseline, &err))
        sha256_add_text(hash, err.message);
    else
        load_task(play, task, &args, &input);
    struct job_request request = {&input.specs, input.rejected, .baseline = baseline};
    sha256_add_text(hash, job_request_question(&request).hex);
}

struct digest play_inputs_digest(const struct play *play) {
    struct sha256 hash;
    sha256_init(&hash);
    for (size_t i = 0; i < play->book->count; i++)
        if (play->book->tasks[i].action == PLAY_TUNE)
            add_inputs(play, &play->book->tasks[i], &hash);
    return sha256_finish(&hash);
}

static bool overlap(const struct problem *a, const struct problem *b) {
    if (!text_equal(a->name, b->name) || json_equal(a->document, b->document))
        return false;
    AUTO_JSON json_t *first = identity_problem(a), *second = identity_problem(b);
    for (size_t i = 0; json_equal(first, second) && i < json_array_size(a->shapes); i++)
        for (size_t j = 0; j < json_array_size(b->shapes); j++)
            if (json_equal(json_array_get(a->shapes, i), json_array_get(b->shapes, j)))
                return true;
    return false;
}

/* Two searches of one shape in one job would not know of each other's trials. */
static bool repeats_a_shape(const struct spec_list *earlier, const struct spec_list *later) {
    for (size_t i = 0; i < earlier->count; i++)
        for (size_t j = 0; j < later->count; j++)
            if (overlap(earlier->items[i].problem, later->items[j].problem))
                return true;
    return false;
}

/* Adds the task to the job that `first` began, if it fits there. */
static bool add_to_job(const struct play *play, const struct play_task *first,
                       const struct play_args *first_args, const struct play_task *task,
                       struct run_input *input) {
    AUTO_PLAY_ARGS struct play_args args = {0};
    AUTO_RUN_INPUT struct run_input more = {0};
    struct error ignored;
    if (task->action != PLAY_TUNE || task->play != first->play || task->condition != PLAY_ALWAYS ||
        !play_args_read(play->book, task, play->typed, &args, &ignored) ||
        !json_equal(args.job_keys, first_args->job_keys))
        return false;
    load_task(play, task, &args, &more);
    if (repeats_a_shape(&input->specs, &more.specs))
        return false;
    run_input_absorb(input, &more);
    return true;
}

static enum exit_status tune(struct play *play, size_t index, struct play_args *args, size_t *end) {
    const struct play_task *tasks = play->book->tasks;
    AUTO_RUN_INPUT struct run_input input = {0};
    load_task(play, &tasks[index], args, &input);
    while (*end < play->book->count && add_to_job(play, &tasks[index], args, &tasks[*end], &input))
        ++*end;
    json_set_int(play->record->state, "job_end", (int64_t)*end);

    args->run.detach &= !play->waits && !args->run.dry_run;
    play->detaching |= args->run.detach && !play->first_job;
    json_set_bool(play->record->state, "detached", args->run.detach);
    if (!play->fleet)
        play->fleet = attend_fleet(&args->run.connection, FLEET_NEEDS_GPUS);
    return run_tune(&args->run, &input,
                    &(struct run_context){args->cache, play->fleet, .only_waits = play->waits});
}

static enum exit_status export(const struct play *play, const struct play_task *task,
                               const struct play_args *args, struct cache *cache) {
    AUTO_FREE char *file = playbook_path(play->book, task->subjects.items[0]);
    struct export_request request =
        {
            .format = args->format,
            .output = args->to,
            .select = {.spec = args->run.spec,
                       .device = args->device,
                       .toolchain = args->toolchain,
                       .tag = args->run.tag,
                       .nearest = args->nearest},
        };
    request.select.spec.path = file;
    AUTO_EXPORT struct export made = {0};
    struct error err;
    if (!json_object_get(task->keys, "when") &&
        !play_allows_export(play, file, &err)) return output_error(&err);
    bool ok = export_make(cache, &request, &made, &err);
    enum exit_status status = export_explain(cache, &made.notices, file, ok ? NULL : &err);
    return ok ? export_deliver(&made, args->format, args->to) : status;
}

static enum exit_status notify(const struct play *play, const struct play_args *args,
                               const char *url) {
    AUTO_JSON json_t *summary =
        play_summary(play, args->run.name ? args->run.name : path_name(play->book->yaml->path));
    struct error err;
    return webhook_post(url, summary, &err) ? EXIT_DONE : output_error(&err);
}

/* Only the tasks before the push count, as later ones may be meant for another remote. Its jobs
 * count too, since a source may have been edited while they ran. */
static bool add_own_kernels(const struct play *play, const struct play_task *push,
                            struct project *project, struct error *err) {
    bool names_kernels = false;
    for (const struct play_task *task = play->book->tasks; task < push; task++) {
        AUTO_PLAY_ARGS struct play_args args = {0};
        AUTO_RUN_INPUT struct run_input input = {0};
        if (task->action > PLAY_EXPORT)
            continue;
        names_kernels = true;
        if (!play_args_read(play->book, task, play->typed, &args, err))
            return false;
        load_task(play, task, &args, &input);
        for (size_t i = 0; i < input.specs.count; i++)
            project_add_spec(project, &input.specs.items[i]);
    }
    AUTO_STRINGS struct strings jobs = {0};
    strings_add_json(&jobs, json_object_get(play->record->state, "jobs"));
    for (size_t i = 0; i < jobs.count; i++)
        project_add_job(project, jobs.items[i]);
    if (names_kernels)
        return true;
    return project_add_checkout(project, play->book->dir, err) &&
           (project_check_found(project, err) ||
            error_hint(err, "put a `tune` before the push, or give the push `all: true`"));
}

static enum exit_status push_own_kernels(const struct play *play, const struct play_task *task,
                                         struct cache *cache, struct remote_request request) {
    SCOPED(project) *project = NULL;
    struct error err;
    if (!project_new(cache, request.tag, &project, &err) ||
        !add_own_kernels(play, task, project, &err))
        return output_error(&err);
    return cache_push_project(cache, request, project, "`all: true`");
}

static enum exit_status deliver(const struct play *play, const struct play_task *task,
                                const struct play_args *args) {
    AUTO_FREE char *url = NULL;
    SCOPED(cache) *cache = NULL;
    struct error err;
    if (task->action != PLAY_EXPORT &&
        !playbook_address(play->book, task->subjects.items[0], &url, &err)) {
        playbook_blame(play->book, task->keys, &err);
        return output_error(&err);
    }
    if (task->action == PLAY_NOTIFY)
        return notify(play, args, url);
    if (!cache_open(args->cache, &cache, &err))
        return output_error(&err);
    if (task->action == PLAY_EXPORT)
        return export(play, task, args, cache);
    struct remote_request request = {url, .tag = args->run.tag};
    if (task->action == PLAY_PUSH && !args->all)
        return push_own_kernels(play, task, cache, request);
    return cache_copy(cache, task->action == PLAY_PULL ? REMOTE_PULL : REMOTE_PUSH, &request);
}

static enum exit_status foretell(const struct play_task *task, const struct play_args *args) {
    AUTO_FREE char *subject = play_describe_task(task);
    const char *action = play_action_names[task->action];
    if (output_mode.quiet)
        return EXIT_DONE;
    if (task->action == PLAY_EXPORT)
        output_result("would export %s as %s to %s", subject, args->format, args->to);
    else
        output_result("would %s%s %s", action,
                      task->action == PLAY_PULL   ? " from"
                      : task->action == PLAY_PUSH ? " to"
                                                  : "",
                      subject);
    return EXIT_DONE;
}

enum exit_status play_do_task(struct play *play, size_t index, size_t *end) {
    const struct play_task *task = &play->book->tasks[index];
    AUTO_PLAY_ARGS struct play_args args = {0};
    struct error err;
    *end = index + 1;
    if (!play_args_read(play->book, task, play->typed, &args, &err))
        return output_error(&err);
    if (task->action == PLAY_TUNE)
        return tune(play, index, &args, end);
    return args.run.dry_run ? foretell(task, &args) : deliver(play, task, &args);
}
