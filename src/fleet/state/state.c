#include "fleet/state/state.h"

#include "base/text.h"

#include <math.h>

void json_replace(json_t **owned, const json_t *value) {
    AUTO_JSON json_t *before = *owned;
    *owned = json_share(value);
}

struct job_host *state_add_host(struct job_state *state, struct host host) {
    struct job_host *added = APPEND(state->hosts, state->host_count);
    added->index = state->host_count - 1;
    added->host = host;
    return added;
}

static struct job_tuning *add_tuning(struct job_state *state, const struct job_task *task,
                                     const json_t *shape, const json_t *device,
                                     const json_t *toolchain) {
    struct job_tuning *tuning = xmalloc(sizeof *tuning);
    *tuning = (struct job_tuning){
        .index = state->tuning_count,
        .place = state->planned_count,
        .task = task,
        .problem = task->problem,
        .device = device_of(json_share(device)),
        .shape = json_share(shape),
        .toolchain = json_share(toolchain),
        .best_cost = INFINITY,
        .best_ms = INFINITY,
    };
    return *APPEND(state->tunings, state->tuning_count) = tuning;
}

struct job_tuning *state_add_tuning(struct job_state *state, const struct job_task *task,
                                    const json_t *shape, const json_t *device,
                                    const json_t *toolchain) {
    struct job_tuning *tuning = add_tuning(state, task, shape, device, toolchain);
    return *APPEND(state->planned, state->planned_count) = tuning;
}

struct job_tuning *state_find_tuning(struct job_state *state, const struct job_tuning *program,
                                     json_t *problem) {
    for (size_t i = 0; i < state->tuning_count; i++) {
        struct job_tuning *tuning = state->tunings[i];
        if (tuning->found && device_equal(&tuning->device, &program->device) &&
            json_equal(tuning->found->document, problem))
            return tuning;
    }
    SCOPED(problem) *found = NULL;
    struct error ignored;
    if (!program->problem->kind->discovers_kernels ||
        !problem_new(problem, &found, NULL, &ignored) || !found->kind->is_discovered)
        return NULL;
    struct job_tuning *tuning =
        add_tuning(state, program->task, json_array_get(found->shapes, 0),
                   program->device.description, json_object_get(problem, "toolchain"));
    tuning->problem = tuning->found = TAKE(found);
    tuning->place = program->place;
    tuning->conditions = json_share(program->conditions);
    return tuning;
}

struct assignment *state_add_assignment(struct job_state *state, struct job_host *host,
                                        const char *stream) {
    struct assignment *assignment = xcalloc(1, sizeof *assignment);
    assignment->index = state->assignment_count;
    assignment->stream = stream ? xstrdup(stream) : xprintf("%s.%zu", state->id, assignment->index);
    assignment->host = host;
    map_put_text(&state->streams, assignment->stream, assignment->index);
    return host->latest = *APPEND(state->assignments, state->assignment_count) = assignment;
}

struct part *assignment_add_part(struct assignment *assignment, struct job_tuning *tuning,
                                 enum part_kind kind) {
    struct part *part = xmalloc(sizeof *part);
    *part = (struct part){assignment, tuning, assignment->part_count, kind};
    *APPEND(tuning->parts, tuning->part_count) = part;
    return *APPEND(assignment->parts, assignment->part_count) = part;
}

static void assignment_free(struct assignment *assignment) {
    for (size_t i = 0; i < assignment->part_count; i++) {
        share_release(&assignment->parts[i]->share);
        free(assignment->parts[i]);
    }
    free(assignment->wait.holder);
    free(assignment->wait.message);
    free(assignment->parts);
    free(assignment->stream);
    free(assignment);
}

static void tuning_free(struct job_tuning *tuning) {
    backlog_free(tuning->backlog);
    map_release(&tuning->seen);
    json_decref((json_t *)tuning->device.description);
    json_decref(tuning->shape);
    json_decref(tuning->toolchain);
    json_decref(tuning->conditions);
    json_decref(tuning->host_files);
    json_decref(tuning->adopter);
    json_decref(tuning->searched);
    json_decref(tuning->kept_result);
    problem_free(tuning->found);
    free(tuning->parts);
    free(tuning);
}

void state_release(struct job_state *state) {
    for (size_t i = 0; i < state->assignment_count; i++)
        assignment_free(state->assignments[i]);
    for (size_t i = 0; i < state->tuning_count; i++)
        tuning_free(state->tunings[i]);
    for (size_t i = 0; i < state->host_count; i++) {
        host_release(&state->hosts[i].host);
        strings_release(&state->hosts[i].archs);
    }
    for (size_t i = 0; i < state->task_count; i++) {
        problem_free(state->tasks[i].problem);
        json_decref(state->tasks[i].record);
    }
    free(state->assignments);
    free(state->tunings);
    free(state->planned);
    free(state->hosts);
    free(state->tasks);
    map_release(&state->streams);
    json_decref(state->settings.document);
    json_decref(state->rejected);
    json_decref(state->record);
}

bool state_is_running(const struct job_state *state) {
    for (size_t i = 0; i < state->assignment_count; i++)
        if (assignment_is_live(state->assignments[i]))
            return true;
    return false;
}

bool state_has_open_tunings(const struct job_state *state) {
    for (size_t i = 0; i < state->tuning_count; i++)
        if (!state->tunings[i]->finish.end)
            return true;
    return false;
}

