/* After the sweep: chooses the finalists, has them raced and the winner audited, and journals the
 * result. */
#include "tuning/tuning_parts.h"

#include "base/text.h"
#include "measure/samples.h"
#include "model/problem/identity.h"

#include <math.h>

/* Short kernels have noisier sweep times and cheap rounds, so more of them race. */
enum { FINALISTS = 6, SHORT_FINALISTS = 14 };
#define SHORT_MS 0.5
/* The race takes this share of the sweep's time, within these bounds. */
#define RACE_SHARE 0.03
#define LEAST_RACE_MS 80.0
#define MOST_RACE_MS 10e3
#define LEAST_NEARBY_LIMIT_MS 1e3 /* a kernel may well hang on a size that it was not made for */
enum { MOST_GATED_ROUNDS = 10 };  /* of a slow kernel, where they take longer than that */

void finals_forget(struct tuning *tuning) {
    tuning->finals.count = 0;
    if (tuning->finals.reply)
        reply_release(tuning->finals.reply);
    free(TAKE(tuning->finals.reply));
}

/* Whether the noise of the sweep could hide that the entry matches `cost`. */
static bool is_within_reach(const struct tuning *tuning, const struct config_state *entry,
                            double cost) {
    double reach = sampling_reach(sampling_rules_for(tuning->start.shares_cores));
    if (objective_needs_figure(tuning->problem) && !entry->trial.pruned)
        reach *= reach; /* a figure rests on fewer samples than a time */
    if (!objective_is_metric(tuning->problem))
        return entry->cost <= cost * reach;
    struct point point = space_point(tuning->space, &entry->trial.config);
    const struct trial *trial = &entry->trial;
    return entry->cost <= cost ||
           objective_cost(&point, trial->time_ms / reach, &trial->figures) <= cost ||
           objective_cost(&point, trial->time_ms * reach, &trial->figures) <= cost;
}

/* What a dropped config must come near. Under p99 its cost is only the least that it can be. */
static double cost_to_match(const struct tuning *tuning) {
    double least = tuning->best_cost;
    if (objective_needs_figure(tuning->problem) && isfinite(least))
        return least;
    for (size_t i = 0; i < tuning->configs.count; i++)
        if (config_has_time(tuning->configs.all[i]))
            least = fmin(least, tuning->configs.all[i]->cost);
    return least;
}

/* A config that was dropped for being slower than one that has since left the space, or proved
 * wrong, may be the best now. It is measured again in full. True if any is. */
static bool revive_dropped(struct tuning *tuning) {
    const struct config_states *configs = &tuning->configs;
    double cost = cost_to_match(tuning);
    for (size_t i = 0; i < configs->count; i++) {
        struct config_state *entry = configs->all[i];
        bool near =
            config_has_time(entry) && entry->trial.pruned && is_within_reach(tuning, entry, cost);
        bool last_hope = entry->stage == CONFIG_DONE && entry->cut_short && isinf(cost);
        if ((near || last_hope) && !entry->revived) {
            entry->revived = true;
            sweep_try(tuning, entry, BUILD_ALONE | BUILD_URGENT);
        }
    }
    return config_states_in_flight(configs);
}

static bool may_win(const struct config_state *entry) {
    return config_has_time(entry) && !entry->trial.pruned;
}

static bool is_entered(const struct tuning *tuning, const struct config_state *entry) {
    const struct finals *finals = &tuning->finals;
    for (size_t i = 0; i < finals->count; i++) {
        const struct config_state *other = finals->entrants[i];
        /* A metric may tell two configs apart that do the same work. */
        bool alike = may_win(other) && entry->work && other->work == entry->work &&
                     (!objective_is_metric(tuning->problem) || other->cost == entry->cost);
        if (other == entry || alike)
            return true;
    }
    return false;
}

static void enter(struct tuning *tuning, struct config_state *entry) {
    struct finals *finals = &tuning->finals;
    if (finals->count == MAX_ENTRANTS)
        return;
    finals->entrants[finals->count++] = entry;
    if (!entry->binary || (entry->batched && finals->count <= tuning->context->workers))
        builds_ask_lone(tuning, entry);
}

