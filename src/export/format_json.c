/* The winners as one document, to commit and to give to `run --baseline`. */
#include "export/format.h"

#include "cache/catalog/winners_file.h"
#include "export/freshness.h"
#include "export/rebuild.h"
#include "model/plan/plan.h"
#include "protocol/time_limit.h"

#define NOISY_SHARE 0.05 /* the default --fail-slower */

static json_t *sizes_to_json(const uint32_t *sizes) {
    return json_pack("[iii]", (int)sizes[0], (int)sizes[1], (int)sizes[2]);
}

static void add_build(json_t *step, const struct rebuild *rebuild, const struct plan_unit *unit) {
    AUTO_STRINGS struct strings flags = {0};
    AUTO_BUF struct buf preamble = {0};
    rebuild_add_symbols(rebuild, unit, &flags, &preamble);
    rebuild_add_flags(rebuild, NULL, &flags);
    json_object_set_new(step, "flags", strings_to_json(&flags));
    json_set_text(step, "preamble", preamble.length ? preamble.data : NULL);
}

static json_t *needs_to_json(const struct rebuild *rebuild) {
    if (!rebuild->needed.code.number && !rebuild->notes.needs)
        return json_null();
    if (!rebuild->needed.code.number)
        return strings_to_json(&rebuild->needed_macros);
    return json_pack("[s]", cuda_code_name(rebuild->needed.code).text);
}

static json_t *steps_to_json(const struct rebuild *rebuild) {
    const struct plan *plan = rebuild->plan;
    json_t *steps = json_array();
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct plan_step *step = &plan->steps[i];
        json_t *json = json_pack("{so}", "kernel", json_text(step->kernel));
        json_array_append_new(steps, json);
        add_build(json, rebuild, &plan->units[step->unit]);
        if (plan->point.problem->language != LANGUAGE_CUDA)
            continue;
        json_object_set_new(json, "grid", sizes_to_json(step->grid));
        json_object_set_new(json, "block", sizes_to_json(step->block));
        if (step->cluster[0])
            json_object_set_new(json, "cluster", sizes_to_json(step->cluster));
        json_set_int(json, "shared_bytes", step->shared_bytes);
    }
    return steps;
}

/* It starts as a part of the `best` event, so that a baseline may be either. */
static json_t *winner_to_json(const struct pick *pick, const struct plan *plan) {
    static const char *const keys[] = {
        "kernel",     "device",   "arch",        "toolchain",  "shape",
        "config",     "time_ms",  "error_ms",    "default_ms", "objective",
        "metrics",    "verified", "provisional", "p99_ms",     "energy_j",
        "throughput", "streams",  "fastest_ms",  "disturbed",  "answer",
        "audit",      "waived",   "deviation",   "unchecked",  "own_shape_only"};
    const struct ranked_winner *ranked = pick->ranked;
    AUTO_JSON json_t *event = pick_event(pick);
    json_t *winner = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_set_shared(winner, keys[i], json_object_get(event, keys[i]));
    json_set_shared(winner, "sm_count", json_object_get(ranked->device.description, "sm_count"));
    if (!json_equal(pick->shape, ranked->shape))
        json_set_shared(winner, "asked_shape", pick->shape);
    if (!plan)
        return winner;
    AUTO_REBUILD struct rebuild rebuild = {0};
    rebuild_init(&rebuild, pick, plan);
    json_set_text(winner, "source_hash", freshness_source_hash(pick->spec->problem).hex);
    if (plan->units->target.code.number)
        json_set_text(winner, "target", cuda_code_name(plan->units->target.code).text);
    json_object_set_new(winner, "needs", needs_to_json(&rebuild));
    json_object_set_new(winner, "steps", steps_to_json(&rebuild));
    return winner;
}

static void note_if_noisy(const struct pick *pick, struct strings *notices) {
    const struct winner *winner = &pick->ranked->winner;
    double below_ms = winner->time_ms - time_least_ms(winner->time_ms, winner->error_ms,
                                                      winner->fastest_ms, winner->disturbed);
    if (!pick->spec->problem->kind->has_plan || below_ms <= NOISY_SHARE * winner->time_ms)
        return;
    AUTO_FREE char *shape = assignments_text(pick->ranked->shape);
    strings_adopt(notices,
                  xprintf("%s %s was timed in noise, and may be %.0f%% faster than it seemed; for "
                          "a gate with a smaller margin, `tunectl run --retune` on a quiet machine",
                          pick->ranked->kernel, shape, 100 * below_ms / winner->time_ms));
}

static bool write_json(const struct export_input *input, struct export *into, struct error *err) {
    json_t *winners = json_array();
    AUTO_JSON json_t *document = json_pack("{ss si so}", "format", WINNERS_FORMAT, "version",
                                           WINNERS_VERSION, "winners", winners);
    for (size_t i = 0; i < input->selection->count; i++) {
        const struct pick *pick = &input->selection->picks[i];
        struct point point = pick_point(pick);
        SCOPED(plan) *plan = NULL;
        if (point.problem->kind->has_plan && !plan_new(&point, PLAN_KERNEL, &plan, err))
            return false;
        note_if_noisy(pick, &into->notices);
        json_array_append_new(winners, winner_to_json(pick, plan));
    }
    export_append_json(export_add_file(into, NULL), document);
    return true;
}

const struct export_format export_format_json = {"json", .takes_programs = true,
                                                 .holds_hashes = true, .write = write_json};
