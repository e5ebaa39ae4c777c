#include "supervisor/program_builder.h"

#include <string.h>

enum { BUILDS_PER_WORKER = 3, MOST_BUILDS = 256 /* their orders must fit the socket's buffer */ };

static void submit(const struct build_request *request) {
    struct program_builder *own = (struct program_builder *)request->builder;
    APPEND(own->builds, own->count)->request = *request;
}

static size_t most_sent(const struct program_builder *builder) {
    return MIN(BUILDS_PER_WORKER * builder->workers, (size_t)MOST_BUILDS);
}

static size_t appetite(const struct builder *builder) {
    const struct program_builder *own = (const struct program_builder *)builder;
    return most_sent(own) - MIN(most_sent(own), own->count);
}

static void cancel(struct builder *builder) {
    struct program_builder *own = (struct program_builder *)builder;
    size_t kept = 0;
    for (size_t i = 0; i < own->count; i++)
        if (own->builds[i].is_sent || own->builds[i].request.flags & BUILD_URGENT)
            own->builds[kept++] = own->builds[i];
    own->count = kept;
}

void program_builder_init(struct program_builder *builder, const json_t *toolchain,
                          size_t workers) {
    static const struct builder_ops ops = {submit, appetite, cancel};
    *builder = (struct program_builder){{&ops, json_share(toolchain)}, workers};
}

void program_builder_release(struct program_builder *builder) {
    json_decref(builder->builder.toolchain);
    json_decref(builder->builder.read);
    free(builder->builds);
}

void program_builder_send(struct program_builder *builder, struct channel *shim) {
    for (size_t i = 0; i < builder->count; i++) {
        const struct build_request *request = &builder->builds[i].request;
        bool urgent = request->flags & BUILD_URGENT;
        if (builder->builds[i].is_sent || request->kind != PLAN_KERNEL ||
            (i >= most_sent(builder) && !urgent))
            continue;
        builder->builds[i].is_sent = true;
        channel_send(shim, json_pack("{ss so sb}", "op", "build", "config",
                                     config_to_json(request->point.problem, &request->point.config),
                                     "urgent", urgent));
    }
}

void program_builder_send_again(struct program_builder *builder) {
    for (size_t i = 0; i < builder->count; i++)
        builder->builds[i].is_sent = false;
}

static bool is_answered_by(const struct program_build *build, const json_t *message) {
    const struct point *point = &build->request.point;
    struct config config;
    if (!message)
        return build->request.kind == PLAN_REFERENCE;
    return build->is_sent &&
           config_from_json(point->problem, json_object_get(message, "config"), &config) &&
           memcmp(&point->config, &config, sizeof config) == 0;
}

bool program_builder_take(struct program_builder *builder, const json_t *message,
                          struct built *out) {
    size_t at = 0;
    while (at < builder->count && !is_answered_by(&builder->builds[at], message))
        at++;
    if (at == builder->count)
        return false;
    *out = (struct built){builder->builds[at].request,
                          trial_status_named(json_get_text(message, "status", "ok")),
                          .message = xstrdup(json_get_text(message, "message", "")),
                          .compile_ms = json_get_real(message, "compile_ms", 0)};
    AUTO_JSON json_t *config =
        config_to_json(out->request.point.problem, &out->request.point.config);
    out->binary = binary_new(json_pack("{ss}", "code", json_digest(config).hex));
    memmove(&builder->builds[at], &builder->builds[at + 1],
            (--builder->count - at) * sizeof *builder->builds);
    return true;
}
