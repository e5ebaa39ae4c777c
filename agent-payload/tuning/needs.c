#include "tuning/tuning_parts.h"

#include <string.h>

enum { PORTABLE_SHARED_BYTES = 48 << 10, FIRST_ARCH_WITH_FAMILY = 100 };

static void ask(struct tuning *tuning, struct config_state *entry, unsigned flags) {
    entry->needs_asked = true;
    builds_submit(tuning, &entry->trial.config, PLAN_KERNEL,
                  BUILD_SURVEY | BUILD_ALONE | BUILD_URGENT | flags);
}

static void settle(struct config_state *entry, const struct cuda_arch *needed) {
    entry->needs =
        json_pack("{s[s*]}", "needs", needed ? (const char *)cuda_code_name(*needed).text : NULL);
    if (needed && entry->fails_without_features)
        json_set_bool(entry->needs, "fails_without", true);
}

static bool has_large_shared_memory(const struct binary *binary) {
    for (size_t i = 0; i < binary->step_count; i++)
        if (binary->steps[i].static_shared > PORTABLE_SHARED_BYTES)
            return true;
    return false;
}

/* A target that the spec gives is needed as it stands, and most kernels plainly need no other. */
static bool may_need_features(const struct tuning *tuning, const struct config_state *entry) {
    struct point point = space_point(tuning->space, &entry->trial.config);
    SCOPED(plan) *plan = NULL;
    struct error ignored; /* the builder made the same plan */
    return plan_new(&point, PLAN_KERNEL, &plan, &ignored) && !plan->units->target.is_given &&
           plan->units->target.code.features != FEATURES_PORTABLE &&
           (has_large_shared_memory(entry->binary) ||
            tuning->builder->ops->may_use_features(tuning->builder));
}

bool needs_find(struct tuning *tuning, struct config_state *entry) {
    if (entry->needs || entry->needs_asked)
        return entry->needs;
    if (!tuning->problem->kind->has_plan)
        entry->needs = json_object();
    else if (tuning->problem->language == LANGUAGE_C || may_need_features(tuning, entry))
        ask(tuning, entry, 0);
    else
        settle(entry, NULL);
    return entry->needs;
}

/* Too much shared memory does not count: the PTX compiles, and only machine code cannot be made. */
static bool is_rejected(const struct built *built) {
    return built->status == TRIAL_COMPILE_ERROR && !strstr(built->message, "too much");
}

void needs_take(struct tuning *tuning, const struct built *built) {
    struct config_state *entry = config_states_find(&tuning->configs, &built->request.point.config);
    const char *code = built->binary ? built->binary->code : "";
    bool for_family = built->request.flags & BUILD_FOR_FAMILY;
    struct cuda_arch arch = {built->request.point.device.arch, FEATURES_FAMILY};
    if (!for_family)
        entry->fails_without_features = is_rejected(built);
    if (tuning->problem->language == LANGUAGE_C) {
        entry->needs = built->findings ? json_incref(built->findings) : json_object();
    } else if (built->status == TRIAL_HOST_FAULT && !built->unknown_arch) {
        entry->needs = json_object();
    } else if (built->status == TRIAL_OK && map_hash(code, strlen(code)) == entry->code) {
        settle(entry, for_family ? &arch : NULL);
    } else if (!for_family && arch.number >= FIRST_ARCH_WITH_FAMILY) {
        ask(tuning, entry, BUILD_FOR_FAMILY);
    } else {
        arch.features = FEATURES_SPECIFIC;
        entry->fails_without_features &= is_rejected(built);
        settle(entry, &arch);
    }
}

json_t *needs_record(const struct config_state *winner) {
    AUTO_JSON json_t *record = json_copy(winner->needs);
    if (winner->binary->headers_first)
        json_set_bool(record, "headers_first", true);
    return json_object_size(record) ? TAKE(record) : NULL;
}
