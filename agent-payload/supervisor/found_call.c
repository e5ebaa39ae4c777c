/* From a call that the shim has found to a tuning, and from its end to the program's answer. */
#include "supervisor/discovery.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "measure/tolerance.h"
#include "model/problem/identity.h"
#include "model/python/python_problem.h"
#include "model/python/python_source.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { BUILDS_PER_WORKER = 3, MOST_BUILDS = 256 /* their orders must fit the channel's buffer */ };

/* Without a config, the framework chooses. */
static json_t *use(const json_t *config, const json_t *times) {
    return json_pack("{ss sO* sO*}", "op", "use", "config", config, "times", times);
}

static json_t *row_of(const struct problem *problem, size_t row) {
    struct config config = config_table_get(&problem->python->rows, row);
    return config_to_json(problem, &config);
}

/* What the controller's cache holds of this call: a line of the `known` blob, or NULL. */
static json_t *recall(const struct program *program, const struct problem *problem) {
    const char *name = json_get_text(program->own->ordered, "known", "");
    AUTO_FREE char *path = path_join(program->job->site->blob_dir, name), *line = NULL;
    FILE *file = digest_is_valid(name) ? fopen(path, "re") : NULL;
    if (!file)
        return NULL;
    AUTO_JSON json_t *identity = identity_problem(problem);
    struct digest id =
        python_sheet_id(json_digest(identity).hex, json_object_get(problem->document, "toolchain"),
                        json_array_get(problem->shapes, 0));
    AUTO_FREE char *start = xprintf("{\"id\":\"%s\"", id.hex);
    json_t *sheet = NULL;
    for (size_t room = 0; !sheet && getline(&line, &room, file) > 0;)
        sheet = text_starts(line, start) ? json_loads(line, 0, NULL) : NULL;
    fclose(file);
    return sheet;
}

/* A config that was wrong may be right by another reference. One that was right is checked again
 * before it can win. */
static json_t *reusable_trials(const struct program *program, const struct call *call,
                               const json_t *sheet) {
    double timeout_s = json_get_real(program->job->options, "timeout_s", 0);
    bool same_reference = json_equal(json_object_get(json_object_get(sheet, "result"), "first"),
                                     json_object_get(call->extras, "first"));
    json_t *reusable = json_array(), *record = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(sheet, "trials"), i, record) {
        struct trial trial;
        if (trial_from_json(call->problem, record, &trial) &&
            (same_reference || trial.status != TRIAL_WRONG_RESULT) &&
            (problem_is_open(call->problem) ||
             config_table_find(&call->problem->python->rows, &trial.config, NULL)) &&
            trial_is_reusable(record, python_verdict(call->problem).hex,
                              timeout_s > 0 ? timeout_s : DEFAULT_TIMEOUT_S))
            json_array_append(reusable, record);
    }
    return reusable;
}

/* The winner, if nothing is left to do. A kernel that has moved, or whose files have changed around
 * it, is raced again, so that `best` and the exports find a result that knows of that. */
static const json_t *cached_winner(const struct call *call, const json_t *sheet) {
    const json_t *result = json_object_get(sheet, "result");
    bool holds =
        json_get_bool(sheet, "complete") &&
        text_equal(json_get_text(result, "space", ""), identity_space(call->problem).hex) &&
        text_equal(json_get_text(result, "verdict", ""), python_verdict(call->problem).hex) &&
        json_equal(json_object_get(result, "native_key"),
                   json_object_get(call->extras, "native_key")) &&
        json_equal(json_object_get(result, "sources"), json_object_get(call->extras, "sources"));
    const json_t *first = json_array_get(json_object_get(result, "finalists"), 0);
    return holds ? json_object_get(first, "config") : NULL;
}

static json_t *order_for(struct program *program, const struct problem *problem,
                         const json_t *sheet) {
    static const char *const inherited[] = {"device", "conditions", "share", "quota"};
    json_t *ordered = json_pack("{sI sO}", "id", (json_int_t)(*program->next_id)++, "shape",
                                json_array_get(problem->shapes, 0));
    for (size_t i = 0; i < ARRAY_LEN(inherited); i++)
        json_set_shared(ordered, inherited[i],
                        json_object_get(program->own->ordered, inherited[i]));
    json_set_shared(ordered, "supersedes", json_object_get(sheet, "supersedes"));
    /* Otherwise the run after a shared search first does whatever the shares left. */
    if (text_equal(json_get_text(program->own->ordered, "race", ""), "budget"))
        json_set_text(ordered, "race", "budget");
    return ordered;
}

static void add_times(json_t *times, const json_t *records) {
    json_t *record = NULL;
    size_t i = 0;
    json_array_foreach (records, i, record)
        if (json_get_real(record, "time_ms", 0) > 0)
            json_array_append_new(times, json_pack("[OO]", json_object_get(record, "config"),
                                                   json_object_get(record, "time_ms")));
}

