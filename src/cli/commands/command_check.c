#include "base/fs.h"
#include "base/text.h"
#include "cli/flags/spec_flags.h"
#include "cli/print/output.h"
#include "fleet/link/local_payload.h"
#include "model/problem/canonical.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#define DEFAULT_ARCH "sm_90"

enum { MAX_CAUSES_SHOWN = 5 };

struct check_args {
    struct spec_request spec;
    struct strings archs;
    bool all;
    const char *cuda_home;
};

#define FIELD(member) .offset = offsetof(struct check_args, member)
static const struct flag check_flags[] = {
    {"arch", 0, FLAG_LIST, FIELD(archs), .meta = "sm_90,...",
     .help = "compile for these architectures (default: the spec's, or " DEFAULT_ARCH ")"},
    {"all", 0, FLAG_SWITCH, FIELD(all), .help = "compile every config, not only the default"},
    {"cuda-home", 0, FLAG_TEXT, FIELD(cuda_home), .meta = "DIR", .setting = true,
     .help = "use the CUDA toolkit in this folder"},
    {.kind = FLAG_GROUP, FIELD(spec), .group = spec_flags},
    {0},
};

/* Takes "sm_90", "sm90", "90" and "sm_90a". */
static bool add_arch(json_t *archs, const char *typed, struct error *err) {
    const char *digits = typed + (text_starts(typed, "sm_") ? 3 : text_starts(typed, "sm") ? 2 : 0);
    size_t count = strspn(digits, "0123456789");
    const char *suffix = digits + count;
    if (count < 2 || count > 3 || *digits == '0' || strlen(suffix) > 1 || !strchr("af", *suffix)) {
        error_set(err, ERROR_USAGE, "--arch: '%s' is not a CUDA architecture", typed);
        return error_hint(err, "write them as in --arch sm_90,sm_100");
    }
    AUTO_JSON json_t *arch = json_sprintf("sm_%s", digits);
    size_t i;
    json_t *known;
    json_array_foreach (archs, i, known)
        if (json_equal(known, arch))
            return true;
    json_array_append(archs, arch);
    return true;
}

static bool parse_archs(const struct strings *typed, json_t *archs, struct error *err) {
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < typed->count; i++)
        strings_split(&names, typed->items[i], ",");
    if (!names.count && typed->count)
        return add_arch(archs, typed->items[0], err);
    for (size_t i = 0; i < names.count; i++)
        if (!add_arch(archs, names.items[i], err))
            return false;
    return true;
}

/* Without --arch: the targets that the spec names, else the usual one. */
static json_t *archs_for(const struct problem *problem, const json_t *asked) {
    struct utsname system;
    uname(&system);
    if (problem->language == LANGUAGE_C)
        return json_pack("[s]", system.machine);
    if (json_array_size(asked))
        return json_share(asked);
    AUTO_STRINGS struct strings flags = {0}, named = {0};
    AUTO_JSON json_t *words = describe_flags(recipe_of(problem, &problem->parts->default_config));
    strings_add_json(&flags, words);
    cuda_flags_list_archs(&flags, &named);
    return named.count ? strings_to_json(&named) : json_pack("[s]", DEFAULT_ARCH);
}

/* What the payload has said about one spec. */
struct findings {
    const struct spec *spec;
    const struct check_args *args;
    json_t *causes; /* for each architecture and message, its first failure and a `count` */
    json_t *fatal;  /* the first failure that would stop a run */
    json_t *no_compiler;
    bool has_configs;
};

static void hear_failure(struct findings *findings, const json_t *failure) {
    bool is_fatal = !text_equal(json_get_text(failure, "role", ""), "config") ||
                    json_get_bool(failure, "args_mismatch") ||
                    text_equal(json_get_text(failure, "status", ""), "host_fault");
    /* The default's failure says more than that of the reference, which is built from it. */
    bool says_more = text_equal(json_get_text(failure, "role", ""), "default") &&
                     !text_equal(json_get_text(findings->fatal, "role", ""), "default");
    if (is_fatal && (!findings->fatal || says_more)) {
        json_decref(findings->fatal);
        findings->fatal = json_share(failure);
    }
    if (is_fatal)
        return;
    const char *message = json_get_text(failure, "message", "");
    AUTO_FREE char *key = xprintf("%s %.*s", json_get_text(failure, "arch", ""),
                                  (int)strcspn(message, "\n"), message);
    if (!json_object_get(findings->causes, key))
        json_object_set_new(findings->causes, key, json_deep_copy(failure));
    json_t *cause = json_object_get(findings->causes, key);
    json_set_int(cause, "count", json_get_int(cause, "count", 0) + 1);
}

