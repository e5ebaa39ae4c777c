#include "tuning/needs.h"

#include <string.h>

enum { PORTABLE_SHARED_BYTES = 48 << 10, FIRST_ARCH_WITH_FAMILY = 100 };

static void ask(struct tuning *tuning, struct entry *entry, unsigned flags) {
    entry->needs_asked = true;
    builds_submit(tuning, &entry->trial.config, PLAN_KERNEL,
                  BUILD_SURVEY | BUILD_ALONE | BUILD_URGENT | flags);
}

static void settle(struct entry *entry, const struct cuda_arch *needed) {
    entry->needs = json_pack("{s[s*]}", "needs",
                             needed ? (const char *)cuda_arch_name(*needed, "sm_").text : NULL);
    if (needed && entry->fails_without_features)
        json_set_bool(entry->needs, "fails_without", true);
}

static bool has_large_shared_memory(const json_t *program) {
    size_t i;
    json_t *step;
    json_array_foreach (json_object_get(program, "steps"), i, step)
        if (json_get_int(step, "static_shared", 0) > PORTABLE_SHARED_BYTES)
            return true;
    return false;
}

/* A target that the spec gives is needed as it stands, and most kernels plainly need no other. */
static bool may_need_features(const struct tuning *tuning, const struct entry *entry) {
    struct point point = space_point(tuning->space, &entry->trial.config);
    SCOPED(plan) *plan = NULL;
    struct error ignored; /* the pool made the same plan */
    return plan_new(&point, PLAN_KERNEL, &plan, &ignored) && !plan->units->target.is_given &&
           plan->units->target.code.features != FEATURES_PORTABLE &&
           (has_large_shared_memory(entry->program) || target_may_use_features(tuning->target));
}

bool needs_find(struct tuning *tuning, struct entry *entry) {
    if (entry->needs || entry->needs_asked)
        return entry->needs;
    if (tuning->problem->python)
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
    struct entry *entry = entries_find(&tuning->entries, &built->request.point.config);
    const char *code = json_get_text(built->program, "code", "");
    bool for_family = built->request.flags & BUILD_FOR_FAMILY;
    struct cuda_arch arch = {built->request.point.device.arch, FEATURES_FAMILY};
    if (!for_family)
        entry->fails_without_features = is_rejected(built);
    if (tuning->problem->language == LANGUAGE_C) {
        entry->needs = built->program ? json_incref(built->program) : json_object();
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

json_t *needs_record(const struct entry *winner) {
    AUTO_JSON json_t *record = json_copy(winner->needs);
    if (json_get_bool(winner->program, "headers_first"))
        json_set_bool(record, "headers_first", true);
    return json_object_size(record) ? TAKE(record) : NULL;
}
