/* Fills a cache with made-up records, through the writer that `run` uses.
 *
 *   fill_cache CACHE FILE FIRST LAST TRIALS SEGMENTS result|provisional
 *
 * Problem 0 is FILE's own; each other number adds a prelude to it. It prints the peak MiB after
 * it has also read each problem back as a run would. */
#include "base/clock.h"
#include "base/rng.h"
#include "base/text.h"
#include "cache/history/history.h"
#include "cache/writer.h"
#include "model/problem/identity.h"
#include "model/space/space.h"
#include "protocol/trial.h"
#include "spec/spec.h"

#include <math.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

struct filling {
    struct cache *cache;
    const char *path;
    int64_t trials, segments;
    bool with_result;
    json_t *device, *toolchain;
    struct rng rng;
};

struct journal {
    struct cache_writer *writer;
    const json_t *shape;
    struct digest verdict;
    char stream[32];
    int64_t seq;
};

/* Made-up records need not survive a power cut, and syncing thousands of files takes minutes. */
int fsync(int __fd) { /* named as in unistd.h */
    (void)__fd;
    return 0;
}

static bool append(struct journal *journal, json_t *taken, struct error *err) {
    AUTO_JSON json_t *record = taken;
    json_set_text(record, "stream", journal->stream);
    json_set_int(record, "seq", ++journal->seq);
    json_set_real(record, "at", clock_unix_s());
    json_set_text(record, "verdict", journal->verdict.hex);
    return cache_writer_append(journal->writer, journal->shape, record, err);
}

static json_t *result_of(const struct problem *problem, const struct trial *best, int64_t trials) {
    return json_pack("{ss ss ss s{ss sI} s[{so sf sf}]}", "event", "result", "space",
                     identity_space(problem).hex, "objective", problem->objective, "effort", "end",
                     "trials", "trials", (json_int_t)trials, "finalists", "config",
                     config_to_json(problem, &best->config), "time_ms", best->time_ms, "error_ms",
                     best->time_ms / 100);
}

static bool search(struct filling *filling, const struct space *space, struct journal *journal,
                   struct error *err) {
    const struct problem *problem = space_problem(space);
    struct trial trial = {.samples = 20, .compile_ms = 250}, best = {.time_ms = INFINITY};
    int64_t done = 0, in_segment = MAX(filling->trials / filling->segments, 1);
    for (bool more = space_first(space, &trial.config); more && done < filling->trials;
         more = space_next(space, &trial.config)) {
        trial.time_ms = 1 + 9 * rng_unit(&filling->rng);
        if (trial.time_ms < best.time_ms)
            best = trial;
        if (!append(journal, trial_to_json(problem, &trial), err) ||
            (++done % in_segment == 0 && !cache_writer_publish(journal->writer, err)))
            return false;
    }
    return (!filling->with_result || append(journal, result_of(problem, &best, done), err)) &&
           cache_writer_publish(journal->writer, err);
}

static bool append_trial(void *lines, json_t *trial) {
    json_append_line(lines, trial);
    return true;
}

static bool fill_problem(struct filling *filling, const struct problem *problem,
                         struct error *err) {
    struct cache_key key = {problem, filling->device, filling->toolchain};
    const json_t *shape = json_array_get(problem->shapes, 0);
    SCOPED(space) *space = NULL;
    SCOPED(cache_writer) *writer = NULL;
    SCOPED(history) *history = NULL;
    struct config standard = {0};
    if (!space_new(problem, shape, device_of(key.device).traits, &space, err) ||
        !cache_writer_new(filling->cache, &key, &writer, err))
        return false;
    if (!space_default(space, &standard))
        return error_set(err, ERROR_SPEC, "the space is empty");
    struct point point = space_point(space, &standard);
    struct journal journal = {writer, shape, identity_verdict(&point)};
    snprintf(journal.stream, sizeof journal.stream, "fill-%llx", (unsigned long long)rng_entropy());
    if (!search(filling, space, &journal, err) ||
        !history_load(filling->cache, &key, shape, NULL, &history, err))
        return false;
    AUTO_BUF struct buf known = {0};
    return history_visit_trials(history, append_trial, &known, err);
}

static bool fill(struct filling *filling, int64_t number, struct error *err) {
    AUTO_FREE char *prelude = xprintf("#define PROBLEM %lld", (long long)number);
    AUTO_JSON json_t *overrides = number ? json_pack("{ss}", "prelude", prelude) : NULL;
    struct spec_request request = {filling->path, .overrides = overrides,
                                   .overrides_path = filling->path};
    AUTO_SPECS struct spec_list specs = {0};
    return spec_load(&request, &specs, err) && fill_problem(filling, specs.items[0].problem, err);
}

int main(int argc, char **argv) {
    AUTO_JSON json_t *device =
        json_pack("{ss ss ss si si si}", "kind", "gpu", "name", "Made-up GPU 80GB", "arch", "sm_90",
                  "sm_count", 132, "memory_mb", 81920, "max_shared", 232448);
    AUTO_JSON json_t *toolchain = json_pack("{ss ss ss ss}", "name", "nvrtc", "version", "13.0",
                                            "build", "13.0.88", "headers", "");
    struct filling filling = {.device = device, .toolchain = toolchain, .rng = {rng_entropy()}};
    int64_t first = 0, last = 0;
    if (argc != 8 || !text_to_int(argv[3], &first) || !text_to_int(argv[4], &last) ||
        !text_to_int(argv[5], &filling.trials) || !text_to_int(argv[6], &filling.segments) ||
        filling.segments < 1) {
        fputs("usage: fill_cache CACHE FILE FIRST LAST TRIALS SEGMENTS result|provisional\n",
              stderr);
        return 2;
    }
    filling.path = argv[2];
    filling.with_result = text_equal(argv[7], "result");
    SCOPED(cache) *cache = NULL;
    struct error err;
    bool done = cache_open(argv[1], &cache, &err);
    filling.cache = cache;
    for (int64_t number = first; done && number <= last; number++)
        done = fill(&filling, number, &err);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (done)
        printf("%ld\n", usage.ru_maxrss / 1024);
    else
        fprintf(stderr, "fill_cache: %s\n", err.message);
    return !done;
}