static char *subject_of(const json_t *failure) {
    struct buf text = {0};
    assignments_format(&text, json_object_get(failure, "config"));
    if (json_object_size(json_object_get(failure, "shape"))) {
        buf_puts(&text, text.length ? " at " : "at ");
        assignments_format(&text, json_object_get(failure, "shape"));
    }
    return buf_take(&text);
}

static void print_causes(const struct findings *findings, const char *arch) {
    size_t seen = 0;
    const char *key;
    json_t *cause;
    json_object_foreach (findings->causes, key, cause) {
        if (!text_equal(json_get_text(cause, "arch", ""), arch) ||
            (seen++ >= MAX_CAUSES_SHOWN && !output_mode.verbose))
            continue;
        AUTO_FREE char *subject = subject_of(cause);
        int64_t others = json_get_int(cause, "count", 1) - 1;
        AUTO_FREE char *more = others ? xprintf(" and %lld more", (long long)others) : xstrdup("");
        output_warning("%s%s failed for %s:\n%s", subject, more, arch,
                       json_get_text(cause, "message", ""));
    }
    if (seen > MAX_CAUSES_SHOWN && !output_mode.verbose)
        output_warning("%zu more causes of failure; -v shows them", seen - MAX_CAUSES_SHOWN);
}

static void describe_builds(struct buf *line, const json_t *summary, bool all) {
    const json_t *toolchain = json_object_get(summary, "toolchain");
    long long compiled = json_get_int(summary, "compiled", 0);
    long long failed = json_get_int(summary, "failed", 0);
    if (!compiled && !failed) {
        buf_puts(line, "nothing compiled");
        return;
    }
    if (all)
        buf_printf(line, "%lld compiled, %lld failed", compiled, failed);
    else
        buf_puts(line, failed ? "the default fails" : "the default compiles");
    const char *target = json_get_text(summary, "target", NULL);
    if (target && !text_equal(target, json_get_text(summary, "arch", "")))
        buf_printf(line, " as %s", target);
    buf_printf(line, " (%s %s)", json_get_text(toolchain, "name", "no compiler"),
               json_get_text(toolchain, "version", ""));
}

static void hear_summary(struct findings *findings, const json_t *summary) {
    const char *arch = json_get_text(summary, "arch", ""), *kernel = findings->spec->problem->name;
    double configs = json_get_real(summary, "configs", 0);
    findings->has_configs |= configs > 0;
    if (!findings->no_compiler)
        findings->no_compiler = json_share(json_object_get(summary, "no_compiler"));
    if (!findings->fatal)
        print_causes(findings, arch);
    AUTO_BUF struct buf line = {0};
    describe_builds(&line, summary, findings->args->all);
    if (!output_mode.quiet)
        output_result("%s for %s: %s%.0f config%s; %s", kernel, arch,
                      json_get_bool(summary, "exact") ? "" : "about ", configs,
                      configs == 1 ? "" : "s", line.data);
    json_t *event = json_pack("{ss so so}", "event", "check", "kernel", json_text(kernel), "file",
                              json_text(findings->spec->path));
    json_object_update(event, (json_t *)summary);
    json_object_del(event, "no_compiler");
    output_event(event);
}

static void hear(const json_t *line, void *context) {
    struct findings *findings = context;
    const char *event = json_get_text(line, "event", ""), *arch = json_get_text(line, "arch", "");
    const char *kernel = findings->spec->problem->name;
    if (text_equal(event, "failure"))
        hear_failure(findings, line);
    else if (text_equal(event, "check"))
        hear_summary(findings, line);
    else if (text_equal(event, "notice"))
        output_progress("%s for %s: %s", kernel, arch, json_get_text(line, "message", ""));
    else if (text_equal(event, "progress"))
        output_progress("%s for %s: %lld of %lld", kernel, arch,
                        (long long)json_get_int(line, "done", 0),
                        (long long)json_get_int(line, "planned", 0));
}

static enum exit_status report_at(const struct spec *spec, const char *key, struct error *err) {
    spec_blame(spec, key, err);
    return output_spec_error(spec->path, err);
}