static void choose_entrants(struct tuning *tuning) {
    bool alone = tuning->ordered->alone;
    const struct config_states *configs = &tuning->configs;
    for (size_t i = 0; i < configs->count; i++) {
        struct config_state *entry = configs->all[i];
        bool failed = entry->unraceable || (entry->stage == CONFIG_DONE && !config_has_time(entry));
        if (((entry == tuning->default_entry && !alone) || entry->must_race) && !failed)
            enter(tuning, entry);
    }
    if (alone && tuning->finals.count && may_win(tuning->finals.entrants[0]))
        return;
    bool cheap = tuning->best_ms < SHORT_MS && tuning->problem->aim != AIM_ENERGY;
    size_t wanted = cheap ? SHORT_FINALISTS : FINALISTS;
    for (size_t place = 0; place < wanted; place++) {
        struct config_state *next = NULL;
        for (size_t i = 0; i < configs->count; i++) {
            struct config_state *entry = configs->all[i];
            if (may_win(entry) && config_precedes(entry, next) &&
                is_within_reach(tuning, entry, tuning->best_cost) && !is_entered(tuning, entry))
                next = entry;
        }
        if (next)
            enter(tuning, next);
    }
}

static struct config_state *winner_of(const struct finals *finals) {
    return finals->entrants[finals->reply->winner];
}

/* Those of the winner's next audit request. */
static audit_checks checks_ahead(const struct tuning *tuning) {
    const struct problem *problem = tuning->problem;
    const struct audit_record *audit = &winner_of(&tuning->finals)->audit;
    audit_checks nearby = AUDIT_BIT(AUDIT_NEARBY);
    if (problem->verify.kind == REFERENCE_OFF || audit->stage == AUDIT_OVER)
        return 0;
    if (audit->stage == AUDIT_NEARBY_AHEAD)
        return problem->kind->has_plan ? nearby & ~problem->verify.waived : 0;
    return (AUDIT_BIT(AUDIT_END) - 1) & ~nearby & ~problem->verify.waived;
}

bool finals_ready(const struct tuning *tuning) {
    const struct finals *finals = &tuning->finals;
    for (size_t i = 0; i < finals->count; i++)
        if (!builds_complete(tuning, finals->entrants[i]))
            return false;
    return finals->count && !finals->running && (!finals->reply || checks_ahead(tuning));
}

/* How long the race may get while the gate could not pass the baseline's winner. */
static double longest_race_ms(const struct tuning *tuning) {
    double left_ms =
        budget_share_ms(&tuning->start.budget) - (now_ms_of(tuning) - tuning->began_ms);
    double round_ms = tuning->best_ms * (double)tuning->finals.count;
    return fmin(fmax(MOST_RACE_MS, MOST_GATED_ROUNDS * round_ms), left_ms);
}

static struct request audit_request(struct tuning *tuning) {
    struct request request = tuning_request(tuning, OP_AUDIT);
    builds_add_entrant(tuning, winner_of(&tuning->finals), &request);
    request.checks = checks_ahead(tuning);
    if (request.checks & AUDIT_BIT(AUDIT_NEARBY))
        request.limit_ms = fmin(request.limit_ms, LEAST_NEARBY_LIMIT_MS + 50 * tuning->best_ms);
    return request;
}

struct request finals_request(struct tuning *tuning) {
    struct finals *finals = &tuning->finals;
    finals->running = true;
    if (finals->reply)
        return audit_request(tuning);
    struct request request = tuning_request(tuning, OP_RACE);
    for (size_t i = 0; i < finals->count; i++) {
        struct entrant *entrant = builds_add_entrant(tuning, finals->entrants[i], &request);
        entrant->may_win = may_win(finals->entrants[i]);
        entrant->stays = finals->entrants[i]->must_race;
        request.baseline = entrant->stays ? tuning->ordered->baseline : request.baseline;
    }
    request.longest_ms = longest_race_ms(tuning);
    double searched_ms = tuning->ordered->searched_s * 1e3 + now_ms_of(tuning) - tuning->began_ms;
    if (!tuning->ordered->alone)
        request.budget_ms = fmin(fmax(RACE_SHARE * searched_ms, LEAST_RACE_MS), MOST_RACE_MS);
    /* While a GPU races the cores are idle, and can study those that may win. */
    for (size_t i = 0;
         !tuning->start.shares_cores && i < MIN(finals->count, tuning->context->workers / 2); i++)
        if (may_win(finals->entrants[i]))
            (void)needs_find(tuning, finals->entrants[i]);
    return request;
}