/* It depends on the command alone, so that a repeat asks for no more, whatever hosts answer. */
double state_shape_budget_s(const struct job_state *state) {
    size_t shapes = 0;
    for (size_t i = 0; i < state->task_count; i++)
        shapes += json_array_size(state->tasks[i].problem->shapes);
    return state->settings.options.budget_s / (double)MAX(shapes, 1);
}

double host_budget_s(const struct job_state *state, const struct job_host *host) {
    double budget_s = state->settings.options.budget_s, left_s = budget_s;
    if (budget_s <= 0)
        return INFINITY;
    for (size_t i = 0; i < state->assignment_count; i++)
        if (state->assignments[i]->host == host)
            left_s -= state->assignments[i]->seconds;
    return left_s < budget_s / 5 ? 0 : left_s; /* less would go on starting up */
}

bool host_was_waiting(const struct job_host *host) {
    return host->latest && host->latest->wait.cause;
}

bool tuning_offer_best(struct job_tuning *tuning, const struct config *config, double time_ms,
                       const struct figures *figures) {
    struct point point = {tuning->problem, tuning->shape, tuning->device.traits, *config};
    double cost = objective_cost(&point, time_ms, figures);
    if (!objective_precedes(cost, time_ms, tuning->best_cost, tuning->best_ms))
        return false;
    tuning->best_cost = cost;
    tuning->best_ms = time_ms;
    return true;
}

/* A share that ends says nothing of the other shares, unless the spec or the reference is at
 * fault: it then leaves its configs untried, and a race without them could pick the wrong one. */
static bool decides(const struct part *part) {
    const struct finish *finish = &part->finish;
    return finish->end && part_covers(part) &&
           (part->kind != PART_SHARED || finish->cause.kind == ERROR_SPEC ||
            text_equal(finish->key, "verify") || finish->end == END_CACHED);
}

void tuning_race_only(struct job_tuning *tuning, const struct effort *searched) {
    tuning->cached = false;
    tuning->only_race = searched->end ? searched->end : END_CONVERGED;
    json_decref(tuning->searched);
    tuning->searched = effort_to_json(searched);
}

void tuning_reopen(struct job_tuning *tuning, const struct effort *searched, size_t barred_count) {
    tuning_race_only(tuning, searched);
    json_replace(&tuning->kept_result, NULL);
    tuning->finish = (struct finish){0};
    tuning->overruled_parts = (int64_t)tuning->part_count;
    tuning->barred_count = (int64_t)barred_count;
}

bool tuning_conclude(struct job_tuning *tuning) {
    for (size_t i = (size_t)tuning->overruled_parts; i < tuning->part_count && !tuning->finish.end;
         i++) {
        const struct part *part = tuning->parts[i];
        if (!decides(part))
            continue;
        tuning->finish = part->finish;
        tuning->cached = part->finish.end == END_CACHED;
        if (tuning->problem->kind->discovers_kernels && part->finish.end == END_BUDGET)
            tuning->finish.end = END_UNREACHED; /* it may call more kernels */
        if (part->kind == PART_RACE && part->finish.end != END_FAILED)
            tuning->finish.cause.message[0] = '\0'; /* the race knows nothing of the search */
        return true;
    }
    return false;
}

double tuning_searched_s(const struct job_tuning *tuning) {
    double longest_s = 0;
    for (size_t i = 0; i < tuning->part_count; i++) {
        const struct assignment *assignment = tuning->parts[i]->assignment;
        if (tuning->parts[i]->kind != PART_RACE)
            longest_s = fmax(longest_s, assignment->seconds / (double)assignment->part_count);
    }
    return longest_s;
}

int64_t tuning_evaluated(const struct job_tuning *tuning) {
    int64_t count = 0;
    for (size_t i = 0; i < tuning->part_count; i++)
        count += part_evaluated(tuning->parts[i]);
    return count;
}

bool assignment_is_live(const struct assignment *assignment) {
    return assignment->stage < ASSIGNMENT_FETCHED && !assignment->abandoned;
}

bool assignment_is_replaying(const struct assignment *assignment) {
    return assignment_is_live(assignment) && assignment->follow != FOLLOW_OVER &&
           assignment->seq < assignment->stored_seq;
}

bool assignment_waits(const struct assignment *assignment) {
    return assignment_is_live(assignment) && !assignment->ended && assignment->wait.cause;
}

bool part_is_live(const struct part *part) {
    return !part->finish.end && assignment_is_live(part->assignment);
}

bool part_covers(const struct part *part) {
    if (!part->finish.end)
        return assignment_is_live(part->assignment);
    return part->finish.end != END_CANCELLED && part->finish.cause.kind != ERROR_HOST;
}

int64_t part_evaluated(const struct part *part) {
    int64_t count = 0;
    for (int status = 0; status < STATUS_COUNT; status++)
        count += part->counts[status];
    return count;
}

double part_left(const struct part *part) {
    if (!part_is_live(part) || part->racing || part->kind == PART_RACE)
        return 0;
    return fmax(part->planned - part->done, 0);
}

double part_pace_s(const struct part *part, double now_ms) {
    if (!part->started)
        return NAN;
    double elapsed_s = part->last_at - part->started_at;
    if (!part->finish.end)
        elapsed_s += (now_ms - part->heard_at_ms) / 1000;
    return fmax(elapsed_s, 1e-6) / (double)MAX(part_evaluated(part), 1);
}
