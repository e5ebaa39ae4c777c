/* Telling a bug from rounding, by the numbers of outputs.h. Plain arithmetic.
 *
 * No one tolerance can do that. A norm that leaves 2% of a row out of its sum makes every output 1%
 * too large, which each bf16 element's tolerance allows; but rounding has no such *gain* along the
 * answer. A right split-K product in bf16 is 1.4% off, as is one that drops the end of K; but on an
 * input where sums are short, rounding shrinks and a dropped term stands out. So a difference is
 * judged by element and as a whole, and one that could be a long sum's rounding is left unsure, for
 * the judge to settle on sparse inputs. */
#pragma once

#include "base/buf.h"
#include "measure/outputs.h"

enum verdict { VERDICT_RIGHT, VERDICT_UNSURE, VERDICT_WRONG };

/* An output of the reference, and all that bears on how it is judged. */
struct standard {
    const struct output *answer;
    const struct verify_rules *rules;
    bool is_sparse;       /* it came of INPUT_SPARSE or INPUT_EDGES */
    bool has_zeros;       /* as in struct arrangement */
    bool is_given;        /* it came of INPUT_GIVEN */
    double given_largest; /* that output's `largest` there */
    bool ignores_change;  /* an inout buffer is judged by its values alone */
};

struct yardstick verdict_yardstick(const struct standard *standard);
/* For an output whose yardstick is used. */
enum verdict verdict_on_values(const struct standard *standard,
                               const struct difference *difference);
/* For COMPARE_SUM, COMPARE_UNORDERED and COMPARE_RANDOM. */
enum verdict verdict_on_totals(const struct standard *standard, const struct output *got);
/* Whether an unsure difference is rounding, given the most that it may be if the type is wide. */
bool verdict_is_rounding(const struct output *answer, const struct difference *difference,
                         double most_deviation);
/* Whether a later launch is about as far off as one that passed. Atomics round anew each time. */
bool verdict_is_like(const struct difference *later, const struct difference *passed);
/* The gain of a right output, if it is surely there though rounding might have given it; else 0. */
double verdict_slight_gain(const struct standard *standard, const struct difference *difference);
/* Whether a slight gain has grown past rounding, as a fixed error does in a sum that is shorter. */
bool verdict_gain_has_grown(const struct standard *standard, const struct difference *difference,
                            double slight_gain, double times_shorter);
/* The relative RMS difference. */
double verdict_deviation(const struct difference *difference);
/* The comparison under which a wrong output would be right, where the difference has the marks of
 * that; else COMPARE_VALUES. It cannot see ties. */
enum comparison verdict_likeness(const struct standard *standard, const struct output *got,
                                 const struct difference *difference);

void verdict_describe_values(struct buf *into, const struct standard *standard,
                             const struct difference *difference);
void verdict_describe_totals(struct buf *into, const struct output *answer,
                             const struct output *got);
