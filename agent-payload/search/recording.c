#include "search/recording.h"

#include "base/compress.h"
#include "base/fs.h"
#include "base/map.h"
#include "base/text.h"
#include "model/problem/problem_parts.h"
#include "search/csv.h"

#include <math.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 30, NO_COLUMN = -1 };

struct recording_reader {
    struct recording *recording;
    struct csv csv;
    size_t columns;
    int status, time, compile; /* their columns */
    size_t param_columns[MAX_PARAMS];
    struct map values[MAX_PARAMS]; /* text to index */
};

static bool read_text(const char *path, struct buf *into, struct error *err) {
    AUTO_BUF struct buf bytes = {0};
    if (!fs_read(path, MAX_FILE_BYTES, &bytes, err))
        return false;
    if (!text_starts(buf_text(&bytes), "\x28\xb5\x2f\xfd"))
        buf_append(into, buf_text(&bytes), bytes.length);
    else if (!decompress_bytes(bytes.data, bytes.length, MAX_FILE_BYTES, into, err))
        return error_wrap(err, "%s", path);
    return fs_decode_text(path, into, err);
}

/* The rows would end at a NUL byte without a word, and JSON would seem to be badly quoted. */
static bool check_is_csv(const char *path, const struct buf *text, struct error *err) {
    const char *at = buf_text(text);
    if (*at == '{') {
        error_set(err, ERROR_USAGE, "%s:1: the file is JSON, not CSV", path);
        return error_hint(err, "give a CSV file, such as `tunectl export --format csv` writes");
    }
    if (strlen(at) == text->length)
        return true;
    size_t line = 1;
    for (; *at; at++)
        line += *at == '\n';
    error_set(err, ERROR_USAGE, "%s:%zu: the file holds a NUL byte", path, line);
    return error_hint(err, "save it as CSV in UTF-8, either plain or compressed with zstd");
}

/* In any case of letters, but `status` wins over a parameter called STATUS. */
static int find_column(const struct csv *csv, const char *name) {
    int found = NO_COLUMN;
    for (size_t i = 0; i < csv->count; i++) {
        if (text_equal(csv->cells[i], name))
            return i;
        if (found == NO_COLUMN && strcasecmp(csv->cells[i], name) == 0)
            found = i;
    }
    return found;
}

static bool add_param(struct recording_reader *reader, size_t column, struct error *err) {
    struct problem *problem = &reader->recording->problem;
    const char *name = reader->csv.cells[column];
    if (problem->param_count == MAX_PARAMS)
        return error_set(err, ERROR_USAGE, "there are more than %d parameters", MAX_PARAMS);
    if (problem_find_param(problem, name, -1) >= 0)
        return error_set(err, ERROR_USAGE, "two columns are called '%s'", name);
    bool is_variant = problem->param_count == 0 && text_equal(name, "variant");
    reader->param_columns[problem->param_count] = column;
    *APPEND(problem->params, problem->param_count) =
        (struct param){name, is_variant ? USE_VARIANT : USE_MACRO, .variant = -1};
    return true;
}

/* Parameters stand before the results, and other columns after them are ignored. Where the results
 * come first, all else is a parameter. A column without a name is a row number. */
static bool read_header(struct recording_reader *reader, struct error *err) {
    const struct csv *csv = &reader->csv;
    reader->columns = csv->count;
    reader->status = find_column(csv, "status");
    reader->time = find_column(csv, "time_ms");
    reader->compile = find_column(csv, "compile_ms");
    for (int i = 0; i < (int)csv->count && reader->time != NO_COLUMN; i++) {
        bool is_result = i == reader->status || i == reader->time || i == reader->compile;
        if (is_result && reader->recording->problem.param_count &&
            reader->param_columns[0] < (size_t)reader->time)
            break;
        if (!is_result && *csv->cells[i] && !add_param(reader, i, err))
            return false;
    }
    if (reader->recording->problem.param_count)
        return true;
    error_set(err, ERROR_USAGE, "the header has no %s",
              reader->time == NO_COLUMN ? "column 'time_ms'" : "parameter");
    return error_hint(err, "start the file with a line such as: BM,BN,status,time_ms");
}

static bool read_value(struct recording_reader *reader, size_t index, uint16_t *out,
                       struct error *err) {
    struct param *param = &reader->recording->problem.params[index];
    const char *text = reader->csv.cells[reader->param_columns[index]];
    if (text[0] == '\'' && text[1] && strchr("=+-@", text[1]))
        text++; /* the apostrophe kept a spreadsheet from running it */
    size_t found = param->count;
    if (!map_get_text(&reader->values[index], text, &found)) {
        if (param->count == MAX_PARAM_VALUES)
            return error_set(err, ERROR_USAGE, "'%s' has more than %d values", param->name,
                             MAX_PARAM_VALUES);
        map_put_text(&reader->values[index], text, found);
        *APPEND(param->values, param->count) = value_of_text(text);
        *APPEND(param->texts, param->total) = text;
    }
    *out = found;
    return true;
}

