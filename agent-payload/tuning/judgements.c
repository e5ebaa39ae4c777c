/* What follows from a wrong result: for that config, for the reference, and for the winner. */
#include "tuning/tuning_parts.h"

#include "base/text.h"
#include "measure/answers.h"

/* A refused config is clearly faster if it takes at most this share of the winner's time. */
#define CLEARLY_FASTER 0.9
#define CLEARLY_FASTER_ON_CORES 0.8

static char *config_text(const struct tuning *tuning, const struct config *config) {
    AUTO_JSON json_t *json = config_to_json(tuning->problem, config);
    struct buf text = {0};
    assignments_format(&text, json);
    return buf_take(&text);
}

void judgements_learn(struct tuning *tuning, struct config_state *entry,
                      const struct trial_record *record) {
    struct judgement *judgement = &entry->judgement;
    *judgement = (struct judgement){record->judged >= JUDGE_VERSION,
                                    record->unsteady,
                                    record->disputed,
                                    config_states_keep(&tuning->configs, record->remedy),
                                    record->refused_ms,
                                    .is_overruled = record->overruled_by};
    judgement->is_against_other =
        record->against && config_from_json(tuning->problem, record->against, &judgement->against);
}

void judgements_write(const struct tuning *tuning, const struct config_state *entry,
                      json_t *record) {
    const struct judgement *judgement = &entry->judgement;
    AUTO_JSON json_t *against =
        judgement->is_against_other ? config_to_json(tuning->problem, &judgement->against) : NULL;
    trial_judgement_to_json(
        &(struct trial_record){.judged = JUDGE_VERSION,
                               .unsteady = judgement->unsteady,
                               .disputed = judgement->disputed,
                               .remedy = judgement->remedy,
                               .refused_ms = judgement->refused_ms,
                               .against = against,
                               .overruled_by = judgement->is_overruled ? against : NULL},
        record);
}

void judgements_begin(const struct tuning *tuning, struct config_state *entry) {
    entry->judgement = (struct judgement){.is_against_other = tuning->has_overruled,
                                          .against = tuning->reference,
                                          .is_overruled = entry->judgement.is_overruled};
}

bool judgements_take_reply(struct tuning *tuning, const struct request *request,
                           const struct reply *reply) {
    const char *warning = config_states_keep(&tuning->configs, reply->findings.warning);
    if (warning && warning != tuning->last_warning)
        tuning_note(tuning, NOTE_WARNING, warning);
    tuning->last_warning = warning ? warning : tuning->last_warning;
    /* A reference need only bear the input that it was written for. */
    bool has_failed = reply->status == TRIAL_CRASH || reply->status == TRIAL_TIMEOUT ||
                      reply->status == TRIAL_LAUNCH_ERROR;
    int64_t bit = 1 << reply->input;
    size_t culprit = request->entrants[MIN(reply->culprit, request->count - 1)].index;
    int64_t *unusable = reply->stage == STAGE_REFERENCE
                            ? &tuning->unusable_inputs
                            : &tuning->configs.all[culprit]->unusable_inputs;
    if (!has_failed || reply->input == INPUT_GIVEN || *unusable & bit ||
        reply->check == AUDIT_NEARBY ||
        (reply->stage != STAGE_REFERENCE && reply->input < INPUT_KINDS))
        return false;
    *unusable |= bit;
    return true;
}

static bool is_stale(const struct tuning *tuning, const struct config_state *entry) {
    const struct judgement *judgement = &entry->judgement;
    const struct config_state *against = config_states_find(&tuning->configs, &judgement->against);
    return tuning->has_overruled && !judgement->is_overruled &&
           (!judgement->is_against_other || (against && against->judgement.is_overruled));
}

static void retry_stale(struct tuning *tuning) {
    for (size_t i = 0; i < tuning->configs.count; i++) {
        struct config_state *entry = tuning->configs.all[i];
        enum trial_status status = entry->trial.status;
        if (entry->stage != CONFIG_DONE || (status != TRIAL_OK && status != TRIAL_WRONG_RESULT) ||
            !is_stale(tuning, entry))
            continue;
        entry->is_retried = true;
        judgements_begin(tuning, entry);
        sweep_try(tuning, entry, BUILD_URGENT);
    }
}

static void set_reference(struct tuning *tuning, const struct config *config) {
    tuning->has_overruled = true;
    tuning->reference = *config;
    builds_ask_reference(tuning, config);
    for (size_t i = 0; i < tuning->configs.count; i++)
        if (tuning->configs.all[i]->binary)
            builds_ask_reference(tuning, &tuning->configs.all[i]->trial.config);
}

