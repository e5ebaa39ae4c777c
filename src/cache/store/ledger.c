#include "cache/store/ledger.h"

#include "base/text.h"
#include "cache/store/index.h"
#include "cache/store/record.h"
#include "cache/store/segment.h"
#include "protocol/build_failure.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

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

static void append_judgement(struct buf *body, const struct trial_record *trial) {
    buf_printf(body, ",\"judged\":%lld,\"disputed\":%s", (long long)trial->judged,
               trial->disputed ? "true" : "false");
    if (json_is_object(trial->searched)) {
        AUTO_FREE char *searched = json_canonical(trial->searched);
        buf_printf(body, ",\"searched\":%s", searched);
    }
    if (!trial->remedy)
        return;
    AUTO_JSON json_t *remedy = json_text(trial->remedy);
    AUTO_FREE char *quoted = json_dumps(remedy, JSON_ENCODE_ANY);
    buf_printf(body, ",\"remedy\":%s,\"refused_ms\":%.16e", quoted, trial->refused_ms);
}

static void take_trial(struct intake *intake, const json_t *event, struct ledger_row *row) {
    struct trial_record trial = trial_record_from_json(event);
    row->doubtful = trial.status == TRIAL_COMPILE_ERROR && !trial.confirmed &&
                    build_failure_is_doubtful(trial.message);
    row->status = row->doubtful ? TRIAL_HOST_FAULT : trial.status;
    row->unknown_status = trial.unknown_status;
    row->pruned = trial.pruned;
    row->disturbed = trial.disturbed;
    row->unsteady = trial.unsteady && trial.status != TRIAL_OK;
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
    if (row->status == TRIAL_WRONG_RESULT)
        append_judgement(body, &trial);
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

/* Adds the segment that `note` describes under `name`. A damaged one adds nothing. */
static bool add_segment(struct ledger *ledger, struct map *text_ids, const char *name,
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

static void map_texts(const struct ledger *ledger, struct map *text_ids) {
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

/* Sorts the rows and drops repeats, after segments were added. */
static void settle(struct ledger *ledger) {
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

/* The segments that a folder has now. */
struct segment_listing {
    struct strings names;
    struct segment_note *notes;
    bool *known; /* to the ledger last held against it */
};

static void listing_release(struct segment_listing *listing) {
    strings_release(&listing->names);
    free(listing->notes);
    free(listing->known);
}

#define AUTO_LISTING __attribute__((cleanup(listing_release)))

static bool listing_read(struct segment_listing *listing, const char *root, const char *folder,
                         struct error *err) {
    if (!folder_list_segments(root, folder, &listing->names, err))
        return false;
    listing->notes = xcalloc(listing->names.count, sizeof *listing->notes);
    listing->known = xcalloc(listing->names.count, sizeof *listing->known);
    for (size_t i = 0; i < listing->names.count; i++) {
        AUTO_FREE char *path = segment_path(root, folder, listing->names.items[i]);
        struct stat info;
        if (stat(path, &info) < 0)
            continue;
        listing->notes[i].size_bytes = info.st_size;
        listing->notes[i].changed_ns = info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec;
    }
    return true;
}

static int compare_name(const void *name, const void *item) {
    return strcmp(name, *(char *const *)item);
}

/* Whether every segment that the ledger has read is still there, untouched. */
static bool listing_covers(struct segment_listing *listing, const struct ledger *ledger) {
    const struct strings *names = &listing->names;
    memset(listing->known, 0, names->count * sizeof *listing->known);
    if (ledger->segment_count > names->count)
        return false;
    for (size_t i = 0; i < ledger->segment_count; i++) {
        const struct segment_note *note = &ledger->segments[i];
        char **found = bsearch(ledger->texts.items[note->name_text], names->items, names->count,
                               sizeof *names->items, compare_name);
        const struct segment_note *now = found ? &listing->notes[found - names->items] : NULL;
        if (!now || now->size_bytes != note->size_bytes || now->changed_ns != note->changed_ns)
            return false;
        listing->known[found - names->items] = true;
    }
    return true;
}

static struct ledger *ledger_new(const char *root, const char *folder) {
    struct ledger *ledger = xcalloc(1, sizeof *ledger);
    *ledger = (struct ledger){.root = xstrdup(root), .folder = xstrdup(folder), .holders = 1};
    return ledger;
}

static struct ledger *start_from_index(const char *root, const char *folder,
                                       struct segment_listing *listing) {
    SCOPED(ledger) *ledger = ledger_new(root, folder);
    if (index_load(ledger) && listing_covers(listing, ledger))
        return TAKE(ledger);
    memset(listing->known, 0, listing->names.count * sizeof *listing->known);
    return ledger_new(root, folder);
}

static void note_unread_lines(struct ledger *ledger, const struct segment_note *note) {
    AUTO_FREE char *path =
        segment_path(ledger->root, ledger->folder, ledger->texts.items[note->name_text]);
    if (note->newer_format)
        strings_adopt(&ledger->damage, xprintf("the segment '%s' has records of the newer cache "
                                               "format 'v%u', which need a later tunectl",
                                               path, note->newer_format));
    else if (note->unread)
        strings_adopt(&ledger->damage,
                      xprintf("the segment '%s' has lines that are not records of its folder (%u "
                              "of %u)",
                              path, note->unread, note->unread + note->records));
}

static int compare_values(const json_t *a, const json_t *b) {
    if (!a || !b)
        return !!a - !!b;
    if (json_equal(a, b))
        return 0;
    if (json_is_number(a) != json_is_number(b))
        return json_is_number(a) ? -1 : 1;
    if (json_number_value(a) != json_number_value(b))
        return json_number_value(a) < json_number_value(b) ? -1 : 1;
    AUTO_FREE char *left = json_canonical(a), *right = json_canonical(b);
    return strcmp(left, right);
}

/* Lowers `*first` to the first key of `a`, by name, on which the objects differ. */
static void find_difference(const json_t *a, const json_t *b, const char **first) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)a, key, value)
        if ((!*first || strcmp(key, *first) < 0) && !json_equal(value, json_object_get(b, key)))
            *first = key;
}

/* A total order on objects that ignores the order of their keys and counts numbers by size. */
static int assignments_compare(const json_t *a, const json_t *b) {
    const char *key = NULL;
    find_difference(a, b, &key);
    find_difference(b, a, &key);
    return key ? compare_values(json_object_get(a, key), json_object_get(b, key)) : 0;
}

static int compare_shapes(const void *left, const void *right) {
    const struct shape_records *a = left, *b = right;
    int order = assignments_compare(a->device.description, b->device.description);
    if (!order)
        order = assignments_compare(a->toolchain, b->toolchain);
    return order ? order : assignments_compare(a->shape, b->shape);
}

/* Finds where the settled rows of each shape lie. */
static void group_by_shape(struct ledger *ledger) {
    ledger->parsed = xcalloc(ledger->texts.count, sizeof *ledger->parsed);
    struct shape_records *records = NULL;
    for (size_t i = 0; i < ledger->row_count; i++) {
        const struct ledger_row *row = &ledger->rows[i];
        if (!records || row->setting_text != row[-1].setting_text) {
            records = APPEND(ledger->by_shape, ledger->shape_count);
            records->setting = ledger_json(ledger, row->setting_text);
            records->kernel = json_get_text(records->setting, "kernel", "");
            records->hash = json_get_text(records->setting, "problem", "");
            records->device = device_of(json_object_get(records->setting, "device"));
            records->toolchain = json_object_get(records->setting, "toolchain");
            records->shape = json_object_get(records->setting, "shape");
            records->results = records->trials = row;
        }
        records->result_count += row->is_result;
        records->trials += row->is_result;
        records->trial_count += !row->is_result;
        records->unsteady_count += row->unsteady;
    }
    if (records)
        qsort(ledger->by_shape, ledger->shape_count, sizeof *records, compare_shapes);
}

/* Reads the segments that the ledger lacks. False if one vanished meanwhile. */
static bool catch_up(struct ledger *ledger, const struct segment_listing *listing, bool save) {
    size_t before = ledger->segment_count;
    bool steady = true;
    AUTO_MAP struct map text_ids = {0};
    if (before < listing->names.count)
        map_texts(ledger, &text_ids);
    for (size_t i = 0; i < listing->names.count; i++) {
        struct error err;
        if (listing->known[i] ||
            add_segment(ledger, &text_ids, listing->names.items[i], listing->notes[i], &err))
            continue;
        strings_add(&ledger->damage, err.message);
        steady = steady && err.kind != ERROR_MISSING;
    }
    if (ledger->segment_count > before) {
        settle(ledger);
        if (save)
            index_save(ledger);
    }
    for (size_t i = 0; i < ledger->segment_count; i++)
        note_unread_lines(ledger, &ledger->segments[i]);
    group_by_shape(ledger);
    return steady;
}

bool ledger_read_afresh(const char *root, const char *folder, struct ledger **out,
                        struct error *err) {
    AUTO_LISTING struct segment_listing listing = {0};
    if (!listing_read(&listing, root, folder, err))
        return false;
    *out = ledger_new(root, folder);
    catch_up(*out, &listing, false);
    return true;
}

bool ledger_refresh(const char *root, const char *folder, struct ledger **ledger,
                    struct error *err) {
    enum { ATTEMPTS = 3 }; /* gc may replace segments while we read them */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        AUTO_LISTING struct segment_listing listing = {0};
        if (!listing_read(&listing, root, folder, err))
            return false;
        if (*ledger && (*ledger)->segment_count == listing.names.count &&
            listing_covers(&listing, *ledger))
            break;
        ledger_free(*ledger);
        *ledger = start_from_index(root, folder, &listing);
        if (catch_up(*ledger, &listing, true))
            break;
    }
    return true;
}

