#include "measure/answers.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define LARGE_BYTES 1e9

void answers_clear(struct answers *answers) {
    memset(answers->kept, 0, sizeof answers->kept);
    memset(answers->loosened, 0, sizeof answers->loosened);
    answers->scene = (struct scene){0};
    answers->arrangement = (struct arrangement){true, -1};
}

static bool have_one_answer(const struct scene *a, const struct scene *b) {
    return a->input == b->input && a->changed_edge == b->changed_edge &&
           a->second_poison == b->second_poison && a->nearby == b->nearby;
}

static int input_of(const struct scene *scene) {
    if (scene->shortened)
        return WATCHED_SHORTENED;
    if (scene->misaligned && !scene->placement)
        return WATCHED_MISALIGNED;
    return scene->changed_edge ? WATCHED_CHANGED_EDGE : (int)scene->input;
}

static bool is_arranged(const struct answers *answers, const struct scene *scene) {
    const struct scene *now = &answers->scene;
    /* Whether a nearby shape is possible depends on the config. */
    return have_one_answer(now, scene) && now->placement == scene->placement &&
           now->crowded == scene->crowded && now->at_once == scene->at_once &&
           now->misaligned == scene->misaligned && !scene->nearby &&
           answers->arrangement.edge_count >= 0;
}

enum trial_status answers_arrange(struct answers *answers, struct contender *contender,
                                  struct scene scene) {
    answers->bench->watch->input = input_of(&scene);
    if (!is_arranged(answers, &scene)) {
        answers->scene = scene;
        struct arrangement made = {0};
        answers->arrangement = (struct arrangement){.edge_count = -1}; /* should this fail */
        TRY_STEP(
            answers->executor->arrange(answers->bench, contender, &scene, &made, answers->err));
        answers->arrangement = made;
    }
    answers->arrangement.is_possible &=
        !(answers->unusable_inputs & (1U << input_of(&scene) | 1U << scene.input));
    return TRIAL_OK;
}

const char *scene_clause(const struct scene *scene) {
    if (scene->nearby)
        return ", on a nearby shape";
    if (scene->placement)
        return scene->placement == PLACED_AT_END ? ", with no memory after its buffers"
                                                 : ", with no memory before its buffers";
    if (scene->at_once)
        return ", when several launches ran at once";
    if (scene->crowded)
        return ", in one of many launches beside other work";
    return scene->input == INPUT_GIVEN   ? ""
           : scene->input == INPUT_OTHER ? ", on other inputs at the same addresses"
                                         : ", on a sparse input";
}

enum trial_status answers_launch(struct answers *answers, struct contender *contender,
                                 struct scene scene, enum side side, struct samples *times) {
    TRY_STEP(answers_arrange(answers, contender, scene));
    if (side == SIDE_CONTENDER && contender->entrant->unusable_inputs >> input_of(&scene) & 1)
        answers->arrangement = (struct arrangement){.edge_count = -1};
    if (!answers->arrangement.is_possible)
        return TRIAL_OK;
    bench_rest(answers->bench);
    enum trial_status status =
        answers->executor->launch(answers->bench, contender, side, times, answers->err);
    size_t length = strlen(answers->err->message);
    if (status != TRIAL_OK)
        snprintf(answers->err->message + length, sizeof answers->err->message - length, "%s",
                 scene_clause(&scene));
    return status;
}

enum trial_status answers_keep(struct answers *answers, int slot, const struct answer *given,
                               struct answer *out) {
    out->scene = answers->scene;
    out->slot = slot;
    out->is_possible = true;
    out->has_zeros = answers->arrangement.has_zeros;
    TRY_STEP(answers->executor->survey(answers->bench, slot, &out->outputs, answers->err));
    for (size_t i = 0; i < out->outputs.count; i++)
        out->given_largest[i] = (given ? given : out)->outputs.items[i].largest;
    return TRIAL_OK;
}

