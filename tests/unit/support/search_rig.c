#include "support/search_rig.h"

#include <math.h>

struct search_rig search_rig_open(const char *spec, struct search_options options) {
    struct search_rig rig = {problem_of_spec(spec), .best.time_ms = INFINITY};
    struct point point = point_in(rig.problem, NULL);
    struct error err = {0};
    assert_ok(space_new(rig.problem, point.shape, point.device, &rig.space, &err), err);
    rig.asked.width = rig.problem->param_count;
    if (options.strategy)
        rig.search = search_new(rig.space, &options);
    return rig;
}

void search_rig_release(struct search_rig *rig) {
    config_table_release(&rig->asked);
    search_free(rig->search);
    space_free(rig->space);
    problem_free(rig->problem);
}

struct trial trial_on(landscape *time_of, const struct config *config) {
    double time_ms = time_of(config->index);
    if (time_ms == 0)
        return (struct trial){*config, TRIAL_LAUNCH_ERROR, INFINITY};
    return (struct trial){*config, TRIAL_OK, time_ms};
}

static void tell(struct search_rig *rig, landscape *time_of, size_t number) {
    struct config config = config_table_get(&rig->asked, number);
    struct trial trial = trial_on(time_of, &config);
    rig->failures += trial.status != TRIAL_OK;
    if (trial.time_ms < rig->best.time_ms) {
        rig->best = trial;
        rig->best_at = number + 1;
    }
    if (rig->adjust)
        rig->adjust(&trial, &rig->best);
    search_tell(rig->search, &trial);
}

void search_rig_run_parallel(struct search_rig *rig, landscape *time_of, size_t parallel) {
    for (enum search_answer answer = SEARCH_TRY; answer != SEARCH_OVER;) {
        size_t first = rig->asked.count;
        struct config config;
        while (rig->asked.count < first + parallel &&
               (answer = search_ask(rig->search, &config)) == SEARCH_TRY) {
            assert_true(space_contains(rig->space, &config));
            assert_true(config_table_add(&rig->asked, &config, NULL));
        }
        assert_true(answer == SEARCH_OVER || rig->asked.count > first);
        for (size_t number = rig->asked.count; number > first; number--)
            tell(rig, time_of, number - 1);
    }
}

void search_rig_run(struct search_rig *rig, landscape *time_of) {
    search_rig_run_parallel(rig, time_of, 1);
}
