#include "measure/probe.h"

#include <string.h>

enum trial_status probe_scene(struct answers *answers, struct contender *contender, bool nearby,
                              struct scene *out) {
    *out = (struct scene){INPUT_EDGES, .nearby = nearby};
    TRY_STEP(answers_arrange(answers, contender, *out));
    out->input = answers->arrangement.is_possible ? INPUT_EDGES : INPUT_GIVEN;
    return TRIAL_OK;
}

/* Every output counts, whatever may rightly differ between two configs. */
static enum trial_status respond(struct answers *answers, struct contender *contender,
                                 enum side side, struct scene scene, const struct answer *before,
                                 struct responses *out) {
    struct yardstick yardsticks[MAX_OUTPUTS] = {0};
    struct difference differences[MAX_OUTPUTS] = {0};
    enum trial_status status = answers_launch(answers, contender, scene, side, NULL);
    if (status == TRIAL_WRONG_RESULT && !answers->bench->spoiled)
        return TRIAL_OK; /* a changed edge is beyond what the kernel must bear */
    if (status != TRIAL_OK || !answers->arrangement.is_possible)
        return status;
    for (size_t i = 0; i < before->outputs.count; i++) {
        struct standard standard = answers_standard(answers, before, i);
        yardsticks[i] = verdict_yardstick(&standard);
        yardsticks[i].is_used = standard.answer->comparison != COMPARE_NOTHING &&
                                standard.answer->comparison != COMPARE_RANDOM &&
                                !answers->loosened[i];
    }
    TRY_STEP(answers->executor->compare(answers->bench, before->slot, yardsticks, differences,
                                        answers->err));
    for (size_t i = 0; i < MIN(before->outputs.count, (size_t)MAX_PROBED_OUTPUTS); i++) {
        const struct difference *each = &differences[i];
        out->to[i][MAX(scene.changed_edge - 1, 0)] =
            (struct response){yardsticks[i].is_used, each->unequal, each->outliers,
                              each->ee + (double)(each->spoiled + each->mended)};
    }
    return TRIAL_OK;
}

enum trial_status probe_edges(struct answers *answers, struct contender *contender, enum side side,
                              bool nearby, struct responses *out) {
    AUTO_FREE struct answer *before = xcalloc(1, sizeof *before);
    struct responses noise = {0};
    struct scene scene;
    *out = (struct responses){.is_known = true};
    TRY_STEP(probe_scene(answers, contender, nearby, &scene));
    int64_t count = MIN(answers->arrangement.edge_count, MAX_EDGES);
    if (!count)
        return TRIAL_OK;
    enum trial_status status = answers_launch(answers, contender, scene, side, NULL);
    if (status != TRIAL_OK || !answers->arrangement.is_possible)
        return status == TRIAL_WRONG_RESULT && !answers->bench->spoiled ? TRIAL_OK : status;
    TRY_STEP(answers_keep(answers, SLOT_PROBED, NULL, before));
    TRY_STEP(respond(answers, contender, side, scene, before, &noise));
    for (scene.changed_edge = 1; scene.changed_edge <= count; scene.changed_edge++)
        TRY_STEP(respond(answers, contender, side, scene, before, out));
    for (size_t i = 0; i < MAX_PROBED_OUTPUTS; i++) {
        out->is_noisy |= noise.to[i]->unequal > 0;
        if (noise.to[i]->outliers)
            memset(out->to[i], 0, sizeof out->to[i]);
    }
    answers->executor->forget(answers->bench, SLOT_PROBED);
    return TRIAL_OK;
}

enum trial_status probe_reference(struct answers *answers, struct contender *contender,
                                  const struct responses **out) {
    struct answer *given = NULL;
    struct responses responses;
    TRY_STEP(answers_find(answers, contender, (struct scene){0}, &given));
    if (!given->responses.is_known) {
        TRY_STEP(probe_edges(answers, contender, SIDE_REFERENCE, false, &responses));
        given->responses = responses;
    }
    *out = &given->responses;
    return TRIAL_OK;
}

static bool is_deaf(const struct responses *responses, const struct response *response) {
    return response->was_tried && !(responses->is_noisy ? response->outliers : response->unequal);
}

enum deafness responses_deafness(const struct responses *responses) {
    enum deafness worst = DEAF_TO_NONE;
    for (size_t output = 0; output < MAX_PROBED_OUTPUTS; output++) {
        size_t tried = 0, deaf = 0;
        for (size_t edge = 0; edge < MAX_EDGES; edge++) {
            tried += responses->to[output][edge].was_tried;
            deaf += is_deaf(responses, &responses->to[output][edge]);
        }
        if (deaf && worst != DEAF_TO_ALL)
            worst = deaf == tried ? DEAF_TO_ALL : DEAF_TO_SOME;
    }
    return worst;
}

int responses_find_ignored(const struct responses *own, const struct responses *other,
                           bool wholly) {
    for (int edge = MAX_EDGES; edge-- > 0;) {
        for (size_t output = 0; output < MAX_PROBED_OUTPUTS; output++) {
            const struct response *mine = &own->to[output][edge],
                                  *theirs = &other->to[output][edge];
            if (mine->was_tried && theirs->outliers && (!wholly || is_deaf(own, mine)) &&
                (own->is_noisy ? mine->ee < theirs->ee / 100
                               : 2 * mine->unequal < theirs->outliers))
                return edge;
        }
    }
    return -1;
}

const char *edge_name(int edge) {
    return edge % 2 ? "the last element of an input" : "the first element of an input";
}