static bool read_status(const char *text, enum trial_status *out, struct error *err) {
    *out = text_equal(text, "compile_failed") ? TRIAL_COMPILE_ERROR
           : text_equal(text, "run_failed")   ? TRIAL_LAUNCH_ERROR
                                              : trial_status_named(text);
    if (*out != TRIAL_HOST_FAULT || text_equal(text, trial_status_name(*out)))
        return true;
    error_set(err, ERROR_USAGE, "unknown status '%.60s'", text);
    return error_hint(err, "use ok, compile_failed, run_failed, or a trial's status such as crash");
}

static bool read_ms(const struct csv *csv, int column, double *out) {
    char *comma = csv->separator == ',' ? NULL : strchr(csv->cells[column], ',');
    if (comma)
        *comma = '.'; /* where cells end in semicolons, a comma is the decimal point */
    return text_to_real(csv->cells[column], out) && isfinite(*out) && *out >= 0;
}

static bool read_result(const struct recording_reader *reader, struct recorded *row,
                        struct error *err) {
    const struct csv *csv = &reader->csv;
    const char *time = csv->cells[reader->time];
    *row = (struct recorded){*time ? TRIAL_OK : TRIAL_LAUNCH_ERROR, INFINITY};
    if (reader->status != NO_COLUMN && !read_status(csv->cells[reader->status], &row->status, err))
        return false;
    if (row->status == TRIAL_OK &&
        !(read_ms(csv, reader->time, &row->time_ms) && row->time_ms > 0)) {
        error_set(err, ERROR_USAGE, "time_ms is '%.60s'", time);
        return error_hint(err, "give a number above 0, or a status other than ok");
    }
    if (reader->compile == NO_COLUMN || !*csv->cells[reader->compile] ||
        read_ms(csv, reader->compile, &row->compile_ms))
        return true;
    error_set(err, ERROR_USAGE, "compile_ms is '%.60s'", csv->cells[reader->compile]);
    return error_hint(err, "give a number that is not negative, or leave the cell empty");
}

static bool read_row(struct recording_reader *reader, struct error *err) {
    struct recording *recording = reader->recording;
    if (reader->csv.count != reader->columns) {
        error_set(err, ERROR_USAGE, "the row has %zu cells, and the header %zu", reader->csv.count,
                  reader->columns);
        return error_hint(err, "give a cell for each column, and quote one that holds a comma");
    }
    struct config config = {0};
    for (size_t i = 0; i < recording->problem.param_count; i++)
        if (!read_value(reader, i, &config.index[i], err))
            return false;
    if (!config_table_add(&recording->configs, &config, NULL)) {
        error_set(err, ERROR_USAGE, "an earlier row has the same config");
        return error_hint(err,
                          "give each config once; export one search, with --device and --shape");
    }
    struct recorded *row = APPEND(recording->rows, recording->count);
    if (!read_result(reader, row, err))
        return false;
    recording->best_ms = fmin(recording->best_ms, row->time_ms);
    return true;
}

static bool read_rows(struct recording_reader *reader, struct error *err) {
    if (!csv_next(&reader->csv, err) || !read_header(reader, err))
        return false;
    reader->recording->configs.width = reader->recording->problem.param_count;
    while (csv_next(&reader->csv, err)) {
        if (!reader->csv.count && !reader->recording->count) {
            error_set(err, ERROR_USAGE, "there are no rows");
            return error_hint(err, "give a row for each config, below the header");
        }
        if (!reader->csv.count)
            return true;
        if (!read_row(reader, err))
            return false;
    }
    return false;
}

bool recording_read(const char *path, struct recording **out, struct error *err) {
    static const struct kind recorded_kind = {.config_to_json = table_config_to_json};
    SCOPED(recording) *recording = xcalloc(1, sizeof *recording);
    recording->problem.kind = &recorded_kind;
    recording->best_ms = INFINITY;
    if (!read_text(path, &recording->text, err) || !check_is_csv(path, &recording->text, err)) {
        err->kind = ERROR_USAGE;
        return false;
    }
    buf_putc(&recording->text, '\n');
    struct recording_reader reader = {recording};
    csv_init(&reader.csv, recording->text.data);
    bool ok = read_rows(&reader, err);
    csv_release(&reader.csv);
    for (size_t i = 0; i < MAX_PARAMS; i++)
        map_release(&reader.values[i]);
    if (!ok)
        return error_wrap(err, "%s:%zu", path, reader.csv.line);
    recording->space = space_of_table(&recording->problem, &recording->configs);
    *out = TAKE(recording);
    return true;
}

void recording_free(struct recording *recording) {
    if (!recording)
        return;
    space_free(recording->space);
    table_problem_release(&recording->problem);
    config_table_release(&recording->configs);
    free(recording->rows);
    buf_release(&recording->text);
    free(recording);
}

json_t *recording_hint(const struct recording *recording, size_t row, int group) {
    struct config config = config_table_get(&recording->configs, row);
    json_t *hint = json_pack("{si si so ss}", "group", group, "distance", 1, "config",
                             config_to_json(&recording->problem, &config), "status",
                             trial_status_name(recording->rows[row].status));
    json_set_real(hint, "time_ms", recording->rows[row].time_ms);
    return hint;
}