static void forget(struct answers *answers, struct answer *answer) {
    if (answer->is_possible)
        answers->executor->forget(answers->bench, answer->slot);
    memset(answer, 0, sizeof *answer);
}

void answers_trim(struct answers *answers) {
    for (struct answer *each = answers->kept; each < answers->kept + KEPT_ANSWERS; each++) {
        double bytes = 0;
        for (size_t i = 0; i < each->outputs.count; i++)
            bytes += (double)each->outputs.items[i].count *
                     (double)scalar_bytes(each->outputs.items[i].type);
        if (bytes > LARGE_BYTES && !have_one_answer(&each->scene, &(struct scene){0}))
            forget(answers, each);
    }
}

/* The reference need only work on the input that it was written for. */
static bool is_merely_unfit(const struct answers *answers, enum trial_status status) {
    return (status == TRIAL_WRONG_RESULT || status == TRIAL_LAUNCH_ERROR) &&
           !answers->bench->spoiled && *scene_clause(&answers->scene);
}

enum trial_status answers_find(struct answers *answers, struct contender *contender,
                               struct scene scene, struct answer **out) {
    struct digest reference = json_digest(contender->entrant->reference);
    struct answer *given = NULL, *oldest = answers->kept;
    scene.placement = PLACED_AS_USUAL;
    scene.crowded = scene.at_once = scene.misaligned = false;
    if (!have_one_answer(&scene, &(struct scene){0}))
        TRY_STEP(answers_find(answers, contender, (struct scene){0}, &given));
    for (*out = answers->kept; *out < answers->kept + KEPT_ANSWERS; ++*out) {
        if (text_equal((*out)->reference.hex, reference.hex) &&
            have_one_answer(&(*out)->scene, &scene) && !scene.nearby) {
            (*out)->used_at = ++answers->uses;
            return TRIAL_OK;
        }
        oldest = (*out)->used_at < oldest->used_at ? *out : oldest;
    }
    answers_trim(answers);
    forget(answers, *out = oldest);
    enum trial_status status = answers_launch(answers, contender, scene, SIDE_REFERENCE, NULL);
    if (status != TRIAL_OK && !is_merely_unfit(answers, status))
        return status;
    if (status == TRIAL_OK && answers->arrangement.is_possible)
        TRY_STEP(answers_keep(answers, (int)(oldest - answers->kept), given, oldest));
    oldest->reference = reference;
    oldest->scene = scene;
    oldest->used_at = ++answers->uses;
    return TRIAL_OK;
}

struct standard answers_standard(const struct answers *answers, const struct answer *answer,
                                 size_t output) {
    enum input_kind input = answer->scene.input;
    return (struct standard){&answer->outputs.items[output],
                             &answers->bench->point.problem->verify,
                             input == INPUT_SPARSE || input == INPUT_EDGES,
                             answer->has_zeros,
                             input_of(&answer->scene) == INPUT_GIVEN,
                             answer->given_largest[output]};
}

static bool is_by_totals(enum comparison comparison) {
    return comparison == COMPARE_SUM || comparison == COMPARE_UNORDERED ||
           comparison == COMPARE_RANDOM;
}

/* The standard of an output, whose answer goes to `room` with the comparison that holds now. */
static struct standard present_standard(const struct answers *answers, const struct answer *answer,
                                        size_t output, struct output *room) {
    struct standard standard = answers_standard(answers, answer, output);
    *room = *standard.answer;
    room->comparison = answers->loosened[output] ? answers->loosened[output] : room->comparison;
    standard.answer = room;
    return standard;
}

