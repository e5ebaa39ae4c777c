/* search_table DIR SEEDS: how well the search does on recorded spaces (docs/search.md). */
#include "base/fs.h"
#include "base/text.h"
#include "search/replay.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { SHORT_RUN = 50, LONG_RUN = 100, IN_FLIGHT = 16, FINALISTS = 5, RACE_SAMPLES = 10 };

#define NOISE 0.03
#define PRUNED_BEYOND 1.25 /* with noise, a trial this much slower than the best is pruned */
#define FLAT_SHARE 0.3 /* of rows within 90% of the optimum, above which a space ranks nothing */

struct subject {
    const char *name;
    struct recording *recording;
};

struct setup {
    struct search_options options;
    double noise;
    const json_t *hints;
};

/* Speeds are shares of the optimum's, by the recorded times. */
struct outcome {
    double trials_to_95; /* one more than were made, if none got there */
    double after_short, at_end, unraced, share_tried;
};

struct series {
    struct outcome *runs;
    size_t count;
};

struct finalist {
    double seen_ms, true_ms;
};

static double with_noise(double time_ms, double noise, struct rng *rng) {
    double normal = sqrt(-2 * log(1 - rng_unit(rng))) * cos(2 * M_PI * rng_unit(rng));
    return time_ms * (1 + noise * normal);
}

static void offer(struct finalist finalists[FINALISTS + 1], struct finalist entrant) {
    size_t at = FINALISTS;
    for (; at && entrant.seen_ms < finalists[at - 1].seen_ms; at--)
        finalists[at] = finalists[at - 1];
    finalists[at] = entrant;
}

/* As a job does at its end. Gives the winner's true time. */
static double race(const struct finalist *finalists, double noise, struct rng *rng) {
    struct finalist winner = {INFINITY, INFINITY};
    for (size_t i = 0; i < FINALISTS; i++) {
        double seen_ms = with_noise(finalists[i].true_ms, noise / sqrt(RACE_SAMPLES), rng);
        if (seen_ms < winner.seen_ms)
            winner = (struct finalist){seen_ms, finalists[i].true_ms};
    }
    return winner.true_ms;
}

static struct outcome run_once(const struct recording *recording, struct setup setup) {
    SCOPED(replay) *replay = replay_new(recording, &setup.options);
    for (size_t i = 0; i < json_array_size(setup.hints); i++)
        search_hint(replay->search, json_array_get(setup.hints, i));
    struct rng rng = {~setup.options.seed};
    struct finalist finalists[FINALISTS + 1];
    for (size_t i = 0; i < ARRAY_LEN(finalists); i++)
        finalists[i] = (struct finalist){INFINITY, INFINITY};

    struct outcome outcome = {INFINITY};
    for (struct trial trial; replay_next(replay, &trial);) {
        double true_ms = trial.time_ms;
        trial.time_ms = with_noise(true_ms, setup.noise, &rng);
        trial.pruned = setup.noise > 0 && trial.time_ms > PRUNED_BEYOND * finalists[0].seen_ms;
        search_tell(replay->search, &trial);
        if (!trial.pruned)
            offer(finalists, (struct finalist){trial.time_ms, true_ms});
        if (recording->best_ms / true_ms >= 0.95)
            outcome.trials_to_95 = fmin(outcome.trials_to_95, replay->finished);
        if (replay->finished <= SHORT_RUN)
            outcome.after_short = recording->best_ms / race(finalists, setup.noise, &rng);
        if (setup.options.trials && setup.noise == 0 && true_ms == recording->best_ms)
            break; /* the rest could change no figure */
    }
    outcome.trials_to_95 = fmin(outcome.trials_to_95, replay->finished + 1);
    outcome.at_end = recording->best_ms / race(finalists, setup.noise, &rng);
    outcome.unraced = recording->best_ms / finalists[0].true_ms;
    outcome.share_tried = (double)replay->finished / (double)recording->count;
    return outcome;
}

/* Adds the runs to `all`, and gives a view of them that lasts until it next grows. */
static struct series run_seeds(const struct subject *subject, struct setup setup, size_t seeds,
                               struct series *all) {
    for (setup.options.seed = 0; setup.options.seed < seeds; setup.options.seed++)
        *APPEND(all->runs, all->count) = run_once(subject->recording, setup);
    return (struct series){all->runs + all->count - seeds, seeds};
}

