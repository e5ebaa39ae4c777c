#include "host/host_limits.h"

#include "base/json_fields.h"
#include "base/text.h"

#define T struct host_limits
static const struct json_field fields[] = {JSON_FIELD(T, gpus),
                                           JSON_FIELD(T, cluster),
                                           JSON_FIELD(T, slurm_partition),
                                           JSON_FIELD(T, slurm_gres),
                                           JSON_FIELD(T, slurm_account),
                                           JSON_FIELD(T, slurm_qos),
                                           JSON_FIELD(T, slurm_constraint),
                                           JSON_FIELD(T, slurm_args),
                                           JSON_FIELD(T, slurm_time),
                                           {0}};

struct host_limits host_limits_from_json(const json_t *json) {
    struct host_limits limits = {limits_from_json(json), .document = json};
    json_fields_read(fields, json, &limits);
    limits.uses_slurm = text_equal(json_get_text(json, "launcher", ""), "slurm");
    return limits;
}
