#include "export/report/search_data.h"

#include "base/map.h"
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

struct search_columns {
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

static struct column *param_column(struct search_columns *columns, const char *name) {
    size_t place = columns->param_count;
    if (map_get_text(&columns->param_places, name, &place))
        return &columns->params[place];
    if (place == MAX_PARAMS)
        return NULL;
    map_put_text(&columns->param_places, name, place);
    *APPEND(columns->params, columns->param_count) = column_new(name);
    return &columns->params[place];
}

static void add_number(struct search_columns *columns, const char *key, json_t *number) {
    json_array_append_new(json_object_get(columns->data, key), number);
}

static void add_message(struct search_columns *columns, const char *message) {
    bool has_room = columns->message_bytes < MESSAGES_ROOM_BYTES;
    const char *error = has_room ? NULL : strstr(message, "error");
    AUTO_FREE char *kept =
        xstrndup(error ? error : message,
                 strnlen(error ? error : message, has_room ? MESSAGE_BYTES : SHORT_MESSAGE_BYTES));
    if (column_put(&columns->messages, columns->trial_count, kept))
        columns->message_bytes += strlen(kept);
}

static bool gather_trial(void *context, json_t *record) {
    struct search_columns *columns = context;
    struct trial_record trial = trial_record_from_json(record);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)trial.config, name, value) {
        struct column *column = param_column(columns, name);
        AUTO_FREE char *text = text_of_value(value);
        if (column)
            column_put(column, columns->trial_count, text);
    }
    column_put(&columns->statuses, columns->trial_count, trial_status_name(trial.status));
    add_message(columns, trial.message);
    if (!columns->trial_count)
        columns->began = floor(trial.at);
    json_t *offset = json_real(round((trial.at - columns->began) * 1e3) / 1e3);
    add_number(columns, "at", offset ? offset : json_integer(0));
    add_number(columns, "time_ms",
               trial.status == TRIAL_OK ? json_real(trial.time_ms) : json_null());
    add_number(columns, "samples", json_integer(trial.samples));
    add_number(columns, "pruned", json_integer(trial.pruned));
    columns->trial_count++;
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
    struct winner winner;
    if (!history_winner(history, &winner))
        return json_null();
    json_t *best = winner_to_event(history, &winner, true);
    json_object_set_new(best, "config", pairs_of(json_object_get(best, "config")));
    json_set_real(best, "default_error_ms", winner.default_error_ms);
    json_set_text(best, "end", search_end_names[winner.end]);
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
    json_set_text(data, "device", device_of(item->device).name);
    json_set_text(data, "toolchain", toolchain);
    json_set_text(data, "shape", shape);
    json_set_text(data, "shape_key", shape_key);
    return data;
}

bool search_data_make(const struct catalog_item *item, json_t **out, struct error *err) {
    AUTO_JSON json_t *data = heading_of(item);
    struct search_columns columns = {data, .messages = column_new(""), .statuses = column_new("")};
    /* Records sort a config's names, and the winner has them in the spec's order. */
    const json_t *config = json_object_get(json_object_get(data, "best"), "config");
    for (size_t i = 0; i < json_array_size(config); i++)
        param_column(&columns, json_string_value(json_array_get(json_array_get(config, i), 0)));
    bool whole = history_visit_trials(item->history, gather_trial, &columns, err);

    json_t *params = json_array();
    for (size_t i = 0; i < columns.param_count; i++) {
        json_t *param = json_pack("{so}", "name", json_text(columns.params[i].name));
        column_finish(&columns.params[i], columns.trial_count, param, "values", "column");
        json_array_append_new(params, param);
    }
    json_object_set_new(data, "params", params);
    column_finish(&columns.messages, columns.trial_count, data, "messages", "message");
    column_finish(&columns.statuses, columns.trial_count, data, "statuses", "status");
    json_set_real(data, "began", columns.began);
    free(columns.params);
    map_release(&columns.param_places);
    if (whole)
        *out = TAKE(data);
    return whole;
}
