/* compute-sanitizer's race check. It can only watch a process from its start, so it runs another
 * payload, which launches the config once.
 *
 * That process takes a second to start and to end, and neither should be waited for. So it starts
 * during the sweep, and takes the device between two trials. After the config it runs a kernel that
 * races on purpose. If that is the first race reported, the config has none, and the tool works. */
#include "executor/native/native_parts.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/json_fields.h"
#include "base/map.h"
#include "base/process/child.h"
#include "base/process/process.h"
#include "base/process/spawn.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIMIT_MS 3e3
enum { MOST_REPORT_BYTES = 1 << 20, RACE_LINES = 3 };

struct watched_launch {
    json_t *problem, *request;
    const char *root;
    int64_t arch, sm_count, max_shared;
};

#define T struct watched_launch
static const struct json_field fields[] = {JSON_FIELD(T, problem),
                                           JSON_FIELD(T, request),
                                           JSON_FIELD(T, root),
                                           JSON_FIELD(T, arch),
                                           JSON_FIELD(T, sm_count),
                                           JSON_FIELD(T, max_shared),
                                           {0}};
#undef T

static struct {
    pid_t pid; /* 0 while there is none */
    struct channel channel;
    int report_fd;
    bool is_missing, has_device, is_asked;
    double asked_ms;
    const char *code;
    struct map outcomes; /* by code that showed no race: whether the tool came to its end */
} tool;

static char *find_sanitizer(const struct bench *bench) {
    const char *homes[] = {bench->cuda_home, getenv("CUDA_HOME"), "/usr/local/cuda"};
    for (size_t i = 0; i < ARRAY_LEN(homes); i++) {
        AUTO_FREE char *home = homes[i] ? path_expand_home(homes[i]) : NULL;
        AUTO_FREE char *path = home ? path_join(home, "bin/compute-sanitizer") : NULL;
        if (path && access(path, X_OK) == 0)
            return TAKE(path);
    }
    return process_find("compute-sanitizer");
}

static bool uses_shared_memory(const struct loaded_config *loaded) {
    for (size_t i = 0; i < loaded->plan->step_count; i++)
        if (loaded->plan->steps[i].shared_bytes || loaded->entrant->binary->steps[i].static_shared)
            return true;
    return false;
}

static void end_tool(const struct bench *bench) {
    kill(-tool.pid, SIGKILL);
    spawn_wait(tool.pid);
    bench->platform->expect_processes(-tool.has_device);
    tool.pid = 0;
    tool.has_device = false;
    channel_close(&tool.channel);
    fd_close(&tool.report_fd);
}

/* True once the process has said its next word; it ends the process if none will come. */
static bool hear_tool(const struct bench *bench, int within_ms) {
    bool has_ended = false;
    poll(&(struct pollfd){tool.channel.fd, POLLIN, 0}, 1, within_ms);
    AUTO_JSON json_t *word = channel_receive(&tool.channel, &has_ended);
    if (!word && (has_ended || within_ms)) {
        end_tool(bench);
        tool.is_missing = true;
    }
    return word;
}

/* Nothing is timed meanwhile, since making a context disturbs the device. */
static void give_device(const struct bench *bench, int within_ms) {
    if (!tool.pid || tool.has_device || !hear_tool(bench, within_ms))
        return;
    tool.has_device = true;
    bench->platform->expect_processes(1);
    channel_send(&tool.channel, json_pack("{ss}", "device_id", bench->device_id));
    hear_tool(bench, (int)LIMIT_MS);
}

void racecheck_prepare(const struct bench *bench, const struct loaded_config *loaded) {
    const struct verify_rules *rules = &bench->point.problem->verify;
    give_device(bench, 0);
    if (tool.pid || tool.is_missing || !uses_shared_memory(loaded) ||
        rules->kind == REFERENCE_OFF || rules->waived & AUDIT_BIT(AUDIT_RACECHECK) ||
        map_get_text(&tool.outcomes, loaded->entrant->binary->code, &(size_t){0}))
        return;
    AUTO_FREE char *sanitizer = find_sanitizer(bench);
    AUTO_FREE char *payload = xprintf("/proc/%d/exe", getpid());
    int ends[2] = {-1, -1};
    tool.report_fd = spawn_memory_file("report", "", 0);
    tool.is_missing = !sanitizer || tool.report_fd < 0 ||
                      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0;
    struct spawn spawn = {(const char *const[]){sanitizer, "--tool=racecheck",
                                                "--racecheck-report=hazard", "--print-level=error",
                                                "--print-limit=1", "--show-backtrace=no", payload,
                                                "launch", NULL},
                          .input = ends[1], .output = tool.report_fd, .errors = SPAWN_AS_OUTPUT,
                          .group = SPAWN_OWN_GROUP};
    struct error ignored; /* results then lack this check */
    tool.is_missing = tool.is_missing || !spawn_program(&spawn, &ignored);
    tool.pid = spawn.pid;
    tool.channel = (struct channel){ends[0]};
    fd_close(&ends[1]);
}