/* False if the winner has failed. */
static bool take_audit(struct tuning *tuning, const struct reply *reply) {
    struct audit_record *audit = &winner_of(&tuning->finals)->audit;
    const struct findings *findings = &reply->findings;
    if (reply->status != TRIAL_OK && reply->check == AUDIT_NEARBY) {
        audit->own_shape_only = reply->stage == STAGE_KERNEL && reply->status != TRIAL_HOST_FAULT;
        AUTO_FREE char *message = xprintf("the winner of '%s' is offered for no other shape: %s",
                                          tuning->problem->name, reply->error.message);
        if (audit->own_shape_only)
            tuning_note(tuning, NOTE_DETAIL, message);
    } else if (reply->status != TRIAL_OK) {
        return false;
    } else if (audit->stage == AUDIT_AHEAD) {
        json_decref(audit->unchecked);
        *audit = (struct audit_record){.deviation = findings->deviation,
                                       .unchecked = json_incref(findings->unchecked)};
        AUTO_FREE char *message =
            xprintf("the winner of '%s': %s", tuning->problem->name, findings->notice);
        if (*findings->notice)
            tuning_note(tuning, NOTE_NOTICE, message);
    }
    audit->passed |= (audit_checks)findings->passed;
    audit->stage++;
    return true;
}

void finals_take_reply(struct tuning *tuning, const struct request *request,
                       const struct reply *reply) {
    struct finals *finals = &tuning->finals;
    finals->running = false;
    if (!finals->count)
        return; /* the field changed while it ran */
    if (request->op == OP_AUDIT && take_audit(tuning, reply))
        return;
    if (reply->status == TRIAL_OK) {
        finals->reply = xmalloc(sizeof *reply);
        *finals->reply = *reply;
        json_incref(reply->findings.unchecked);
        json_incref(reply->fingerprint);
        json_incref(reply->annotations);
        json_incref(reply->document);
        return;
    }
    if (reply->status == TRIAL_HOST_FAULT) {
        tuning_fail(tuning, &reply->error, NULL);
        return;
    }
    struct config_state *culprit = request->op == OP_AUDIT
                                       ? winner_of(finals)
                                       : finals->entrants[MIN(reply->culprit, finals->count - 1)];
    finals_forget(tuning);
    if (culprit->stage != CONFIG_DONE) {
        culprit->unraceable = true;
        return;
    }
    judgements_begin(tuning, culprit);
    judgements_take_failure(tuning, culprit, reply);
}

static struct effort effort_of(const struct tuning *tuning) {
    struct effort effort = {.strategy = search_strategy(tuning->search),
                            .end = tuning->end,
                            .seconds = round(now_ms_of(tuning) - tuning->began_ms) / 1e3,
                            .budget_s = tuning->start.budget.asked_s,
                            .timeout_s = tuning_timeout_s(tuning)};
    for (size_t i = 0; i < tuning->configs.count; i++) {
        const struct config_state *entry = tuning->configs.all[i];
        if (entry->stage != CONFIG_DONE)
            continue;
        effort.trials++;
        effort.timeouts += entry->trial.status == TRIAL_TIMEOUT;
        effort.faults += entry->trial.status == TRIAL_HOST_FAULT || entry->trial.disturbed;
    }
    return effort;
}

/* `configs` gets the JSON that the result borrows. */
static void list_entrants(const struct tuning *tuning, size_t winner, struct result *result,
                          json_t *configs) {
    const struct finals *finals = &tuning->finals;
    double costs[MAX_ENTRANTS];
    for (size_t i = 0; i < finals->count; i++) {
        const struct config_state *entry = finals->entrants[i];
        struct raced_config raced = finals->reply->entrants[i];
        json_array_append_new(configs, config_to_json(tuning->problem, &entry->trial.config));
        raced.config = json_array_get(configs, i);
        if (entry == tuning->default_entry)
            result->default_config = raced;
        if (entry->must_race)
            result->entrants[result->entrant_count++] = raced;
        if (!may_win(entry))
            continue;
        struct point point = space_point(tuning->space, &entry->trial.config);
        double cost =
            i == winner ? -INFINITY : objective_cost(&point, raced.time_ms, &raced.figures);
        size_t at = result->finalist_count++;
        for (; at && costs[at - 1] > cost; at--) {
            costs[at] = costs[at - 1];
            result->finalists[at] = result->finalists[at - 1];
        }
        costs[at] = cost;
        result->finalists[at] = raced;
    }
}

static const char *verified_by(const struct tuning *tuning) {
    const char *asked = problem_verified(tuning->problem), *done = tuning->finals.reply->verified;
    AUTO_FREE char *message =
        xprintf("'%s' is not verified: it changes none of the tensors that it is given, or "
                "turns its own check off",
                tuning->problem->name);
    if (text_equal(done, "off") && !text_equal(asked, done))
        tuning_note(tuning, NOTE_WARNING, message);
    return done ? done : asked;
}

