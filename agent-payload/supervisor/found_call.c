#include "supervisor/found_call.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "model/problem/identity.h"
#include "model/python/python_problem.h"
#include "model/python/python_source.h"
#include "supervisor/program_builder.h"
#include "supervisor/size_check.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct found_call {
    struct found_program *program;
    struct digest id;
    struct problem *problem;
    struct ordered_tuning ordered;
    struct tuning *tuning;
    struct program_builder builder;
    struct call_record *record;
    struct size_check *check; /* NULL for the first call under its tuning key */
    json_t *barred;
    json_t *of_trials, *of_result; /* further fields for those records */
    json_t *decision;              /* if it needs no tuning, or was abandoned */
    bool is_searching;             /* the leader has been told to run the framework's search */
};

json_t *found_call_no_decision(void) {
    return json_pack("{ss}", "op", "use");
}

bool found_call_may_hang(const json_t *decision) {
    return json_get_bool(decision, "is_slow");
}

struct tuning *found_call_tuning(const struct found_call *call) {
    return call->tuning;
}

bool found_call_has_id(const struct found_call *call, struct digest id) {
    return text_equal(call->id.hex, id.hex);
}

void found_call_take_message(struct found_call *call, const struct message *message) {
    if (message->tuning == call->ordered.id && !call->check)
        tuning_take_message(call->tuning, message);
}

/* The first line of the program's `known` blob that starts with `start` and holds `part`; or NULL.
 */
static json_t *find_known(const struct found_program *program, const char *start,
                          const char *part) {
    const char *name = program->ordered->known ? program->ordered->known : "";
    AUTO_FREE char *path = path_join(program->shared->context.blob_dir, name), *line = NULL;
    FILE *file = digest_is_valid(name) ? fopen(path, "re") : NULL;
    if (!file)
        return NULL;
    json_t *known = NULL;
    for (size_t room = 0; !known && getline(&line, &room, file) > 0;)
        known = text_starts(line, start) && strstr(line, part) ? json_loads(line, 0, NULL) : NULL;
    fclose(file);
    return known;
}

static struct digest hash_of(const struct problem *problem) {
    AUTO_JSON json_t *identity = identity_problem(problem);
    return json_digest(identity);
}

static json_t *recall(const struct found_program *program, const struct problem *problem) {
    struct digest id =
        python_records_id(hash_of(problem).hex, json_object_get(problem->document, "toolchain"),
                          json_array_get(problem->shapes, 0));
    AUTO_FREE char *start = xprintf("{\"id\":\"%s\"", id.hex);
    return find_known(program, start, "");
}

static struct digest verdict_of(const struct problem *problem) {
    return identity_verdict(&(struct point){problem});
}

/* Each of the kernel's shapes has the whole list. */
static json_t *recall_barred(const struct found_program *program, const struct problem *problem) {
    AUTO_FREE char *part = xprintf("\"problem\":\"%s\",\"verdict\":\"%s\",\"barred\"",
                                   hash_of(problem).hex, verdict_of(problem).hex);
    AUTO_JSON json_t *known = find_known(program, "", part);
    return json_share(json_object_get(known, "barred"));
}

static bool result_agrees_on(const struct found_call *call, const char *key) {
    json_t *before = json_object_get(json_object_get(call->record->known, "result"), key);
    json_t *now = json_object_get(call->of_result, key);
    return before == now || json_equal(before, now);
}

/* A config that was wrong may be right by another reference or check. One that was right is checked
 * again before it can win. */
static json_t *reusable_trials(const struct found_call *call) {
    const struct problem *problem = call->problem;
    double timeout_s = call->program->shared->order->options.timeout_s;
    bool same_reference = result_agrees_on(call, "first") && result_agrees_on(call, "own_check");
    struct digest verdict = verdict_of(problem);
    json_t *reusable = json_array(), *record = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(call->record->known, "trials"), i, record) {
        struct trial trial;
        struct trial_record read = trial_record_from_json(record);
        if (trial_from_json(problem, record, &trial) &&
            (same_reference || trial.status != TRIAL_WRONG_RESULT) &&
            (problem->kind->searches_itself ||
             config_table_find(&problem->rows, &trial.config, NULL)) &&
            trial_record_is_reusable(&read, verdict.hex,
                                     timeout_s > 0 ? timeout_s : DEFAULT_TIMEOUT_S))
            json_array_append(reusable, record);
    }
    return reusable;
}

