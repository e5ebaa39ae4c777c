/* What a tuning asks of its builder: configs, their references, and the lone builds that show
 * a batched config's machine code to be what the user's own compile would give. */
#include "tuning/tuning_parts.h"

#include "base/text.h"
#include "protocol/build_failure.h"

#include <string.h>

void builds_submit(struct tuning *tuning, const struct config *config, enum plan_kind kind,
                   unsigned flags) {
    tuning->builder->ops->submit(&(struct build_request){
        tuning->builder, space_point(tuning->space, config), kind, flags, tuning});
}

void builds_ask_lone(struct tuning *tuning, struct config_state *entry) {
    if (entry->lone_asked)
        return;
    entry->lone_asked = true;
    tuning->lone_pending++;
    builds_submit(tuning, &entry->trial.config, PLAN_KERNEL, BUILD_ALONE | BUILD_URGENT);
}

static bool needs_reference_build(const struct tuning *tuning) {
    enum reference_kind kind = tuning->problem->verify.kind;
    return kind != REFERENCE_OFF &&
           (kind != REFERENCE_FILES || problem_default_is_reference(tuning->problem));
}

static struct config reference_config(const struct tuning *tuning, const struct config *config) {
    return plan_reference_config(tuning->problem, &tuning->reference, config);
}

static struct built_reference *find_reference(const struct tuning *tuning,
                                              const struct config *wanted) {
    for (size_t i = 0; i < tuning->reference_count; i++)
        if (memcmp(&tuning->references[i].config, wanted, sizeof *wanted) == 0)
            return &tuning->references[i];
    return NULL;
}

static struct binary *reference_binary(const struct tuning *tuning, const struct config *config) {
    struct config wanted = reference_config(tuning, config);
    const struct built_reference *reference = find_reference(tuning, &wanted);
    return reference ? reference->binary : NULL;
}

void builds_ask_reference(struct tuning *tuning, const struct config *config) {
    struct config wanted = reference_config(tuning, config);
    if (!needs_reference_build(tuning) || find_reference(tuning, &wanted))
        return;
    APPEND(tuning->references, tuning->reference_count)->config = wanted;
    builds_submit(tuning, &wanted, PLAN_REFERENCE, BUILD_ALONE | BUILD_URGENT);
}

void builds_skip_failed_references(struct tuning *tuning) {
    const struct config_table *rows = &tuning->problem->rows;
    for (; tuning->reference_row < rows->count; tuning->reference_row++) {
        tuning->reference = config_table_get(rows, tuning->reference_row);
        const struct config_state *entry = sweep_state_of(tuning, &tuning->reference);
        enum trial_status status = entry->stage == CONFIG_DONE ? entry->trial.status : TRIAL_OK;
        if (status == TRIAL_OK ||
            (status == TRIAL_WRONG_RESULT && !entry->judgement.is_overruled) ||
            tuning->reference_row + 1 == rows->count)
            return;
    }
}

bool builds_complete(const struct tuning *tuning, const struct config_state *entry) {
    return entry->binary &&
           (!needs_reference_build(tuning) || reference_binary(tuning, &entry->trial.config));
}

struct entrant *builds_add_entrant(const struct tuning *tuning, const struct config_state *entry,
                                   struct request *request) {
    const struct config *config = &entry->trial.config;
    struct config reference = reference_config(tuning, config);
    struct binary *of_reference = reference_binary(tuning, config);
    request->entrants[request->count] =
        (struct entrant){entry->index,
                         config_to_json(tuning->problem, config),
                         config_to_json(tuning->problem, &reference),
                         binary_share(entry->binary),
                         of_reference ? binary_share(of_reference) : NULL,
                         .has_passed = config_has_time(entry) && entry->judgement.is_current,
                         .unusable_inputs = entry->unusable_inputs};
    return &request->entrants[request->count++];
}

static struct error error_of(const struct built *built) {
    struct error err;
    bool spec = built->args_mismatch || built->status == TRIAL_LAUNCH_ERROR;
    enum error_kind kind = built->status == TRIAL_HOST_FAULT ? ERROR_HOST : ERROR_KERNEL;
    error_set(&err, spec ? ERROR_SPEC : kind, "%s", built->message);
    error_hint(&err, "%s", built->hint ? built->hint : "");
    return err;
}

static void take_reference(struct tuning *tuning, const struct built *built) {
    struct error err = {0};
    if (built->status == TRIAL_OK) {
        find_reference(tuning, &built->request.point.config)->binary = binary_share(built->binary);
        return;
    }
    err = error_of(built);
    if (built->args_mismatch && problem_default_is_reference(tuning->problem))
        tuning_fail(tuning, &err, "args");
    else
        tuning_fail_reference(tuning, &err);
}

static uint64_t code_of(const struct binary *binary) {
    return map_hash(binary->code, strlen(binary->code));
}

