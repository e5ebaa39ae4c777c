/* The reference's outputs in each scene, and holding a config's against them. The copies lie with
 * the executor, in its slots. */
#pragma once

#include "measure/executor.h"
#include "measure/verdict.h"

/* The last two slots are for whoever holds a config against itself. */
enum { KEPT_ANSWERS = MAX_SLOTS - 2, SLOT_OWN = KEPT_ANSWERS, SLOT_PROBED };
enum { MAX_EDGES = 16, MAX_PROBED_OUTPUTS = 8 };

/* How a launch's outputs move when one edge of an input is changed (probe.h). */
struct responses {
    bool is_known;
    bool is_noisy; /* they move a little without any change */
    struct response {
        bool was_tried;
        int64_t unequal, outliers;
        double ee;
    } to[MAX_PROBED_OUTPUTS][MAX_EDGES];
};

struct answer {
    struct digest reference; /* of its config; "" while the slot is free */
    struct scene scene;      /* without a placement or a crowd, which change no answer */
    bool is_possible;        /* else there are no outputs */
    bool has_zeros;
    int slot;
    uint64_t used_at;
    struct outputs outputs;
    double given_largest[MAX_OUTPUTS];

    /* What is known of the reference. Only the answer to the scene {0} has these. */
    bool is_examined, is_known_steady;
    unsigned further_inputs; /* bits of enum input_kind: each trial is checked on these too */
    unsigned doubted_inputs; /* and some trials on these, where the default may be wrong */
    size_t trial_count;
    struct responses responses;
};

/* One runner's answers for the tuning at hand. */
struct answers {
    const struct executor *executor;
    struct bench *bench;
    struct error *err;
    unsigned unusable_inputs; /* as in the request */
    struct scene scene;       /* that is arranged... */
    struct arrangement
        arrangement; /* ...and what came of that; `edge_count` is -1 before the first */
    struct answer kept[KEPT_ANSWERS];
    uint64_t uses;
    /* For outputs in which the reference differs from itself; else COMPARE_VALUES. */
    enum comparison loosened[MAX_OUTPUTS];
};

/* A launch's outputs, held against an answer. */
struct holding {
    struct scene scene;
    const struct answer *answer; /* NULL if the scene is not possible */
    enum verdict verdict;        /* the worst of them... */
    size_t worst;                /* ...and the first output that has it */
    enum verdict verdicts[MAX_OUTPUTS];
    bool ignores_change[MAX_OUTPUTS]; /* as in the standard that gave the verdict */
    struct difference differences[MAX_OUTPUTS];
    struct outputs got; /* only where an output is not compared by its values */
};

void answers_clear(struct answers *answers); /* once the executor has closed */
enum trial_status answers_arrange(struct answers *answers, struct contender *contender,
                                  struct scene scene);
/* Launches nothing, and leaves `arrangement.is_possible` false, if the scene is not possible. */
enum trial_status answers_launch(struct answers *answers, struct contender *contender,
                                 struct scene scene, enum side side, struct samples *times);
/* Runs the reference unless its answer is kept. `*out` stays good for KEPT_ANSWERS - 1 more finds.
 */
enum trial_status answers_find(struct answers *answers, struct contender *contender,
                               struct scene scene, struct answer **out);
/* An answer to compare with that is no reference's: what the last launch wrote. */
enum trial_status answers_keep(struct answers *answers, int slot, const struct answer *given,
                               struct answer *out);
/* Frees the copies of all but the given input's answers, if they are large. */
void answers_trim(struct answers *answers);

struct standard answers_standard(const struct answers *answers, const struct answer *answer,
                                 size_t output);
/* Holds what the last launch wrote against `answer`. */
enum trial_status answers_compare(struct answers *answers, const struct answer *answer,
                                  struct holding *out);
/* Finds the scene's answer, launches, and compares. A wrong output is no failure here. */
enum trial_status answers_hold(struct answers *answers, struct contender *contender,
                               struct scene scene, enum side side, struct samples *times,
                               struct holding *out);
/* Puts what is wrong with that output into the error, and gives TRIAL_WRONG_RESULT. */
enum trial_status answers_refuse(struct answers *answers, const struct holding *holding,
                                 size_t output);
double holding_deviation(const struct holding *holding); /* the largest of any output */
/* The words for a scene that end a complaint, such as ", on a sparse input". */
const char *scene_clause(const struct scene *scene);
