#include "export/report/search_data.h"

#include "base/map.h"
#include "base/text.h"
#include "export/selection.h"
#include "protocol/trial.h"

#include <math.h>
#include <string.h>

/* Once a search's distinct messages have taken their room, the rest are cut to a line's length. */
enum { MESSAGE_BYTES = 4000, SHORT_MESSAGE_BYTES = 200, MESSAGES_ROOM_BYTES = 1 << 20 };

/* Texts that repeat, and for each trial the index of its own. */
struct column {
    char *name;
    json_t *texts, *indexes;
    struct map places;
};

struct gathering {
    json_t *data;
    struct column *params, messages, statuses;
    size_t param_count, trial_count, message_bytes;
    struct map param_places;
    double began;
};

static struct column column_new(const char *name) {
    return (struct column){xstrdup(name), json_array(), json_array()};
}

static void column_pad(struct column *column, size_t count) {
    while (json_array_size(column->indexes) < count)
        json_array_append_new(column->indexes, json_integer(-1));
}

/* Gives whether the text is new. */
static bool column_put(struct column *column, size_t trial, const char *text) {
    size_t place = json_array_size(column->texts);
    bool is_new = !map_get_text(&column->places, text, &place);
    if (is_new) {
        map_put_text(&column->places, text, place);
        json_array_append_new(column->texts, json_text(text));
    }
    column_pad(column, trial);
    json_array_append_new(column->indexes, json_integer((json_int_t)place));
    return is_new;
}

/* Moves it into `object`. */
static void column_finish(struct column *column, size_t count, json_t *object,
                          const char *texts_key, const char *indexes_key) {
    column_pad(column, count);
    json_object_set_new(object, texts_key, column->texts);
    json_object_set_new(object, indexes_key, column->indexes);
    map_release(&column->places);
    free(column->name);
}

static char *text_of_value(const json_t *json) {
    struct buf text = {0};
    struct value value;
    value_format(&text, value_from_json(json, &value) ? value : value_of_token("?"));
    return buf_take(&text);
}

static struct column *param_column(struct gathering *gathering, const char *name) {
    size_t place = gathering->param_count;
    if (map_get_text(&gathering->param_places, name, &place))
        return &gathering->params[place];
    if (place == MAX_PARAMS)
        return NULL;
    map_put_text(&gathering->param_places, name, place);
    *APPEND(gathering->params, gathering->param_count) = column_new(name);
    return &gathering->params[place];
}

static void add_number(struct gathering *gathering, const char *key, json_t *number) {
    json_array_append_new(json_object_get(gathering->data, key), number);
}

static void add_message(struct gathering *gathering, const char *message) {
    bool has_room = gathering->message_bytes < MESSAGES_ROOM_BYTES;
    const char *error = has_room ? NULL : strstr(message, "error");
    AUTO_FREE char *kept =
        xstrndup(error ? error : message,
                 strnlen(error ? error : message, has_room ? MESSAGE_BYTES : SHORT_MESSAGE_BYTES));
    if (column_put(&gathering->messages, gathering->trial_count, kept))
        gathering->message_bytes += strlen(kept);
}

static bool gather_trial(void *context, json_t *trial) {
    struct gathering *gathering = context;
    const char *name = NULL, *status = json_get_text(trial, "status", "");
    json_t *value = NULL;
    json_object_foreach (json_object_get(trial, "config"), name, value) {
        struct column *column = param_column(gathering, name);
        AUTO_FREE char *text = text_of_value(value);
        if (column)
            column_put(column, gathering->trial_count, text);
    }
    column_put(&gathering->statuses, gathering->trial_count, status);
    add_message(gathering, json_get_text(trial, "message", ""));
    double at = json_get_real(trial, "at", 0);
    if (!gathering->trial_count)
        gathering->began = floor(at);
    json_t *offset = json_real(round((at - gathering->began) * 1e3) / 1e3);
    add_number(gathering, "at", offset ? offset : json_integer(0));
    add_number(gathering, "time_ms",
               text_equal(status, "ok") ? json_real(json_get_real(trial, "time_ms", 0))
                                        : json_null());
    add_number(gathering, "samples", json_integer(json_get_int(trial, "samples", 0)));
    add_number(gathering, "pruned", json_integer(json_get_bool(trial, "pruned")));
    gathering->trial_count++;
    return true;
}

/* [[name, text], ...] */
static json_t *pairs_of(const json_t *config) {
    json_t *pairs = json_array(), *value = NULL;
    const char *name = NULL;
    json_object_foreach ((json_t *)config, name, value) {
        AUTO_FREE char *text = text_of_value(value);
        json_array_append_new(pairs, json_pack("[oo]", json_text(name), json_text(text)));
    }
    return pairs;
}

static json_t *best_of(const struct history *history) {
    json_t *best = history_best_event(history, true);
    struct winner winner;
    if (!best || !history_winner(history, &winner))
        return json_null();
    const json_t *standard = json_object_get(winner.result, "default");
    json_object_set_new(best, "config", pairs_of(json_object_get(best, "config")));
    json_set_real(best, "default_error_ms", json_get_real(standard, "error_ms", NAN));
    json_set_text(best, "end", json_get_text(json_object_get(winner.result, "effort"), "end", ""));
    json_object_del(best, "variants");
    json_object_del(best, "answer");
    return best;
}

static json_t *heading_of(const struct catalog_item *item) {
    AUTO_FREE char *shape = assignments_text(item->shape);
    AUTO_FREE char *shape_key = json_canonical(item->shape);
    AUTO_FREE char *toolchain = toolchain_label(item->toolchain);
    json_t *data = json_pack("{s[] s[] s[] s[] so}", "at", "time_ms", "samples", "pruned", "best",
                             best_of(item->history));
    json_set_text(data, "kernel", item->kernel);
    json_set_text(data, "hash", item->hash);
    json_set_text(data, "tag", item->tag);
    json_set_text(data, "device", json_get_text(item->device, "name", ""));
    json_set_text(data, "toolchain", toolchain);
    json_set_text(data, "shape", shape);
    json_set_text(data, "shape_key", shape_key);
    return data;
}

bool search_data_make(const struct catalog_item *item, json_t **out, struct error *err) {
    AUTO_JSON json_t *data = heading_of(item);
    struct gathering gathering = {data, .messages = column_new(""), .statuses = column_new("")};
    /* Records sort a config's names, and the winner has them in the spec's order. */
    const json_t *config = json_object_get(json_object_get(data, "best"), "config");
    for (size_t i = 0; i < json_array_size(config); i++)
        param_column(&gathering, json_string_value(json_array_get(json_array_get(config, i), 0)));
    bool whole = history_visit_trials(item->history, gather_trial, &gathering, err);

    json_t *params = json_array();
    for (size_t i = 0; i < gathering.param_count; i++) {
        json_t *param = json_pack("{so}", "name", json_text(gathering.params[i].name));
        column_finish(&gathering.params[i], gathering.trial_count, param, "values", "column");
        json_array_append_new(params, param);
    }
    json_object_set_new(data, "params", params);
    column_finish(&gathering.messages, gathering.trial_count, data, "messages", "message");
    column_finish(&gathering.statuses, gathering.trial_count, data, "statuses", "status");
    json_set_real(data, "began", gathering.began);
    free(gathering.params);
    map_release(&gathering.param_places);
    if (whole)
        *out = TAKE(data);
    return whole;
}
