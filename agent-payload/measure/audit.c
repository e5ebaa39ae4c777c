#include "measure/audit.h"

#include "base/clock.h"
#include "measure/probe.h"

#include <math.h>

enum { LEAST_REPEATS = 2, MOST_REPEATS = 20000 };
#define REPEATS_MS 60.0
#define THREADED_REPEATS_MS 300.0

struct audit_progress {
    struct judge *judge;
    struct answers *answers;
    struct contender *contender;
    struct holding first; /* how it did in the plain scene */
    struct holding now;
    struct outputs got;
    bool has_run; /* the check at hand could be made */
};

static enum trial_status check_other_inputs(struct audit_progress *audit) {
    TRY_STEP(judge_scene(audit->judge, audit->contender, (struct scene){INPUT_OTHER}, NULL));
    audit->has_run = audit->judge->held.answer;
    return TRIAL_OK;
}

/* A softmax that leaves one term of thousands out of its sum is off by less than a rounding, on any
 * input that its fill can give. A large edge shows that. As a kernel need not be right on such an
 * input, a difference there counts only if the kernel proves to ignore the edge. */
static enum trial_status check_large_edges(struct audit_progress *audit) {
    struct answers *answers = audit->answers;
    const struct responses *of_reference = NULL;
    struct responses own;
    struct scene scene;
    TRY_STEP(probe_scene(answers, audit->contender, false, &scene));
    scene.changed_edge = ALL_EDGES;
    enum trial_status status =
        answers_hold(answers, audit->contender, scene, SIDE_CONTENDER, NULL, &audit->now);
    if (status != TRIAL_OK || audit->now.verdict == VERDICT_RIGHT)
        return status == TRIAL_WRONG_RESULT && !answers->bench->spoiled ? TRIAL_OK : status;
    bool from_default = audit->now.answer->outputs.items[audit->now.worst].from_default;
    TRY_STEP(probe_reference(answers, audit->contender, &of_reference));
    TRY_STEP(probe_edges(answers, audit->contender, SIDE_CONTENDER, false, &own));
    int edge = responses_find_ignored(&own, of_reference, false);
    if (edge < 0 || (from_default && responses_find_ignored(of_reference, &own, false) >= 0))
        return TRIAL_OK;
    error_format(answers->err, ERROR_KERNEL, "it ignores %s, which changes the reference's outputs",
                 edge_name(edge));
    return TRIAL_WRONG_RESULT;
}

/* A softmax that counts a few elements of padding is as slightly off as one that truncates. In a
 * shorter row with the same remainder, only the first gets worse. */
static enum trial_status check_short_rows(struct audit_progress *audit) {
    struct answers *answers = audit->answers;
    const struct answer *given = audit->first.answer;
    double gains[MAX_OUTPUTS] = {0};
    bool has_any = false;
    for (size_t i = 0; i < given->outputs.count; i++) {
        struct standard standard = answers_standard(answers, given, i);
        gains[i] = verdict_slight_gain(&standard, &audit->first.differences[i]);
        has_any |= gains[i] != 0 && !standard.answer->from_default;
    }
    if (!has_any)
        return TRIAL_OK;
    enum trial_status status =
        answers_hold(answers, audit->contender, (struct scene){.nearby = true, .shortened = true},
                     SIDE_CONTENDER, NULL, &audit->now);
    if (status != TRIAL_OK)
        return status == TRIAL_WRONG_RESULT && !answers->bench->spoiled ? TRIAL_OK : status;
    for (size_t i = 0; audit->now.answer && i < given->outputs.count; i++) {
        struct standard standard = answers_standard(answers, audit->now.answer, i);
        double times_shorter =
            (double)given->outputs.items[i].longest_input / (double)standard.answer->longest_input;
        if (!verdict_gain_has_grown(&standard, &audit->now.differences[i], gains[i], times_shorter))
            continue;
        error_format(answers->err, ERROR_KERNEL,
                     "'%s' is %.2g%% too %s throughout, and the more so the shorter its sums are",
                     standard.answer->name, 100 * fabs(gains[i]), gains[i] > 0 ? "large" : "small");
        return TRIAL_WRONG_RESULT;
    }
    return TRIAL_OK;
}

