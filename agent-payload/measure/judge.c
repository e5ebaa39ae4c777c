#include "measure/judge.h"

#include "measure/dispute.h"
#include "measure/probe.h"

#include <stdio.h>

enum { DOUBTING_TRIALS = 16 };

static const struct verify_rules *rules_of(const struct judge *judge) {
    return &judge->answers.bench->point.problem->verify;
}

static enum trial_status refuse_reference(struct judge *judge, const char *hint,
                                          const char *hint_for_programs) {
    bool has_spec = judge->answers.bench->point.problem->kind->has_spec;
    judge->answers.bench->watch->stage = STAGE_REFERENCE;
    error_format_hint(judge->answers.err, "%s", has_spec ? hint : hint_for_programs);
    return TRIAL_WRONG_RESULT;
}

static bool is_untouched(const struct output *output) {
    return output->is_inout ? !output->changed : output->unwritten == output->count;
}

static bool is_not_finite(const struct output *output) {
    int64_t faults = output->nans + output->infinities;
    return output->comparison != COMPARE_NOTHING && faults &&
           100 * faults >= 99 * (output->count - output->unwritten);
}

static bool is_blank(const struct output *output) {
    return output->comparison == COMPARE_NOTHING || is_untouched(output) ||
           (!output->is_inout && output->zeros + output->unwritten == output->count);
}

static bool tells_apart(const struct answers *answers, const struct answer *answer, size_t output) {
    struct standard standard = answers_standard(answers, answer, output);
    return !is_blank(standard.answer) && !is_not_finite(standard.answer) &&
           (!standard.is_sparse || verdict_yardstick(&standard).is_used ||
            standard.answer->comparison == COMPARE_SUM);
}

/* Finds an input on which one of those outputs tells configs apart. */
static enum trial_status find_telling_input(struct judge *judge, struct contender *contender,
                                            struct answer *given, size_t first, size_t end,
                                            bool *found) {
    *found = false;
    for (enum input_kind input = INPUT_OTHER; !*found && input < INPUT_KINDS; input++) {
        struct answer *answer = NULL;
        TRY_STEP(answers_find(&judge->answers, contender, (struct scene){input}, &answer));
        for (size_t i = first; answer->is_possible && i < end; i++)
            *found |= tells_apart(&judge->answers, answer, i);
        given->further_inputs |= (unsigned)*found << input;
    }
    return TRIAL_OK;
}

static enum trial_status examine_outputs(struct judge *judge, struct contender *contender,
                                         struct answer *given) {
    struct error *err = judge->answers.err;
    const struct outputs *outputs = &given->outputs;
    bool wrote = false, is_all_blank = true, is_any_judged = false, found = false;
    for (size_t i = 0; i < outputs->count; i++) {
        const struct output *output = &outputs->items[i];
        wrote |= !is_untouched(output);
        is_all_blank &= is_blank(output);
        is_any_judged |= output->comparison != COMPARE_NOTHING;
        if (!is_not_finite(output))
            continue;
        TRY_STEP(find_telling_input(judge, contender, given, i, i + 1, &found));
        bool only_nans = output->nans + output->unwritten == output->count;
        if (found || (rules_of(judge)->trusts_reference && !only_nans))
            continue;
        error_format(err, ERROR_KERNEL, "it gave %s in '%s'",
                     only_nans ? "only NaNs" : "next to nothing but NaNs and infinities",
                     output->name);
        return refuse_reference(judge,
                                "an `out` buffer starts as NaN, and so does what lies around "
                                "an input: declare one that the kernel reads as `inout`, and "
                                "give inputs fills that suit the kernel",
                                "call it on inputs for which its outputs are finite, or give "
                                "--verify ignore=KERNEL.ARGUMENT");
    }
    if (!is_any_judged)
        return TRIAL_OK;
    if (!wrote) {
        error_format(err, ERROR_KERNEL, "it wrote nothing to any `out` or `inout` buffer");
        return refuse_reference(judge,
                                "check its launch sizes and the order of `args`; "
                                "`verify: off` tunes without checking",
                                "check its grid; --verify off tunes without checking");
    }
    if (!is_all_blank || !judge->answers.arrangement.edge_count) /* then zeros are its job */
        return TRIAL_OK;
    TRY_STEP(find_telling_input(judge, contender, given, 0, outputs->count, &found));
    if (found || rules_of(judge)->trusts_reference)
        return TRIAL_OK;
    error_format(err, ERROR_KERNEL, "it gave only zeros, so a config that does no work would pass");
    return refuse_reference(judge,
                            "give it inputs on which it has work to do; if zeros are all "
                            "that it ever gives, add `trust: default` under `verify`",
                            "call it on inputs that give it work to do; if zeros are all that it "
                            "ever gives, give --verify trust=default");
}

