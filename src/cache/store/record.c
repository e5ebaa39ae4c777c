#include "cache/store/record.h"

#include "base/clock.h"
#include "base/text.h"
#include "cache/store/layout.h"
#include "protocol/trial.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_MESSAGE_BYTES = 16 << 10, MAX_FINALISTS = 1024 };
static const char *const setting_keys[] = {"format", "problem",   "kernel",
                                           "device", "toolchain", "shape"};
static const char event_start[] = ",\"event\":";

json_t *record_setting(const char *hash, const char *kernel, const json_t *device,
                       const json_t *toolchain, const json_t *shape) {
    json_t *setting = json_pack("{si ss}", "format", CACHE_FORMAT, "problem", hash);
    json_set_text(setting, "kernel", kernel);
    json_set_shared(setting, "device", device);
    json_set_shared(setting, "toolchain", toolchain);
    json_set_shared(setting, "shape", shape);
    return setting;
}

bool setting_belongs(const json_t *setting, const char *folder) {
    struct name problem = folder_part(folder, PART_PROBLEM);
    const json_t *device = json_object_get(setting, "device");
    const json_t *toolchain = json_object_get(setting, "toolchain");
    return json_get_int(setting, "format", 0) == CACHE_FORMAT &&
           text_equal(json_get_text(setting, "problem", ""), problem_name_hash(problem.text)) &&
           json_is_object(device) && json_is_object(toolchain) &&
           text_equal(name_of_device(device).text, folder_part(folder, PART_DEVICE).text) &&
           text_equal(name_of_toolchain(toolchain).text,
                      folder_part(folder, PART_TOOLCHAIN).text) &&
           assignments_are_valid(json_object_get(setting, "shape"));
}

char *record_id(const char *stream, int64_t seq) {
    return xprintf("%s:%" PRId64, stream, seq);
}

static bool config_is_sound(const json_t *holder) {
    const json_t *config = json_object_get(holder, "config");
    return assignments_are_valid(config) && json_object_size(config) <= MAX_PARAMS;
}

static bool finalists_are_sound(const json_t *finalists) {
    size_t count = json_array_size(finalists);
    for (size_t i = 0; i < count && count <= MAX_FINALISTS; i++) {
        const json_t *finalist = json_array_get(finalists, i);
        if (!config_is_sound(finalist) || json_get_real(finalist, "time_ms", 0) <= 0)
            return false;
    }
    return count && count <= MAX_FINALISTS;
}

static bool is_result(const json_t *event) {
    return text_equal(json_get_text(event, "event", ""), "result");
}

bool record_is_sound(const json_t *event) {
    size_t stream_bytes = strlen(json_get_text(event, "stream", ""));
    if (!stream_bytes || stream_bytes > MAX_STREAM_BYTES || json_get_int(event, "seq", 0) < 1)
        return false;
    if (is_result(event))
        return finalists_are_sound(json_object_get(event, "finalists"));
    bool ok = trial_status_named(json_get_text(event, "status", "")) == TRIAL_OK;
    return text_equal(json_get_text(event, "event", ""), "trial") && config_is_sound(event) &&
           (!ok || json_get_real(event, "time_ms", 0) > 0);
}

bool record_is_unknown(const json_t *event) {
    return !is_result(event) && !text_equal(json_get_text(event, "event", "trial"), "trial");
}

static bool fits(const struct problem *problem, const json_t *event) {
    struct trial trial;
    if (!is_result(event))
        return trial_from_json(problem, event, &trial);
    const json_t *finalists = json_object_get(event, "finalists");
    for (size_t i = 0; i < json_array_size(finalists); i++)
        if (!config_from_json(problem, json_object_get(json_array_get(finalists, i), "config"),
                              &trial.config))
            return false;
    return true;
}

/* The winner's metrics are stored for those who read the cache without the spec. */
static void add_metrics(const struct problem *problem, const json_t *setting, json_t *result) {
    const json_t *winner = json_array_get(json_object_get(result, "finalists"), 0);
    struct point point = {.problem = problem,
                          .shape = json_object_get(setting, "shape"),
                          .device = device_of(json_object_get(setting, "device")).traits};
    if (config_from_json(problem, json_object_get(winner, "config"), &point.config))
        json_object_set_new(result, "metrics",
                            problem_metrics(&point, json_get_real(winner, "time_ms", 0)));
}

