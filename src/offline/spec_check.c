#include "offline/spec_check.h"

#include "base/fs.h"
#include "base/json_fields.h"
#include "base/map.h"
#include "base/text.h"
#include "fleet/link/local_payload.h"
#include "model/problem/canonical.h"

#include <string.h>
#include <sys/utsname.h>

static const char *const role_names[] = {"config", "default", "reference", NULL};

#define T struct check_failure
static const struct json_field failure_fields[] = {JSON_ENUM(T, role, role_names),
                                                   JSON_FIELD(T, arch),
                                                   JSON_FIELD(T, message),
                                                   JSON_FIELD(T, hint),
                                                   JSON_FIELD(T, shape),
                                                   JSON_FIELD(T, config),
                                                   JSON_FIELD(T, args_mismatch),
                                                   JSON_FIELD(T, unknown_arch),
                                                   {0}};
#undef T

/* What the payload has said so far. */
struct check_findings {
    const struct check_request *request;
    const struct listener *listener;
    json_t *lines;                       /* that the members below borrow from */
    struct check_failure *causes, fatal; /* whose `count` is 0 while there is none */
    size_t cause_count;
    struct map cause_index;  /* by architecture and first line */
    const char *no_compiler; /* why */
    bool has_configs;
};

static json_t *archs_for(const struct problem *problem, const struct strings *asked) {
    struct utsname system;
    uname(&system);
    if (problem->language == LANGUAGE_C)
        return json_pack("[s]", system.machine);
    if (asked->count)
        return strings_to_json(asked);
    AUTO_STRINGS struct strings flags = {0}, named = {0};
    AUTO_JSON json_t *words = describe_flags(variant_of(problem, &problem->parts->default_config));
    strings_add_json(&flags, words);
    cuda_flags_list_archs(&flags, &named);
    return named.count ? strings_to_json(&named) : json_pack("[s]", CHECK_DEFAULT_ARCH);
}

static void hear_failure(struct check_findings *found, const json_t *line) {
    struct check_failure failure = {.status = trial_status_named(json_get_text(line, "status", "")),
                                    .arch = "",
                                    .message = "",
                                    .count = 1};
    json_fields_read(failure_fields, line, &failure);
    AUTO_FREE char *key =
        xprintf("%s %.*s", failure.arch, (int)strcspn(failure.message, "\n"), failure.message);
    size_t index = 0;
    if (failure.role != CHECK_CONFIG || failure.args_mismatch ||
        failure.status == TRIAL_HOST_FAULT) {
        /* The default's failure says more than that of the reference, which is built from it. */
        if (!found->fatal.count ||
            (failure.role == CHECK_DEFAULT && found->fatal.role != CHECK_DEFAULT))
            found->fatal = failure;
    } else if (map_get_text(&found->cause_index, key, &index)) {
        found->causes[index].count++;
        return;
    } else {
        map_put_text(&found->cause_index, key, found->cause_count);
        *APPEND(found->causes, found->cause_count) = failure;
    }
    json_array_append_new(found->lines, json_share(line));
}

static void hear_summary(struct check_findings *found, const json_t *line) {
    json_array_append_new(found->lines, json_share(line));
    found->has_configs |= json_get_real(line, "configs", 0) > 0;
    if (!found->no_compiler)
        found->no_compiler = json_get_text(json_object_get(line, "no_compiler"), "message", NULL);
    found->request->report(found->request, line, found->causes,
                           found->fatal.count ? 0 : found->cause_count);
}

static void hear(const json_t *line, void *context) {
    struct check_findings *found = context;
    const char *event = json_get_text(line, "event", ""), *arch = json_get_text(line, "arch", "");
    const char *kernel = found->request->spec->problem->name;
    if (text_equal(event, "failure"))
        hear_failure(found, line);
    else if (text_equal(event, "check"))
        hear_summary(found, line);
    else if (text_equal(event, "notice"))
        found->listener->progress("%s for %s: %s", kernel, arch,
                                  json_get_text(line, "message", ""));
    else if (text_equal(event, "progress"))
        found->listener->progress("%s for %s: %lld of %lld", kernel, arch,
                                  (long long)json_get_int(line, "done", 0),
                                  (long long)json_get_int(line, "planned", 0));
}

char *check_failure_subject(const struct check_failure *failure) {
    struct buf text = {0};
    assignments_format(&text, failure->config);
    if (json_object_size(failure->shape)) {
        buf_puts(&text, text.length ? " at " : "at ");
        assignments_format(&text, failure->shape);
    }
    return buf_take(&text);
}

static bool blame_failure(const struct spec *spec, const struct check_failure *failure,
                          struct error *err) {
    bool is_reference = failure->role == CHECK_REFERENCE;
    /* A plan's error starts with the key at fault. */
    AUTO_FREE char *planned_key = xstrndup(failure->message, strcspn(failure->message, ":."));
    const char *key = failure->args_mismatch ? "args" : planned_key;
    error_format(err, ERROR_SPEC, "%s", failure->message);
    if (failure->status == TRIAL_COMPILE_ERROR && !failure->args_mismatch) {
        AUTO_FREE char *subject = check_failure_subject(failure);
        error_format(err, ERROR_SPEC, "the %s does not compile for %s%s%s%s:\n%s",
                     is_reference ? "reference" : "default config", failure->arch,
                     *subject ? " (" : "", subject, *subject ? ")" : "", failure->message);
        error_format_hint(err, is_reference ? "mend the source or `verify`"
                                            : "mend the source, or name another `default`");
        key = "default";
    }
    if (failure->hint)
        error_format_hint(err, "%s", failure->hint);
    if (failure->status != TRIAL_HOST_FAULT)
        return spec_blame(spec, is_reference ? "verify" : key, err);
    err->kind = failure->unknown_arch ? ERROR_USAGE : ERROR_SYSTEM;
    return false;
}

static bool conclude(const struct check_findings *found, struct error *err) {
    if (found->fatal.count)
        return blame_failure(found->request->spec, &found->fatal, err);
    if (!found->has_configs) {
        error_format(err, ERROR_SPEC, "`require` allows no config");
        error_format_hint(err, "loosen it, or name an architecture that it allows with --arch");
        return spec_blame(found->request->spec, "require", err);
    }
    if (found->no_compiler)
        found->listener->warning("the spec is valid, but nothing was compiled, so `args` were not "
                                 "held against the kernel: %s",
                                 found->no_compiler);
    return true;
}

bool spec_check(const struct check_request *request, const struct listener *listener,
                bool *compiled, struct error *err) {
    const struct spec *spec = request->spec;
    AUTO_FREE char *cache_dir = path_xdg(XDG_CACHE, "builds");
    AUTO_JSON json_t *lines = json_array();
    AUTO_JSON json_t *sent =
        json_pack("{sO sO so sb so}", "problem", spec->problem->document, "paths",
                  spec->local_paths, "archs", archs_for(spec->problem, &request->archs), "all",
                  request->all, "cache_dir", json_text(cache_dir));
    json_set_text(sent, "cuda_home", request->cuda_home);
    struct check_findings found = {request, listener, lines};
    bool ran = local_payload_run("check", sent, hear, &found, err);
    free(found.causes);
    map_release(&found.cause_index);
    *compiled = !found.no_compiler;
    if (!ran && err->kind == ERROR_SPEC)
        return spec_blame(spec, text_starts(err->message, "params.") ? "params" : "require", err);
    return ran && conclude(&found, err);
}