/* A default that drops a tail, or remembers its answer, agrees with right configs on the given
 * input. So where it ignores some input, configs are also checked where that would show. */
static enum trial_status examine_default(struct judge *judge, struct contender *contender,
                                         struct answer *given) {
    bool from_default = false;
    for (size_t i = 0; i < given->outputs.count; i++)
        from_default |= given->outputs.items[i].from_default;
    audit_checks waived = rules_of(judge)->waived;
    if (!from_default || rules_of(judge)->trusts_reference || waived & AUDIT_BIT(AUDIT_SPARSE))
        return TRIAL_OK;
    const struct responses *responses = NULL;
    TRY_STEP(probe_reference(&judge->answers, contender, &responses));
    enum deafness deafness = responses_deafness(responses);
    given->doubted_inputs = deafness ? 1U << INPUT_EDGES : 0;
    if (deafness == DEAF_TO_ALL && !(waived & AUDIT_BIT(AUDIT_INPUTS)))
        given->doubted_inputs |= 1U << INPUT_OTHER;
    return TRIAL_OK;
}

static void tell_loosened(struct judge *judge, const struct output *output, enum comparison now) {
    const struct problem *problem = judge->answers.bench->point.problem;
    AUTO_FREE char *line = problem->kind->has_spec
                               ? xprintf("verify: {%s: [%s]}", comparison_names[now], output->name)
                               : xprintf("--verify %s=%s", comparison_names[now], output->name);
    snprintf(judge->findings->warning, sizeof judge->findings->warning,
             "the reference of '%.99s' does not repeat its own '%s', so %s; `%s` says that this is "
             "right",
             problem->name, output->name,
             now == COMPARE_UNORDERED ? "that is compared in any order"
             : now == COMPARE_RANDOM  ? "only its mean, spread and zeros are compared"
                                      : "that is not checked",
             line);
}

/* `self` holds a second launch of the reference. An output that differs in a few places has a race,
 * and one that differs throughout is taken to be free. */
static enum trial_status loosen(struct judge *judge, const struct holding *self) {
    struct answers *answers = &judge->answers;
    const struct outputs *outputs = &self->answer->outputs;
    AUTO_FREE struct outputs *got = xmalloc(sizeof *got);
    TRY_STEP(answers->executor->survey(answers->bench, NO_SLOT, got, answers->err));
    enum comparison loosened[MAX_OUTPUTS] = {0};
    bool has_race = false, is_any_judged = false;
    for (size_t i = 0; i < outputs->count; i++) {
        struct standard standard = answers_standard(answers, self->answer, i);
        const struct difference *difference = &self->differences[i];
        if (self->verdicts[i] == VERDICT_WRONG) {
            loosened[i] = verdict_likeness(&standard, &got->items[i], difference);
            if (loosened[i] != COMPARE_UNORDERED && loosened[i] != COMPARE_RANDOM)
                loosened[i] = COMPARE_NOTHING;
            has_race |= loosened[i] == COMPARE_NOTHING &&
                        4 * difference->outliers < outputs->items[i].count;
        }
        is_any_judged |= loosened[i] != COMPARE_NOTHING &&
                         answers->loosened[i] != COMPARE_NOTHING && !is_blank(&outputs->items[i]);
    }
    if (has_race || !is_any_judged) {
        answers_refuse(answers, self, self->worst);
        error_format_context(answers->err, "it does not repeat its own answer");
        return refuse_reference(judge,
                                "look for a race, or for state that outlives a launch; an "
                                "output that may rightly differ goes under `ignore`, "
                                "`unordered` or `random` in `verify`",
                                "look for a race; for an output that may rightly differ, --verify "
                                "has ignore=, unordered= and random=");
    }
    for (size_t i = 0; i < outputs->count; i++) {
        if (!loosened[i])
            continue;
        answers->loosened[i] = loosened[i];
        tell_loosened(judge, &outputs->items[i], loosened[i]);
    }
    return TRIAL_OK;
}

