/* The compiler options that build the winner, as words of a shell. */
#include "export/format.h"

#include "common/plan.h"
#include "common/text.h"

static void add_word(struct buf *line, const char *word) {
    if (line->length)
        buf_putc(line, ' ');
    text_quote_shell(line, word);
}

/* TUNECTL stays out: it tells a source that it is being tuned. */
static void append_unit(struct buf *into, const struct plan_unit *unit) {
    AUTO_BUF struct buf line = {0};
    for (size_t i = 0; i < unit->symbol_count; i++) {
        AUTO_FREE char *word = xprintf("-D%s=%s", unit->symbols[i].name, unit->symbols[i].text);
        if (!text_equal(unit->symbols[i].name, "TUNECTL"))
            add_word(&line, word);
    }
    for (size_t i = 0; i < unit->flags.count; i++)
        add_word(&line, unit->flags.items[i]);
    buf_printf(into, "%s\n", buf_text(&line));
}

/* A POSIX shell has no way to quote one that a terminal would not obey. */
static bool check_no_control_codes(const char *flags, struct error *err) {
    AUTO_BUF struct buf escaped = {0};
    text_escape_terminal(&escaped, flags, true);
    if (text_equal(buf_text(&escaped), flags))
        return true;
    error_set(err, ERROR_SPEC, "a flag or a value holds a control code: %.300s", escaped.data);
    return error_hint(err, "write it as an escape of C, such as \\033 within a string");
}

static bool flags_of(const struct pick *pick, struct buf *into, struct error *err) {
    struct point point = pick_point(pick);
    SCOPED(plan) *plan = NULL;
    if (!plan_new(&point, PLAN_KERNEL, &plan, err))
        return false;
    for (size_t i = 0; i < plan->unit_count; i++)
        append_unit(into, &plan->units[i]);
    return check_no_control_codes(buf_text(into), err);
}

static void note_what_flags_lack(const struct pick *pick, struct strings *notices) {
    const struct problem *problem = pick->spec->problem;
    AUTO_JSON json_t *rest = config_to_json(problem, &pick->champion->config);
    for (size_t i = 0; i < problem->param_count; i++)
        if (config_is_active(problem, &pick->champion->config, i) &&
            (problem->params[i].use == USE_MACRO || problem->params[i].use == USE_CONSTEXPR))
            json_object_del(rest, problem->params[i].name);
    AUTO_FREE char *text = assignments_text(rest);
    if (*text)
        strings_adopt(notices,
                      xprintf("not macros, so left out: %s; --format header has them", text));
}

static bool write_flags(const struct export_input *input, struct export *into, struct error *err) {
    const struct selection *selection = input->selection;
    struct buf *text = export_add_file(into, NULL);
    if (!flags_of(selection->picks, text, err))
        return false;
    for (size_t i = 1; i < selection->count; i++) {
        AUTO_BUF struct buf other = {0};
        if (!flags_of(&selection->picks[i], &other, err))
            return false;
        if (!text_equal(buf_text(&other), buf_text(text)))
            return selection_need_one(selection, "flags", &into->notices, err);
    }
    note_what_flags_lack(selection->picks, &into->notices);
    return true;
}

const struct export_format export_format_flags = {"flags", .write = write_flags};
