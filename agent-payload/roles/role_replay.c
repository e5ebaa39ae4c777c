/* Reads {path, warm, parallel, options} from stdin, and writes the public `trial` and `best`
 * events, then a `finish` with `end`, `message`, `evaluated`, `optimum_ms` and `simulated_s`. */
#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "roles/roles.h"
#include "search/replay.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct session {
    const struct recording *recording;
    json_t *subject; /* the fields that `trial` and `best` share */
    struct trial best;
};

static void emit(json_t *event) {
    AUTO_BUF struct buf line = {0};
    json_append_line(&line, event);
    json_decref(event);
    fputs(line.data, stdout);
}

/* A file called KERNEL__DEVICE.csv names both. */
static json_t *subject_of(const char *path) {
    AUTO_FREE char *kernel = xstrdup(path_name(path));
    static const char *const endings[] = {".zst", ".csv"};
    for (size_t i = 0; i < ARRAY_LEN(endings); i++)
        if (text_ends(kernel, endings[i]))
            kernel[strlen(kernel) - strlen(endings[i])] = '\0';
    char *gap = strstr(kernel, "__");
    if (gap)
        *gap = '\0';
    return json_pack("{so so s{}}", "device", json_text(gap ? gap + 2 : "recorded"), "kernel",
                     json_text(kernel), "shape");
}

static json_t *event_about(const struct session *session, const char *name,
                           const struct trial *trial) {
    json_t *event = json_pack("{ss}", "event", name);
    json_object_update(event, session->subject);
    json_object_set_new(event, "config",
                        config_to_json(&session->recording->problem, &trial->config));
    json_set_real(event, "time_ms", trial->time_ms);
    return event;
}

static void emit_trial(const struct session *session, const struct trial *trial, double clock_ms) {
    json_t *event = event_about(session, "trial", trial);
    json_set_text(event, "host", "replay");
    json_set_text(event, "status", trial_status_name(trial->status));
    json_set_int(event, "samples", trial->samples);
    json_set_bool(event, "pruned", false);
    json_set_text(event, "message", trial->status == TRIAL_OK ? "" : "recorded as failing");
    json_set_real(event, "at", clock_unix_s());
    json_set_real(event, "simulated_s", round(clock_ms) / 1000);
    emit(event);
}

/* As in a spec without `default`, the config to beat is the first. */
static void emit_best(const struct session *session) {
    json_t *event = event_about(session, "best", &session->best);
    json_set_real(event, "error_ms", 0);
    json_set_real(event, "default_ms", session->recording->rows[0].time_ms);
    json_object_set_new(event, "metrics", json_object());
    json_set_text(event, "verified", "off");
    json_set_bool(event, "cached", false);
    json_set_bool(event, "provisional", false);
    emit(event);
}

static void emit_finish(const struct replay *replay) {
    AUTO_FREE char *spent = xprintf(
        "spent the budget of %s, in simulated time, after %zu of %zu configs",
        text_of_seconds(replay->options.budget_s).text, replay->finished, replay->recording->count);
    json_t *event = json_pack("{ss}", "event", "finish");
    json_set_text(event, "end",
                  search_end_names[replay->out_of_time ? END_BUDGET : search_end(replay->search)]);
    json_set_text(event, "message", replay->out_of_time ? spent : search_end_text(replay->search));
    json_set_int(event, "evaluated", replay->finished);
    json_set_real(event, "optimum_ms", replay->recording->best_ms);
    json_set_real(event, "simulated_s", round(replay->clock_ms) / 1000);
    emit(event);
}

static bool shares_a_param(const struct problem *a, const struct problem *b) {
    for (size_t i = 0; i < a->param_count; i++)
        for (size_t k = 0; k < b->param_count; k++)
            if (text_equal(a->params[i].name, b->params[k].name))
                return true;
    return false;
}

/* Standard input is the request here, and not the user's. */
static bool read_named(const char *path, struct recording **out, struct error *err) {
    if (!text_equal(path, "/dev/stdin") && !text_equal(path, "-"))
        return recording_read(path, out, err);
    error_set(err, ERROR_USAGE, "a recording cannot come from standard input");
    return error_hint(err, "give a file, or <(COMMAND) where the shell has it");
}

static bool warm_up(struct replay *replay, const json_t *paths, struct error *err) {
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        SCOPED(recording) *other = NULL;
        if (!read_named(path, &other, err))
            return false;
        if (!shares_a_param(&other->problem, &replay->recording->problem))
            emit(json_pack("{ss so}", "event", "unrelated", "path", json_text(path)));
        for (size_t row = 0; row < other->count; row++) {
            AUTO_JSON json_t *hint = recording_hint(other, row, i);
            search_hint(replay->search, hint);
        }
    }
    return true;
}

static bool run(const json_t *request, struct error *err) {
    const char *path = json_get_text(request, "path", "");
    const json_t *given = json_object_get(request, "options");
    struct search_options options = {
        .strategy = json_get_text(given, "strategy", "auto"),
        .seed = json_get_int(given, "seed", 0),
        .trials = json_get_int(given, "trials", 0),
        .budget_s = json_get_real(given, "budget_s", 0),
        .parallel = json_get_int(request, "parallel", 1),
    };
    SCOPED(recording) *recording = NULL;
    if (!read_named(path, &recording, err))
        return false;
    SCOPED(replay) *replay = replay_new(recording, &options);
    if (!warm_up(replay, json_object_get(request, "warm"), err))
        return false;

    AUTO_JSON json_t *subject = subject_of(path);
    struct session session = {recording, subject, {.time_ms = INFINITY}};
    emit(json_pack("{ss}", "event", "start"));
    for (struct trial trial; replay_next(replay, &trial);) {
        search_tell(replay->search, &trial);
        emit_trial(&session, &trial, replay->clock_ms);
        if (trial.time_ms < session.best.time_ms)
            session.best = trial;
    }
    if (isfinite(session.best.time_ms))
        emit_best(&session);
    emit_finish(replay);
    return true;
}

int role_replay(int argc, char **argv) {
    (void)argc, (void)argv;
    AUTO_JSON json_t *request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
    struct error err = {0};
    if (run(request, &err))
        return 0;
    json_t *event = json_pack("{ss}", "event", "error");
    json_set_error(event, &err);
    emit(event);
    return 1;
}
