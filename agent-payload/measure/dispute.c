#include "measure/dispute.h"

#include "measure/probe.h"

#include <inttypes.h>
#include <stdio.h>

struct dispute {
    struct answers *answers;
    struct contender *contender;
    struct holding again; /* its next launch in the same scene */
    struct answer own;    /* what that wrote */
    struct holding third; /* the one after, held against that */
    struct findings *findings;
    char evidence[256];
};

static void add_remedy(struct buf *into, const struct problem *problem, enum comparison comparison,
                       const char *name, const char *scores) {
    const char *key = comparison_names[comparison];
    if (!problem->kind->has_spec)
        buf_printf(into, "%s%s=%s.%s%s%s", into->length ? "," : "--verify ", key, problem->name,
                   name, *scores ? ":" : "", scores);
    else if (comparison == COMPARE_SUM || comparison == COMPARE_TIES)
        buf_printf(into, "%s%s: {%s: %s}", into->length ? ", " : "verify: {", key, name,
                   *scores ? scores : "sum");
    else
        buf_printf(into, "%s%s: [%s]", into->length ? ", " : "verify: {", key, name);
}

/* Only if it would mend every output that differs. */
static enum trial_status find_remedy(struct dispute *dispute) {
    struct answers *answers = dispute->answers;
    const struct problem *problem = answers->bench->point.problem;
    const struct answer *answer = dispute->again.answer;
    AUTO_BUF struct buf remedy = {0};
    bool doubts_default = false;
    for (size_t i = 0; i < answer->outputs.count; i++) {
        struct standard standard = answers_standard(answers, answer, i);
        if (dispute->again.verdicts[i] != VERDICT_WRONG)
            continue;
        if (standard.answer->comparison != COMPARE_VALUES || answers->loosened[i])
            return TRIAL_OK;
        char scores[64] = "";
        enum comparison likeness = verdict_likeness(&standard, &dispute->own.outputs.items[i],
                                                    &dispute->again.differences[i]);
        if (!scalar_is_real(standard.answer->type) && answers->executor->find_ties)
            TRY_STEP(answers->executor->find_ties(answers->bench, answer->slot, i, scores,
                                                  answers->err));
        if (!*scores && likeness == COMPARE_VALUES)
            return TRIAL_OK;
        /* Equal values in other places may as well be the default's mistake. */
        doubts_default |=
            !*scores && likeness == COMPARE_UNORDERED && standard.answer->from_default;
        add_remedy(&remedy, problem, *scores ? COMPARE_TIES : likeness, standard.answer->name,
                   scores);
    }
    dispute->findings->blame = doubts_default ? BLAME_UNKNOWN : BLAME_CONFIG;
    if (remedy.length)
        snprintf(dispute->findings->remedy, sizeof dispute->findings->remedy, "%s%s", remedy.data,
                 problem->kind->has_spec ? "}" : "");
    return TRIAL_OK;
}

static enum trial_status weigh_responses(struct dispute *dispute, bool may_overrule) {
    const struct responses *of_default = NULL;
    struct responses own;
    TRY_STEP(probe_reference(dispute->answers, dispute->contender, &of_default));
    TRY_STEP(probe_edges(dispute->answers, dispute->contender, SIDE_CONTENDER, false, &own));
    int ignored = responses_find_ignored(&own, of_default, false);
    int ignored_by_default = responses_find_ignored(of_default, &own, true);
    if (ignored >= 0 && ignored_by_default < 0) {
        dispute->findings->blame = BLAME_CONFIG;
        snprintf(dispute->evidence, sizeof dispute->evidence, "it ignores %s", edge_name(ignored));
    } else if (ignored < 0 && ignored_by_default >= 0 && may_overrule) {
        dispute->findings->blame = BLAME_DEFAULT;
        snprintf(dispute->evidence, sizeof dispute->evidence, "it ignores %s",
                 edge_name(ignored_by_default));
    }
    return TRIAL_OK;
}

