#include "jobdir/slurm.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/process/process.h"
#include "base/process/spawn.h"
#include "jobdir/folder.h"
#include "protocol/window.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* The relay sends no heartbeat meanwhile, so both stay below the link's timeout. */
#define SUBMIT_TIMEOUT_S 25.0
#define QUERY_TIMEOUT_S 10.0
#define MIN_QUERY_GAP_S 1.0
#define MAX_QUERY_GAP_S 30.0

enum {
    BASE_NICE = 100, /* only an operator may go below 0, so a priority needs room above that */
    MAX_NICE = 1000000,
    MIN_USEFUL_MINUTES = 5,
    WEEK_MINUTES = 7 * 24 * 60,
};

void slurm_add_resources(const struct limits *limits, struct strings *argv) {
    const char *const passed[][2] = {
        {"partition", limits->slurm_partition},   {"gres", limits->slurm_gres},
        {"account", limits->slurm_account},       {"qos", limits->slurm_qos},
        {"constraint", limits->slurm_constraint},
    };
    strings_split(argv, "--nodes=1 --ntasks=1", " ");
    for (size_t i = 0; i < ARRAY_LEN(passed); i++)
        if (passed[i][1] && *passed[i][1])
            strings_adopt(argv, xprintf("--%s=%s", passed[i][0], passed[i][1]));
    if (limits->cpus)
        strings_adopt(argv, xprintf("--cpus-per-task=%lld", (long long)limits->cpus));
    strings_add_json(argv, limits->slurm_args);
}

static void add_time(struct strings *argv, const char *option, time_t when) {
    struct tm local;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", localtime_r(&when, &local));
    strings_adopt(argv, xprintf("--%s=%s", option, text));
}

/* Whole minutes, rounded up; 0 if they never close. */
static int64_t minutes_open(const struct window *windows, size_t count, time_t opening) {
    for (int64_t minutes = 1; minutes <= WEEK_MINUTES; minutes++)
        if (!windows_are_open(windows, count, opening + minutes * 60))
            return minutes;
    return 0;
}

/* The options of sbatch that say when, and for how long. */
static bool add_schedule(const struct slurm_batch *batch, time_t now, struct strings *argv,
                         struct error *err) {
    struct window windows[2];
    if (!window_parse(batch->limits->window, &windows[0], err) ||
        !window_parse(batch->options.window, &windows[1], err))
        return false;
    time_t opening = windows_next_opening(windows, ARRAY_LEN(windows), now);
    if (opening < 0) {
        error_set(err, ERROR_HOST, "--window and tunectl_window are never open at once");
        return error_hint(err, "give hours within the host's");
    }
    int64_t open = minutes_open(windows, ARRAY_LEN(windows), opening);
    int64_t minutes = batch->minutes ? batch->minutes : batch->limits->slurm_time;
    if (open && (!minutes || open < minutes))
        minutes = open;
    if (minutes)
        strings_adopt(argv, xprintf("--time=%lld", (long long)minutes));
    if (opening > now)
        add_time(argv, "begin", opening);
    /* A job that starts late gets what is left of the window. */
    if (open > MIN_USEFUL_MINUTES) {
        add_time(argv, "deadline", opening + open * 60);
        strings_adopt(argv,
                      xprintf("--time-min=%lld", (long long)MIN(minutes, MIN_USEFUL_MINUTES)));
    }
    double nice = BASE_NICE - (double)batch->options.priority;
    strings_adopt(argv, xprintf("--nice=%.0f", fmin(fmax(nice, 0), MAX_NICE)));
    return true;
}

static json_t *read_note(const char *dir) {
    AUTO_FREE char *path = path_join(dir, FOLDER_SLURM);
    return json_load_file(path, 0, NULL);
}

static char *script_for(const struct slurm_batch *batch) {
    struct buf script = {0};
    buf_puts(&script, "#!/bin/sh\numask 077\nexec ${TUNECTL_LOADER:-} ");
    text_quote_shell(&script, batch->payload);
    buf_printf(&script, " %s ", batch->role);
    text_quote_shell(&script, batch->dir);
    buf_putc(&script, '\n');
    return buf_take(&script);
}

static void cancel_by_id(const char *id) {
    AUTO_PROCESS struct process scancel = {.argv = (const char *[]){"scancel", "--quiet", id, NULL},
                                           .timeout_s = QUERY_TIMEOUT_S};
    struct error err;
    if (!process_run(&scancel, &err))
        fprintf(stderr, "%s\n", err.message);
}

/* A site's wrapper may print before the id, and a federation adds ";CLUSTER" after it. */
static char *id_in(struct buf *answer) {
    const char *text = answer->length ? text_trim(answer->data) : "", *line = strrchr(text, '\n');
    line = line ? line + 1 : text;
    return xstrndup(line, strspn(line, "0123456789"));
}

