#include "playbook/play_tasks.h"

#include "base/fs.h"
#include "base/text.h"
#include "cache/writer.h"
#include "fleet/job/baseline.h"
#include "model/problem/identity.h"
#include "playbook/webhook.h"
#include "spec/bundle/sources.h"
#include "spec/file_kind.h"

#include <string.h>

static bool check_export(const struct export_request *request, struct error *err) {
    if (!export_check_format(request->format, err))
        return false;
    if (request->output)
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
    if ((task->action == PLAY_EXPORT && !check_export(&play->args[index].export, err)) ||
        (task->action == PLAY_NOTIFY && !check_webhook(task->subjects.items[0], err)))
        return playbook_blame(play->book, task->keys, err);
    return true;
}

static void load_kernels(const struct play *play, size_t index, struct run_input *into) {
    const struct play_task *task = &play->book->tasks[index];
    for (size_t i = 0; i < task->subjects.count; i++) {
        AUTO_STRINGS struct strings files = {0};
        struct error err;
        if (!playbook_match(play->book, task->subjects.items[i], &files, &err)) {
            playbook_blame(play->book, task->keys, &err);
            run_input_reject(into, task->subjects.items[i], &err);
        }
        run_input_load(into, &play->args[index].run.spec, &files);
    }
}

struct digest play_inputs_digest(const struct play *play) {
    struct sha256 hash;
    sha256_init(&hash);
    for (size_t i = 0; i < play->book->count; i++) {
        if (play->book->tasks[i].action != PLAY_TUNE)
            continue;
        const struct run_args *args = &play->args[i].run;
        AUTO_RUN_INPUT struct run_input input = {0};
        AUTO_JSON json_t *baseline = NULL;
        struct error err; /* left for the task to report */
        if (baseline_load(&args->baselines, args->fail_slower, &baseline, &err))
            load_kernels(play, i, &input);
        else
            sha256_add_text(&hash, err.message);
        struct job_request request = {&input.specs, input.rejected, .baseline = baseline};
        sha256_add_text(&hash, job_request_question(&request).hex);
    }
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
static bool add_to_job(const struct play *play, size_t first, size_t index,
                       struct run_input *input) {
    const struct play_task *task = &play->book->tasks[index];
    AUTO_RUN_INPUT struct run_input more = {0};
    if (task->action != PLAY_TUNE || task->play != play->book->tasks[first].play ||
        task->condition != PLAY_ALWAYS ||
        !json_equal(play->args[index].job_keys, play->args[first].job_keys))
        return false;
    load_kernels(play, index, &more);
    if (repeats_a_shape(&input->specs, &more.specs))
        return false;
    run_input_absorb(input, &more);
    return true;
}

static enum exit_status tune(struct play *play, size_t index, size_t *end) {
    AUTO_RUN_INPUT struct run_input input = {0};
    load_kernels(play, index, &input);
    while (*end < play->book->count && add_to_job(play, index, *end, &input))
        ++*end;
    struct run_args args = play->args[index].run;
    args.detach &= !play->waits && !args.dry_run;
    play->detaching |= args.detach && !play->last_job;
    play->record->state.job_end = (int64_t)*end;
    play->record->state.detached = args.detach;
    if (!play->fleet)
        play->fleet = run_fleet_new(args.connection.reconnect_s, FLEET_NEEDS_GPUS, play->listener);
    struct run_request request = {&args, &input, play->args[index].cache, play->fleet};
    return play->ops->tune(&request, !play->waits);
}

/* A sidecar or a T1 problem may stand for any source. */
static bool names_another_file(const char *path) {
    return fs_exists(path) && !file_is_source(path);
}

/* Whether all that failed is known to be in other files. A host's failure names none. */
static bool is_spared(const struct play_state *state, const char *path) {
    size_t count = json_array_size(state->errors);
    for (size_t i = 0; i < count; i++) {
        const char *file = json_get_text(json_array_get(state->errors, i), "file", NULL);
        if (!file || files_are_same(file, path) || names_another_file(file))
            return false;
    }
    return count && count < PLAY_MAX_LISTED && !state->gate_failed && !names_another_file(path);
}

/* The cache cannot tell: it may hold an older run's winners, or ones that the gate has just
 * refused. */
static bool tunes_allow_export(const struct play_state *state, const char *path,
                               struct error *err) {
    for (size_t i = 0; i < state->task_count; i++) {
        const struct task_result *task = &state->tasks[i];
        if (task->action != PLAY_TUNE || task->outcome == TASK_OK ||
            task->outcome == TASK_SKIPPED ||
            (task->outcome == TASK_PARTIAL && is_spared(state, path)))
            continue;
        error_set(err, ERROR_MISSING, "'%s' is not exported, because task %zu (tune: %s) %s", path,
                  i + 1, task->subject,
                  task->outcome == TASK_SLOWER    ? "did not pass its baseline"
                  : task->outcome == TASK_PARTIAL ? "failed in part"
                                                  : "failed");
        return error_hint(err, "mend that and play it again; `when: always` on the export takes "
                               "the final winners that the cache has");
    }
    return true;
}

static enum exit_status export(const struct play *play, size_t index, struct cache *cache) {
    const struct play_task *task = &play->book->tasks[index];
    AUTO_FREE char *file = playbook_path(play->book, task->subjects.items[0]);
    struct export_request request = play->args[index].export;
    request.select.tag = play->args[index].run.tag;
    request.select.spec = play->args[index].run.spec;
    request.select.spec.path = file;
    struct error err;
    bool allowed = task->has_condition || tunes_allow_export(&play->record->state, file, &err);
    return allowed ? play->ops->export(cache, &request) : play->listener->error(&err);
}

static enum exit_status notify(const struct play *play, const char *name, const char *url) {
    AUTO_JSON json_t *summary =
        play_state_summary(&play->record->state, name ? name : path_name(play->book->yaml->path));
    struct error err;
    return webhook_post(url, summary, &err) ? EXIT_DONE : play->listener->error(&err);
}

/* Only the tasks before the push count, as later ones may be meant for another remote. Its jobs
 * count too, since a source may have been edited while they ran. */
static bool add_own_kernels(const struct play *play, size_t push, struct project *project,
                            struct error *err) {
    bool names_kernels = false;
    for (size_t index = 0; index < push; index++) {
        AUTO_RUN_INPUT struct run_input input = {0};
        if (!play_task_has_kernels(&play->book->tasks[index]))
            continue;
        names_kernels = true;
        load_kernels(play, index, &input);
        for (size_t i = 0; i < input.specs.count; i++)
            project_add_spec(project, &input.specs.items[i]);
    }
    for (size_t i = 0; i < play->record->state.jobs.count; i++)
        project_add_job(project, play->record->state.jobs.items[i]);
    return names_kernels ||
           project_add_paths(project, &(struct strings){0}, play->book->dir,
                             "put a `tune` before the push, or give the push `all: true`", err);
}

static enum exit_status deliver(const struct play *play, size_t index) {
    const struct play_task *task = &play->book->tasks[index];
    const struct task_args *args = &play->args[index];
    AUTO_FREE char *url = NULL;
    SCOPED(cache) *cache = NULL;
    SCOPED(project) *project = NULL;
    struct error err;
    if (task->action != PLAY_EXPORT &&
        !playbook_address(play->book, task->subjects.items[0], &url, &err)) {
        playbook_blame(play->book, task->keys, &err);
        return play->listener->error(&err);
    }
    if (task->action == PLAY_NOTIFY)
        return notify(play, args->run.name, url);
    if (!cache_open(args->cache, &cache, &err))
        return play->listener->error(&err);
    if (task->action == PLAY_EXPORT)
        return export(play, index, cache);
    if (task->action == PLAY_PUSH && !args->all &&
        !(project_new(cache, args->run.tag, &project, &err) &&
          add_own_kernels(play, index, project, &err)))
        return play->listener->error(&err);
    return play->ops->copy(cache, task->action == PLAY_PULL ? REMOTE_PULL : REMOTE_PUSH,
                           (struct remote_request){url, .tag = args->run.tag}, project,
                           "`all: true`");
}

enum exit_status play_do_task(struct play *play, size_t index, size_t *end) {
    static const char *const verbs[] = {
        [PLAY_PULL] = "pull from", [PLAY_PUSH] = "push to", [PLAY_NOTIFY] = "notify"};
    const struct play_task *task = &play->book->tasks[index];
    const struct task_args *args = &play->args[index];
    *end = index + 1;
    if (task->action == PLAY_TUNE)
        return tune(play, index, end);
    if (!args->run.dry_run)
        return deliver(play, index);
    AUTO_FREE char *subject = play_task_subject(task);
    if (task->action == PLAY_EXPORT)
        play->listener->summary("would export %s as %s to %s", subject, args->export.format,
                                args->export.output);
    else
        play->listener->summary("would %s %s", verbs[task->action], subject);
    return EXIT_DONE;
}
