/* How much CPU time and memory large spaces take to count and to search (docs/search.md). */
#include "search/search.h"

#include <math.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Parameters a, b, c and so on, each from 1 to 10. */
static const struct scenario {
    size_t params;
    const char *rule, *strategy;
    int64_t trials;
} scenarios[] = {
    {7, "a * b <= 40 and c % d == 0 and e + f > g", "auto", 100},
    {7, "(a * b + c * d + e * f + g) % 3 != 0", "auto", 100},
    {7, "a * b * c * d * e * f * g <= 100000", "exhaustive", 100000},
    {12, "a * b <= 40 and c % d == 0 and e + f > g and h != l", "auto", 500},
    {12, "(a * b + c * d + e * f + g * h + i * j + k * l) % 3 != 0", "auto", 500},
    {12, "a + b + c + d + e + f + g + h + i + j + k + l >= 110", "auto", 500},
    {12, "a * b * c * d * e * f * g * h * i * j * k * l == 64", "auto", 500},
    {12, "(a + 11 * b + 121 * c + d * e * f + g * h * i * j * k * l) % 10007 == 0", "auto", 500},
    {12, "a * b * c * d * e * f * g * h * i * j * k * l % 11 == 0", "auto", 500},
};

static json_t *document_of(const struct scenario *scenario) {
    json_t *params = json_object();
    for (size_t i = 0; i < scenario->params; i++)
        json_set_text(params, (char[]){'a' + i, '\0'}, "range(1, 11)");
    return json_pack("{ss ss ss s[] s{} so s[s] s{ss}}", "language", "c", "source", "k.c", "kernel",
                     "k", "external", "files", "params", params, "require", scenario->rule, "args",
                     "y", "out f32[1]");
}

static double cpu_ms(void) {
    return (double)clock() * 1000 / CLOCKS_PER_SEC;
}

static struct trial pretend(const struct config *config) {
    struct trial trial = {*config, TRIAL_OK, 1};
    for (size_t i = 0; i < MAX_PARAMS; i++)
        trial.time_ms += 0.02 * fabs(config->index[i] - (i < 12 ? i * 0.7 : 0));
    return trial;
}

static bool measure(const struct scenario *scenario, struct error *err) {
    AUTO_JSON json_t *document = document_of(scenario);
    SCOPED(problem) *problem = NULL;
    SCOPED(space) *space = NULL;
    if (!problem_new(document, &problem, NULL, err) ||
        !space_new(problem, json_array_get(problem->shapes, 0), (struct device_traits){0}, &space,
                   err))
        return false;
    double new_ms = cpu_ms();
    struct search_options options = {scenario->strategy, .trials = scenario->trials};
    SCOPED(search) *search = search_new(space, &options);
    struct config config;
    bool exact = false;
    double size = space_size(space, &exact);
    bool has_any = !space_why_empty(space) && space_default(space, &config);
    double ready_ms = cpu_ms();
    int trials = 0;
    for (; has_any && search_ask(search, &config) == SEARCH_TRY; trials++) {
        struct trial trial = pretend(&config);
        search_tell(search, &trial);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("10^%-2zu %c%-10.4g %7.1f %8.0f %7d %9.3f %4ld  %s\n", scenario->params,
           exact ? ' ' : '~', size, new_ms, ready_ms, trials,
           (cpu_ms() - ready_ms) / MAX(trials, 1), usage.ru_maxrss / 1024, scenario->rule);
    return true;
}

/* Each in a process of its own, which starts the clock and the peak of memory afresh. */
int main(void) {
    puts("raw    allowed     new ms ready ms  trials  ms/trial   MB  rule");
    for (size_t i = 0; i < ARRAY_LEN(scenarios); i++) {
        fflush(stdout);
        struct error err = {0};
        int status = 0;
        if (fork() == 0)
            return measure(&scenarios[i], &err) ? 0 : (fprintf(stderr, "%s\n", err.message), 1);
        if (wait(&status) < 0 || status)
            return 1;
    }
    return 0;
}
