/* The payload's side of `tunectl check`. It reads
 *
 *   {"problem", "paths": where each of its files is, "archs", "all", "cache_dir", "cuda_home"}
 *
 * and prints these events, each with its `arch`:
 *
 *   notice   message
 *   failure  role ("default", "reference" or "config"), shape, config, status, message, hint,
 *            args_mismatch, unknown_arch
 *   progress done, planned
 *   check    configs, exact, compiled, failed, target if the flags give one, and either
 *            toolchain or no_compiler (an error) */
#include "base/clock.h"
#include "base/fs.h"
#include "base/map.h"
#include "compile/pool/pool.h"
#include "host/facts.h"
#include "model/device.h"
#include "model/space/space.h"
#include "roles/roles.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_BUILDS = 1000000, PROGRESS_MS = 5000 };

struct arch_check {
    const char *arch;
    const struct problem *problem;
    struct space **spaces; /* one for each shape */
    size_t space_count;
    struct builder *builder; /* NULL without a compiler */
    json_t *summary;
    struct map verdicts; /* for each config, whether it has failed for some shape */
    size_t failed, waiting, planned, done;
    size_t shape; /* with `next`, how far --all has come */
    struct config next;
    bool has_next, all;
};

static void emit(const struct arch_check *check, const char *name, json_t *event) {
    json_set_text(event, "event", name);
    json_set_text(event, "arch", check ? check->arch : NULL);
    AUTO_BUF struct buf line = {0};
    json_append_line(&line, event);
    json_decref(event);
    if (!fs_write_all(STDOUT_FILENO, line.data, line.length))
        _exit(1);
}

/* Those of the best-known GPU of each architecture. */
static struct device_traits traits_of(const char *arch) {
    static const struct device_traits known[] = {{0, 1, 0},
                                                 {50, 24, 48 << 10},
                                                 {70, 80, 96 << 10},
                                                 {75, 40, 64 << 10},
                                                 {80, 108, 163 << 10},
                                                 {86, 84, 99 << 10},
                                                 {87, 16, 163 << 10},
                                                 {89, 142, 99 << 10},
                                                 {90, 132, 227 << 10},
                                                 {100, 148, 227 << 10},
                                                 {110, 20, 227 << 10},
                                                 {120, 170, 99 << 10},
                                                 {121, 48, 99 << 10}};
    int number = arch ? arch_number(arch) : 0;
    size_t i = ARRAY_LEN(known) - 1;
    while (known[i].arch > number)
        i--;
    return (struct device_traits){number, known[i].sm_count, known[i].max_shared};
}

static void notice(const struct arch_check *check, const json_t *shape, const char *text) {
    AUTO_BUF struct buf message = {0};
    assignments_format(&message, shape);
    buf_printf(&message, "%s%s", message.length ? ": " : "", text);
    emit(check, "notice", json_pack("{so}", "message", json_text(message.data)));
}

static bool open_spaces(struct arch_check *check, struct error *err) {
    size_t i;
    json_t *shape;
    json_array_foreach (check->problem->shapes, i, shape) {
        SCOPED(space) *space = NULL;
        if (!space_new(check->problem, shape, traits_of(check->arch), &space, err))
            return false;
        if (space_why_empty(space)) {
            notice(check, shape, space_why_empty(space));
            continue;
        }
        if (space_refuses_default(space))
            notice(check, shape,
                   "`require` refuses the default, so the first allowed config serves");
        *APPEND(check->spaces, check->space_count) = TAKE(space);
    }
    return true;
}

static size_t count_new_configs(const struct arch_check *check, size_t index) {
    size_t count = 0;
    struct config config;
    const struct space *space = check->spaces[index];
    for (bool ok = space_first(space, &config); ok; ok = space_next(space, &config)) {
        size_t earlier = 0;
        while (earlier < index && !space_contains(check->spaces[earlier], &config))
            earlier++;
        count += earlier == index;
    }
    return count;
}

/* A config counts once, however many shapes allow it. */
static bool count_configs(struct arch_check *check, struct error *err) {
    double builds = 0, configs = 0;
    bool all_exact = true;
    for (size_t i = 0; i < check->space_count; i++) {
        bool exact = false;
        double size = space_size(check->spaces[i], &exact);
        builds += size;
        configs = MAX(configs, size);
        all_exact &= exact;
    }
    if (check->space_count > 1 && builds <= MAX_BUILDS) {
        configs = 0;
        for (size_t i = 0; i < check->space_count; i++)
            configs += (double)count_new_configs(check, i);
    }
    if (check->all && builds > MAX_BUILDS) {
        error_set(err, ERROR_USAGE, "--all would compile %.0f configs, over the limit of %d",
                  builds, MAX_BUILDS);
        return error_hint(err, "narrow it with --param or --shape");
    }
    check->planned = check->all ? (size_t)builds : 0;
    json_object_set_new(check->summary, "configs",
                        configs < 0x1p63 ? json_integer((json_int_t)configs) : json_real(configs));
    json_set_bool(check->summary, "exact",
                  all_exact && (check->space_count < 2 || builds <= MAX_BUILDS));
    return true;
}