static void bound_fields(json_t *record) {
    const char *message = json_get_text(record, "message", "");
    if (strlen(message) > MAX_MESSAGE_BYTES) {
        AUTO_FREE char *cut = xprintf("%.*s [...]", MAX_MESSAGE_BYTES, message);
        json_set_text(record, "message", cut);
    }
    /* A host whose clock is ahead would otherwise have the last word on a config for ever. */
    double at = json_get_real(record, "at", 0);
    if (at <= 0 || clock_is_future(at))
        json_set_real(record, "at", clock_unix_s());
    if (json_get_real(record, "not_before", 0) <= json_get_real(record, "at", 0))
        json_object_del(record, "not_before");
}

bool record_compose(const struct problem *problem, const json_t *setting, const json_t *event,
                    struct buf *into, struct error *err) {
    if (!record_is_sound(event) || !fits(problem, event))
        return error_set(err, ERROR_HOST, "sent a record that does not fit the kernel '%s'",
                         problem->name);
    AUTO_JSON json_t *record = json_copy((json_t *)setting);
    json_set_shared(record, "event", json_object_get(event, "event"));
    json_object_update_missing(record, (json_t *)event);
    json_object_del(record, "tuning"); /* means nothing outside its order */
    bound_fields(record);
    if (is_result(record)) {
        add_metrics(problem, setting, record);
        json_set_bool(record, "narrowed", problem->narrowed);
    }
    size_t start = into->length;
    json_append_line(into, record);
    if (into->length - start <= MAX_RECORD_BYTES)
        return true;
    buf_truncate(into, start);
    return error_set(err, ERROR_HOST, "sent a record larger than the limit of %s",
                     text_of_bytes(MAX_RECORD_BYTES).text);
}

static void replace_setting(struct record_reader *reader, json_t *setting) {
    json_decref(reader->setting);
    reader->setting = setting;
    reader->new_setting = true;
}

/* Whether the line starts with just a setting, which then becomes the reader's. */
static bool learn_prefix(struct record_reader *reader, const char *line, size_t length) {
    const char *end = memmem(line, length, event_start, strlen(event_start));
    if (!end)
        return false;
    AUTO_FREE char *text = xprintf("%.*s}", (int)(end - line), line);
    AUTO_JSON json_t *setting = json_loads(text, 0, NULL);
    for (size_t i = 0; i < ARRAY_LEN(setting_keys); i++)
        if (!json_object_get(setting, setting_keys[i]))
            return false;
    if (json_object_size(setting) != ARRAY_LEN(setting_keys))
        return false;
    replace_setting(reader, TAKE(setting));
    buf_append(&reader->prefix, line, end - line + 1);
    return true;
}

static bool split_slowly(struct record_reader *reader, const char *line, size_t length) {
    AUTO_JSON json_t *record = json_loadb(line, length, 0, NULL);
    if (!json_is_object(record))
        return false;
    replace_setting(reader, json_object());
    for (size_t i = 0; i < ARRAY_LEN(setting_keys); i++) {
        json_set_shared(reader->setting, setting_keys[i], json_object_get(record, setting_keys[i]));
        json_object_del(record, setting_keys[i]);
    }
    json_append_line(&reader->event, record);
    buf_truncate(&reader->event, reader->event.length - 1);
    return true;
}

bool record_reader_split(struct record_reader *reader, const char *line, size_t length) {
    struct buf *prefix = &reader->prefix;
    reader->new_setting = false;
    buf_truncate(&reader->event, 0);
    if (!prefix->length || prefix->length > length ||
        memcmp(line, prefix->data, prefix->length) != 0) {
        buf_truncate(prefix, 0);
        if (!learn_prefix(reader, line, length))
            return split_slowly(reader, line, length);
    }
    buf_putc(&reader->event, '{');
    buf_append(&reader->event, line + prefix->length, length - prefix->length);
    return true;
}

json_t *record_reader_event(const struct record_reader *reader) {
    return json_loadb(buf_text(&reader->event), reader->event.length, 0, NULL);
}

void record_reader_release(struct record_reader *reader) {
    json_decref(TAKE(reader->setting));
    buf_release(&reader->event);
    buf_release(&reader->prefix);
}
