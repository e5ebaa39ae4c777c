#include "base/text.h"
#include "cli/flags/flag_groups.h"
#include "cli/print/output.h"
#include "model/cuda_target.h"
#include "model/problem/unfilled.h"
#include "offline/spec_check.h"
#include "spec/file_kind.h"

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
     .help = "compile for these architectures (default: the spec's, or " CHECK_DEFAULT_ARCH ")"},
    {"all", 0, FLAG_SWITCH, FIELD(all), .help = "compile every config, not only the default"},
    {"cuda-home", 0, FLAG_TEXT, FIELD(cuda_home), .meta = "DIR", .setting = true,
     .help = "use the CUDA toolkit in this folder"},
    {.group = spec_flags, FIELD(spec)},
    {0},
};

/* Takes "sm_90", "sm90", "90" and "sm_90a". */
static bool add_arch(struct strings *archs, const char *typed, struct error *err) {
    const char *digits = typed + (text_starts(typed, "sm_") ? 3 : text_starts(typed, "sm") ? 2 : 0);
    struct cuda_arch arch = cuda_arch_parse(digits, "");
    if (!arch.number || *digits == '0') {
        error_set(err, ERROR_USAGE, "--arch: '%s' is not a CUDA architecture", typed);
        return error_hint(err, "write them as in --arch sm_90,sm_100");
    }
    strings_add_once(archs, cuda_code_name(arch).text);
    return true;
}

static bool parse_archs(const struct strings *typed, struct strings *archs, struct error *err) {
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

static void print_causes(const struct check_failure *causes, size_t count, const char *arch) {
    size_t seen = 0;
    for (size_t i = 0; i < count; i++) {
        if (!text_equal(causes[i].arch, arch) ||
            (seen++ >= MAX_CAUSES_SHOWN && !output_mode.verbose))
            continue;
        AUTO_FREE char *subject = check_failure_subject(&causes[i]);
        long long others = causes[i].count - 1;
        AUTO_FREE char *more = others ? xprintf(" and %lld more", others) : xstrdup("");
        output_warning("%s%s failed for %s:\n%s", subject, more, arch, causes[i].message);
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

static void print_summary(const struct check_request *request, const json_t *summary,
                          const struct check_failure *causes, size_t count) {
    const char *arch = json_get_text(summary, "arch", ""), *kernel = request->spec->problem->name;
    double configs = json_get_real(summary, "configs", 0);
    print_causes(causes, count, arch);
    AUTO_BUF struct buf line = {0};
    describe_builds(&line, summary, request->all);
    output_summary("%s for %s: %s%.0f config%s; %s", kernel, arch,
                   json_get_bool(summary, "exact") ? "" : "about ", configs,
                   configs == 1 ? "" : "s", line.data);
    json_t *event = json_pack("{ss so so}", "event", "check", "kernel", json_text(kernel), "file",
                              json_text(request->spec->path));
    json_object_update(event, (json_t *)summary);
    json_object_del(event, "no_compiler");
    output_event(event);
}

static void print_unfilled(const struct problem *problem) {
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < json_array_size(problem->shapes); i++) {
        AUTO_JSON json_t *here =
            unfilled_inputs(&(struct point){problem, json_array_get(problem->shapes, i)});
        for (size_t k = 0; k < json_array_size(here); k++)
            strings_add_once(&names, json_string_value(json_array_get(here, k)));
    }
    AUTO_JSON json_t *all = strings_to_json(&names);
    AUTO_FREE char *notice = unfilled_notice(problem->name, all);
    if (notice)
        output_progress("%s", notice);
}

static enum exit_status check_spec(const struct spec *spec, const struct check_args *args,
                                   const struct strings *archs) {
    struct check_request request = {spec, *archs, args->all, args->cuda_home, print_summary};
    struct error err = {0};
    bool compiled = false;
    output_warnings(&spec->notices);
    if (!spec_check(&request, &output_listener, &compiled, &err))
        return err.kind == ERROR_SPEC ? output_spec_error(spec->path, &err) : output_error(&err);
    print_unfilled(spec->problem);
    return !compiled && (args->all || archs->count) ? EXIT_PARTIAL : EXIT_DONE;
}

static enum exit_status worse(enum exit_status a, enum exit_status b) {
    return a == EXIT_DONE || b == EXIT_USAGE ? b : a;
}

static bool is_checkable(const char *path, struct error *err) {
    if (kind_of_file(path)->has_spec)
        return true;
    error_set(err, ERROR_SPEC, "%s: a Python program shows its kernels only when it runs", path);
    return error_hint(err, "`tunectl run --dry-run` checks its files and the hosts' Python");
}

static enum exit_status run_check(const struct invocation *call) {
    struct check_args *args = call->args;
    AUTO_STRINGS struct strings archs = {0};
    struct error err = {0};
    if (!parse_archs(&args->archs, &archs, &err))
        return output_error(&err);
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0; i < call->operands.count; i++) {
        AUTO_SPECS struct spec_list specs = {0};
        args->spec.path = call->operands.items[i];
        args->spec.to_run = true;
        if (!is_checkable(args->spec.path, &err) || !spec_load(&args->spec, &specs, &err))
            status = output_spec_error(args->spec.path, &err);
        for (size_t k = 0; k < specs.count; k++)
            status = worse(status, check_spec(&specs.items[k], args, &archs));
    }
    return status;
}

const struct command command_check = {
    .name = "check",
    .operands = "FILE...",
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