struct ledger *ledger_share(struct ledger *ledger) {
    ledger->holders++;
    return ledger;
}

void ledger_free(struct ledger *ledger) {
    if (!ledger || --ledger->holders)
        return;
    for (size_t i = 0; ledger->parsed && i < ledger->texts.count; i++)
        json_decref(ledger->parsed[i]);
    free(ledger->parsed);
    strings_release(&ledger->texts);
    strings_release(&ledger->damage);
    free(ledger->assignments);
    free(ledger->rows);
    free(ledger->segments);
    free(ledger->by_shape);
    free(ledger->root);
    free(ledger->folder);
    free(ledger);
}

/* Equal once written: a real loses its last digits on the way into a record. */
static bool stored_as(const json_t *stored, const json_t *given) {
    if (json_equal(stored, given))
        return true;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)given, key, value)
        if (!json_is_real(value) && !json_equal(value, json_object_get(stored, key)))
            return false;
    AUTO_FREE char *left = json_canonical(stored), *right = json_canonical(given);
    return text_equal(left, right);
}

const struct shape_records *ledger_find(const struct ledger *ledger, const json_t *device,
                                        const json_t *toolchain, const json_t *shape) {
    for (size_t i = 0; i < ledger->shape_count; i++) {
        const struct shape_records *records = &ledger->by_shape[i];
        if (stored_as(records->shape, shape) && stored_as(records->device.description, device) &&
            stored_as(records->toolchain, toolchain))
            return records;
    }
    return NULL;
}

