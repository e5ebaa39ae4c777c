#include "model/problem/verify_rules.h"

#include "base/json_fields.h"
#include "model/problem/variant.h"

const char *const comparison_names[] = {"",     "reduce", "unordered", "random",
                                        "ties", "ignore", NULL};
const char *const audit_check_names[] = {"",          "inputs", "sparse", "bounds", "repeats",
                                         "racecheck", "nearby", "sizes",  NULL};

audit_checks audit_checks_from_json(const json_t *names) {
    audit_checks checks = 0;
    for (size_t i = 0; i < json_array_size(names); i++)
        checks |= AUDIT_BIT(
            name_index(audit_check_names, json_string_value(json_array_get(names, i)), AUDIT_NONE));
    return checks & ~AUDIT_BIT(AUDIT_NONE);
}

json_t *audit_checks_to_json(audit_checks checks) {
    json_t *names = json_array();
    for (int check = AUDIT_NONE + 1; check < AUDIT_END; check++)
        if (checks & AUDIT_BIT(check))
            json_array_append_new(names, json_string(audit_check_names[check]));
    return names;
}

bool problem_default_is_reference(const struct problem *problem) {
    if (problem->verify.kind != REFERENCE_FILES)
        return problem->verify.kind == REFERENCE_DEFAULT;
    const struct variant *variant = &problem->parts->variants[0]; /* all have the same buffers */
    for (size_t i = 0; i < variant->buffer_count; i++) {
        const struct parsed_buffer *buffer = &variant->buffers[i];
        if ((buffer->role == ROLE_OUT || buffer->role == ROLE_INOUT) && !buffer->expected &&
            buffer->comparison != COMPARE_NOTHING)
            return true;
    }
    return false;
}

const char *problem_verified(const struct problem *problem) {
    if (problem->verify.kind == REFERENCE_OFF)
        return "off";
    return problem_default_is_reference(problem) ? "default" : "reference";
}