static enum trial_status check_sparse_inputs(struct audit_progress *audit) {
    audit->judge->held = audit->first;
    TRY_STEP(judge_short_sums(audit->judge, audit->contender, &audit->has_run));
    TRY_STEP(check_large_edges(audit));
    return check_short_rows(audit);
}

/* For a scene whose answer is the plain one's: it must do about as well as it did there. */
static enum trial_status hold_as_before(struct audit_progress *audit, struct scene scene) {
    struct holding *now = &audit->now;
    TRY_STEP(answers_hold(audit->answers, audit->contender, scene, SIDE_CONTENDER, NULL, now));
    for (size_t i = 0; now->answer && i < now->answer->outputs.count; i++) {
        double most = 4 * verdict_deviation(&audit->first.differences[i]);
        if (!scene.nearby && audit->first.verdicts[i] == VERDICT_UNSURE &&
            verdict_is_like(&now->differences[i], &audit->first.differences[i]))
            continue;
        if (now->verdicts[i] == VERDICT_WRONG ||
            (now->verdicts[i] == VERDICT_UNSURE &&
             !verdict_is_rounding(&now->answer->outputs.items[i], &now->differences[i], most)))
            return answers_refuse(audit->answers, now, i);
    }
    audit->has_run |= now->answer != NULL;
    return TRIAL_OK;
}

/* An aligned buffer may end a few bytes before memory does. A kernel that proves to need no
 * alignment is not left those. */
static enum trial_status check_bounds(struct audit_progress *audit) {
    struct bench *bench = audit->answers->bench;
    enum trial_status status = bench->point.problem->kind->has_plan
                                   ? hold_as_before(audit, (struct scene){.misaligned = true})
                                   : TRIAL_OK;
    if (status == TRIAL_CRASH || status == TRIAL_HOST_FAULT || bench->spoiled)
        return status;
    bool misaligned = status == TRIAL_OK && audit->has_run;
    audit->has_run = false;
    TRY_STEP(hold_as_before(audit,
                            (struct scene){.placement = PLACED_AT_END, .misaligned = misaligned}));
    return hold_as_before(audit, (struct scene){.placement = PLACED_AT_START});
}

/* On the cores, only a kernel that starts threads can race. */
static enum trial_status check_repeats(struct audit_progress *audit) {
    struct bench *bench = audit->answers->bench;
    double start_ms = clock_ms() - bench->rested_ms;
    for (int count = 0; count < MOST_REPEATS; count++) {
        double allowed_ms = !bench->platform->shares_cores ? REPEATS_MS
                            : bench->has_seen_threads      ? THREADED_REPEATS_MS
                                                           : 0;
        if (count >= LEAST_REPEATS && clock_ms() - bench->rested_ms - start_ms > allowed_ms)
            break;
        enum trial_status status = hold_as_before(audit, (struct scene){.crowded = true});
        audit->judge->findings->unsteady = status != TRIAL_OK && status != TRIAL_HOST_FAULT;
        if (status != TRIAL_OK || !audit->has_run)
            return status;
    }
    return TRIAL_OK;
}

/* Where the answer is the default's, both may drop the same tail. So it is held against its own
 * habits too: to write all of an output, and to heed the edges of its inputs. */