static void begin(struct program *program, struct call *call) {
    AUTO_JSON json_t *sheet = recall(program, call->problem);
    AUTO_JSON json_t *trials = reusable_trials(program, call, sheet);
    struct tuning *tuning = &call->tuning;
    call->ordered = order_for(program, call->problem, sheet);
    json_set_shared(call->ordered, "sources", json_object_get(call->extras, "sources"));
    journal_append(program->job->journal, json_pack("{ss sO sO sO sI}", "event", "found", "tuning",
                                                    json_object_get(program->own->ordered, "id"),
                                                    "id", json_object_get(call->ordered, "id"),
                                                    "problem", call->problem->document, "reused",
                                                    (json_int_t)json_array_size(trials)));
    tuning_init(tuning, program->job, program->own->task, call->ordered);
    tuning->problem = tuning->entries.problem = call->problem;
    call->choice = json_share(cached_winner(call, sheet));
    if (call->choice) {
        add_times(call->times, trials);
        add_times(call->times, json_object_get(json_object_get(sheet, "result"), "finalists"));
        tuning_finish(tuning, "cached", NULL);
        return;
    }
    program->tuned++;
    json_array_extend(tuning->early_trials, trials);
    /* Nobody knows how many calls will follow, so each leaves them half. */
    const struct budget *whole = &program->own->budget;
    tuning_begin(tuning, 1,
                 (struct budget){fmax(program->deadline_ms - clock_ms(), 1), 2 * whole->sharers,
                                 .is_first = whole->is_first && program->tuned == 1});
}

static json_t *tolerance_table(void) {
    static const char *const names[] = {
        [TYPE_F16] = "float16", [TYPE_BF16] = "bfloat16",      [TYPE_F32] = "float32",
        [TYPE_F64] = "float64", [TYPE_E4M3] = "float8_e4m3fn", [TYPE_E5M2] = "float8_e5m2"};
    json_t *table = json_object();
    for (size_t type = 0; type < ARRAY_LEN(names); type++) {
        if (!names[type])
            continue;
        struct tolerance unit =
            tolerance_for(type, 1, &(struct verify_rules){.rtol = NAN, .atol = NAN});
        json_object_set_new(table, names[type], json_pack("[ff]", unit.rtol, unit.atol));
    }
    return table;
}

static void order_build(struct program *program, const struct build_request *request) {
    program_send(program, json_pack("{ss so sb}", "op", "build", "config",
                                    config_to_json(request->point.problem, &request->point.config),
                                    "urgent", request->flags & BUILD_URGENT));
}

static void attach(struct program *program, struct call *call) {
    call->attached = true;
    program_send(program, json_pack("{ss sI sI sO so}", "op", "tune", "workers",
                                    (json_int_t)program->job->workers, "seed",
                                    (json_int_t)json_get_int(program->job->options, "seed", 0),
                                    "verify", json_object_get(call->problem->document, "verify"),
                                    "tolerances", tolerance_table()));
    for (size_t i = 0; i < call->build_count; i++)
        order_build(program, &call->builds[i]);
}

void calls_take_unfit(struct program *program, const char *kernel, const char *why) {
    if (!text_equal(json_get_text(program->script.document, "only", kernel), kernel))
        return;
    struct error err;
    error_format(&err, ERROR_KERNEL, "'%s' cannot be tuned, and was left to its framework: %s",
                 kernel, why);
    if (!program->unfit.kind)
        program->unfit = err;
    else if (!text_equal(program->unfit.message, err.message))
        tuning_note(program->own, "warning", err.message);
}

void calls_take_abandoned(struct program *program, const char *why) {
    struct call *call = program->call;
    if (!call || !call->attached) {
        program_send(program, use(NULL, NULL));
        return;
    }
    struct error err;
    error_format(&err, ERROR_KERNEL, "it was left to its framework after %s", why);
    json_decref(TAKE(call->choice));
    if (call->tuning.state == TUNING_ACTIVE)
        tuning_fail(&call->tuning, &err, NULL);
}

static const json_t *outlines_of(struct program *program) {
    if (program->outlines)
        return program->outlines;
    AUTO_JSON json_t *paths = json_object();
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach (json_object_get(program->script.document, "files"), name, file) {
        AUTO_FREE char *path = path_join(program->script.root, name);
        json_set_text(paths, name, path);
    }
    return program->outlines = python_outlines(paths);
}

static void open_call(struct program *program, struct digest id, const json_t *found) {
    json_t *document = json_object_get(found, "problem");
    struct problem *problem = NULL;
    struct error err;
    if (!problem_new(document, &problem, NULL, &err)) {
        calls_take_unfit(program, json_get_text(document, "kernel", ""), err.message);
        program_send(program, use(NULL, NULL));
        return;
    }
    struct call *call = program->call = xmalloc(sizeof *call);
    *call = (struct call){.problem = problem, .id = id, .attached = true, .times = json_array()};
    call->extras = json_pack("{so so}", "first", row_of(problem, 0), "program",
                             json_text(json_get_text(program->script.document, "kernel", "")));
    json_set_shared(call->extras, "native_key", json_object_get(found, "native_key"));
    json_object_set_new(call->extras, "sources",
                        python_sources(json_object_get(found, "names"), outlines_of(program)));
    if (!problem_is_open(problem))
        json_object_set_new(call->extras, "listed", python_listed(problem));
    begin(program, call);
    if (call->tuning.state == TUNING_ACTIVE)
        attach(program, call);
}

