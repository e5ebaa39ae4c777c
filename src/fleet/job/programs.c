/* Python programs. One is placed like a kernel with a single shape, but its host then reports the
 * kernels that it calls. Each of those becomes a *found* tuning, with a part in the same order.
 * Found tunings are never placed: only running the program again can reach them. Equal hosts each
 * get a share that holds for all its kernels, and the race that follows is one more run. */
#include "fleet/job/job_state.h"

#include "base/text.h"
#include "cache/catalog/catalog.h"
#include "model/python/python_problem.h"

#include <string.h>

bool tuning_find(struct job *job, const struct tuning *program, json_t *document,
                 struct tuning **out, struct error *err) {
    for (size_t i = 0; i < job->tuning_count; i++) {
        *out = job->tunings[i];
        if ((*out)->found && json_equal((*out)->device, program->device) &&
            json_equal((*out)->task->problem->document, document))
            return true;
    }
    SCOPED(problem) *problem = NULL;
    if (!program->task->problem->kind->discovers_kernels ||
        !problem_new(document, &problem, NULL, err) || !problem->kind->is_discovered)
        return error_set(err, ERROR_HOST, "its journal holds a kernel that is malformed");
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){program->task->record, TAKE(problem)};
    *out = tuning_add(job, task, json_array_get(task->problem->shapes, 0), program->device,
                      json_object_get(document, "toolchain"));
    (*out)->found = task;
    (*out)->place = program->place;
    (*out)->conditions = json_share(program->conditions);
    return true;
}

/* A found kernel's toolchain is the one that `exec` sees, which knows no inventory. So the digest
 * of tunectl_env is in each of its records instead. */
static bool has_env_of(const struct tuning *program, const json_t *record) {
    return text_equal(json_get_text(record, "env", ""),
                      json_get_text(program->toolchain, "env", ""));
}

static bool collect(void *list, json_t *trial) {
    return json_array_append(list, trial) == 0;
}

/* Hosts that share Helion's search keep step, so a late one needs all that the others have done. */
static void catch_up(struct job *job, const struct part *part) {
    SCOPED(history) *history = NULL;
    if (!part->tuning->task->problem->kind->searches_itself || part->tuning->part_count == 1 ||
        !job_drives(job) || !job_places_work(job) || assignment_is_replaying(part->order) ||
        !tuning_history(job, part->tuning, &history))
        return;
    json_t *trials = json_array();
    tuning_visit_known(job, part->tuning, history, collect, trials);
    for (size_t i = json_array_size(trials); i-- > 0;)
        if (!has_env_of(job->planned[part->tuning->place], json_array_get(trials, i)))
            json_array_remove(trials, i);
    assignment_post(part->order, json_pack("{ss si so}", "message", "known", "tuning",
                                           (int)part->id, "trials", trials));
}

bool part_take_found(struct job *job, struct part *program, json_t *event, struct error *err) {
    enum { MAX_FOUND = 100000 };
    struct assignment *order = program->order;
    size_t id = (size_t)json_get_int(event, "id", -1);
    struct tuning *tuning = NULL;
    if (id < order->part_count)
        return true; /* the record had it */
    if (id > order->part_count || id > MAX_FOUND)
        return error_set(err, ERROR_HOST, "its journal holds a kernel out of turn, or over %d",
                         MAX_FOUND);
    if (!tuning_find(job, program->tuning, json_object_get(event, "problem"), &tuning, err))
        return false;
    if (!tuning->part_count)
        tuning->reused = json_get_int(event, "reused", 0);
    bool shared = program->kind == PART_SHARED;
    struct part *part = assignment_add_part(order, tuning, shared ? PART_SHARED : PART_WHOLE);
    if (shared)
        catch_up(job, part);
    return true;
}

struct briefing {
    const struct job *job;
    struct tuning *program;
    trial_visitor *visit;
    void *context;
    json_t *trials;
};

/* The host is told of other projects' kernels too. A message's later lines quote their source. */
static void keep_first_line(json_t *trial) {
    const char *message = json_get_text(trial, "message", "");
    AUTO_FREE char *first = xstrndup(message, strcspn(message, "\n"));
    if (strchr(message, '\n'))
        json_set_text(trial, "message", first);
}

static bool collect_reusable(void *context, json_t *trial) {
    const struct briefing *briefing = context;
    keep_first_line(trial);
    return !job_may_reuse(briefing->job, trial) || !has_env_of(briefing->program, trial) ||
           collect(briefing->trials, trial);
}

static bool brief_on(void *context, const struct catalog_item *item, struct error *err) {
    struct briefing *briefing = context;
    if (!json_equal(item->device, briefing->program->device))
        return true;
    briefing->program->not_before =
        MAX(briefing->program->not_before, history_not_before(item->history));
    struct winner winner = {0};
    history_winner(item->history, &winner);
    briefing->trials = json_array();
    bool complete = history_is_complete(item->history) &&
                    has_env_of(briefing->program, winner.result) &&
                    !json_get_bool(briefing->job->settings, "retune");
    AUTO_JSON json_t *result = json_deep_copy(winner.result);
    json_object_del(result, "native"); /* the framework's own files, which only exports need */
    AUTO_JSON json_t *sheet = json_pack(
        "{ss sb sO* so so}", "id", python_sheet_id(item->hash, item->toolchain, item->shape).hex,
        "complete", complete, "result", result, "supersedes", history_result_ids(item->history),
        "trials", briefing->trials);
    if (!history_visit_trials(item->history, collect_reusable, briefing, err))
        return false;
    briefing->visit(briefing->context, sheet);
    return true;
}

void program_visit_known(struct job *job, struct tuning *program, trial_visitor *visit,
                         void *context) {
    for (size_t i = 0; i < job->tuning_count; i++)
        tuning_publish(job, job->tunings[i]);
    struct goal goal = tuning_goal(job, program);
    struct catalog_query query = {
        .tag = json_get_text(job->settings, "tag", "default"), .only_python = true, .goal = &goal};
    struct error err;
    if (!catalog_visit(job->cache, &query, brief_on,
                       &(struct briefing){job, program, visit, context}, &err))
        job_note(job, NULL, "warning", "%s; some cached trials will be repeated", err.message);
}