static json_t *decision_for(json_t *config, json_t *times) {
    return json_pack("{ss so so}", "op", "use", "config", config, "times", times);
}

/* NULL unless nothing is left to do. A kernel that has moved, or whose files have changed around
 * it, is raced again, so that `best` and the exports find a result that knows of that. */
static json_t *cached_decision(const struct found_call *call, const json_t *trials) {
    const json_t *known = call->record->known;
    struct result result = result_from_json(json_object_get(known, "result"));
    if (!json_get_bool(known, "complete") || !result.finalists->config ||
        !(result.is_audited || text_equal(result.verified, "off")) ||
        !text_equal(result.space, identity_space(call->problem).hex) ||
        !text_equal(result.verdict, verdict_of(call->problem).hex) ||
        !result_agrees_on(call, "native_key") || !result_agrees_on(call, "sources") ||
        !result_agrees_on(call, "own_check"))
        return NULL;
    call_record_crown(call->record, json_object_get(known, "result"));
    json_t *times = json_array(), *record = NULL;
    size_t i = 0;
    json_array_foreach (trials, i, record)
        if (json_get_real(record, "time_ms", 0) > 0)
            json_array_append_new(times, json_pack("[OO]", json_object_get(record, "config"),
                                                   json_object_get(record, "time_ms")));
    for (i = 0; i < result.finalist_count; i++) /* they come last, and so overrule the sweep's */
        json_array_append_new(
            times, json_pack("[Of]", result.finalists[i].config, result.finalists[i].time_ms));
    return decision_for(json_share(result.finalists->config), times);
}

static const json_t *outlines_of(struct found_program *program) {
    const struct host_task *task = &program->shared->tasks[program->task];
    if (program->outlines)
        return program->outlines;
    AUTO_JSON json_t *paths = json_object();
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach (json_object_get(task->problem->document, "files"), name, file) {
        AUTO_FREE char *path = path_join(task->root, name);
        json_set_text(paths, name, path);
    }
    return program->outlines = python_outlines(paths);
}

static void annotate(struct found_call *call, const json_t *found) {
    struct config first = config_table_get(&call->problem->rows, 0);
    json_t *sources = python_sources(json_object_get(found, "names"), outlines_of(call->program));
    call->of_trials = json_pack("{so*}", "sources", sources);
    call->of_result =
        json_pack("{so so sO* sO*}", "first", config_to_json(call->problem, &first), "program",
                  json_text(call->program->shared->tasks[call->program->task].problem->name),
                  "native_key", json_object_get(found, "native_key"), "sources", sources);
    json_set_text(call->of_result, "own_check", json_get_text(found, "own_check", NULL));
    if (!call->problem->kind->searches_itself)
        json_object_set_new(call->of_result, "listed", python_listed(call->problem));
}

static void begin(struct found_call *call, const json_t *trials, double deadline_ms) {
    struct tuning_start start = call->program->start;
    /* Nobody knows how many calls will follow, so each leaves them half. */
    start.budget = (struct budget){fmax(deadline_ms - clock_ms(), 1), 2 * start.budget.sharers,
                                   start.budget.is_first && !call->program->tuned};
    call->program->tuned += !call->check;
    tuning_take_message(call->tuning, &(struct message){MESSAGE_KNOWN, .trials = trials});
    if (tuning_begin(call->tuning, &start))
        tuning_start_search(call->tuning, &call->builder.builder);
}

static struct call_record *find_record(const struct found_program *program, struct digest id) {
    struct call_record *record = program->records;
    while (record && !text_equal(record->id.hex, id.hex))
        record = record->next;
    return record;
}

static struct call_record *add_record(struct found_program *program,
                                      const struct problem *problem) {
    struct call_record **end = &program->records;
    while (*end)
        end = &(*end)->next;
    return *end = call_record_new(json_digest(problem->document), program->shared->next_tuning_id++,
                                  &program->shared->context, recall(program, problem));
}

struct digest found_call_id(const struct found_program *program, const json_t *found) {
    struct digest id = json_digest(json_object_get(found, "problem"));
    const struct call_record *record = find_record(program, id);
    if (!json_object_get(found, "sizes"))
        return id;
    AUTO_JSON json_t *later = json_pack("[sOO?]", id.hex, json_object_get(found, "sizes"),
                                        record ? record->winner : NULL);
    return json_digest(later);
}

