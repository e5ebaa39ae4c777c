/* Every trial as a row, in the layout that `tunectl replay` reads. */
#include "export/format.h"

#include "base/text.h"
#include "export/trials.h"
#include "model/space/space.h"

#include <string.h>

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
static void append_text(struct buf *into, const char *text) {
    AUTO_BUF struct buf cell = {0};
    char first = text[strspn(text, " ")];
    if (first && strchr("=+-@", first))
        buf_putc(&cell, '\'');
    text_escape_terminal(&cell, text, false);
    bool quoted = strpbrk(buf_text(&cell), "\",; ");
    buf_puts(into, quoted ? "\"" : "");
    for (const char *at = buf_text(&cell); *at; at++) {
        if (*at == '"')
            buf_putc(into, '"');
        buf_putc(into, *at);
    }
    buf_puts(into, quoted ? "\"" : "");
}

static void append_value(struct buf *into, const json_t *json) {
    struct value value;
    if (!value_from_json(json, &value))
        return;
    if (value.kind == VALUE_TOKEN)
        append_text(into, value.token);
    else
        value_format(into, value);
}

static char *on_one_line(const char *message) {
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, message, "\r\n");
    return strings_join(&lines, " | ");
}

static void append_row(struct buf *into, const struct strings *columns, const struct pick *pick,
                       const struct listed_trial *listed) {
    const struct trial *trial = &listed->trial;
    AUTO_JSON json_t *config = config_to_json(pick->spec->problem, &trial->config);
    for (size_t i = 0; i < columns->count; i++) {
        append_value(into, json_object_get(config, columns->items[i]));
        buf_putc(into, ',');
    }
    buf_printf(into, "%s,", trial_status_name(trial->status));
    if (trial->status == TRIAL_OK)
        buf_printf(into, "%.9g", trial->time_ms);
    buf_printf(into, ",%.6g,%d,%s", trial->compile_ms, trial->samples,
               trial->pruned ? "true" : "false");
    AUTO_FREE char *toolchain = toolchain_label(pick->ranked->toolchain);
    AUTO_FREE char *shape = assignments_text(pick->ranked->shape);
    AUTO_FREE char *message = on_one_line(listed->message);
    const char *const texts[] = {pick->spec->problem->name, pick->ranked->device.name, toolchain,
                                 shape, message};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        buf_putc(into, ',');
        append_text(into, texts[i]);
    }
    buf_putc(into, '\n');
}

/* The default comes first, because `replay` takes the first row for it. */
static int compare_configs(const void *left, const void *right, void *default_config) {
    const struct config *a = &((const struct listed_trial *)left)->trial.config;
    const struct config *b = &((const struct listed_trial *)right)->trial.config;
    int order = !memcmp(b, default_config, sizeof *b) - !memcmp(a, default_config, sizeof *a);
    for (size_t i = 0; !order && i < MAX_PARAMS; i++)
        order = a->index[i] - b->index[i];
    return order;
}

static bool append_rows(struct buf *into, const struct export_input *input,
                        const struct strings *columns, const struct pick *pick, struct error *err) {
    AUTO_TRIALS struct trial_list trials = {0};
    SCOPED(space) *space = NULL;
    struct point point = pick_point(pick);
    if (!trial_list_load(input->cache, input->request->tag, pick, &trials, err) ||
        !space_new(point.problem, pick->ranked->shape, point.device, &space, err))
        return false;
    struct config default_config;
    if (trials.count && space_default(space, &default_config))
        qsort_r(trials.items, trials.count, sizeof *trials.items, compare_configs, &default_config);
    for (size_t i = 0; i < trials.count; i++)
        append_row(into, columns, pick, &trials.items[i]);
    return true;
}

/* With --nearest, one winner may stand in for several shapes. */
static bool is_repeated(const struct selection *selection, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (selection->picks[i].ranked == selection->picks[index].ranked)
            return true;
    return false;
}

static bool write_csv(const struct export_input *input, struct export *into, struct error *err) {
    const struct selection *selection = input->selection;
    AUTO_STRINGS struct strings columns = {0};
    for (size_t i = 0; i < selection->count; i++) {
        const struct problem *problem = selection->picks[i].spec->problem;
        for (size_t k = 0; k < problem->param_count; k++)
            strings_add_once(&columns, problem->params[k].name);
    }
    struct buf *text = export_add_file(into, NULL);
    for (size_t i = 0; i < columns.count; i++)
        buf_printf(text, "%s,", columns.items[i]);
    buf_puts(text, "status,time_ms,compile_ms,samples,pruned,"
                   "kernel,device,toolchain,shape,message\n");
    for (size_t i = 0; i < selection->count; i++)
        if (!is_repeated(selection, i) &&
            !append_rows(text, input, &columns, &selection->picks[i], err))
            return false;
    if (selection->count > 1)
        strings_add(&into->notices, "the rows are of several searches; for `tunectl replay`, "
                                    "choose one with --kernel, --device and --shape");
    return true;
}

const struct export_format export_format_csv = {"csv", .of_trials = true, .write = write_csv};