/* Gaps in the midst of a buffer may be padding, which the config is wrong to write. */
static enum trial_status weigh_evidence(struct dispute *dispute, size_t output) {
    const struct difference *difference = &dispute->again.differences[output];
    const struct output *answer = &dispute->again.answer->outputs.items[output];
    bool has_spoiled = difference->spoiled && !difference->mended;
    /* By chance an inout element may come out as it was, and a narrow integer as its poison. */
    bool is_sure =
        !answer->is_inout && (scalar_is_real(answer->type) || scalar_bytes(answer->type) > 2);
    int64_t by_chance = is_sure ? 0 : difference->outliers / 10;
    bool skips = difference->skipped > by_chance, adds = difference->extra > by_chance;
    const struct output *own = &dispute->own.outputs.items[output];
    bool gives_nothing = own->zeros == own->count && answer->largest > 0;
    if (has_spoiled || gives_nothing || (skips && !adds))
        return TRIAL_OK;
    TRY_STEP(answers_launch(dispute->answers, dispute->contender, dispute->again.scene,
                            SIDE_CONTENDER, NULL));
    TRY_STEP(answers_compare(dispute->answers, &dispute->own, &dispute->third));
    if (dispute->third.verdict == VERDICT_WRONG) {
        dispute->findings->unsteady = true;
        snprintf(dispute->evidence, sizeof dispute->evidence, "it differs from itself");
        return TRIAL_OK;
    }
    if (dispute->again.scene.input) {
        struct answer *given = NULL;
        TRY_STEP(answers_find(dispute->answers, dispute->contender, (struct scene){0}, &given));
        TRY_STEP(answers_compare(dispute->answers, given, &dispute->third));
        if (dispute->third.verdicts[output] == VERDICT_RIGHT) {
            snprintf(dispute->evidence, sizeof dispute->evidence,
                     "it gives the answer to an earlier input");
            return TRIAL_OK;
        }
    }
    dispute->findings->blame = BLAME_UNKNOWN;
    int64_t rest = answer->count - difference->first;
    if (difference->extra != difference->outliers || 10 * difference->extra < 9 * rest || !adds)
        return weigh_responses(dispute, !adds && !skips);
    dispute->findings->blame = BLAME_DEFAULT;
    snprintf(dispute->evidence, sizeof dispute->evidence,
             "it leaves the last %" PRId64 " values of '%s' %s", rest, answer->name,
             answer->is_inout ? "as they were" : "unwritten");
    return TRIAL_OK;
}

static enum trial_status investigate(struct dispute *dispute, const struct holding *holding,
                                     size_t output) {
    struct answers *answers = dispute->answers;
    struct findings *findings = dispute->findings;
    const struct entrant *entrant = dispute->contender->entrant;
    TRY_STEP(answers_hold(answers, dispute->contender, holding->scene, SIDE_CONTENDER, NULL,
                          &dispute->again));
    bool is_plain = !*scene_clause(&holding->scene);
    findings->unsteady =
        holding->verdicts[output] == VERDICT_WRONG &&
        (dispute->again.verdict == VERDICT_RIGHT || (entrant->has_passed && is_plain));
    if (findings->unsteady)
        snprintf(dispute->evidence, sizeof dispute->evidence, "other launches of it were right");
    if (findings->unsteady || answers->bench->point.problem->verify.trusts_reference)
        return TRIAL_OK;
    TRY_STEP(answers_keep(answers, SLOT_OWN, NULL, &dispute->own));
    if (is_plain)
        TRY_STEP(find_remedy(dispute));
    if (!*findings->remedy && holding->answer->outputs.items[output].from_default &&
        !json_equal(entrant->config, entrant->reference))
        TRY_STEP(weigh_evidence(dispute, output));
    answers->executor->forget(answers->bench, SLOT_OWN);
    return TRIAL_OK;
}

enum trial_status dispute_settle(struct answers *answers, struct contender *contender,
                                 const struct holding *holding, size_t output,
                                 struct findings *findings) {
    AUTO_FREE struct dispute *dispute = xcalloc(1, sizeof *dispute);
    dispute->answers = answers;
    dispute->contender = contender;
    dispute->findings = findings;
    answers_refuse(answers, holding, output);
    struct error complaint = *answers->err;
    enum trial_status status =
        answers->bench->spoiled ? TRIAL_OK : investigate(dispute, holding, output);
    if (status != TRIAL_OK) {
        findings->blame = BLAME_CONFIG;
        return status;
    }
    answers->bench->watch->stage = STAGE_KERNEL;
    if (findings->blame == BLAME_DEFAULT)
        error_format(answers->err, ERROR_KERNEL, "%s", dispute->evidence);
    else
        error_format(answers->err, ERROR_KERNEL, "%s%s%s", complaint.message,
                     *dispute->evidence ? "; " : "", dispute->evidence);
    return TRIAL_WRONG_RESULT;
}