/* Before the first config is found wrong. True in `*has_loosened` if it should be judged again. */
static enum trial_status examine_steadiness(struct judge *judge, struct contender *contender,
                                            bool *has_loosened) {
    const struct entrant *entrant = contender->entrant;
    struct answer *given = NULL;
    TRY_STEP(answers_find(&judge->answers, contender, (struct scene){0}, &given));
    if (given->is_known_steady || *scene_clause(&judge->held.scene))
        return TRIAL_OK;
    AUTO_FREE struct holding *self = xmalloc(sizeof *self);
    if (given->outputs.items[judge->held.worst].from_default &&
        json_equal(entrant->config, entrant->reference))
        *self = judge->held;
    else
        TRY_STEP(answers_hold(&judge->answers, contender, (struct scene){0}, SIDE_REFERENCE, NULL,
                              self));
    *has_loosened = self->verdict == VERDICT_WRONG;
    if (*has_loosened)
        TRY_STEP(loosen(judge, self));
    given->is_known_steady = true;
    return TRIAL_OK;
}

/* Checks on one sparse input, and marks the outputs for which that was a test. */
static enum trial_status hold_sparse(struct judge *judge, struct contender *contender,
                                     enum input_kind input, bool *tested) {
    AUTO_FREE struct holding *sparse = xmalloc(sizeof *sparse);
    TRY_STEP(answers_hold(&judge->answers, contender, (struct scene){input}, SIDE_CONTENDER, NULL,
                          sparse));
    for (size_t i = 0; sparse->answer && i < sparse->answer->outputs.count; i++) {
        /* One term in 64 may still make a long sum, but its error must have shrunk. */
        bool is_rounding =
            sparse->verdicts[i] == VERDICT_UNSURE && input == INPUT_SPARSE &&
            verdict_is_rounding(&sparse->answer->outputs.items[i], &sparse->differences[i],
                                verdict_deviation(&judge->held.differences[i]) / 4);
        if (sparse->verdicts[i] != VERDICT_RIGHT && !is_rounding)
            return dispute_settle(&judge->answers, contender, sparse, i, judge->findings);
        tested[i] |= tells_apart(&judge->answers, sparse->answer, i);
    }
    return TRIAL_OK;
}

enum trial_status judge_short_sums(struct judge *judge, struct contender *contender, bool *tells) {
    const struct holding *dense = &judge->held;
    bool tested[MAX_OUTPUTS] = {0};
    struct outputs *outputs = xmalloc(sizeof *outputs); /* its answer may be trimmed meanwhile */
    AUTO_FREE void *owner = outputs;
    *outputs = dense->answer->outputs;
    if (!(rules_of(judge)->waived & AUDIT_BIT(AUDIT_SPARSE)) && !dense->scene.nearby) {
        TRY_STEP(hold_sparse(judge, contender, INPUT_SPARSE, tested));
        TRY_STEP(hold_sparse(judge, contender, INPUT_EDGES, tested));
    }
    *tells = false;
    for (size_t i = 0; i < outputs->count; i++) {
        const struct difference *difference = &dense->differences[i];
        *tells |= tested[i];
        if (dense->verdicts[i] != VERDICT_UNSURE || !difference->outliers)
            continue;
        if (!tested[i]) {
            TRY_STEP(answers_hold(&judge->answers, contender, dense->scene, SIDE_CONTENDER, NULL,
                                  &judge->held));
            return dispute_settle(&judge->answers, contender, dense, i, judge->findings);
        }
        snprintf(judge->findings->notice, sizeof judge->findings->notice,
                 "its '%s' is %.2g%% off the reference's, but they agree once sums are short; so "
                 "that is the rounding of a long sum, perhaps the reference's own",
                 outputs->items[i].name, 100 * verdict_deviation(difference));
    }
    return TRIAL_OK;
}