static enum trial_status check_own_habits(struct audit_progress *audit) {
    struct answers *answers = audit->answers;
    const struct responses *usual = NULL;
    struct responses nearby;
    for (size_t i = 0; i < audit->got.count; i++) {
        const struct output *got = &audit->got.items[i];
        const struct output *before = &audit->first.answer->outputs.items[i];
        if (got->comparison == COMPARE_VALUES && got->unwritten && !before->unwritten &&
            (scalar_is_real(got->type) || scalar_bytes(got->type) > 2)) {
            error_format(answers->err, ERROR_KERNEL, "it leaves part of '%s' unwritten", got->name);
            return TRIAL_WRONG_RESULT;
        }
    }
    TRY_STEP(probe_reference(answers, audit->contender, &usual));
    TRY_STEP(probe_edges(answers, audit->contender, SIDE_CONTENDER, true, &nearby));
    int edge = responses_find_ignored(&nearby, usual, true);
    if (edge < 0)
        return TRIAL_OK;
    error_format(answers->err, ERROR_KERNEL, "it ignores %s", edge_name(edge));
    return TRIAL_WRONG_RESULT;
}

static enum trial_status check_nearby(struct audit_progress *audit) {
    struct answers *answers = audit->answers;
    const struct scene nearby = {.nearby = true};
    /* It goes first, so that a fault which it shares with the reference counts against it. */
    TRY_STEP(answers_launch(answers, audit->contender, nearby, SIDE_CONTENDER, NULL));
    if (!answers->arrangement.is_possible)
        return TRIAL_OK;
    TRY_STEP(answers->executor->survey(answers->bench, NO_SLOT, &audit->got, answers->err));
    TRY_STEP(hold_as_before(audit, nearby));
    for (size_t i = 0; i < audit->got.count; i++)
        if (audit->got.items[i].from_default)
            return check_own_habits(audit);
    return TRIAL_OK;
}

static enum trial_status run_checks(struct audit_progress *audit, audit_checks checks) {
    static enum trial_status (*const by_check[])(struct audit_progress *) = {
        [AUDIT_INPUTS] = check_other_inputs, [AUDIT_SPARSE] = check_sparse_inputs,
        [AUDIT_BOUNDS] = check_bounds,       [AUDIT_REPEATS] = check_repeats,
        [AUDIT_NEARBY] = check_nearby,
    };
    for (size_t check = 0; check < ARRAY_LEN(by_check); check++) {
        if (!by_check[check] || !(checks & AUDIT_BIT(check)))
            continue;
        audit->answers->bench->watch->check = (int)check;
        audit->has_run = false;
        TRY_STEP(by_check[check](audit));
        audit->judge->findings->passed |= audit->has_run ? AUDIT_BIT(check) : 0;
    }
    return TRIAL_OK;
}

enum trial_status audit_run(struct judge *judge, struct contender *contender, audit_checks checks) {
    struct answers *answers = &judge->answers;
    const struct executor *executor = answers->executor;
    struct findings *findings = judge->findings;
    AUTO_FREE struct audit_progress *audit = xcalloc(1, sizeof *audit);
    audit->judge = judge;
    audit->answers = answers;
    audit->contender = contender;
    TRY_STEP(judge_check(judge, contender, CHECK_AGAIN, NULL));
    audit->first = judge->held;
    if (!audit->first.answer || !audit->first.answer->outputs.count)
        return TRIAL_OK;
    findings->deviation = holding_deviation(&audit->first);
    findings->unchecked = judge_unchecked(judge);

    /* The tool takes a second to start, and nothing here is timed, so it runs meanwhile. */
    bool has_tool = checks & AUDIT_BIT(AUDIT_RACECHECK) && executor->start_racecheck &&
                    executor->start_racecheck(answers->bench, contender);
    enum trial_status status = run_checks(audit, checks);
    if (has_tool && status != TRIAL_OK) {
        executor->end_racecheck(answers->bench, NULL, NULL);
    } else if (has_tool) {
        answers->bench->watch->check = AUDIT_RACECHECK;
        answers->bench->watch->stage = STAGE_KERNEL;
        status = executor->end_racecheck(answers->bench, &audit->has_run, answers->err);
        findings->unsteady = status == TRIAL_WRONG_RESULT;
        findings->passed |= audit->has_run ? AUDIT_BIT(AUDIT_RACECHECK) : 0;
    }
    return status;
}
