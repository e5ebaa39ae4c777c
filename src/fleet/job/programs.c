/* What the hosts of a program are told from the cache. A program is placed like a kernel with a
 * single shape, but its host then reports the kernels that it calls. Each of those becomes a
 * *found* tuning, with a part in the same assignment. Found tunings are never placed: only running
 * the program again can reach them. Equal hosts each get a share that holds for all its kernels,
 * and the race that follows is one more run. */
#include "fleet/job/job_driver.h"

#include "base/text.h"
#include "cache/catalog/catalog.h"
#include "model/python/python_problem.h"

#include <string.h>

struct program_walk {
    const struct job *job;
    const struct job_tuning *program;
    json_t *trials;
    trial_visitor *visit;
    void *context;
    double not_before;
};

/* A found kernel's toolchain is the one that `exec` sees, which knows no inventory. So the digest
 * of tunectl_env is in each of its records instead. */
static bool has_env_of(const struct job_tuning *program, const json_t *record) {
    return text_equal(json_get_text(record, "env", ""),
                      json_get_text(program->toolchain, "env", ""));
}

static bool collect_reusable(void *context, json_t *trial) {
    const struct program_walk *walk = context;
    if (job_may_reuse(walk->job, trial) && has_env_of(walk->program, trial))
        json_array_append(walk->trials, trial);
    return true;
}

/* Hosts that share a framework's own search keep step, so a late one needs all the others' trials.
 */
void program_catch_up(struct job *job, const struct part *found) {
    struct job_tuning *tuning = found->tuning;
    SCOPED(history) *history = NULL;
    if (found->kind != PART_SHARED || !tuning->problem->kind->searches_itself ||
        tuning->part_count == 1 || !job_places_work(job) ||
        assignment_is_replaying(found->assignment) || !tuning_history(job, tuning, &history))
        return;
    AUTO_JSON json_t *trials = json_array();
    tuning_visit_known(job, tuning, history, collect_reusable,
                       &(struct program_walk){job, job->state.planned[tuning->place], trials});
    assignment_post(job, found->assignment,
                    (struct message){MESSAGE_KNOWN, (int64_t)found->id, trials});
}

/* The host is told of other projects' kernels too. A message's later lines quote their source. */
static bool collect_first_line(void *context, json_t *trial) {
    const char *message = json_get_text(trial, "message", "");
    AUTO_FREE char *first = xstrndup(message, strcspn(message, "\n"));
    if (strchr(message, '\n'))
        json_set_text(trial, "message", first);
    return collect_reusable(context, trial);
}

static bool write_known_shape(void *context, const struct catalog_item *item, struct error *err) {
    struct program_walk *walk = context;
    if (!json_equal(item->device, walk->program->device.description))
        return true;
    walk->not_before = MAX(walk->not_before, history_not_before(item->history));
    struct winner winner = {0};
    history_winner(item->history, &winner);
    walk->trials = json_array();
    bool complete = history_is_complete(item->history) &&
                    has_env_of(walk->program, winner.result) && !walk->job->state.settings.retune;
    AUTO_JSON json_t *result = json_deep_copy(winner.result);
    json_object_del(result, "native"); /* the framework's own files, which only exports need */
    AUTO_JSON json_t *line = json_pack(
        "{ss sb sO* so so}", "id", python_records_id(item->hash, item->toolchain, item->shape).hex,
        "complete", complete, "result", result, "supersedes", history_result_ids(item->history),
        "trials", walk->trials);
    json_set_text(line, "problem", item->hash);
    json_set_text(line, "verdict", history_verdict(item->history));
    json_set_shared(line, "barred", history_barred(item->history));
    AUTO_JSON json_t *unjudged = history_unjudged(item->history);
    if (json_array_size(unjudged))
        json_set_shared(line, "rejudge", unjudged);
    if (history_lacks_only_race(item->history) && !walk->job->state.settings.retune)
        json_set_text(line, "race", search_end_names[history_effort(item->history)->end]);
    if (!history_visit_trials(item->history, collect_first_line, walk, err))
        return false;
    walk->visit(walk->context, line);
    return true;
}

double program_visit_known(struct job *job, struct job_tuning *program, trial_visitor *visit,
                           void *context) {
    for (size_t i = 0; i < job->state.tuning_count; i++)
        tuning_publish(job, job->state.tunings[i]);
    const char *tag = job->state.settings.tag;
    struct goal goal = tuning_goal(job, program);
    struct catalog_query query = {
        .tag = tag ? tag : "default", .only_discovered = true, .goal = &goal};
    struct program_walk walk = {job, program, .visit = visit, .context = context};
    struct error err;
    if (!catalog_visit(job->cache, &query, write_known_shape, &walk, &err))
        job_note(job, NULL, NOTE_WARNING, "%s; some cached trials will be repeated", err.message);
    return walk.not_before;
}