void calls_take_found(struct program *program, json_t *found) {
    json_t *document = json_object_get(found, "problem");
    const char *name = json_get_text(document, "kernel", "");
    json_set_shared(document, "verify", json_object_get(program->script.document, "verify"));
    struct digest id = json_digest(document);
    const json_t *decision = json_object_get(program->decisions, id.hex);
    if (decision) {
        program_send(program, json_share(decision));
    } else if (program->call && text_equal(program->call->id.hex, id.hex)) {
        attach(program, program->call);
    } else if (!text_equal(json_get_text(program->script.document, "only", name), name)) {
        program_send(program, use(NULL, NULL));
    } else if (program->call) {
        program->passed_over = true;
        program_send(program, use(NULL, NULL));
    } else {
        open_call(program, id, found);
    }
}

void calls_take_built(struct call *call, const json_t *message) {
    struct config config;
    if (!config_from_json(call->problem, json_object_get(message, "config"), &config))
        return;
    AUTO_FREE char *text = xstrdup(json_get_text(message, "message", ""));
    AUTO_JSON json_t *program =
        json_pack("{ss}", "code", json_digest(json_object_get(message, "config")).hex);
    for (size_t i = call->build_count; i-- > 0 && call->tuning.state == TUNING_ACTIVE;) {
        struct built built = {.request = call->builds[i],
                              .status = trial_status_named(json_get_text(message, "status", "")),
                              .program = program,
                              .message = text,
                              .compile_ms = json_get_real(message, "compile_ms", 0)};
        if (memcmp(&built.request.point.config, &config, sizeof config) != 0)
            continue;
        call->builds[i] = call->builds[--call->build_count];
        builds_take(&call->tuning, &built);
    }
}

static void order_builds(struct program *program, struct call *call) {
    size_t most = MIN(BUILDS_PER_WORKER * program->job->workers, MOST_BUILDS);
    struct tuning *tuning = &call->tuning;
    struct build_request request;
    while (tuning->state == TUNING_ACTIVE && (call->build_count < most || tuning->end) &&
           call->build_count < 2 * MOST_BUILDS && target_take_deferred(tuning->target, &request)) {
        if (request.kind == PLAN_REFERENCE) { /* the shim builds it when it is asked to run it */
            AUTO_JSON json_t *nothing = json_object();
            builds_take(tuning, &(struct built){.request = request, .program = nothing});
        } else if (request.flags & BUILD_URGENT ||
                   entries_find(&tuning->entries, &request.point.config)->state ==
                       ENTRY_COMPILING) {
            *APPEND(call->builds, call->build_count) = request;
            order_build(program, &request);
        }
    }
}

/* A share ends without a race. The program then goes on with the fastest so far. */
static void choose_fastest(struct call *call) {
    const struct entries *entries = &call->tuning.entries;
    for (size_t i = 0; i < entries->count && call->tuning.share.given && call->tuning.end; i++) {
        if (!entry_has_time(entries->all[i]) ||
            entries->all[i]->trial.time_ms > call->tuning.best_ms)
            continue;
        json_decref(call->choice);
        call->choice = config_to_json(call->problem, &entries->all[i]->trial.config);
    }
}

void calls_step(struct program *program) {
    struct call *call = program->call;
    struct tuning *tuning = &call->tuning;
    bool is_open = problem_is_open(call->problem);
    if (call->attached && tuning->state == TUNING_ACTIVE) {
        if (is_open)
            batch_step(program);
        choose_fastest(call);
        tuning_step(tuning, !is_open);
        order_builds(program, call);
    }
    if (tuning->state == TUNING_FINISHED)
        calls_close(program);
}

void calls_close(struct program *program) {
    struct call *call = TAKE(program->call);
    if (!call)
        return;
    /* Where there was no time or no share to try, the framework's own search would take longer. */
    if (!call->choice && (call->tuning.share.given || text_equal(call->tuning.end, "unreached")))
        call->choice = row_of(call->problem, 0);
    /* The framework would launch a config that hangs many times over, and without a limit. */
    if (!call->choice && call->slow)
        program->silent_until_ms = clock_ms() + OWN_WORK_LIMIT_MS;
    json_t *decision = use(call->choice ? call->choice : call->slow, call->times);
    json_object_set_new(program->decisions, call->id.hex, decision);
    if (call->attached)
        program_send(program, json_incref(decision));
    json_t *owned[] = {call->ordered, call->extras, call->choice, call->request,
                       call->batch,   call->times,  call->slow};
    for (size_t i = 0; i < ARRAY_LEN(owned); i++)
        json_decref(owned[i]);
    for (struct build_request dropped;
         call->tuning.target && target_take_deferred(call->tuning.target, &dropped);)
        continue;
    free(call->builds);
    problem_free(call->problem);
    free(call);
}