static void tell_result(struct tuning *tuning, size_t winner, bool is_disputed) {
    const struct audit_record *audit = &winner_of(&tuning->finals)->audit;
    bool is_judged = audit->stage != AUDIT_AHEAD;
    const struct reply *reply = tuning->finals.reply;
    struct digest space = identity_space(tuning->problem);
    AUTO_JSON json_t *build = needs_record(tuning->finals.entrants[winner]);
    AUTO_JSON json_t *configs = json_array();
    struct result result = {.space = space.hex,
                            .verdict = tuning->verdict.hex,
                            .objective = tuning->problem->objective,
                            .verified = is_disputed ? "disputed" : verified_by(tuning),
                            .streams = tuning->problem->streams,
                            .effort = effort_of(tuning),
                            .disturbed = reply->disturbed,
                            .confirmed = true,
                            .conditions = tuning->ordered->conditions,
                            .supersedes = tuning->ordered->supersedes,
                            .read = tuning->builder->read,
                            .build = build,
                            .answer = reply->fingerprint,
                            .is_audited = true,
                            .audit = audit->passed,
                            .waived = tuning->problem->verify.waived,
                            .deviation = is_judged ? audit->deviation : NAN,
                            .unchecked = audit->unchecked,
                            .own_shape_only = audit->own_shape_only};
    list_entrants(tuning, winner, &result, configs);
    AUTO_JSON json_t *record = result_to_json(&result, json_object());
    json_object_update(record, (json_t *)tuning->result_annotations);
    json_object_update(record, reply->annotations);
    tuning_emit(tuning, (struct event){EVENT_RESULT, .record = record});
}

static void finish(struct tuning *tuning) {
    const char *why = "the finalists of the search raced";
    if (tuning->end == END_BUDGET)
        why = "the budget is spent";
    else if (!tuning->ordered->race)
        why = search_end_text(tuning->search);
    tuning_finish(tuning, tuning->end, why);
}

static void fail_for_all(struct tuning *tuning) {
    size_t sharing = 0, tried = tuning->configs.in_stage[CONFIG_DONE];
    const struct config_state *example =
        config_states_commonest_failure(&tuning->configs, &sharing);
    if (!example) {
        finish(tuning);
        return;
    }
    AUTO_JSON json_t *config = config_to_json(tuning->problem, &example->trial.config);
    AUTO_BUF struct buf config_text = {0};
    assignments_format(&config_text, config);
    enum trial_status status = example->trial.status;
    struct error err;
    error_set(&err, status == TRIAL_HOST_FAULT ? ERROR_HOST : ERROR_KERNEL,
              "no config worked: %zu of %zu gave %s, as did %s:\n%s", sharing, tried,
              trial_status_name(status), config_text.length ? config_text.data : "the only one",
              example->message ? example->message : "");
    if (status == TRIAL_COMPILE_ERROR)
        error_hint(&err, "`tunectl check FILE` compiles it here, without a GPU");
    else if (status == TRIAL_TIMEOUT)
        error_hint(&err, "if the kernel is merely slow, raise --timeout");
    else if (status == TRIAL_WRONG_RESULT)
        error_hint(&err, "check the launch sizes and `args`; if only rounding differs, set rtol "
                         "and atol under `verify`");
    else if (status != TRIAL_HOST_FAULT)
        error_hint(&err, "check the launch sizes, and the sizes and order of `args`");
    tuning_fail(tuning, &err, NULL);
}

void finals_step(struct tuning *tuning) {
    struct finals *finals = &tuning->finals;
    /* While a GPU audits the winner, the cores find out what its code needs. */
    if (finals->reply && !tuning->start.shares_cores)
        (void)needs_find(tuning, winner_of(finals));
    if (finals->running || (tuning->distrusts_batches && tuning->lone_pending))
        return;
    if (tuning->allotment.is_shared) {
        finish(tuning);
    } else if (finals->reply) {
        size_t winner = finals->reply->winner;
        if (finals->entrants[winner]->batched)
            builds_ask_lone(tuning, finals->entrants[winner]);
        if (!needs_find(tuning, finals->entrants[winner]) || finals->entrants[winner]->batched ||
            checks_ahead(tuning))
            return;
        bool is_disputed = false;
        if (!judgements_allow_winner(tuning, finals->reply->entrants[winner].time_ms, &is_disputed))
            return;
        tell_result(tuning, winner, is_disputed);
        finish(tuning);
    } else if (!finals->count) {
        judgements_revise(tuning);
        if (!tuning_is_active(tuning) || revive_dropped(tuning))
            return;
        if (isinf(tuning->best_ms))
            fail_for_all(tuning);
        else
            choose_entrants(tuning);
    }
}
