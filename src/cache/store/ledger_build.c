#include "cache/store/ledger_build.h"

#include "base/text.h"
#include "cache/store/record.h"
#include "cache/store/segment.h"
#include "protocol/build_failure.h"

#include <math.h>
#include <string.h>

struct intake {
    struct ledger *ledger;
    struct map *text_ids;
    struct segment_note note;
    struct record_reader reader;
    bool setting_belongs;
    uint32_t setting_text;
    struct buf scratch;
};

/* Texts with the same `key` share an index, and the first one's spelling. */
static uint32_t intern_as(struct intake *intake, const char *key, const char *text) {
    size_t id = intake->ledger->texts.count;
    if (!map_get_text(intake->text_ids, key, &id)) {
        map_put_text(intake->text_ids, key, id);
        strings_add(&intake->ledger->texts, text);
    }
    return id;
}

static uint32_t intern(struct intake *intake, const char *text) {
    return intern_as(intake, text, text);
}

/* Ignores the order of keys, and is no JSON, so that it equals no other text. */
static char *setting_key(const json_t *setting) {
    AUTO_FREE char *canonical = json_canonical(setting);
    return xprintf("setting %s", canonical);
}

/* A stream's name is any text, so it gets a first letter that no other text has. */
static uint32_t intern_stream(struct intake *intake, const char *stream) {
    buf_truncate(&intake->scratch, 0);
    buf_putc(&intake->scratch, '@');
    buf_puts(&intake->scratch, stream);
    return intern(intake, intake->scratch.data);
}

const char *ledger_stream(const struct ledger *ledger, const struct ledger_row *row) {
    return ledger->texts.items[row->stream_text] + 1;
}

static uint32_t intern_json(struct intake *intake, json_t *value) {
    buf_truncate(&intake->scratch, 0);
    json_append_line(&intake->scratch, value);
    json_decref(value);
    return intern(intake, intake->scratch.data);
}

/* Most values are integers under plain names, which need no JSON writer. */
static uint32_t intern_assignment(struct intake *intake, const char *name, json_t *value) {
    if (!json_is_integer(value) || !name_is_valid(name))
        return intern_json(intake, json_pack("[sO]", name, value));
    buf_truncate(&intake->scratch, 0);
    buf_printf(&intake->scratch, "[\"%s\",%lld]", name, (long long)json_integer_value(value));
    return intern(intake, intake->scratch.data);
}

static void take_setting(struct intake *intake) {
    const json_t *setting = intake->reader.setting;
    int64_t format = json_get_int(setting, "format", 0);
    if (format > CACHE_FORMAT)
        intake->note.newer_format = (uint32_t)MIN(format, UINT32_MAX);
    intake->setting_belongs = setting_belongs(setting, intake->ledger->folder);
    if (!intake->setting_belongs)
        return;
    AUTO_FREE char *key = setting_key(setting);
    AUTO_BUF struct buf text = {0};
    json_append_line(&text, setting);
    intake->setting_text = intern_as(intake, key, text.data);
}

/* Assignments are kept sorted, so that equal configs are equal bytes. */
static void take_config(struct intake *intake, const json_t *config, struct ledger_row *row) {
    struct ledger *ledger = intake->ledger;
    row->config = ledger->assignment_count;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)config, name, value) {
        uint32_t id = intern_assignment(intake, name, value);
        uint32_t *slot = APPEND(ledger->assignments, ledger->assignment_count);
        for (size_t before = row->config_size++; before && slot[-1] > id; before--, slot--)
            *slot = slot[-1];
        *slot = id;
    }
}

static void take_trial(struct intake *intake, const json_t *event, struct ledger_row *row) {
    struct trial_record trial = trial_record_from_json(event);
    row->doubtful = trial.status == TRIAL_COMPILE_ERROR && !trial.confirmed &&
                    build_failure_is_doubtful(trial.message);
    row->status = row->doubtful ? TRIAL_HOST_FAULT : trial.status;
    row->unknown_status = trial.unknown_status;
    row->pruned = trial.pruned;
    row->disturbed = trial.disturbed;
    row->time_ms = trial.time_ms;
    take_config(intake, trial.config, row);

    /* Written by hand, since it is done for each of a million trials. Most share their body. */
    struct buf *body = &intake->scratch;
    buf_truncate(body, 0);
    buf_printf(body, "{\"status\":\"%s\",\"disturbed\":%s,\"verdict\":\"%s\"",
               trial_status_name(row->status), row->disturbed ? "true" : "false",
               digest_is_valid(trial.verdict) ? trial.verdict : "");
    if (row->status == TRIAL_TIMEOUT)
        buf_printf(body, ",\"timeout_s\":%.15e", trial.timeout_s);
    struct figures figures = trial.figures;
    if (figures.p99_ms > 0 || figures.energy_j > 0 || figures.streams)
        buf_printf(body, ",\"p99_ms\":%.16e,\"energy_j\":%.16e,\"throughput\":%.16e,\"streams\":%d",
                   figures.p99_ms, figures.energy_j, figures.throughput, figures.streams);
    if (json_is_object(trial.read)) {
        AUTO_FREE char *read = json_canonical(trial.read);
        buf_printf(body, ",\"read\":%s", read);
    }
    buf_puts(body, row->pruned ? ",\"pruned\":true}" : "}");
    row->body_text = intern(intake, body->data);
}

/* A copy that gc would drop ranks lowest, so that it hides no other whether gc has run or not.
 * Then the longer ranks higher: it is the one that has kept unknown fields. */
