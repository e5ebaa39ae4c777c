#include "measure/verdict.h"

#include "measure/tolerance.h"

#include <inttypes.h>
#include <math.h>

/* What rounding a result to its type can do to a buffer as a whole. */
static const struct whole_limits {
    double unit; /* of roundoff */
    double rms, gain;
    double slack;  /* two roundings of an element, or for a wide type a few more */
    double normal; /* below this the type loses digits */
} limits_by_type[] = {
    [TYPE_F16] = {0x1p-11, 2e-3, 1e-3, 2e-3, 0x1p-14},
    [TYPE_BF16] = {0x1p-8, 8.2e-3, 5.9e-3, 1.6e-2, 0x1p-126},
    [TYPE_F32] = {0x1p-24, 2e-4, 1e-4, 1e-6, 0x1p-126},
    [TYPE_F64] = {0x1p-53, 4e-11, 1e-11, 2e-15, 0x1p-1022},
    [TYPE_E4M3] = {0x1p-4, 0.07, 0.06, 0.26, 0x1p-6},
    [TYPE_E5M2] = {0x1p-3, 0.14, 0.12, 0.51, 0x1p-14},
};

/* The most that a long sum's rounding is taken to do: to a buffer, and to one element. */
#define MOST_RMS 0.05
#define MOST_ERROR 0.25
/* Rounding is spread over a buffer, so its worst error is within these multiples of the mean. */
#define ROUGHLY_SPREAD 30.0
#define EVENLY_SPREAD 12.0
#define RARE 1e-3
#define RARE_IF_QUANTISED 2e-2
#define NEXT_TO_NOTHING 0x1p-32

static bool is_wide(const struct output *output) {
    return scalar_bytes(output->precision) >= 4;
}

static bool has_own_tolerance(const struct verify_rules *rules) {
    return !isnan(rules->rtol) || !isnan(rules->atol) || rules->mismatches;
}

/* Among zeros, indexes tie, and a quantiser divides by 0. Where only the next to nothing reaches an
 * output, its sums are as long as ever, and may underflow. */
static bool tells_on_sparse_input(const struct standard *standard) {
    const struct output *answer = standard->answer;
    if (!scalar_is_real(answer->type))
        return answer->from_reals && scalar_bytes(answer->type) <= 2 && !standard->has_zeros &&
               answer->type != TYPE_BOOL && answer->largest > 0;
    return answer->largest > NEXT_TO_NOTHING * standard->given_largest;
}

struct yardstick verdict_yardstick(const struct standard *standard) {
    const struct output *answer = standard->answer;
    const struct whole_limits *limits = &limits_by_type[answer->type];
    double scale = standard->is_sparse ? answer->largest / 4 : answer->scale;
    double change = standard->is_sparse ? answer->largest_change / 4 : answer->change_scale;
    bool on_change = answer->is_inout && !standard->ignores_change &&
                     scalar_is_real(answer->type) && change > 0 && change < scale &&
                     !has_own_tolerance(standard->rules);
    scale = fmax(on_change ? change : scale, limits->normal / 4);
    struct tolerance tolerance = tolerance_for(answer->precision, scale, standard->rules);
    /* The user chose an atol for the sizes that the given input leads to. */
    if (!isnan(standard->rules->atol) && standard->given_largest > 0)
        tolerance.atol *= fmax(1, answer->largest / standard->given_largest);
    bool by_value = answer->comparison == COMPARE_VALUES || answer->comparison == COMPARE_TIES;
    return (struct yardstick){by_value && (!standard->is_sparse || tells_on_sparse_input(standard)),
                              tolerance.rtol,
                              tolerance.atol,
                              scale > 0 ? 4 * scale : 1,
                              on_change ? limits->slack : 0,
                              on_change,
                              !standard->is_given};
}

double verdict_deviation(const struct difference *difference) {
    return difference->rr > 0 ? sqrt(difference->ee / difference->rr) : 0;
}

/* As the deviation, but no larger for the errors of many small elements beside a few large ones. */
static double rms_of(const struct difference *difference) {
    return sqrt(difference->ee / fmax(fmax(difference->rr, (double)difference->unequal), 1e-300));
}