void judgements_adopt_reference(struct tuning *tuning) {
    for (size_t i = 0; !tuning->has_overruled && i < tuning->configs.count; i++) {
        const struct judgement *judgement = &tuning->configs.all[i]->judgement;
        const struct config_state *against =
            config_states_find(&tuning->configs, &judgement->against);
        if (judgement->is_against_other && against && !against->judgement.is_overruled)
            set_reference(tuning, &judgement->against);
    }
}

static void overrule(struct tuning *tuning, struct config_state *challenger, const char *evidence) {
    struct config old =
        plan_reference_config(tuning->problem, &tuning->reference, &challenger->trial.config);
    struct config_state *loser = sweep_state_of(tuning, &old);
    AUTO_FREE char *loser_text = config_text(tuning, &old);
    AUTO_FREE char *challenger_text = config_text(tuning, &challenger->trial.config);
    AUTO_FREE char *message = xprintf("%s, unlike %s", evidence, challenger_text);
    AUTO_FREE char *warning =
        xprintf("'%s' was checked against %s, which is wrong: %s. That config now takes its place",
                tuning->problem->name, loser_text, message);
    tuning_note(tuning, NOTE_WARNING, warning);
    set_reference(tuning, &challenger->trial.config);
    judgements_begin(tuning, loser);
    loser->judgement.is_overruled = loser->unraceable = true;
    if (challenger->stage == CONFIG_RUNNING)
        config_states_move(&tuning->configs, challenger, CONFIG_READY);
    finals_forget(tuning);
    retry_stale(tuning);
    if (loser->stage == CONFIG_DONE)
        sweep_fail(tuning, loser, TRIAL_WRONG_RESULT, message);
}

/* What a runner cannot say, if it has died of it. */
static char *describe_failure(const struct tuning *tuning, const struct reply *reply) {
    const char *name = audit_check_names[reply->check], *message = reply->error.message;
    AUTO_FREE char *waiver = tuning->problem->kind->has_spec
                                 ? xprintf("verify: {waive: [%s]}", name)
                                 : xprintf("--verify waive=%s", name);
    const char *clause =
        scene_clause(&(struct scene){reply->input < INPUT_KINDS ? reply->input : INPUT_GIVEN});
    if (reply->check == AUDIT_BOUNDS && reply->status == TRIAL_CRASH)
        return xprintf("it reaches outside its buffers, and faults where no memory lies around "
                       "them. If they are always padded, give `%s`",
                       waiver);
    if (reply->check)
        return xprintf("%s (the audit's check '%s')", message, name);
    return xprintf("%s%s", message, reply->last && !text_ends(message, clause) ? clause : "");
}

/* A config that does the same work must not get a second chance to be lucky. */
static void fail_with_twins(struct tuning *tuning, struct config_state *entry,
                            enum trial_status status, const char *message) {
    bool may_have_twins = config_has_time(entry) && entry->work && status != TRIAL_HOST_FAULT;
    for (size_t i = 0; i < tuning->configs.count; i++) {
        struct config_state *each = tuning->configs.all[i];
        if (each != entry &&
            (!may_have_twins || each->work != entry->work || !config_has_time(each)))
            continue;
        each->judgement = entry->judgement;
        if (each->judgement.unsteady && tuning->context->unsteady)
            json_array_append_new(tuning->context->unsteady,
                                  json_pack("[Io]", (json_int_t)tuning->task,
                                            config_to_json(tuning->problem, &each->trial.config)));
        sweep_fail(tuning, each, status, message);
    }
}

void judgements_take_failure(struct tuning *tuning, struct config_state *entry,
                             const struct reply *reply) {
    const struct findings *findings = &reply->findings;
    bool is_wrong = reply->status == TRIAL_WRONG_RESULT;
    if (is_wrong && findings->blame == BLAME_DEFAULT && is_stale(tuning, entry)) {
        config_states_move(&tuning->configs, entry, CONFIG_READY); /* another was first */
        return;
    }
    if (is_wrong && findings->blame == BLAME_DEFAULT && !entry->judgement.is_overruled) {
        overrule(tuning, entry, reply->error.message);
        return;
    }
    entry->judgement.unsteady =
        findings->unsteady || (reply->check == AUDIT_REPEATS && reply->status != TRIAL_HOST_FAULT);
    entry->judgement.disputed = is_wrong && findings->blame != BLAME_CONFIG;
    entry->judgement.remedy = config_states_keep(&tuning->configs, findings->remedy);
    entry->judgement.refused_ms =
        entry->judgement.remedy && reply->entrants->time_ms > 0 ? reply->entrants->time_ms : 0;
    AUTO_FREE char *message = describe_failure(tuning, reply);
    bool is_out_of_bounds = reply->check == AUDIT_BOUNDS && reply->status == TRIAL_CRASH;
    fail_with_twins(tuning, entry, is_out_of_bounds ? TRIAL_WRONG_RESULT : reply->status, message);
}