static void report_failure(const struct arch_check *check, const struct built *built) {
    const struct build_request *request = &built->request;
    const char *role = request->kind == PLAN_REFERENCE ? "reference"
                       : request->flags & BUILD_ALONE  ? "default"
                                                       : "config";
    json_t *event = json_pack("{ss sO so ss sb sb}", "role", role, "shape", request->point.shape,
                              "config", config_to_json(check->problem, &request->point.config),
                              "status", trial_status_name(built->status), "args_mismatch",
                              built->args_mismatch, "unknown_arch", built->unknown_arch);
    json_set_text(event, "message", built->message);
    json_set_text(event, "hint", built->hint);
    emit(check, "failure", event);
}

/* Without a compiler, the plan's expressions can still be evaluated. */
static void submit(struct arch_check *check, struct build_request request) {
    request.builder = check->builder;
    request.owner = check;
    if (check->builder) {
        check->waiting++;
        check->builder->ops->submit(&request);
        return;
    }
    SCOPED(plan) *plan = NULL;
    struct error err = {0};
    if (!plan_new(&request.point, request.kind, &plan, &err))
        report_failure(check, &(struct built){request, TRIAL_LAUNCH_ERROR, .message = err.message,
                                              .hint = err.hint});
}

static void note_target(struct arch_check *check, const struct point *point) {
    SCOPED(plan) *plan = NULL;
    struct error ignored; /* its build reports that */
    if (!plan_new(point, PLAN_KERNEL, &plan, &ignored) || !plan->units->target.is_given)
        return;
    struct cuda_target target = plan->units->target;
    bool is_one = target.source.number == target.code.number;
    json_set_text(check->summary, "target",
                  is_one ? cuda_code_name(target.code).text
                         : cuda_arch_name(target.source, "compute_").text);
}

static void submit_defaults(struct arch_check *check) {
    enum reference_kind reference = check->problem->verify.kind;
    for (size_t i = 0; i < check->space_count; i++) {
        struct config config;
        if (!space_default(check->spaces[i], &config))
            continue;
        struct build_request request = {.point = space_point(check->spaces[i], &config),
                                        .flags = BUILD_ALONE | BUILD_URGENT};
        note_target(check, &request.point);
        submit(check, request);
        request.kind = PLAN_REFERENCE;
        if (reference != REFERENCE_DEFAULT && reference != REFERENCE_OFF)
            submit(check, request);
    }
}

static void submit_more(struct arch_check *check) {
    size_t room = check->all && check->builder ? check->builder->ops->appetite(check->builder) : 0;
    while (room && check->shape < check->space_count) {
        const struct space *space = check->spaces[check->shape];
        check->has_next = (check->has_next ? space_next : space_first)(space, &check->next);
        if (!check->has_next) {
            check->shape++;
            continue;
        }
        submit(check, (struct build_request){.point = space_point(space, &check->next)});
        room--;
    }
}

static void count_built(const struct built *built) {
    struct arch_check *check = built->request.owner;
    bool is_default = built->request.flags & BUILD_ALONE;
    check->waiting--;
    if (built->status != TRIAL_OK)
        report_failure(check, built);
    if (built->unknown_arch)
        check->shape = check->space_count;
    if (built->request.kind != PLAN_KERNEL || is_default == check->all)
        return;
    const struct config *config = &built->request.point.config;
    size_t had_failed = false;
    map_get(&check->verdicts, config, sizeof *config, &had_failed);
    map_put(&check->verdicts, config, sizeof *config, had_failed || built->status != TRIAL_OK);
    check->failed += !had_failed && built->status != TRIAL_OK;
    check->done++;
}

static bool is_busy(const struct arch_check *check) {
    return check->waiting || (check->all && check->builder && check->shape < check->space_count);
}

static void drive(struct pool *pool, int workers, struct arch_check *checks, size_t count) {
    AUTO_FREE struct pollfd *fds = xcalloc(workers, sizeof *fds);
    double reported_ms = clock_ms();
    for (;;) {
        pool_step(pool);
        for (struct built built; pool_take(pool, &built); built_release(&built))
            count_built(&built);
        bool busy = false, reports = clock_ms() - reported_ms > PROGRESS_MS;
        for (size_t i = 0; i < count; i++) {
            struct arch_check *check = &checks[i];
            submit_more(check);
            busy |= is_busy(check);
            if (reports && check->all && is_busy(check))
                emit(check, "progress",
                     json_pack("{sI sI}", "done", (json_int_t)check->done, "planned",
                               (json_int_t)check->planned));
        }
        if (!busy)
            return;
        reported_ms = reports ? clock_ms() : reported_ms;
        poll(fds, pool_watch(pool, fds), 1000);
    }
}