size_t ledger_environment_size(const struct ledger *ledger, size_t first) {
    const struct shape_records *by_shape = ledger->by_shape;
    size_t end = first + 1;
    while (end < ledger->shape_count &&
           device_equal(&by_shape[end].device, &by_shape[first].device) &&
           json_equal(by_shape[end].toolchain, by_shape[first].toolchain))
        end++;
    return end - first;
}

json_t *ledger_json(const struct ledger *ledger, uint32_t text) {
    if (!ledger->parsed[text])
        ledger->parsed[text] = json_loads(ledger->texts.items[text], 0, NULL);
    return ledger->parsed[text];
}

json_t *ledger_config(const struct ledger *ledger, const struct ledger_row *trial) {
    json_t *config = json_object();
    for (size_t i = 0; i < trial->config_size; i++) {
        const json_t *pair = ledger_json(ledger, ledger->assignments[trial->config + i]);
        json_object_set_nocheck(config, json_string_value(json_array_get(pair, 0)),
                                json_array_get(pair, 1));
    }
    return config;
}

const json_t *ledger_value(const struct ledger *ledger, const struct ledger_row *trial,
                           const char *param) {
    for (size_t i = 0; i < trial->config_size; i++) {
        const json_t *pair = ledger_json(ledger, ledger->assignments[trial->config + i]);
        if (text_equal(json_string_value(json_array_get(pair, 0)), param))
            return json_array_get(pair, 1);
    }
    return NULL;
}

struct row_walk {
    const struct ledger_row **next, **end; /* those of the segment being read */
    row_visitor *visit;
    void *context;
    bool stopped;
};

static bool visit_line(void *context, uint32_t number, const char *line, size_t length) {
    struct row_walk *visit = context;
    if ((*visit->next)->line == number)
        visit->stopped = !visit->visit(visit->context, *visit->next++, line, length);
    return !visit->stopped && visit->next < visit->end;
}

static int compare_storage(const void *left, const void *right) {
    const struct ledger_row *a = *(const struct ledger_row *const *)left;
    const struct ledger_row *b = *(const struct ledger_row *const *)right;
    if (a->segment != b->segment)
        return a->segment < b->segment ? -1 : 1;
    return COMPARE(a->line, b->line);
}

bool ledger_visit(const struct ledger *ledger, const struct ledger_row *const *rows, size_t count,
                  row_visitor *visit, void *context, struct error *err) {
    if (!count)
        return true;
    AUTO_FREE const struct ledger_row **sorted = xcalloc(count, sizeof *sorted);
    memcpy(sorted, rows, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_storage);
    struct row_walk walk = {sorted, sorted, visit, context};
    while (!walk.stopped && walk.end < sorted + count) {
        walk.next = walk.end;
        uint32_t segment = (*walk.next)->segment;
        while (walk.end < sorted + count && (*walk.end)->segment == segment)
            walk.end++;
        AUTO_FREE char *path = segment_path(
            ledger->root, ledger->folder, ledger->texts.items[ledger->segments[segment].name_text]);
        if (!segment_read(path, visit_line, &walk, err))
            return false;
    }
    return true;
}