bool racecheck_start(struct bench *bench, struct contender *contender) {
    const struct entrant *entrant = contender->entrant;
    tool.code = entrant->binary->code;
    tool.is_asked = false;
    if (map_get_text(&tool.outcomes, tool.code, &(size_t){0}))
        return true;
    if (!uses_shared_memory(contender->loaded))
        return false;
    give_device(bench, (int)LIMIT_MS);
    if (!tool.pid)
        return false;
    AUTO_JSON json_t *shape = smaller_shape(bench, entrant);
    struct request request = {OP_TRIAL, .shape = shape, .entrants = {*entrant}, 1};
    AUTO_JSON json_t *document = request_to_json(&request);
    struct device_traits device = bench->point.device;
    struct watched_launch launch = {bench->point.problem->document,
                                    document,
                                    bench->root,
                                    device.arch,
                                    device.sm_count,
                                    device.max_shared};
    channel_send(&tool.channel, json_fields_write(fields, &launch, json_object()));
    tool.asked_ms = clock_ms();
    return tool.is_asked = true;
}

static bool has_ended(void) {
    siginfo_t info = {0};
    return waitid(P_PID, tool.pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

/* The tool's words for the first race, on one line; or NULL. */
static char *find_race(const char *report) {
    const char *start = strstr(report, "Error: Potential");
    if (!start)
        return NULL;
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, start + strlen("Error: "), "\n");
    if (lines.count <= RACE_LINES) /* the rest is on its way */
        return NULL;
    struct buf words = {0};
    for (size_t i = 0; i < RACE_LINES; i++)
        buf_printf(&words, "%s%.200s", i ? " " : "", lines.items[i] + strspn(lines.items[i], "= "));
    return buf_take(&words);
}

enum trial_status racecheck_end(struct bench *bench, bool *has_run, struct error *err) {
    size_t is_complete = 0;
    if (!tool.is_asked) {
        if (has_run)
            *has_run = map_get_text(&tool.outcomes, tool.code, &is_complete) && is_complete;
        return TRIAL_OK;
    }
    AUTO_FREE char *report = xcalloc(MOST_REPORT_BYTES + 1, 1), *race = NULL;
    bench_lift_deadline(bench);
    for (bool is_last = !has_run; !is_last && !race;) {
        clock_sleep_ms(2);
        is_last = has_ended() || clock_ms() - tool.asked_ms > LIMIT_MS;
        (void)!pread(tool.report_fd, report, MOST_REPORT_BYTES, 0);
        race = find_race(report);
    }
    end_tool(bench);
    if (!has_run)
        return TRIAL_OK;
    is_complete = race && strstr(race, RACE_ON_PURPOSE);
    *has_run = is_complete;
    if (race && !is_complete) {
        error_format(err, ERROR_KERNEL, "compute-sanitizer finds a race in shared memory: %s",
                     race);
        return TRIAL_WRONG_RESULT;
    }
    map_put_text(&tool.outcomes, tool.code, is_complete);
    return TRIAL_OK;
}

/* Under the tool a kernel is a thousand times slower, and a missing barrier shows in any block. */
static void clip_grids(struct plan *plan) {
    for (struct plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        for (size_t i = 0; i < 3; i++)
            step->grid[i] = MAX(step->cluster[i], 1U);
}

static void *end_at_limit(void *unused) {
    (void)unused;
    clock_sleep_ms(LIMIT_MS);
    raise(SIGKILL);
    return NULL;
}

static bool launch_config(struct bench *bench, const json_t *document, struct error *err) {
    struct watched_launch watched = {0};
    struct problem *problem = NULL;
    struct loaded_config loaded = {0};
    json_fields_read(fields, document, &watched);
    struct request request = request_from_json(watched.request);
    native.workspace = (struct workspace){&cuda_platform, watched.root, .is_brief = true};
    if (!problem_new(watched.problem, &problem, NULL, err))
        return false;
    bench->point = (struct point){
        problem, request.shape, {(int)watched.arch, (int)watched.sm_count, watched.max_shared}};
    if (!native_load(bench, request.entrants, &loaded, err) ||
        !workspace_fit(&native.workspace, loaded.plan, err) ||
        !workspace_reset(&native.workspace, loaded.plan, false, err))
        return false;
    clip_grids(loaded.plan);
    return cuda_platform.run(
        loaded.bound, &(struct launch){loaded.plan, native.workspace.buffers, .first = true}, err);
}

/* Says that it is ready, and gives the runner's next word, or NULL. */
static json_t *report_ready(struct channel *runner) {
    return channel_send(runner, json_object()) ? channel_wait(runner) : NULL;
}

int racecheck_launch(void) {
    struct error err;
    struct channel runner = {STDIN_FILENO};
    struct bench bench = {&(struct bench_watch){0}, &cuda_platform};
    json_t *device = cuda_platform.load(&bench.mode, &err) ? report_ready(&runner) : NULL;
    bool is_open = device && cuda_platform.open(json_get_text(device, "device_id", ""), &err) &&
                   cuda_platform.race_on_purpose(false, &err);
    json_t *document = is_open ? report_ready(&runner) : NULL;
    /* It must not outlive a runner that is killed. */
    pthread_create(&(pthread_t){0}, NULL, end_at_limit, NULL);
    return !(document && launch_config(&bench, document, &err) &&
             cuda_platform.race_on_purpose(true, &err));
}