enum trial_status judge_scene(struct judge *judge, struct contender *contender, struct scene scene,
                              struct samples *times) {
    struct holding *held = &judge->held;
    bool has_loosened = false, tells = false;
    TRY_STEP(answers_hold(&judge->answers, contender, scene, SIDE_CONTENDER, times, held));
    if (held->verdict == VERDICT_WRONG)
        TRY_STEP(examine_steadiness(judge, contender, &has_loosened));
    if (has_loosened)
        TRY_STEP(answers_hold(&judge->answers, contender, scene, SIDE_CONTENDER, NULL, held));
    if (held->verdict == VERDICT_WRONG)
        return dispute_settle(&judge->answers, contender, held, held->worst, judge->findings);
    return held->verdict == VERDICT_UNSURE ? judge_short_sums(judge, contender, &tells) : TRIAL_OK;
}

/* A narrow integer that was never written may look right under one poison, but not both. */
static bool needs_second_poison(const struct outputs *outputs) {
    for (const struct output *each = outputs->items; each < outputs->items + outputs->count; each++)
        if (!each->is_inout && !scalar_is_real(each->type) && scalar_bytes(each->type) <= 2)
            return true;
    return false;
}

static enum trial_status check_further(struct judge *judge, struct contender *contender,
                                       struct answer *given, struct samples *times) {
    /* A stencil rightly ignores its corners, so only so many configs pay for the doubt. */
    size_t count = given->trial_count++;
    bool is_doubting = count < DOUBTING_TRIALS || count % DOUBTING_TRIALS == 0;
    unsigned inputs = given->further_inputs | (is_doubting ? given->doubted_inputs : 0);
    bool tested[MAX_OUTPUTS] = {0};
    if (needs_second_poison(&given->outputs))
        TRY_STEP(judge_scene(judge, contender, (struct scene){.second_poison = true}, times));
    for (enum input_kind input = INPUT_SPARSE; input <= INPUT_EDGES; input++)
        if (inputs >> input & 1)
            TRY_STEP(hold_sparse(judge, contender, input, tested));
    return inputs >> INPUT_OTHER & 1
               ? judge_scene(judge, contender, (struct scene){INPUT_OTHER}, NULL)
               : TRIAL_OK;
}

enum trial_status judge_check(struct judge *judge, struct contender *contender,
                              enum check_depth depth, struct samples *times) {
    struct answers *answers = &judge->answers;
    const struct scene plain = {0};
    judge->held.answer = NULL;
    if (rules_of(judge)->kind == REFERENCE_OFF)
        return answers_launch(answers, contender, plain, SIDE_CONTENDER, times);
    struct answer *given = NULL;
    TRY_STEP(answers_find(answers, contender, plain, &given));
    if (!given->is_examined) {
        TRY_STEP(examine_outputs(judge, contender, given));
        TRY_STEP(examine_default(judge, contender, given));
        given->is_examined = true;
    }
    TRY_STEP(judge_scene(judge, contender, plain, times));
    if (depth == CHECK_FIRST)
        TRY_STEP(check_further(judge, contender, given, times));
    else if (judge->held.verdict != VERDICT_RIGHT)
        TRY_STEP(answers_launch(answers, contender, plain, SIDE_CONTENDER, NULL));
    return answers_arrange(answers, contender, plain);
}

enum trial_status judge_streams(struct judge *judge, struct contender *contender) {
    struct answers *answers = &judge->answers;
    const struct scene at_once = {.at_once = true};
    if (rules_of(judge)->kind == REFERENCE_OFF) {
        TRY_STEP(answers_launch(answers, contender, at_once, SIDE_CONTENDER, NULL));
    } else {
        TRY_STEP(answers_hold(answers, contender, at_once, SIDE_CONTENDER, NULL, &judge->held));
        if (judge->held.verdict == VERDICT_WRONG)
            return answers_refuse(answers, &judge->held, judge->held.worst);
    }
    return answers_arrange(answers, contender, (struct scene){0});
}

json_t *judge_unchecked(const struct judge *judge) {
    const struct answer *answer = judge->held.answer;
    json_t *names = NULL;
    for (size_t i = 0; answer && i < answer->outputs.count; i++) {
        if (judge->answers.loosened[i] != COMPARE_NOTHING &&
            answer->outputs.items[i].comparison != COMPARE_NOTHING)
            continue;
        names = names ? names : json_array();
        json_array_append_new(names, json_text(answer->outputs.items[i].name));
    }
    return names;
}