static char *make_temporary_folder(struct error *err) {
    const char *temp = getenv("TMPDIR");
    AUTO_FREE char *dir = path_join(temp && fs_is_dir(temp) ? temp : "/tmp", "tunectl-XXXXXX");
    if (mkdtemp(dir))
        return TAKE(dir);
    error_format_errno(err, "cannot make a temporary folder");
    return NULL;
}

static bool link_files(const json_t *paths, const char *root, struct error *err) {
    const char *name;
    json_t *local;
    json_object_foreach ((json_t *)paths, name, local) {
        AUTO_FREE char *path = path_join(root, name);
        AUTO_FREE char *parent = path_parent(path);
        AUTO_FREE char *real = realpath(json_string_value(local), NULL);
        if (!fs_make_dirs(parent, 0700, err))
            return false;
        if (!real || symlink(real, path) < 0)
            return error_errno(err, "cannot read '%s'", json_string_value(local));
    }
    return true;
}

/* The files may lie in several places, and the pool reads them from one root. */
static bool open_target(struct pool *pool, struct arch_check *check, const json_t *paths,
                        struct error *err) {
    AUTO_FREE char *root = make_temporary_folder(err);
    if (!root)
        return false;
    bool ok =
        link_files(paths, root, err) && pool_target(pool, check->problem, root, check->arch,
                                                    check->problem->compiler, &check->builder, err);
    fs_remove_tree(root);
    if (ok || err->kind != ERROR_HOST)
        return ok;
    json_t *reason = json_object();
    json_set_error(reason, err);
    json_object_set_new(check->summary, "no_compiler", reason);
    return true;
}

static void summarise(const struct arch_check *check) {
    if (check->builder && check->builder->reason)
        notice(check, NULL, check->builder->reason);
    json_set_shared(check->summary, "toolchain", check->builder ? check->builder->toolchain : NULL);
    json_set_int(check->summary, "compiled", (int64_t)(check->verdicts.count - check->failed));
    json_set_int(check->summary, "failed", (int64_t)check->failed);
    emit(check, "check", json_incref(check->summary));
}

static void arch_check_release(struct arch_check *check) {
    for (size_t i = 0; i < check->space_count; i++)
        space_free(check->spaces[i]);
    free(check->spaces);
    json_decref(check->summary);
    map_release(&check->verdicts);
}

static bool check_all(const json_t *request, const char *cache_dir, struct error *err) {
    SCOPED(problem) *problem = NULL;
    if (!problem_new(json_object_get(request, "problem"), &problem, NULL, err))
        return false;
    struct pool_options options = {(int)facts_count_cores(NULL), cache_dir,
                                   json_get_text(request, "cuda_home", NULL),
                                   .full_priority = true};
    SCOPED(pool) *pool = pool_new(&options);
    const json_t *archs = json_object_get(request, "archs");
    size_t count = json_array_size(archs);
    AUTO_FREE struct arch_check *checks = xcalloc(count, sizeof *checks);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct arch_check *check = &checks[i];
        *check =
            (struct arch_check){json_string_value(json_array_get(archs, i)), problem,
                                .summary = json_object(), .all = json_get_bool(request, "all")};
        ok = open_spaces(check, err) && count_configs(check, err) &&
             open_target(pool, check, json_object_get(request, "paths"), err);
        if (ok)
            submit_defaults(check);
        if (ok && check->builder)
            check->builder->to_come = check->planned;
    }
    if (ok)
        drive(pool, options.workers, checks, count);
    for (size_t i = 0; i < count; i++) {
        if (ok)
            summarise(&checks[i]);
        arch_check_release(&checks[i]);
    }
    return ok;
}

/* Where the home is read-only, as in many containers, the builds are not kept. */
static bool check_with_cache(const json_t *request, struct error *err) {
    const char *cache_dir = json_get_text(request, "cache_dir", "");
    if (fs_make_dirs(cache_dir, 0700, err) && access(cache_dir, W_OK) == 0)
        return check_all(request, cache_dir, err);
    AUTO_FREE char *temporary = make_temporary_folder(err);
    bool ok = temporary && check_all(request, temporary, err);
    if (temporary)
        fs_remove_tree(temporary);
    return ok;
}

int role_check(int argc, char **argv) {
    (void)argc;
    (void)argv;
    AUTO_JSON json_t *request = json_loadf(stdin, 0, NULL);
    struct error err = {0};
    if (check_with_cache(request, &err))
        return 0;
    json_t *event = json_object();
    json_set_error(event, &err);
    emit(NULL, "error", event);
    return 0;
}