static void make_tuning(struct found_call *call, struct order_context *context) {
    call->ordered.device = call->program->ordered->device;
    call->ordered.conditions = call->program->ordered->conditions;
    call->ordered.shape = json_array_get(call->problem->shapes, 0);
    call->tuning = tuning_new(context, call->program->task, call->problem, &call->ordered);
    program_builder_init(&call->builder, json_object_get(call->problem->document, "toolchain"),
                         context->workers);
}

/* END_NONE unless its search is done, and only the race and the audit are left. */
static enum search_end end_of_search(const struct found_call *call) {
    const json_t *known = call->record->known;
    if (call->record->ended)
        return call->record->ended;
    /* Otherwise the run after a shared search first does whatever the shares left. */
    if (call->program->ordered->race == END_BUDGET)
        return END_BUDGET;
    /* A list may have grown, and a search of one that has not finds nothing to do. */
    if (!call->problem->kind->searches_itself || call->program->ordered->allotment.is_shared ||
        !text_equal(json_get_text(known, "verdict", ""), verdict_of(call->problem).hex))
        return END_NONE;
    return name_index(search_end_names, json_get_text(known, "race", ""), END_NONE);
}

static void open_first(struct found_call *call, bool is_again, double deadline_ms) {
    struct call_record *record = call->record;
    struct found_program *program = call->program;
    call->barred = recall_barred(program, call->problem);
    call->ordered = (struct ordered_tuning){
        .id = record->tuning_id,
        .supersedes = json_object_get(record->known, "supersedes"),
        .allotment = program->ordered->allotment,
        .barred = call->barred,
        .rejudge = is_again ? NULL : json_object_get(record->known, "rejudge"),
        .race = end_of_search(call),
    };
    make_tuning(call, &record->context);
    tuning_annotate(call->tuning, call->of_trials, call->of_result);

    AUTO_JSON json_t *trials = is_again ? call_record_trials(record) : reusable_trials(call);
    if (!is_again) {
        for (size_t i = 0; i < json_array_size(trials); i++)
            call_record_add_trial(record, json_array_get(trials, i));
        struct event_found event = {record->tuning_id, (int64_t)json_array_size(trials),
                                    call->problem->document};
        journal_tell(program->shared->journal,
                     &(struct event){EVENT_FOUND, program->ordered->id, .found = event});
        call->decision = cached_decision(call, trials);
    }
    if (call->decision)
        tuning_finish(call->tuning, END_CACHED, NULL);
    else
        begin(call, trials, deadline_ms);
}

static void open_later(struct found_call *call, const char *sizes, double deadline_ms) {
    struct problem *first = call->problem;
    struct error err;
    call->check = size_check_new(call->record, first, sizes);
    call->decision = found_call_no_decision();
    call->ordered.id = NO_TUNING - ++call->program->size_checks; /* which only runners see */
    bool is_made = problem_new(size_check_document(call->check), &call->problem, NULL, &err);
    if (is_made)
        problem_free(first);
    else
        call->problem = first;
    make_tuning(call, size_check_context(call->check));
    AUTO_JSON json_t *no_trials = json_array();
    if (is_made)
        begin(call, no_trials, deadline_ms);
    else
        tuning_fail(call->tuning, &err, NULL);
}

bool found_call_open(struct found_program *program, struct digest id, const json_t *found,
                     double deadline_ms, struct found_call **out, struct error *err) {
    struct call_record *record =
        find_record(program, json_digest(json_object_get(found, "problem")));
    const char *sizes = json_get_text(found, "sizes", NULL);
    struct problem *problem = NULL;
    if (sizes && !(record && record->winner))
        return true;
    if (!problem_new(json_object_get(found, "problem"), &problem, NULL, err))
        return false;
    struct found_call *call = *out = xmalloc(sizeof *call);
    *call = (struct found_call){program, id, problem,
                                .record = record ? record : add_record(program, problem)};
    annotate(call, found);
    if (sizes)
        open_later(call, sizes, deadline_ms);
    else
        open_first(call, record, deadline_ms);
    return true;
}

json_t *found_call_invitation(const struct found_call *call) {
    return json_pack("{ss sI sO}", "op", "tune", "workers", (json_int_t)call->builder.workers,
                     "verify", json_object_get(call->problem->document, "verify"));
}

static bool hand_over_builds(struct found_call *call, const json_t *message) {
    bool any = false;
    for (struct built built; program_builder_take(&call->builder, message, &built); any = true) {
        tuning_take_built(call->tuning, &built);
        built_release(&built);
    }
    return any;
}

