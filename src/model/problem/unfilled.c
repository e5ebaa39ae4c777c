#include "model/problem/unfilled.h"

#include "model/problem/variant.h"

json_t *unfilled_inputs(const struct point *point) {
    json_t *names = json_array();
    if (!point->problem->kind->has_plan)
        return names;
    const struct variant *variant = variant_of(point->problem, &point->config);
    struct expr_env env;
    point_env(point, &env);
    for (size_t i = 0; i < variant->buffer_count; i++) {
        const struct parsed_buffer *buffer = &variant->buffers[i];
        struct dtype type;
        struct error ignored; /* its plan reports that */
        if (buffer->fill && buffer->fill->kind == FILL_RANDOM &&
            type_evaluate(&buffer->type, &env, &type, &ignored) && !scalar_is_real(type.scalar) &&
            type.scalar != TYPE_BOOL)
            json_array_append_new(names, json_text(buffer->name));
    }
    return names;
}

char *unfilled_notice(const char *kernel, const json_t *names) {
    AUTO_STRINGS struct strings list = {0};
    strings_add_json(&list, names);
    if (!list.count)
        return NULL;
    AUTO_FREE char *joined = strings_join(&list, "', '");
    bool one = list.count == 1;
    return xprintf("%s: the integer input%s '%s' %s no fill, and so %s random values from 0 to 99; "
                   "if the work depends on them, give one under `args`, such as `= randint(0, N)`",
                   kernel, one ? "" : "s", joined, one ? "has" : "have", one ? "gets" : "get");
}
