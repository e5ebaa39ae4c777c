#include "executor/process/shim_messages.h"

#include "base/json_fields.h"

#include <stdio.h>

json_t *scene_to_json(const struct scene *scene) {
    static const char *const inputs[] = {"given", "other", "sparse", "edges", NULL};
    static const char *const placements[] = {"usual", "at_end", "at_start", NULL};
#define FIELD(member) JSON_FIELD(struct scene, member)
    static const struct json_field fields[] = {JSON_ENUM(struct scene, input, inputs),
                                               JSON_ENUM(struct scene, placement, placements),
                                               FIELD(changed_edge),
                                               FIELD(second_poison),
                                               FIELD(crowded),
                                               FIELD(nearby),
                                               {0}};
#undef FIELD
    return json_fields_write(fields, scene, json_object());
}

json_t *yardstick_to_json(const struct yardstick *yardstick) {
#define FIELD(member) JSON_FIELD(struct yardstick, member)
    static const struct json_field fields[] = {FIELD(is_used),
                                               FIELD(rtol),
                                               FIELD(atol),
                                               FIELD(unit),
                                               FIELD(slack),
                                               FIELD(on_change),
                                               FIELD(skips_nonfinite),
                                               {0}};
#undef FIELD
    return json_fields_write(fields, yardstick, json_object());
}

struct arrangement arrangement_from_json(const json_t *json) {
#define FIELD(member) JSON_FIELD(struct arrangement, member)
    static const struct json_field fields[] = {
        FIELD(is_possible), FIELD(edge_count), FIELD(has_zeros), {0}};
#undef FIELD
    struct arrangement arrangement = {0};
    json_fields_read(fields, json, &arrangement);
    return arrangement;
}

static enum scalar_type type_at(const json_t *json, const char *key) {
    struct dtype type;
    return dtype_parse(json_get_text(json, key, ""), &type) ? type.scalar : TYPE_U8;
}

struct output output_from_json(const json_t *json) {
#define FIELD(member) JSON_FIELD(struct output, member)
    static const struct json_field fields[] = {
        JSON_ENUM(struct output, comparison, comparison_names),
        FIELD(is_inout),
        FIELD(from_reals),
        FIELD(from_default),
        FIELD(longest_input),
        FIELD(count),
        FIELD(unwritten),
        FIELD(nans),
        FIELD(infinities),
        FIELD(zeros),
        FIELD(changed),
        FIELD(scale),
        FIELD(largest),
        FIELD(change_scale),
        FIELD(largest_change),
        FIELD(sum),
        FIELD(norm),
        FIELD(integer_sum),
        FIELD(bag),
        {0}};
#undef FIELD
    struct output output = {.type = type_at(json, "type"), .precision = type_at(json, "precision")};
    json_fields_read(fields, json, &output);
    snprintf(output.name, sizeof output.name, "%s", json_get_text(json, "name", ""));
    return output;
}

struct difference difference_from_json(const json_t *json) {
#define FIELD(member) JSON_FIELD(struct difference, member)
    static const struct json_field fields[] = {
        FIELD(unequal), FIELD(outliers), FIELD(near_misses), FIELD(skipped),  FIELD(extra),
        FIELD(spoiled), FIELD(mended),   FIELD(ee),          FIELD(whole_ee), FIELD(near_ee),
        FIELD(er),      FIELD(rr),       FIELD(worst),       FIELD(first),    {0}};
#undef FIELD
    struct difference difference = {0};
    json_fields_read(fields, json, &difference);
    snprintf(difference.example, sizeof difference.example, "%s",
             json_get_text(json, "example", ""));
    snprintf(difference.misfit, sizeof difference.misfit, "%s", json_get_text(json, "misfit", ""));
    return difference;
}
