/* The compiler options that build the winner, as words of a shell. */
#include "export/format.h"

#include "base/fs.h"
#include "base/text.h"
#include "export/rebuild.h"

#include <unistd.h>

/* Beside a file of flags, so that both can be committed. Printed flags must find it from any
 * folder, and after the next export. */
static char *preamble_path(const char *output, size_t unit, const struct buf *text) {
    bool is_stream = !output || text_equal(output, "-") || text_starts(output, "/dev/") ||
                     (fs_exists(output) && !fs_is_file(output));
    if (!is_stream)
        return unit ? xprintf("%s.%zu.tunectl.h", output, unit) : xprintf("%s.tunectl.h", output);
    AUTO_FREE char *name = xprintf("preambles/%.32s.h", sha256_of(text->data, text->length).hex);
    return path_xdg(XDG_DATA, name);
}

static void add_preamble(const struct export_input *input, size_t unit, const struct buf *text,
                         struct strings *words, struct export *into) {
    struct export_file *file = APPEND(into->preambles, into->preamble_count);
    buf_printf(&file->text, "/* Written by `tunectl export --format flags`. */\n%s", text->data);
    file->name = preamble_path(input->output, unit, &file->text);
    strings_add(words, "-include");
    strings_add(words, file->name);
}

static void append_line(struct buf *into, const struct strings *words) {
    for (size_t i = 0; i < words->count; i++) {
        buf_puts(into, i ? " " : "");
        text_quote_shell(into, words->items[i]);
    }
    buf_putc(into, '\n');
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

static bool flags_of(const struct export_input *input, const struct pick *pick, struct export *into,
                     struct error *err) {
    struct point point = pick_point(pick);
    SCOPED(plan) *plan = NULL;
    AUTO_REBUILD struct rebuild rebuild = {0};
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (!plan_new(&point, PLAN_KERNEL, &plan, err))
        return false;
    rebuild_init(&rebuild, pick, plan);
    rebuild_note_gaps(&rebuild, &into->notices);
    struct buf *text = export_add_file(into, NULL);
    for (size_t i = 0; i < plan->unit_count; i++) {
        AUTO_STRINGS struct strings words = {0};
        AUTO_BUF struct buf preamble = {0};
        rebuild_add_symbols(&rebuild, &plan->units[i], &words, &preamble);
        rebuild_add_flags(&rebuild, here, &words);
        if (preamble.length)
            add_preamble(input, i, &preamble, &words, into);
        append_line(text, &words);
    }
    return check_no_control_codes(buf_text(text), err);
}

static bool are_alike(const struct export *a, const struct export *b) {
    bool alike = text_equal(buf_text(&a->files->text), buf_text(&b->files->text)) &&
                 a->preamble_count == b->preamble_count;
    for (size_t i = 0; alike && i < a->preamble_count; i++)
        alike = text_equal(buf_text(&a->preambles[i].text), buf_text(&b->preambles[i].text));
    return alike;
}

static void note_what_flags_lack(const struct pick *pick, struct strings *notices) {
    const struct problem *problem = pick->spec->problem;
    AUTO_JSON json_t *rest = config_to_json(problem, &pick->ranked->winner.config);
    for (size_t i = 0; i < problem->param_count; i++)
        if (config_is_active(problem, &pick->ranked->winner.config, i) &&
            (problem->params[i].use == USE_MACRO || problem->params[i].use == USE_CONSTEXPR))
            json_object_del(rest, problem->params[i].name);
    AUTO_FREE char *text = assignments_text(rest);
    if (*text)
        strings_adopt(notices,
                      xprintf("not macros, so left out: %s; --format header has them", text));
}

static bool write_flags(const struct export_input *input, struct export *into, struct error *err) {
    const struct selection *selection = input->selection;
    if (!flags_of(input, selection->picks, into, err))
        return false;
    for (size_t i = 1; i < selection->count; i++) {
        AUTO_EXPORT struct export other = {0};
        if (!flags_of(input, &selection->picks[i], &other, err))
            return false;
        if (!are_alike(&other, into))
            return selection_need_one(selection, "flags", &into->notices, err);
    }
    note_what_flags_lack(selection->picks, &into->notices);
    return true;
}

const struct export_format export_format_flags = {"flags", .write = write_flags};
