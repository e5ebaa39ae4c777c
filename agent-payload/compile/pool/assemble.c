#include "compile/pool/pool_parts.h"

#include "base/text.h"
#include "csource/ctext.h"
#include "protocol/host_files.h"

#include <string.h>

static bool mentions(const struct source_set *sources, const struct plan *plan, const char *name) {
    const char *last = cname_unqualified(name);
    for (size_t i = 0; i < plan->unit_count; i++)
        if (plan->units[i].prelude && strstr(plan->units[i].prelude, last))
            return true;
    for (size_t i = 0; i < sources->texts.count; i++)
        if (strstr(sources->texts.items[i], last))
            return true;
    return false;
}

/* A module may well lack a constant: a config or a step can do without it. */
static bool check_constants(const struct demand *demand, const json_t *entry, struct error *err) {
    const struct plan *plan = demand->plan;
    for (size_t i = 0; i < plan->buffer_count; i++) {
        const struct plan_buffer *buffer = &plan->buffers[i];
        if (buffer->role != ROLE_CONSTANT)
            continue;
        const json_t *found = json_object_get(json_object_get(entry, "constants"), buffer->name);
        size_t room_bytes = (size_t)json_get_int(found, "bytes", 0);
        if (found && buffer->size_bytes > room_bytes) {
            error_set(err, ERROR_SPEC, "constant '%s' is %zu bytes, but its symbol holds %zu",
                      buffer->name, buffer->size_bytes, room_bytes);
            return error_hint(err, "give it the type and count of its declaration");
        }
        if (!found && !mentions(&target_of(demand->request.builder)->sources, plan, buffer->name)) {
            error_set(err, ERROR_SPEC, "the source has no __constant__ named '%s'", buffer->name);
            return error_hint(err, "the keys of `constants` are the names of symbols");
        }
    }
    return true;
}

static bool check_args(const struct plan_step *step, const json_t *entry, struct error *err) {
    const json_t *params = json_object_get(entry, "params");
    size_t count = json_array_size(params);
    AUTO_FREE size_t *sizes = xcalloc(count + 1, sizeof *sizes);
    for (size_t i = 0; i < count; i++)
        sizes[i] = (size_t)json_integer_value(json_array_get(params, i));
    return plan_check_args(step, sizes, count, err);
}

static json_t *step_of(const struct build_store *store, const json_t *outcome,
                       const json_t *entry) {
    json_t *step = json_copy((json_t *)entry), *symbols = json_object(), *constant;
    AUTO_FREE char *path = build_store_path(store, json_get_text(outcome, "object", ""));
    const char *name;
    json_object_foreach (json_object_get(entry, "constants"), name, constant)
        json_set_shared(symbols, name, json_object_get(constant, "symbol"));
    json_object_set_new(step, "constants", symbols);
    json_object_del(step, "code");
    json_set_text(step, "path", path);
    return step;
}

static void fail(struct built *result, enum trial_status status, const char *message,
                 const char *hint) {
    result->status = status;
    result->message = xstrdup(message);
    result->hint = hint && *hint ? xstrdup(hint) : NULL;
}

static void link_steps(struct demand *demand) {
    const struct plan *plan = demand->plan;
    bool checks_args = !json_get_bool(plan->point.problem->document, "builtin"), batched = false;
    AUTO_JSON json_t *steps = json_array();
    bool headers_first = false;
    struct sha256 code;
    sha256_init(&code);
    for (size_t i = 0; i < plan->step_count; i++) {
        struct step_place place = demand->recipes.places[i];
        const json_t *outcome = json_array_get(demand->outcomes, place.recipe);
        const json_t *entry = json_array_get(json_object_get(outcome, "entries"), place.entry);
        struct error err = {0};
        demand->result.args_mismatch = checks_args && !check_args(&plan->steps[i], entry, &err);
        if (demand->result.args_mismatch || !check_constants(demand, entry, &err)) {
            fail(&demand->result, TRIAL_COMPILE_ERROR, err.message, err.hint);
            return;
        }
        sha256_add_text(&code, json_get_text(entry, "code", ""));
        batched |= json_get_int(outcome, "way", WAY_ALONE) != WAY_ALONE;
        headers_first |= json_get_bool(outcome, "headers_first");
        json_array_append_new(
            steps, step_of(target_of(demand->request.builder)->pool->store, outcome, entry));
    }
    demand->result.binary =
        binary_new(json_pack("{ss sb sb sO}", "code", sha256_finish(&code).hex, "batched", batched,
                             "headers_first", headers_first, "steps", steps));
}

/* The units of a plan share their flags, but may each need something else. */
static json_t *merge_findings(const json_t *outcomes) {
    AUTO_STRINGS struct strings all = {0}, needs = {0};
    json_t *outcome, *findings = NULL;
    size_t i;
    json_array_foreach (outcomes, i, outcome) {
        findings = json_object_get(outcome, "findings");
        strings_add_json(&all, json_object_get(findings, "needs"));
    }
    for (i = 0; i < all.count; i++)
        strings_add_once(&needs, all.items[i]);
    return json_pack("{sO so}", "flags", json_object_get(findings, "flags"), "needs",
                     strings_to_json(&needs));
}

void program_assemble(struct demand *demand) {
    struct built *result = &demand->result;
    built_release(result);
    *result = (struct built){.cached = !demand->compiled};
    size_t i;
    json_t *outcome;
    json_array_foreach (demand->outcomes, i, outcome) {
        host_files_merge(&demand->request.builder->read, json_object_get(outcome, "read"));
        result->compile_ms += json_get_real(outcome, "compile_ms", 0);
        if (result->status != TRIAL_OK || outcome_status(outcome) == TRIAL_OK)
            continue;
        fail(result, outcome_status(outcome), json_get_text(outcome, "message", ""),
             json_get_text(outcome, "hint", NULL));
        result->unknown_arch = json_get_bool(outcome, "unknown_arch");
    }
    if (result->status == TRIAL_OK &&
        json_get_bool(json_array_get(demand->recipes.list, 0), "survey"))
        result->findings = merge_findings(demand->outcomes);
    else if (result->status == TRIAL_OK)
        link_steps(demand);
}
