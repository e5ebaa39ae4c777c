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

/* An object may well lack a constant: a config or a step can do without it. */
static bool check_constants(const struct pending_build *build, const struct unit_entry *entry,
                            struct error *err) {
    const struct plan *plan = build->plan;
    for (size_t i = 0; i < plan->buffer_count; i++) {
        const struct plan_buffer *buffer = &plan->buffers[i];
        if (buffer->role != ROLE_CONSTANT)
            continue;
        const struct unit_constant *found = NULL;
        for (size_t k = 0; k < entry->constant_count; k++)
            found =
                text_equal(entry->constants[k].name, buffer->name) ? &entry->constants[k] : found;
        if (found && buffer->size_bytes > (size_t)found->bytes) {
            error_set(err, ERROR_SPEC, "constant '%s' is %zu bytes, but its symbol holds %zu",
                      buffer->name, buffer->size_bytes, (size_t)found->bytes);
            return error_hint(err, "give it the type and count of its declaration");
        }
        if (!found && !mentions(&target_of(build->request.builder)->sources, plan, buffer->name)) {
            error_set(err, ERROR_SPEC, "the source has no __constant__ named '%s'", buffer->name);
            return error_hint(err, "the keys of `constants` are the names of symbols");
        }
    }
    return true;
}

static void fail(struct built *built, enum trial_status status, const char *message,
                 const char *hint) {
    built->status = status;
    built->message = xstrdup(message);
    built->hint = hint && *hint ? xstrdup(hint) : NULL;
}

static void make_binary(struct pending_build *build) {
    const struct plan *plan = build->plan;
    const struct build_store *store = target_of(build->request.builder)->pool->store;
    bool checks_args = !json_get_bool(plan->point.problem->document, "builtin");
    bool batched = false, headers_first = false;
    AUTO_JSON json_t *steps = json_array();
    struct sha256 code;
    sha256_init(&code);
    for (size_t i = 0; i < plan->step_count; i++) {
        struct step_place place = build->units.places[i];
        const struct unit_result *result = build->results[place.request];
        const struct unit_entry *entry = &result->entries[place.entry];
        struct error err = {0};
        build->built.args_mismatch =
            checks_args &&
            !plan_check_args(&plan->steps[i], entry->param_bytes, entry->param_count, &err);
        if (build->built.args_mismatch || !check_constants(build, entry, &err)) {
            fail(&build->built, TRIAL_COMPILE_ERROR, err.message, err.hint);
            return;
        }
        sha256_add_text(&code, entry->code.hex);
        batched |= result->mode != MODE_ALONE;
        headers_first |= result->headers_first;
        AUTO_FREE char *path = build_store_path(store, result->object);
        json_t *step = unit_entry_write(entry);
        json_set_text(step, "path", path);
        json_array_append_new(steps, step);
    }
    build->built.binary =
        binary_new(json_pack("{ss sb sb sO}", "code", sha256_finish(&code).hex, "batched", batched,
                             "headers_first", headers_first, "steps", steps));
}

/* The units of a plan share their flags, but may each need something else. */
static json_t *merge_findings(const struct pending_build *build) {
    AUTO_STRINGS struct strings needs = {0};
    for (size_t i = 0; i < build->units.count; i++)
        for (size_t k = 0; k < build->results[i]->needs.count; k++)
            strings_add_once(&needs, build->results[i]->needs.items[k]);
    return json_pack("{so so}", "flags", strings_to_json(&build->results[0]->native_flags), "needs",
                     strings_to_json(&needs));
}

void pending_build_assemble(struct pending_build *build) {
    struct built *built = &build->built;
    built_release(built);
    *built = (struct built){.cached = !build->compiled};
    for (size_t i = 0; i < build->units.count; i++) {
        const struct unit_result *result = build->results[i];
        host_files_merge(&build->request.builder->read, result->read);
        built->compile_ms += result->compile_ms;
        if (built->status != TRIAL_OK || result->status == TRIAL_OK)
            continue;
        fail(built, result->status, result->message, result->hint);
        built->unknown_arch = result->unknown_arch;
    }
    if (built->status == TRIAL_OK && build->units.count && build->units.items[0]->survey)
        built->findings = merge_findings(build);
    else if (built->status == TRIAL_OK)
        make_binary(build);
}