bool slurm_submit(const struct slurm_batch *batch, struct error *err) {
    AUTO_JSON json_t *note = read_note(batch->dir);
    if (note)
        return true;
    AUTO_STRINGS struct strings argv = strings_of_parts(
        "sbatch --parsable --export=ALL --open-mode=append --output=" FOLDER_LOG, " ");
    strings_adopt(&argv, xprintf("--job-name=tunectl-%.24s", path_name(batch->dir)));
    strings_adopt(&argv, xprintf("--chdir=%s", batch->dir));
    if (!add_schedule(batch, time(NULL), &argv, err))
        return false;
    slurm_add_resources(batch->limits, &argv);
    AUTO_FREE char *script = script_for(batch);
    AUTO_PROCESS struct process sbatch = {
        .argv = (const char *const *)argv.items, .input = script, .timeout_s = SUBMIT_TIMEOUT_S};
    if (!process_run(&sbatch, err))
        return error_hint(err, "Slurm's commands must work here; tunectl_env can set PATH");
    AUTO_FREE char *id = id_in(&sbatch.out);
    if (sbatch.status != 0 || !*id) {
        error_set(err, ERROR_HOST, "Slurm refused the job: %s",
                  sbatch.errors.length ? text_trim(sbatch.errors.data) : "sbatch gave no reason");
        return error_hint(err, "check the host's tunectl_slurm_* variables against `sinfo`");
    }
    note = json_pack("{ss sf sf}", "id", id, "submitted", clock_unix_s(), "asked", clock_unix_s());
    if (folder_write(batch->dir, FOLDER_SLURM, note, err))
        return true;
    cancel_by_id(id);
    return false;
}

/* No pipe reaches a compute node, so a shell that outlives the relay watches it here. */
bool slurm_tie(const char *dir, int tie_fd, struct error *err) {
    AUTO_JSON json_t *note = read_note(dir);
    const char *argv[] = {"/bin/sh", "-c", "exec >/dev/null 2>&1; read -r _; exec scancel \"$0\"",
                          json_get_text(note, "id", ""), NULL};
    return spawn_program(&(struct spawn){.argv = argv, .input = tie_fd, .group = SPAWN_DETACHED},
                         err);
}

static void ask_queue(json_t *note) {
    const char *argv[] = {
        "squeue", "--noheader", "--format=%r", "--jobs", json_get_text(note, "id", ""), NULL};
    AUTO_PROCESS struct process squeue = {.argv = argv, .timeout_s = QUERY_TIMEOUT_S};
    struct error ignored;
    bool ran = process_run(&squeue, &ignored);
    json_set_real(note, "asked", clock_unix_s());
    if (ran && squeue.status == 0 && squeue.out.length)
        json_set_text(note, "reason", text_trim(squeue.out.data));
    else if (ran && (squeue.status == 0 || strstr(buf_text(&squeue.errors), "Invalid job id")))
        json_set_bool(note, "gone", true);
}

bool slurm_look(const char *dir, struct slurm_place *out) {
    AUTO_JSON json_t *note = read_note(dir);
    if (!note)
        return false;
    double now_s = clock_unix_s(), age_s = now_s - json_get_real(note, "submitted", 0);
    double gap_s = fmin(fmax(age_s / 10, MIN_QUERY_GAP_S), MAX_QUERY_GAP_S);
    struct error err;
    if (!json_get_bool(note, "gone") && fabs(now_s - json_get_real(note, "asked", 0)) >= gap_s) {
        ask_queue(note);
        /* Writing also makes NFS look again at what the job has put into the folder. */
        if (!folder_write(dir, FOLDER_SLURM, note, &err))
            clock_sleep_ms(MIN_QUERY_GAP_S * 1e3);
    }
    *out = (struct slurm_place){.gone = json_get_bool(note, "gone"), .age_s = age_s};
    const char *reason = json_get_text(note, "reason", "None");
    snprintf(out->words, sizeof out->words,
             text_equal(reason, "None") ? "Slurm job %s" : "Slurm job %s (%s)",
             json_get_text(note, "id", ""), reason);
    return true;
}

void slurm_cancel(const char *dir) {
    AUTO_JSON json_t *note = read_note(dir);
    if (!note || json_get_bool(note, "gone"))
        return;
    cancel_by_id(json_get_text(note, "id", ""));
    json_set_real(note, "asked", 0);
    struct error err;
    if (!folder_write(dir, FOLDER_SLURM, note, &err))
        fprintf(stderr, "%s\n", err.message);
}
