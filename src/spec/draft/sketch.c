#include "spec/draft/sketch.h"

#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>

enum { GUESS_COLUMN = 42 };

/* NULL for a section whose lines are keys of the spec themselves. */
static const char *const section_keys[SECTION_COUNT] = {
    [SECTION_PARAMS] = "params",       [SECTION_LET] = "let",       [SECTION_DEFINES] = "defines",
    [SECTION_REQUIRE] = "require",     [SECTION_SHAPES] = "shapes", [SECTION_ARGS] = "args",
    [SECTION_CONSTANTS] = "constants",
};

void sketch_line(struct sketch *sketch, enum section section, const char *guess, const char *format,
                 ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = xvprintf(format, arguments);
    va_end(arguments);
    struct buf *into = &sketch->sections[section];
    if (section_keys[section] && !into->length)
        buf_printf(into, "%s:\n", section_keys[section]);
    int indent = section_keys[section] ? 2 : 0;
    if (guess)
        buf_printf(into, "%*s%-*s # guess: %s\n", indent, "", GUESS_COLUMN - indent, line, guess);
    else
        buf_printf(into, "%*s%s\n", indent, "", line);
    sketch->guesses += guess != NULL;
}

static const struct cparam *find_param(const struct cfunction *function, const char *name) {
    for (size_t i = 0; i < function->param_count; i++)
        if (text_equal(function->params[i].name, name))
            return &function->params[i];
    return NULL;
}

const char *sketch_size(struct sketch *sketch, const char *argument) {
    const struct cfunction *function = sketch->outline.function;
    const struct cparam *param = find_param(function, argument);
    struct declared declared = outline_type(&sketch->outline, param ? param->declaration : "");
    if (!declared.is_known || declared.pointers || declared.type.lanes > 1 ||
        declared.type.scalar >= TYPE_BOOL)
        return NULL;
    if (!json_object_get(sketch->sizes, argument)) {
        AUTO_BUF struct buf variable = {0};
        for (const char *at = argument; *at; at++)
            buf_putc(&variable, (char)toupper((unsigned char)*at));
        const char *name = buf_text(&variable);
        if (strings_contain(&sketch->names, name) ||
            json_object_get(sketch->outline.guarded, name) ||
            (find_param(function, name) && !text_equal(name, argument)))
            buf_puts(&variable, "_");
        json_set_text(sketch->sizes, argument, buf_text(&variable));
    }
    return json_get_text(sketch->sizes, argument, NULL);
}

void sketch_release(struct sketch *sketch) {
    outline_release(&sketch->outline);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        buf_release(&sketch->sections[i]);
    json_decref(sketch->sizes);
    json_decref(sketch->counts);
    struct strings *lists[] = {&sketch->names, &sketch->extents, &sketch->block, &sketch->grid,
                               &sketch->divisors};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        strings_release(lists[i]);
}