#define MEAN(series, field)                                                                        \
    ({                                                                                             \
        double sum_ = 0;                                                                           \
        for (size_t i_ = 0; i_ < (series).count; i_++)                                             \
            sum_ += (series).runs[i_].field;                                                       \
        sum_ / (double)(series).count;                                                             \
    })

static int by_trials(const void *a, const void *b) {
    const struct outcome *left = a, *right = b;
    return (left->trials_to_95 > right->trials_to_95) - (left->trials_to_95 < right->trials_to_95);
}

static double median_trials(struct series series) {
    if (!series.count)
        return NAN;
    qsort(series.runs, series.count, sizeof *series.runs, by_trials);
    return (series.runs[(series.count - 1) / 2].trials_to_95 +
            series.runs[series.count / 2].trials_to_95) /
           2;
}

/* All the runs at one level of noise. */
struct column {
    double noise;
    struct series cold, parallel, warm, left_alone;
    double worst_loss, most_tried; /* of any pair of spaces, and of any space */
};

static bool same_kernel(const struct subject *a, const struct subject *b) {
    const char *gap = strstr(a->name, "__");
    return a != b && gap && strncmp(a->name, b->name, gap - a->name + 2) == 0;
}

static void run_warm(struct column *column, const struct subject *subject,
                     const struct subject *other, struct series cold) {
    AUTO_JSON json_t *hints = json_array();
    for (size_t row = 0; row < other->recording->count; row++)
        json_array_append_new(hints, recording_hint(other->recording, row, 0));
    struct setup setup = {{"model", .trials = LONG_RUN, .parallel = 1}, column->noise, hints};
    struct series warm = run_seeds(subject, setup, cold.count, &column->warm);
    column->worst_loss = fmax(column->worst_loss, MEAN(cold, at_end) - MEAN(warm, at_end));
}

static void run_subject(struct column *column, const struct subject *subjects, size_t count,
                        size_t index, size_t seeds) {
    const struct subject *subject = &subjects[index];
    struct setup setup = {{"model", .trials = LONG_RUN, .parallel = 1}, column->noise};
    struct series cold = run_seeds(subject, setup, seeds, &column->cold);
    setup.options.parallel = IN_FLIGHT;
    struct series parallel = run_seeds(subject, setup, seeds, &column->parallel);
    setup.options = (struct search_options){"auto", .parallel = 1};
    struct series alone = run_seeds(subject, setup, seeds, &column->left_alone);
    column->most_tried = fmax(column->most_tried, MEAN(alone, share_tried));

    size_t before = column->warm.count;
    for (size_t i = 0; i < count; i++)
        if (same_kernel(subject, &subjects[i]))
            run_warm(column, subject, &subjects[i], cold);
    struct series warm = {column->warm.count ? column->warm.runs + before : NULL,
                          column->warm.count - before};
    printf("%-38s %3.0f%% %7.1f %7.3f %7.3f %7.3f %7.1f %7.3f %6.1f%%\n", subject->name,
           100 * column->noise, median_trials(cold), MEAN(cold, after_short), MEAN(cold, at_end),
           MEAN(parallel, at_end), median_trials(warm), MEAN(alone, at_end),
           100 * MEAN(alone, share_tried));
    fflush(stdout);
}

#define PRINT_ROW(label, format, target, figure)                                                   \
    do {                                                                                           \
        printf("%-52s", label);                                                                    \
        for (const struct column *column = columns; column < columns + 2; column++)                \
            printf(format, figure);                                                                \
        printf("   %s\n", target);                                                                 \
    } while (0)

static void print_table(const struct column columns[2]) {
    printf("\n%-52s%10s%10s   %s\n", "", "recorded", "3% noise", "target");
    PRINT_ROW("median trials to 95% of the optimum", "%10.1f", "<= 30",
              median_trials(column->cold));
    PRINT_ROW("mean share of the optimum after 50 trials", "%10.3f", ">= 0.93",
              MEAN(column->cold, after_short));
    PRINT_ROW("  after 100", "%10.3f", ">= 0.975", MEAN(column->cold, at_end));
    PRINT_ROW("  after 100, without the final race", "%10.3f", "", MEAN(column->cold, unraced));
    PRINT_ROW("  after 100, with 16 in flight", "%10.3f", ">= 0.96",
              MEAN(column->parallel, at_end));
    PRINT_ROW("warm from one other device: median trials to 95%", "%10.1f", "<= 10",
              median_trials(column->warm));
    PRINT_ROW("  mean share after 100", "%10.3f", "", MEAN(column->warm, at_end));
    PRINT_ROW("  the worst pair's loss to cold, after 100", "%10.3f", "", column->worst_loss);
    PRINT_ROW("auto, left to stop: mean share of the optimum", "%10.3f", ">= 0.99",
              MEAN(column->left_alone, at_end));
    PRINT_ROW("  mean part of the space tried", "%9.1f%%", "< 10%",
              100 * MEAN(column->left_alone, share_tried));
    PRINT_ROW("  on the space where that is largest", "%9.1f%%", "", 100 * column->most_tried);
}