/* A change is allowed a few roundings of its value. A bias of that size shows in the values. */
static enum trial_status compare_values_too(struct answers *answers, size_t output,
                                            struct holding *out) {
    struct standard standard = answers_standard(answers, out->answer, output);
    struct yardstick yardsticks[MAX_OUTPUTS] = {0};
    struct difference differences[MAX_OUTPUTS] = {0};
    standard.ignores_change = true;
    yardsticks[output] = verdict_yardstick(&standard);
    TRY_STEP(answers->executor->compare(answers->bench, out->answer->slot, yardsticks, differences,
                                        answers->err));
    if (verdict_on_values(&standard, &differences[output]) == VERDICT_WRONG) {
        out->verdicts[output] = VERDICT_WRONG;
        out->differences[output] = differences[output];
        out->ignores_change[output] = true;
    }
    return TRIAL_OK;
}

enum trial_status answers_compare(struct answers *answers, const struct answer *answer,
                                  struct holding *out) {
    size_t count = answer->outputs.count;
    struct yardstick yardsticks[MAX_OUTPUTS] = {0};
    struct output room;
    bool needs_totals = false;
    for (size_t i = 0; i < count; i++) {
        struct standard standard = present_standard(answers, answer, i, &room);
        yardsticks[i] = verdict_yardstick(&standard);
        needs_totals |= is_by_totals(room.comparison);
    }
    *out = (struct holding){answers->scene, answer};
    TRY_STEP(answers->executor->compare(answers->bench, answer->slot, yardsticks, out->differences,
                                        answers->err));
    if (needs_totals)
        TRY_STEP(answers->executor->survey(answers->bench, NO_SLOT, &out->got, answers->err));
    for (size_t i = 0; i < count; i++) {
        struct standard standard = present_standard(answers, answer, i, &room);
        if (yardsticks[i].is_used)
            out->verdicts[i] = verdict_on_values(&standard, &out->differences[i]);
        else if (is_by_totals(room.comparison))
            out->verdicts[i] = verdict_on_totals(&standard, &out->got.items[i]);
        if (yardsticks[i].on_change && out->differences[i].unequal &&
            out->verdicts[i] != VERDICT_WRONG)
            TRY_STEP(compare_values_too(answers, i, out));
        if (out->verdicts[i] > out->verdict) {
            out->verdict = out->verdicts[i];
            out->worst = i;
        }
    }
    return TRIAL_OK;
}

enum trial_status answers_hold(struct answers *answers, struct contender *contender,
                               struct scene scene, enum side side, struct samples *times,
                               struct holding *out) {
    struct answer *answer = NULL;
    TRY_STEP(answers_find(answers, contender, scene, &answer));
    out->answer = NULL;
    out->verdict = VERDICT_RIGHT;
    if (!answer->is_possible)
        return TRIAL_OK;
    TRY_STEP(answers_launch(answers, contender, scene, side, times));
    return answers->arrangement.is_possible ? answers_compare(answers, answer, out) : TRIAL_OK;
}

enum trial_status answers_refuse(struct answers *answers, const struct holding *holding,
                                 size_t output) {
    AUTO_BUF struct buf complaint = {0};
    struct output room;
    struct standard standard = present_standard(answers, holding->answer, output, &room);
    standard.ignores_change = holding->ignores_change[output];
    if (is_by_totals(room.comparison))
        verdict_describe_totals(&complaint, &room, &holding->got.items[output]);
    else
        verdict_describe_values(&complaint, &standard, &holding->differences[output]);
    /* A second sentence is advice, and the scene belongs to the first. */
    const char *text = buf_text(&complaint), *advice = strstr(text, ". ");
    advice = advice ? advice : text + complaint.length;
    error_format(answers->err, ERROR_KERNEL, "%.*s%s%s", (int)(advice - text), text,
                 scene_clause(&holding->scene), advice);
    answers->bench->watch->stage = STAGE_KERNEL;
    return TRIAL_WRONG_RESULT;
}

double holding_deviation(const struct holding *holding) {
    double most = 0;
    for (size_t i = 0; holding->answer && i < holding->answer->outputs.count; i++)
        most = fmax(most, verdict_deviation(&holding->differences[i]));
    return most;
}