static void adopt_binary(struct tuning *tuning, struct config_state *entry,
                         const struct built *built) {
    SCOPED(plan) *plan = NULL;
    struct error ignored; /* the builder made the same plan, if its kind has one */
    struct {
        uint64_t code;
        struct config reference;
        struct digest launch;
    } work;
    memset(&work, 0, sizeof work);
    work.code = entry->code = code_of(built->binary);
    work.reference = reference_config(tuning, &entry->trial.config);
    if (plan_new(&built->request.point, PLAN_KERNEL, &plan, &ignored))
        work.launch = plan_launch_digest(plan);
    entry->work = map_hash(&work, sizeof work);
    entry->batched = built->binary->batched;
    binary_free(entry->binary);
    entry->binary = binary_share(built->binary);
    builds_ask_reference(tuning, &entry->trial.config);
}

static void distrust_batches(struct tuning *tuning) {
    if (tuning->distrusts_batches)
        return;
    tuning->distrusts_batches = true;
    tuning->builder->ops->stop_batching(tuning->builder);
    tuning_note(tuning, NOTE_NOTICE,
                "a config compiled in a batch differs from its lone build; compiling each alone");
    for (size_t i = 0; i < tuning->configs.count; i++) {
        struct config_state *entry = tuning->configs.all[i];
        if (entry->batched && entry->stage == CONFIG_DONE)
            builds_ask_lone(tuning, entry);
    }
}

static void take_lone(struct tuning *tuning, struct config_state *entry,
                      const struct built *built) {
    bool built_well = built->status == TRIAL_OK;
    bool differs = entry->batched && built->status != TRIAL_HOST_FAULT &&
                   (!built_well || code_of(built->binary) != entry->code);
    entry->batched = false;
    if (differs)
        distrust_batches(tuning);
    if (built_well) {
        adopt_binary(tuning, entry, built);
        if (differs) {
            finals_forget(tuning);
            config_states_move(&tuning->configs, entry, CONFIG_READY);
        }
    } else if (config_has_time(entry)) {
        sweep_fail(tuning, entry, built->status, built->message);
    } else {
        entry->unraceable = true;
        finals_forget(tuning);
    }
}

static void take(struct tuning *tuning, const struct built *built) {
    if (built->request.flags & BUILD_SURVEY) {
        needs_take(tuning, built);
        return;
    }
    if (built->request.kind == PLAN_REFERENCE) {
        take_reference(tuning, built);
        return;
    }
    struct config_state *entry = config_states_find(&tuning->configs, &built->request.point.config);
    bool lone = entry->lone_asked && built->request.flags & BUILD_ALONE;
    if (lone) {
        entry->lone_asked = false;
        tuning->lone_pending--;
    }
    if (entry == tuning->default_entry && !tuning->default_built) {
        struct error err = built->status == TRIAL_OK ? (struct error){0} : error_of(built);
        tuning->default_built = true;
        tuning_announce(tuning);
        if (err.kind == ERROR_SPEC || (err.kind && !tuning->announced)) {
            tuning_fail(tuning, &err, built->args_mismatch ? "args" : NULL);
            return;
        }
    }
    if (entry->stage != CONFIG_COMPILING) {
        if (lone && entry->stage != CONFIG_RUNNING)
            take_lone(tuning, entry, built);
        return;
    }
    entry->trial.compile_ms = built->compile_ms;
    if (built->status != TRIAL_OK) {
        sweep_fail(tuning, entry, built->status, built->message);
        return;
    }
    adopt_binary(tuning, entry, built);
    config_states_move(&tuning->configs, entry, CONFIG_READY);
}

/* A builder calls a missing file a compile error, since another compiler may have it. Here no other
 * is left. A trial has no hint, so the remedy goes into its message. */
void tuning_take_built(struct tuning *tuning, const struct built *built) {
    if (tuning->state != TUNING_ACTIVE)
        return;
    bool has_failed = built->status == TRIAL_COMPILE_ERROR || built->status == TRIAL_HOST_FAULT;
    enum build_failure failure = build_failure_of(has_failed ? built->message : "");
    if (failure == BUILD_FAILURE_OF_CODE) {
        take(tuning, built);
        return;
    }
    struct built fault = *built;
    fault.status = TRIAL_HOST_FAULT;
    AUTO_FREE char *message = NULL;
    if (failure != BUILD_FAILURE_OF_HOST) {
        const char *remedy = build_failure_remedy(failure);
        fault.message = message = xprintf("%s\n%s", built->message, remedy);
        if (!built->hint || text_equal(built->hint, remedy))
            fault.hint = (char *)build_failure_remedy(BUILD_FAILURE_OF_HOST);
    }
    /* Where the default fails, so does the tuning, most likely, and that says it all. */
    if (message && !tuning->context->warned_of_missing_file && built->request.kind == PLAN_KERNEL &&
        config_states_find(&tuning->configs, &built->request.point.config) !=
            tuning->default_entry) {
        tuning->context->warned_of_missing_file = true;
        AUTO_FREE char *warning = xprintf("some configs cannot be built: %s", message);
        tuning_note(tuning, NOTE_WARNING, warning);
    }
    take(tuning, &fault);
}