static double gain_of(const struct difference *difference) {
    return difference->rr > 0 ? difference->er / difference->rr : 0;
}

static bool is_spread(const struct output *answer, const struct difference *difference,
                      double most) {
    return difference->worst <= most * sqrt(difference->ee / (double)answer->count);
}

static bool has_only_near_misses(const struct output *answer, const struct difference *difference,
                                 double share) {
    return difference->near_misses == difference->outliers &&
           (double)difference->outliers <= share * (double)answer->count;
}

/* Rounding has some gain by chance, and on a change also because the reference's own rounding is
 * part of that change. */
static double chance_gain(const struct standard *standard, const struct difference *difference) {
    double rr = fmax(difference->rr, 1e-300), whole_ee = difference->whole_ee;
    return 3 * sqrt(whole_ee / fmax(rr, (double)difference->unequal) / rr) +
           (verdict_yardstick(standard).on_change ? whole_ee / rr : 0);
}

/* On a sparse input, whole rows are equal and round alike. */
static bool has_gain(const struct standard *standard, const struct difference *difference) {
    return (!standard->is_sparse || is_wide(standard->answer)) &&
           fabs(gain_of(difference)) >
               limits_by_type[standard->answer->precision].gain + chance_gain(standard, difference);
}

double verdict_slight_gain(const struct standard *standard, const struct difference *difference) {
    double least = limits_by_type[standard->answer->precision].gain / 30 +
                   2 * chance_gain(standard, difference);
    bool is_judged = scalar_is_real(standard->answer->type) && !has_own_tolerance(standard->rules);
    return is_judged && fabs(gain_of(difference)) > least ? gain_of(difference) : 0;
}

bool verdict_gain_has_grown(const struct standard *standard, const struct difference *difference,
                            double slight_gain, double times_shorter) {
    double growth = slight_gain != 0 ? gain_of(difference) / slight_gain : 0;
    return has_gain(standard, difference) && growth > 2 && growth < 3 * times_shorter &&
           !difference->spoiled && !difference->skipped;
}

/* A bug in what is not linear may vanish on a sparse input too, so an error is put down to a long
 * sum only if the inputs are long enough to give it. Of M x N outputs, each sums about 1 / sqrt(MN)
 * of an operand. A wide sum's errors may all go one way; a narrow one's would show as a gain. */
static double most_long_sum_rms(const struct output *answer) {
    double terms = (double)answer->longest_input / sqrt((double)answer->count);
    double unit = limits_by_type[answer->precision].unit;
    return fmin(MOST_RMS, is_wide(answer) ? 4 * unit * terms : 0.3 * unit * sqrt(terms));
}

enum verdict verdict_on_values(const struct standard *standard,
                               const struct difference *difference) {
    const struct output *answer = standard->answer;
    if (*difference->misfit)
        return VERDICT_WRONG;
    if (has_own_tolerance(standard->rules))
        return difference->outliers > standard->rules->mismatches ? VERDICT_WRONG : VERDICT_RIGHT;
    /* An inout element may come out as it was by chance, so there only the size counts. */
    if (difference->spoiled || difference->mended ||
        (!answer->is_inout && (difference->skipped || difference->extra)))
        return VERDICT_WRONG;
    if (!scalar_is_real(answer->type)) {
        double share = scalar_bytes(answer->type) <= 2 ? RARE_IF_QUANTISED : RARE;
        bool is_rounded = answer->from_reals && answer->type != TYPE_BOOL;
        return has_only_near_misses(answer, difference, is_rounded ? share : 0) ? VERDICT_RIGHT
                                                                                : VERDICT_WRONG;
    }
    bool elements_pass = has_only_near_misses(answer, difference, RARE);
    double most_rms =
        limits_by_type[answer->precision].rms * (standard->is_sparse && !is_wide(answer) ? 2 : 1);
    struct difference of_the_rest = *difference;
    of_the_rest.ee = fmax(difference->ee - difference->near_ee, 0);
    if (elements_pass && rms_of(&of_the_rest) <= most_rms && !has_gain(standard, difference))
        return VERDICT_RIGHT;
    /* Only a wide type is fine enough to show the bias of the sums that it was computed by. */
    bool may_be_long_sum = rms_of(difference) <= fmax(most_long_sum_rms(answer),
                                                      is_wide(answer) ? 0 : 1.5 * most_rms) &&
                           difference->worst <= MOST_ERROR &&
                           (elements_pass || is_spread(answer, difference, ROUGHLY_SPREAD)) &&
                           (is_wide(answer) || !has_gain(standard, difference));
    return may_be_long_sum ? VERDICT_UNSURE : VERDICT_WRONG;
}

