/* `objective` and `timing`. */
#include "model/problem/problem_reader.h"

#include <string.h>

enum { USUAL_STREAMS = 4 };

static bool needs_gpu(struct spec_reader *reader, const json_t *node, const char *what) {
    if (reader->problem->language == LANGUAGE_CUDA)
        return true;
    reader_fail(reader, node, "%s needs a GPU, and a .c file is tuned on the CPU", what);
    return reader_hint(reader, "on the CPU the objectives are time, p99, max METRIC and min "
                               "METRIC, and timing has only l2");
}

static bool read_metric_objective(struct spec_reader *reader, const json_t *node) {
    struct problem *problem = reader->problem;
    const char *rest = problem->objective + strlen("max");
    problem->aim = text_starts(problem->objective, "max") ? AIM_MAX_METRIC : AIM_MIN_METRIC;
    problem->aim_metric = phrase_trimmed(reader->arena, rest, strlen(rest));
    problem->objective =
        arena_adopt(reader->arena, xprintf("%.3s %s", problem->objective, problem->aim_metric));
    const json_t *metrics = reader_get(problem->document, "metrics");
    if (reader_get(metrics, problem->aim_metric))
        return true;
    struct nearest nearest = {.typed = problem->aim_metric};
    reader_offer_keys(&nearest, metrics);
    reader_fail(reader, node, "objective: there is no metric '%s'", problem->aim_metric);
    return nearest.best ? reader_hint(reader, "did you mean '%s'?", nearest.best)
                        : reader_hint(reader, "define it under 'metrics'");
}

static bool read_objective(struct spec_reader *reader) {
    static const char *const names[] = {[AIM_TIME] = "time",
                                        [AIM_P99] = "p99",
                                        [AIM_ENERGY] = "energy",
                                        [AIM_THROUGHPUT] = "throughput"};
    struct problem *problem = reader->problem;
    const json_t *node = reader_get(problem->document, "objective");
    problem->objective = names[AIM_TIME];
    if (node && !reader_text(reader, node, &problem->objective))
        return reader_wrap(reader, node, "objective");
    if (text_starts(problem->objective, "max ") || text_starts(problem->objective, "min "))
        return read_metric_objective(reader, node);
    for (problem->aim = 0; problem->aim < ARRAY_LEN(names); problem->aim++)
        if (text_equal(problem->objective, names[problem->aim]))
            return problem->aim <= AIM_P99 || needs_gpu(reader, node, problem->objective) ||
                   reader_wrap(reader, node, "objective");
    reader_fail(reader, node, "objective: '%s' is unknown", problem->objective);
    return reader_hint(reader, "use time, p99, energy, throughput, max METRIC or min METRIC");
}

static bool read_streams(struct spec_reader *reader, const json_t *node) {
    const char *text = NULL;
    int64_t count = 0;
    if (!node) {
        reader->problem->streams = reader->problem->aim == AIM_THROUGHPUT ? USUAL_STREAMS : 0;
        return true;
    }
    if (!reader_text(reader, node, &text) || !needs_gpu(reader, node, "streams"))
        return false;
    if (!text_to_int(text, &count) || count < 1 || count > MAX_STREAMS) {
        reader_fail(reader, node, "streams is '%s'", text);
        return reader_hint(reader, "give how many launches run at once, from 1 to %d", MAX_STREAMS);
    }
    reader->problem->streams = (int)count;
    return true;
}

static bool read_sm_share(struct spec_reader *reader, const json_t *node) {
    const char *text = NULL;
    double percent = 0;
    if (!node)
        return true;
    if (!reader_text(reader, node, &text) || !needs_gpu(reader, node, "sm_share"))
        return false;
    const char *number = phrase_trimmed(reader->arena, text, strlen(text) - text_ends(text, "%"));
    if (!text_to_real(number, &percent) || percent < 1 || percent > 100) {
        reader_fail(reader, node, "sm_share is '%s'", text);
        return reader_hint(reader, "give the percentage of the SMs to use, from 1 to 100");
    }
    reader->problem->sm_percent = percent < 100 ? percent : 0;
    return true;
}

static bool read_timing(struct spec_reader *reader, const json_t *timing) {
    static const char *const keys[] = {"l2", "streams", "sm_share", NULL};
    static const char *const states[] = {"cold", "warm", NULL};
    const char *l2 = NULL;
    if (!reader_mapping(reader, timing, keys) || !read_choice(reader, timing, "l2", states, &l2))
        return false;
    reader->problem->cold_l2 = text_equal(l2, "cold");
    return read_streams(reader, reader_get(timing, "streams")) &&
           read_sm_share(reader, reader_get(timing, "sm_share"));
}

bool read_objective_and_timing(struct spec_reader *reader) {
    const json_t *timing = reader_get(reader->problem->document, "timing");
    return read_objective(reader) &&
           (read_timing(reader, timing) || reader_wrap(reader, timing, "timing"));
}