/* CPU time for each of a hundred proposals after `known` random trials, refits included. */
static double proposal_ms(const struct recording *recording, size_t known) {
    struct search_options options = {"model", .trials = known + LONG_RUN, .parallel = IN_FLIGHT};
    SCOPED(replay) *replay = replay_new(recording, &options);
    struct rng rng = {0};
    for (size_t row = 0; row < recording->count; row++) {
        if (rng_below(&rng, recording->count - row) >= known)
            continue;
        const struct recorded *result = &recording->rows[row];
        search_tell(replay->search,
                    &(struct trial){config_table_get(&recording->configs, row), result->status,
                                    result->time_ms, result->compile_ms});
        known--;
    }
    clock_t start = clock();
    for (struct trial trial; replay_next(replay, &trial);)
        search_tell(replay->search, &trial);
    return (double)(clock() - start) * 1000 / CLOCKS_PER_SEC / LONG_RUN;
}

static void print_costs(const struct subject *subjects, size_t count) {
    static const size_t depths[] = {500, 5000};
    for (size_t d = 0; d < ARRAY_LEN(depths); d++) {
        double most_ms = NAN;
        for (size_t i = 0; i < count; i++)
            if (subjects[i].recording->count > 2 * depths[d])
                most_ms = fmax(most_ms, proposal_ms(subjects[i].recording, depths[d]));
        printf("CPU ms a proposal at %4zu trials, the worst space   %10.2f%13s< 5\n", depths[d],
               most_ms, "");
    }
}

static bool is_flat(const struct recording *recording) {
    double near = 0;
    for (size_t i = 0; i < recording->count; i++)
        near += recording->best_ms / recording->rows[i].time_ms >= 0.9;
    return near > FLAT_SHARE * (double)recording->count;
}

static bool load(const char *dir, struct strings *names, struct subject **subjects, size_t *count,
                 struct error *err) {
    if (!fs_list(dir, names, err))
        return false;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (!text_ends(name, ".csv") && !text_ends(name, ".csv.zst"))
            continue;
        AUTO_FREE char *path = path_join(dir, name);
        SCOPED(recording) *recording = NULL;
        if (!recording_read(path, &recording, err))
            return false;
        if (is_flat(recording))
            printf("%s is flat, and left out\n", name);
        else
            *APPEND(*subjects, *count) = (struct subject){name, TAKE(recording)};
    }
    return *count || error_set(err, ERROR_USAGE, "'%s' has no recorded space to search", dir);
}

static void run_all(const struct subject *subjects, size_t count, size_t seeds) {
    printf("\n%zu spaces, %zu seeds\n%-37s %s\n", count, seeds, "",
           "noise  to 95%   at 50  at 100  16 par    warm    auto   tried");
    struct column columns[2] = {{.noise = 0}, {.noise = NOISE}};
    for (size_t c = 0; c < ARRAY_LEN(columns); c++)
        for (size_t i = 0; i < count; i++)
            run_subject(&columns[c], subjects, count, i, seeds);
    print_table(columns);
    print_costs(subjects, count);
    for (size_t c = 0; c < ARRAY_LEN(columns); c++) {
        free(columns[c].cold.runs);
        free(columns[c].parallel.runs);
        free(columns[c].warm.runs);
        free(columns[c].left_alone.runs);
    }
}

int main(int argc, char **argv) {
    int64_t seeds = 0;
    if (argc != 3 || !text_to_int(argv[2], &seeds) || seeds < 1) {
        fputs("usage: search_table DIR SEEDS\n", stderr);
        return 2;
    }
    AUTO_STRINGS struct strings names = {0};
    AUTO_FREE struct subject *subjects = NULL;
    size_t count = 0;
    struct error err = {0};
    bool ok = load(argv[1], &names, &subjects, &count, &err);
    if (ok)
        run_all(subjects, count, seeds);
    else
        fprintf(stderr, "%s\n", err.message);
    for (size_t i = 0; i < count; i++)
        recording_free(subjects[i].recording);
    return ok ? 0 : 2;
}