void found_call_take_built(struct found_call *call, const json_t *built) {
    hand_over_builds(call, built);
}

void found_call_take_batch(struct found_call *call, const json_t *configs) {
    size_t count = json_array_size(configs);
    AUTO_FREE struct config *batch = xcalloc(count + 1, sizeof *batch);
    for (size_t i = 0; i < count; i++) {
        if (!config_from_json(call->problem, json_array_get(configs, i), &batch[i])) {
            tuning_end_search(call->tuning, END_TRIALS); /* a parameter has too many values */
            return;
        }
    }
    tuning_set_batch(call->tuning, batch, count);
}

static void answer_batch(struct found_call *call, struct channel *leader) {
    size_t count = 0;
    AUTO_FREE struct trial *trials = tuning_take_batch(call->tuning, &count);
    if (!trials)
        return;
    json_t *records = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(records, trial_to_json(call->problem, &trials[i]));
        json_object_del(json_array_get(records, i), "config");
    }
    channel_send(leader, json_pack("{ss so}", "op", "measured", "trials", records));
}

bool found_call_step(struct found_call *call, struct channel *leader) {
    if (leader && call->check) {
        program_builder_send(&call->builder, leader);
    } else if (leader) {
        program_builder_send(&call->builder, leader);
        if (call->problem->kind->searches_itself && !call->ordered.race && !call->is_searching)
            channel_send(leader, json_pack("{ss sI}", "op", "search", "seed",
                                           (json_int_t)call->program->shared->order->options.seed));
        call->is_searching = true;
        answer_batch(call, leader);
    }
    bool moved = call->check && tuning_is_active(call->tuning) &&
                 size_check_step(call->check, call->problem, call->tuning);
    return hand_over_builds(call, NULL) || moved;
}

void found_call_lose_leader(struct found_call *call) {
    call->is_searching = false;
    program_builder_send_again(&call->builder);
    if (tuning_is_active(call->tuning) && !call->check)
        tuning_set_batch(call->tuning, NULL, 0);
}

void found_call_abandon(struct found_call *call, const char *why) {
    struct error err;
    error_format(&err, ERROR_KERNEL, "it was left to its framework after %s", why);
    json_decref(call->decision);
    call->decision = found_call_no_decision();
    tuning_fail(call->tuning, &err, NULL);
}

struct time_list {
    const struct problem *problem;
    json_t *times;
};

static void add_time(void *context, const struct config *config, double time_ms) {
    const struct time_list *list = context;
    json_array_append_new(list->times,
                          json_pack("[of]", config_to_json(list->problem, config), time_ms));
}

/* Even an untried or a slow config is better than the framework's own search, which would take
 * longer, and would launch a config that hangs many times over. */
static json_t *tuned_decision(const struct found_call *call) {
    struct config config;
    enum tuning_choice choice = tuning_choice(call->tuning, &config);
    if (choice == CHOICE_NONE)
        return found_call_no_decision();
    struct time_list list = {call->problem, json_array()};
    if (!call->problem->kind->searches_itself)
        tuning_visit_times(call->tuning, add_time, &list);
    json_t *decision = decision_for(config_to_json(call->problem, &config), list.times);
    json_set_bool(decision, "is_slow", choice == CHOICE_SLOW);
    return decision;
}

bool found_call_close(struct found_call *call, json_t *decisions) {
    struct call_record *record = call->record;
    json_t *decision = call->decision ? call->decision : tuned_decision(call);
    json_set_bool(decision, "checks_sizes", record->winner);
    json_object_set_new(decisions, call->id.hex, decision);
    tuning_free(call->tuning);
    if (call->check)
        size_check_close(call->check, call->of_trials);
    bool stands = !call->check || record->winner;
    if (!stands)
        json_object_del(decisions, record->id.hex);
    /* Each warning is told once, whichever tuning meets its cause. */
    call->program->shared->context.warned_of_foreign_work |= record->context.warned_of_foreign_work;
    program_builder_release(&call->builder);
    json_decref(call->barred);
    json_decref(call->of_trials);
    json_decref(call->of_result);
    problem_free(call->problem);
    free(call);
    return stands;
}

void found_program_close(struct found_program *program) {
    while (program->records) {
        struct call_record *record = program->records;
        program->records = record->next;
        call_record_close(record);
    }
    json_decref(TAKE(program->outlines));
}