static void fail_barred(struct tuning *tuning, const json_t *json) {
    struct config config;
    struct config_state *entry = config_from_json(tuning->problem, json, &config)
                                     ? config_states_find(&tuning->configs, &config)
                                     : NULL;
    if (entry && config_has_time(entry))
        sweep_fail(tuning, entry, TRIAL_WRONG_RESULT, "it is wrong now and then on another shape");
}

void judgements_revise(struct tuning *tuning) {
    judgements_adopt_reference(tuning);
    retry_stale(tuning);
    size_t i = 0;
    json_t *each = NULL;
    json_array_foreach (tuning->ordered->barred, i, each)
        fail_barred(tuning, each);
    /* A program's kernels share one task. */
    json_array_foreach (tuning->problem->kind->has_spec ? tuning->context->unsteady : NULL, i, each)
        if (json_integer_value(json_array_get(each, 0)) == (json_int_t)tuning->task)
            fail_barred(tuning, json_array_get(each, 1));
}

static const char *trust_line(const struct problem *problem) {
    if (!problem->kind->has_spec)
        return "--verify trust=default";
    return problem_default_is_reference(problem) ? "verify: {trust: default}"
                                                 : "verify: {trust: reference}";
}

static bool allows_refusals(struct tuning *tuning, double winner_ms) {
    const struct config_state *fastest = NULL;
    for (size_t i = 0; i < tuning->configs.count; i++) {
        const struct config_state *entry = tuning->configs.all[i];
        if (entry->stage == CONFIG_DONE && entry->judgement.refused_ms > 0 &&
            entry->judgement.remedy &&
            (!fastest || entry->judgement.refused_ms < fastest->judgement.refused_ms))
            fastest = entry;
    }
    double share = tuning->start.shares_cores ? CLEARLY_FASTER_ON_CORES : CLEARLY_FASTER;
    if (!fastest || fastest->judgement.refused_ms > share * winner_ms)
        return true;
    AUTO_FREE char *text = config_text(tuning, &fastest->trial.config);
    struct error err;
    error_format(
        &err, ERROR_KERNEL,
        "no winner: %s is %.2gx as fast as the best config that passed (%s against %s), and "
        "differs only in a way that may be right: %s",
        text, winner_ms / fastest->judgement.refused_ms,
        text_of_ms(fastest->judgement.refused_ms).text, text_of_ms(winner_ms).text,
        fastest->message ? fastest->message : "");
    error_format_hint(&err, "if it is right, give `%s`; if not, `%s`", fastest->judgement.remedy,
                      trust_line(tuning->problem));
    tuning_fail(tuning, &err, NULL);
    return false;
}

/* The numbers prove nothing. They only decide whether a winner without a warrant is worth having.
 */
bool judgements_allow_winner(struct tuning *tuning, double winner_ms, bool *is_disputed) {
    const struct config_state *example = NULL;
    size_t agreeing = 0, disputed = 0;
    for (size_t i = 0; i < tuning->configs.count; i++) {
        const struct config_state *entry = tuning->configs.all[i];
        bool differs = entry->stage == CONFIG_DONE && entry->judgement.disputed;
        agreeing += config_has_time(entry);
        disputed += differs;
        example = differs && !example ? entry : example;
    }
    *is_disputed = example;
    if (!allows_refusals(tuning, winner_ms))
        return false;
    if (!example)
        return true;
    AUTO_FREE char *text = config_text(tuning, &example->trial.config);
    AUTO_FREE char *reference = config_text(tuning, &tuning->reference);
    AUTO_FREE char *remedy = example->judgement.remedy
                                 ? xprintf("if both are right, `%s`; ", example->judgement.remedy)
                                 : NULL;
    struct error err;
    error_format(
        &err, ERROR_KERNEL,
        "no verified winner: %zu of %zu configs differ from %s, and nothing shows which side "
        "is right. %s: %s",
        disputed, disputed + agreeing, reference, text, example->message ? example->message : "");
    error_format_hint(
        &err, "%s%s; or, if you know the default to be right, `%s`", remedy ? remedy : "",
        tuning->problem->kind->has_spec
            ? "give a plain reference, as `verify: {kernel: NAME}` or `verify: {host: NAME}`"
            : "check the first config against a plain implementation, or take wrong ones off the "
              "list",
        trust_line(tuning->problem));
    if (disputed >= agreeing) {
        tuning_fail(tuning, &err, NULL);
        return false;
    }
    AUTO_FREE char *warning =
        xprintf("'%s' has %s. To settle it, %s", tuning->problem->name, err.message, err.hint);
    tuning_note(tuning, NOTE_WARNING, warning);
    return true;
}
