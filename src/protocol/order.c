#include "protocol/order.h"

#include "base/json_fields.h"
#include "base/text.h"

enum { ORDER_FORMAT = 1 };
#define DEFAULT_PATIENCE_S 60.0

#define T struct options
static const struct json_field options_fields[] = {
    JSON_FIELD(T, strategy), JSON_FIELD(T, trials),     JSON_FIELD(T, budget_s),
    JSON_FIELD(T, seed),     JSON_FIELD(T, timeout_s),  JSON_OPTIONAL(T, priority),
    JSON_FIELD(T, window),   JSON_OPTIONAL(T, rebuild), {0}};
#undef T

#define T struct limits
static const struct json_field limits_fields[] = {JSON_FIELD(T, cuda_home),
                                                  JSON_FIELD(T, env),
                                                  JSON_FIELD(T, python),
                                                  JSON_FIELD(T, queue_dir),
                                                  JSON_FIELD(T, window),
                                                  JSON_FIELD(T, cpus),
                                                  JSON_FIELD(T, max_load),
                                                  JSON_FIELD(T, patience_s),
                                                  JSON_FIELD(T, gpus),
                                                  JSON_FIELD(T, cluster),
                                                  JSON_FIELD(T, slurm_partition),
                                                  JSON_FIELD(T, slurm_gres),
                                                  JSON_FIELD(T, slurm_account),
                                                  JSON_FIELD(T, slurm_qos),
                                                  JSON_FIELD(T, slurm_constraint),
                                                  JSON_FIELD(T, slurm_args),
                                                  JSON_FIELD(T, slurm_time),
                                                  {0}};
#undef T

#define T struct ordered_tuning
static const struct json_field tuning_fields[] = {JSON_FIELD(T, id),
                                                  JSON_NAMED("device", T, device.description),
                                                  JSON_FIELD(T, shape),
                                                  JSON_FIELD(T, ids),
                                                  JSON_FIELD(T, conditions),
                                                  JSON_FIELD(T, supersedes),
                                                  JSON_FIELD(T, compiler),
                                                  JSON_FIELD(T, known),
                                                  JSON_FIELD(T, warm),
                                                  JSON_OPTIONAL(T, trials),
                                                  JSON_OPTIONAL(T, result_at),
                                                  JSON_FIELD(T, barred),
                                                  JSON_FIELD(T, rejudge),
                                                  JSON_ENUM(T, race, search_end_names),
                                                  JSON_OPTIONAL(T, searched_s),
                                                  JSON_FIELD(T, entrants),
                                                  JSON_FIELD(T, baseline),
                                                  JSON_OPTIONAL(T, alone),
                                                  {0}};
#undef T

#define T struct order
static const struct json_field order_fields[] = {
    JSON_FIELD(T, job), JSON_FIELD(T, stream), JSON_FIELD(T, host), JSON_OPTIONAL(T, tied), {0}};
#undef T

struct options options_from_json(const json_t *json) {
    struct options options = {0};
    json_fields_read(options_fields, json, &options);
    return options;
}

json_t *options_to_json(const struct options *options) {
    return json_fields_write(options_fields, options, json_object());
}

struct limits limits_from_json(const json_t *json) {
    struct limits limits = {.max_load = 1, .patience_s = DEFAULT_PATIENCE_S, .document = json};
    json_fields_read(limits_fields, json, &limits);
    limits.uses_slurm = text_equal(json_get_text(json, "launcher", ""), "slurm");
    return limits;
}

bool allotment_from_json(const json_t *object, struct allotment *out) {
    const json_t *share = json_object_get(object, "share");
    *out = (struct allotment){share != NULL, .quota = json_get_int(object, "quota", NO_QUOTA)};
    return !share || share_from_json(share, &out->share);
}

json_t *allotment_to_json(const struct allotment *allotment, json_t *object) {
    if (allotment->is_shared)
        json_object_set_new(object, "share", share_to_json(&allotment->share));
    if (allotment->is_shared && allotment->quota != NO_QUOTA)
        json_set_int(object, "quota", allotment->quota);
    return object;
}

struct order order_from_json(const json_t *document) {
    struct order order = {.options = options_from_json(json_object_get(document, "options")),
                          .limits = limits_from_json(json_object_get(document, "limits"))};
    json_fields_read(order_fields, document, &order);
    size_t i, k;
    json_t *of_task, *of_tuning;
    json_array_foreach (json_object_get(document, "tasks"), i, of_task) {
        struct ordered_task *task = APPEND(order.tasks, order.task_count);
        task->problem = json_object_get(of_task, "problem");
        json_array_foreach (json_object_get(of_task, "tunings"), k, of_tuning) {
            struct ordered_tuning *tuning = APPEND(task->tunings, task->tuning_count);
            json_fields_read(tuning_fields, of_tuning, tuning);
            tuning->device = device_of(tuning->device.description);
            (void)!allotment_from_json(of_tuning, &tuning->allotment); /* then it holds nothing */
        }
    }
    return order;
}

json_t *order_to_json(const struct order *order) {
    json_t *tasks = json_array();
    for (const struct ordered_task *task = order->tasks; task < order->tasks + order->task_count;
         task++) {
        json_t *tunings = json_array();
        for (size_t i = 0; i < task->tuning_count; i++) {
            json_t *tuning = json_fields_write(tuning_fields, &task->tunings[i], json_object());
            json_array_append_new(tunings, allotment_to_json(&task->tunings[i].allotment, tuning));
        }
        json_array_append_new(tasks,
                              json_pack("{sO so}", "problem", task->problem, "tunings", tunings));
    }
    return json_fields_write(order_fields, order,
                             json_pack("{si so so}", "format", ORDER_FORMAT, "options",
                                       options_to_json(&order->options), "tasks", tasks));
}

void order_release(struct order *order) {
    for (struct ordered_task *task = order->tasks; task < order->tasks + order->task_count;
         task++) {
        for (size_t i = 0; i < task->tuning_count; i++)
            share_release(&task->tunings[i].allotment.share);
        free(task->tunings);
    }
    free(order->tasks);
}

static const char *const message_names[] = {"", "cancel", "known", "share", NULL};

struct message message_from_json(const json_t *json) {
    struct message message = {
        name_index(message_names, json_get_text(json, "message", ""), MESSAGE_UNKNOWN),
        json_get_int(json, "tuning", -1), json_object_get(json, "trials")};
    if (message.kind == MESSAGE_SHARE &&
        !(allotment_from_json(json, &message.allotment) && message.allotment.is_shared))
        message.kind = MESSAGE_UNKNOWN;
    return message;
}

json_t *message_to_json(const struct message *message) {
    json_t *json = json_pack("{ss}", "message", message_names[message->kind]);
    if (message->kind != MESSAGE_CANCEL)
        json_set_int(json, "tuning", message->tuning);
    json_set_shared(json, "trials", message->trials);
    return allotment_to_json(&message->allotment, json);
}