/* A narrow type is rounded again by each atomic slice, however few terms a slice has. */
bool verdict_is_rounding(const struct output *answer, const struct difference *difference,
                         double most_deviation) {
    if (is_wide(answer))
        return verdict_deviation(difference) <= most_deviation;
    return rms_of(difference) <= 4 * limits_by_type[answer->precision].rms &&
           is_spread(answer, difference, EVENLY_SPREAD);
}

bool verdict_is_like(const struct difference *later, const struct difference *passed) {
    return passed->ee > 0 && later->ee <= 4 * passed->ee && later->worst <= 4 * passed->worst &&
           !later->spoiled && !later->mended && !*later->misfit;
}

static bool has_equal_faults(const struct output *a, const struct output *b) {
    return a->nans == b->nans && a->infinities == b->infinities;
}

static bool sums_agree(const struct standard *standard, const struct output *got) {
    const struct output *answer = standard->answer;
    struct tolerance tolerance = tolerance_for(answer->precision, answer->norm, standard->rules);
    if (!scalar_is_real(answer->type) && got->integer_sum == answer->integer_sum)
        return true;
    if (answer->nans || answer->infinities || got->nans || got->infinities)
        return !answer->nans == !got->nans && !answer->infinities == !got->infinities;
    return (tolerance.rtol > 0 || tolerance.atol > 0 || scalar_is_real(answer->type)) &&
           fabs(got->sum - answer->sum) <= tolerance.atol + tolerance.rtol * fabs(answer->sum);
}

static bool are_reordered(const struct standard *standard, const struct output *got) {
    const struct output *answer = standard->answer;
    double most = tolerance_for(answer->precision, 0, standard->rules).rtol * answer->norm;
    return got->bag == answer->bag ||
           (scalar_is_real(answer->type) && got->unwritten == answer->unwritten &&
            has_equal_faults(got, answer) && fabs(got->sum - answer->sum) <= most &&
            fabs(got->norm - answer->norm) <= most);
}

/* Each within about six standard deviations of the difference of two draws. */
static bool are_drawn_alike(const struct output *answer, const struct output *got) {
    double nonzero = fmax((double)(answer->count - answer->zeros - answer->unwritten), 1);
    double norm = fmax(answer->norm, got->norm);
    return got->count == answer->count && got->unwritten == answer->unwritten &&
           has_equal_faults(got, answer) && fabs(got->sum - answer->sum) <= 8 * norm &&
           fabs(got->norm - answer->norm) <= 10 * norm / sqrt(nonzero) &&
           fabs((double)(got->zeros - answer->zeros)) <= 4 * sqrt((double)answer->count);
}

enum verdict verdict_on_totals(const struct standard *standard, const struct output *got) {
    const struct output *answer = standard->answer;
    bool is_told = !standard->is_sparse ||
                   (answer->comparison == COMPARE_SUM && tells_on_sparse_input(standard));
    bool agree = answer->comparison == COMPARE_SUM         ? sums_agree(standard, got)
                 : answer->comparison == COMPARE_UNORDERED ? are_reordered(standard, got)
                                                           : are_drawn_alike(answer, got);
    return agree || !is_told ? VERDICT_RIGHT : VERDICT_WRONG;
}

/* Two masks that each zero a share z of the elements, by chance, differ in 2z(1 - z) of them. */
static bool are_masked_alike(const struct output *answer, const struct output *got,
                             const struct difference *difference) {
    double count = (double)answer->count, zeros = (double)answer->zeros;
    double expected = 2 * zeros * (count - zeros) / count;
    return expected >= 100 && are_drawn_alike(answer, got) &&
           fabs((double)difference->outliers - expected) <= 6 * sqrt(expected) + 0.01 * expected;
}