static uint64_t rank_of(const struct ledger_row *row, size_t line_bytes, const struct buf *event) {
    return (uint64_t)!row_is_never_reused(row) << 63 | (uint64_t)line_bytes << 40 |
           map_hash(event->data, event->length) >> 24;
}

static bool take_line(void *context, uint32_t number, const char *line, size_t length) {
    struct intake *intake = context;
    struct ledger *ledger = intake->ledger;
    bool split = record_reader_split(&intake->reader, line, length);
    if (split && intake->reader.new_setting)
        take_setting(intake);
    AUTO_JSON json_t *event =
        split && intake->setting_belongs ? record_reader_event(&intake->reader) : NULL;
    if (!record_is_sound(event)) {
        ++*(record_is_unknown(event) ? &intake->note.unknown : &intake->note.unread);
        return true;
    }
    struct ledger_row *row = APPEND(ledger->rows, ledger->row_count);
    row->at = json_get_real(event, "at", 0);
    row->place_s = fmax(row->at, json_get_real(event, "not_before", 0));
    row->time_ms = INFINITY;
    row->seq = json_get_int(event, "seq", 0);
    const struct buf *text = &intake->reader.event;
    row->stream_text = intern_stream(intake, json_get_text(event, "stream", ""));
    row->setting_text = intake->setting_text;
    row->segment = ledger->segment_count;
    row->line = number;
    row->is_result = text_equal(json_get_text(event, "event", ""), "result");
    if (row->is_result)
        row->body_text = intern(intake, text->data);
    else
        take_trial(intake, event, row);
    row->rank = rank_of(row, length, text);
    intake->note.records++;
    return true;
}

bool ledger_add_segment(struct ledger *ledger, struct map *text_ids, const char *name,
                        struct segment_note note, struct error *err) {
    struct intake intake = {ledger, text_ids, note};
    size_t rows_before = ledger->row_count;
    AUTO_FREE char *path = segment_path(ledger->root, ledger->folder, name);
    bool whole = segment_read(path, take_line, &intake, err);
    if (whole) {
        intake.note.name_text = intern(&intake, name);
        *APPEND(ledger->segments, ledger->segment_count) = intake.note;
    } else {
        ledger->row_count = rows_before;
    }
    record_reader_release(&intake.reader);
    buf_release(&intake.scratch);
    return whole;
}

void ledger_map_texts(const struct ledger *ledger, struct map *text_ids) {
    for (size_t id = 0; id < ledger->texts.count; id++)
        map_put_text(text_ids, ledger->texts.items[id], id);
    for (size_t i = 0; i < ledger->row_count; i++) {
        uint32_t id = ledger->rows[i].setting_text;
        if (i && id == ledger->rows[i - 1].setting_text)
            continue;
        AUTO_JSON json_t *setting = json_loads(ledger->texts.items[id], 0, NULL);
        AUTO_FREE char *key = setting_key(setting);
        map_put_text(text_ids, key, id);
    }
}

static int compare_ids(const void *left, const void *right) {
    const struct ledger_row *a = left, *b = right;
    if (a->stream_text != b->stream_text)
        return COMPARE(a->stream_text, b->stream_text);
    if (a->seq != b->seq)
        return COMPARE(a->seq, b->seq);
    return a->setting_text != b->setting_text ? COMPARE(a->setting_text, b->setting_text)
                                              : COMPARE(b->rank, a->rank);
}

static int compare_configs(const struct ledger *ledger, const struct ledger_row *a,
                           const struct ledger_row *b) {
    if (a->config_size != b->config_size || !a->config_size)
        return COMPARE(a->config_size, b->config_size);
    return memcmp(ledger->assignments + a->config, ledger->assignments + b->config,
                  a->config_size * sizeof *ledger->assignments);
}

bool ledger_same_config(const struct ledger *ledger, const struct ledger_row *a,
                        const struct ledger_row *b) {
    return compare_configs(ledger, a, b) == 0;
}

int ledger_compare_age(const struct ledger *ledger, const struct ledger_row *a,
                       const struct ledger_row *b) {
    if (a->place_s != b->place_s)
        return COMPARE(a->place_s, b->place_s);
    if (a->stream_text != b->stream_text)
        return strcmp(ledger->texts.items[a->stream_text], ledger->texts.items[b->stream_text]);
    return COMPARE(a->seq, b->seq);
}

static int compare_places(const void *left, const void *right, void *ledger) {
    const struct ledger_row *a = left, *b = right;
    if (a->setting_text != b->setting_text)
        return COMPARE(a->setting_text, b->setting_text);
    if (a->is_result != b->is_result)
        return a->is_result ? -1 : 1;
    int order = compare_configs(ledger, a, b);
    return order ? order : ledger_compare_age(ledger, a, b);
}

void ledger_settle(struct ledger *ledger) {
    struct ledger_row *rows = ledger->rows;
    if (!ledger->row_count)
        return;
    qsort(rows, ledger->row_count, sizeof *rows, compare_ids);
    size_t kept = 1;
    for (size_t i = 1; i < ledger->row_count; i++) {
        const struct ledger_row *last = &rows[kept - 1];
        if (rows[i].stream_text != last->stream_text || rows[i].seq != last->seq ||
            rows[i].setting_text != last->setting_text)
            rows[kept++] = rows[i];
    }
    ledger->row_count = kept;
    qsort_r(rows, kept, sizeof *rows, compare_places, ledger);
}