static enum exit_status report_fatal(const struct spec *spec, const json_t *failure) {
    const char *role = json_get_text(failure, "role", ""),
               *status = json_get_text(failure, "status", "");
    const char *message = json_get_text(failure, "message", "");
    bool is_reference = text_equal(role, "reference");
    struct error err = {0};
    error_format(&err, ERROR_SPEC, "%s", message);
    error_format_hint(&err, "%s", json_get_text(failure, "hint", ""));
    if (text_equal(status, "host_fault")) {
        err.kind = json_get_bool(failure, "unknown_arch") ? ERROR_USAGE : ERROR_SYSTEM;
        return output_error(&err);
    }
    if (json_get_bool(failure, "args_mismatch"))
        return report_at(spec, is_reference ? "verify" : "args", &err);
    if (text_equal(status, "compile_error")) {
        AUTO_FREE char *subject = subject_of(failure);
        error_format(&err, ERROR_SPEC, "the %s does not compile for %s%s%s%s:\n%s",
                     is_reference ? "reference" : "default config",
                     json_get_text(failure, "arch", ""), *subject ? " (" : "", subject,
                     *subject ? ")" : "", message);
        error_format_hint(&err, "%s",
                          json_get_text(failure, "hint",
                                        is_reference
                                            ? "mend the source or `verify`"
                                            : "mend the source, or name another `default`"));
        return report_at(spec, is_reference ? "verify" : "default", &err);
    }
    /* A plan's error starts with the key at fault. */
    AUTO_FREE char *key = xstrndup(message, strcspn(message, ":."));
    return report_at(spec, is_reference ? "verify" : key, &err);
}

static enum exit_status conclude(const struct findings *findings) {
    const struct spec *spec = findings->spec;
    struct error err = {0};
    if (findings->fatal)
        return report_fatal(spec, findings->fatal);
    if (!findings->has_configs) {
        error_format(&err, ERROR_SPEC, "`require` allows no config");
        error_format_hint(&err, "loosen it, or name an architecture that it allows with --arch");
        return report_at(spec, "require", &err);
    }
    if (!findings->no_compiler)
        return EXIT_DONE;
    output_warning(
        "the spec is valid, but nothing was compiled, so `args` were not held against the "
        "kernel: %s",
        json_get_text(findings->no_compiler, "message", ""));
    return findings->args->all || findings->args->archs.count ? EXIT_PARTIAL : EXIT_DONE;
}

static enum exit_status check_spec(const struct spec *spec, const struct check_args *args,
                                   const json_t *archs) {
    for (size_t i = 0; i < spec->notices.count; i++)
        output_warning("%s", spec->notices.items[i]);
    AUTO_FREE char *cache_dir = path_xdg(XDG_CACHE, "builds");
    AUTO_JSON json_t *request = json_pack(
        "{sO sO so sb so}", "problem", spec->problem->document, "paths", spec->local_paths, "archs",
        archs_for(spec->problem, archs), "all", args->all, "cache_dir", json_text(cache_dir));
    json_set_text(request, "cuda_home", args->cuda_home);
    struct findings findings = {spec, args, json_object()};
    struct error err = {0};
    enum exit_status status =
        local_payload_run("check", request, hear, &findings, &err) ? conclude(&findings)
        : err.kind == ERROR_SPEC
            ? report_at(spec, text_starts(err.message, "params.") ? "params" : "require", &err)
            : output_error(&err);
    json_decref(findings.causes);
    json_decref(findings.fatal);
    json_decref(findings.no_compiler);
    return status;
}

static enum exit_status worse(enum exit_status a, enum exit_status b) {
    return a == EXIT_DONE || b == EXIT_USAGE ? b : a;
}

static bool is_checkable(const char *path, struct error *err) {
    if (!text_ends(path, ".py"))
        return true;
    error_set(err, ERROR_SPEC, "%s: a Python program shows its kernels only when it runs", path);
    return error_hint(err, "`tunectl run --dry-run` checks its files and the hosts' Python");
}

static enum exit_status run_check(const struct invocation *call) {
    struct check_args *args = call->args;
    AUTO_JSON json_t *archs = json_array();
    struct error err = {0};
    if (!parse_archs(&args->archs, archs, &err))
        return output_error(&err);
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0; i < call->operands.count; i++) {
        AUTO_SPECS struct spec_list specs = {0};
        args->spec.path = call->operands.items[i];
        args->spec.to_run = true;
        if (!is_checkable(args->spec.path, &err) || !spec_load(&args->spec, &specs, &err))
            status = output_spec_error(args->spec.path, &err);
        for (size_t k = 0; k < specs.count; k++)
            status = worse(status, check_spec(&specs.items[k], args, archs));
    }
    return status;
}

const struct command command_check = {
    .name = "check",
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "validate a spec, count its configs and compile them, with no GPU",
    .details =
        "Compiles the default config and the reference, and holds `args` against the kernel's\n"
        "parameters. It exits with 2 if one of those fails; other configs may.\n"
        "\n"
        "  tunectl check kernels/sgemm.cu\n"
        "  tunectl check kernels/sgemm.cu --arch sm_90,sm_100,sm_120 --all",
    .flags = check_flags,
    .args_bytes = sizeof(struct check_args),
    .run = run_check,
};