/* A few dropped elements hardly change a sum either, so most must differ. */
static bool are_partial_sums(const struct standard *standard, const struct output *got,
                             const struct difference *difference) {
    const struct output *answer = standard->answer;
    int64_t written = answer->is_inout ? answer->changed : answer->count - answer->unwritten;
    bool is_laid_out_anew = *difference->misfit || ((difference->skipped || difference->extra) &&
                                                    2 * difference->outliers >= written);
    double most = tolerance_for(answer->precision, 0, standard->rules).rtol;
    bool began_as_zeros = answer->count - answer->zeros <= answer->changed &&
                          answer->largest_change == answer->largest &&
                          answer->change_scale == answer->scale;
    return is_laid_out_anew && (!answer->is_inout || began_as_zeros) && sums_agree(standard, got) &&
           answer->norm > 0 &&
           fabs(got->sum - answer->sum) <= most * fmax(answer->norm, fabs(answer->sum));
}

enum comparison verdict_likeness(const struct standard *standard, const struct output *got,
                                 const struct difference *difference) {
    if (got->bag == standard->answer->bag && got->count == standard->answer->count)
        return COMPARE_UNORDERED;
    if (are_masked_alike(standard->answer, got, difference))
        return COMPARE_RANDOM;
    return are_partial_sums(standard, got, difference) ? COMPARE_SUM : COMPARE_VALUES;
}

void verdict_describe_values(struct buf *into, const struct standard *standard,
                             const struct difference *difference) {
    const struct output *answer = standard->answer;
    struct yardstick yardstick = verdict_yardstick(standard);
    const char *what = yardstick.on_change ? "the change of " : "";
    if (*difference->misfit) {
        buf_puts(into, difference->misfit);
    } else if (!difference->outliers && has_gain(standard, difference)) {
        buf_printf(into, "%s'%s' is %.2g%% too %s throughout, which rounding does not explain",
                   what, answer->name, 100 * fabs(gain_of(difference)),
                   gain_of(difference) > 0 ? "large" : "small");
    } else if (!difference->outliers) {
        buf_printf(into, "%s'%s' is off by %.2g%% as a whole, which rounding does not explain",
                   what, answer->name, 100 * verdict_deviation(difference));
    } else {
        buf_printf(into, "%s; %" PRId64 " of %" PRId64 " values differ", difference->example,
                   difference->outliers, answer->count);
        if (yardstick.on_change)
            buf_puts(into, " in how they changed");
        else if (yardstick.rtol != 0 || yardstick.atol != 0)
            buf_printf(into, " (rtol %.2g, atol %.2g)", yardstick.rtol, yardstick.atol);
    }
    if (answer->is_inout ? !answer->changed : answer->unwritten == answer->count)
        buf_puts(into, ". The reference never writes this buffer; is it `scratch`?");
    else if (difference->spoiled)
        buf_puts(into, ". Reading outside an input, or memory that was not written, gives NaN");
}

void verdict_describe_totals(struct buf *into, const struct output *answer,
                             const struct output *got) {
    if (answer->comparison == COMPARE_SUM)
        buf_printf(into, "the sum of '%s' is %.15g, expected %.15g", answer->name,
                   got->nans ? NAN : got->sum, answer->nans ? NAN : answer->sum);
    else if (answer->comparison == COMPARE_UNORDERED)
        buf_printf(into, "'%s' holds other values than the reference's, in any order",
                   answer->name);
    else
        buf_printf(
            into,
            "'%s' is not drawn as the reference's is: its mean, RMS and zeros are %.3g, %.3g "
            "and %" PRId64 ", expected %.3g, %.3g and %" PRId64,
            answer->name, got->sum / (double)got->count, got->norm / sqrt((double)got->count),
            got->zeros, answer->sum / (double)answer->count,
            answer->norm / sqrt((double)answer->count), answer->zeros);
}
