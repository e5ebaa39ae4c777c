#include "cache/history/shape.h"
#include "cache/writer.h"
#include "cli/export_output.h"
#include "cli/flags/flag_groups.h"
#include "cli/print/output.h"
#include "cli/print/winners.h"

static const struct flag best_flags[] = {
    {"nearest", 0, FLAG_SWITCH, offsetof(struct selection_request, nearest),
     .help = "answer for an untuned shape or device with the nearest tuned one"},
    {.group = selection_flags},
    {0},
};

static json_t *event_of(const struct pick *pick, const struct selection_request *request) {
    json_t *event = pick_event(pick);
    if (pick->other_device) {
        json_set_bool(event, "nearest", true);
        json_set_text(event, "asked_device", request->device);
    }
    if (shape_distance(pick->shape, pick->ranked->shape) > 0) {
        json_set_bool(event, "nearest", true);
        json_set_shared(event, "asked_shape", pick->shape);
    }
    return event;
}

static enum exit_status run_best(const struct invocation *call) {
    struct selection_request *request = call->args;
    request->spec.path = call->operand;
    request->only_shown = true;
    SCOPED(cache) *cache = NULL;
    AUTO_SELECTION struct selection selection = {0};
    AUTO_STRINGS struct strings notices = {0};
    struct error err;
    if (!cache_open(call->cache, &cache, &err))
        return output_error(&err);
    if (!selection_make(cache, request, &selection, &notices, &err))
        return selection.kernels ? output_error(&err) : output_spec_error(request->spec.path, &err);

    bool whole = selection_check(cache, request, &selection, &notices, &err);
    enum exit_status status =
        export_explain(cache, &notices, request->spec.path, whole ? NULL : &err);
    AUTO_JSON json_t *events = json_array();
    for (size_t i = 0; i < selection.count; i++)
        json_array_append_new(events, event_of(&selection.picks[i], request));
    winners_print(events);
    return status;
}

const struct command command_best = {
    .name = "best",
    .operands = "FILE",
    .summary = "show a kernel's winners, from the cache alone",
    .details =
        "Shows the winner of each device and shape: the spec's shapes, then any others that\n"
        "were tuned. It reaches no host and runs nothing. Exits with 4 if there is no winner,\n"
        "or none for a --shape.\n\n"
        "  tunectl best gemm.cu --device H100 --shape M=4096,N=4096,K=4096\n"
        "  tunectl best gemm.cu --shape M=3000,N=3000,K=3000 --nearest --json",
    .flags = best_flags,
    .args_bytes = sizeof(struct selection_request),
    .run = run_best,
};
