/* Guesses what to tune: the kernel's template arguments, and its macros. */
#include "spec/draft/sketch.h"

#include "base/text.h"
#include "spec/draft/name_hints.h"
#include "spec/merge.h"

#include <inttypes.h>
#include <string.h>

#define ANSWER_WORDS "alpha beta scale bias offset seed radius iters iterations"

/* The source's own value comes first, which makes it the default. */
static void add_integer_param(struct sketch *sketch, const char *name, int64_t preset) {
    bool is_block = hint_sizes_block(sketch, name), flat = hint_axes(sketch, "threadIdx") == 1;
    bool is_switch =
        preset == 0 || (preset == 1 && hint_has_word(name, "use enable with has is only"));
    int64_t lowest = is_block && flat ? 64 : MAX(preset / 2, 1), highest = MAX(preset * 2, 4);
    AUTO_BUF struct buf values = {0};
    buf_printf(&values, "%" PRId64, preset);
    const char *guess = "the values to try";
    if (is_switch)
        buf_printf(&values, ", %d", !preset);
    else if (hint_sizes_problem(name) || hint_has_word(name, ANSWER_WORDS))
        guess = "it changes the answer, so it is not tuned";
    else if (is_block && hint_axis_named(name) >= hint_axes(sketch, "threadIdx"))
        guess = "the kernel has no use for this axis";
    else
        for (int64_t value = lowest; value <= (is_block && flat ? MAX_THREADS : highest);
             value *= 2)
            if (value != preset)
                buf_printf(&values, ", %" PRId64, value);
    /* `#pragma unroll` takes no macro, and #if nothing else. */
    AUTO_FREE char *pragma = xprintf("unroll %s", name);
    bool as_constexpr =
        sketch->language == LANGUAGE_CUDA && json_object_get(sketch->outline.guarded, name) &&
        outline_has(&sketch->outline, pragma) && !outline_tests(&sketch->outline, name);
    sketch_line(sketch, SECTION_PARAMS, guess,
                as_constexpr ? "%s: {values: [%s], as: constexpr}" : "%s: [%s]", name, values.data);
    strings_add(&sketch->names, name);
}

/* Gives the argument for the template parameter that follows `earlier`. */
static char *guess_template_argument(struct sketch *sketch, const struct strings *earlier) {
    const struct cparam *param = &sketch->outline.function->template_params[earlier->count];
    const char *name = param->name ? param->name : "", *preset = param->preset;
    AUTO_FREE char *written = kernel_next_default(sketch->outline.function, earlier);
    bool is_type =
        text_starts(param->declaration, "typename") || text_starts(param->declaration, "class");
    bool is_bool = strstr(param->declaration, "bool ");
    int64_t number = hint_usual_value(sketch, name);
    if (is_type)
        json_set_text(sketch->outline.types, name, preset ? preset : "float");
    if (strings_contain(&sketch->names, name))
        return xstrdup(name);
    if (is_type || !*name || (preset && !is_bool && !hint_plain_integer(sketch, preset, &number)))
        return xstrdup(written ? written : is_type ? "float" : "0");
    char *enumerator = outline_first_enumerator(&sketch->outline, param->declaration);
    if (enumerator)
        return enumerator;
    if (is_bool) {
        sketch_line(sketch, SECTION_PARAMS, "keep one value if it changes the answer",
                    text_equal(preset, "true") ? "%s: [true, false]" : "%s: [false, true]", name);
        strings_add(&sketch->names, name);
    } else {
        add_integer_param(sketch, name, number);
    }
    return xstrdup(name);
}

static void guess_kernel(struct sketch *sketch) {
    const struct cfunction *function = sketch->outline.function;
    AUTO_STRINGS struct strings arguments = {0};
    while (arguments.count < function->template_count)
        strings_adopt(&arguments, guess_template_argument(sketch, &arguments));
    AUTO_FREE char *list = strings_join(&arguments, ", ");
    const char *guess = strstr(list, "::")      ? "the template arguments"
                        : strstr(list, "float") ? "the types"
                                                : NULL;
    /* YAML would take the colon of `a ? b : c` for a key's. */
    sketch_line(sketch, SECTION_KERNEL, guess,
                !arguments.count     ? "kernel: %s%s"
                : strstr(list, ": ") ? "kernel: \"%s<%s>\""
                                     : "kernel: %s<%s>",
                function->name, list);
}

/* A spec takes no more, and the block may yet need one for each axis. */
static bool has_room_for(const struct sketch *sketch, const char *name) {
    return sketch->names.count < MAX_PARAMS - AXES && !strings_contain(&sketch->names, name);
}

static void guess_macro_params(struct sketch *sketch) {
    const char *name;
    json_t *value;
    json_object_foreach (sketch->outline.guarded, name, value) {
        int64_t preset;
        bool matters = outline_uses(&sketch->outline, name) ||
                       outline_tests(&sketch->outline, name) || hint_sizes_block(sketch, name);
        if (matters && has_room_for(sketch, name) &&
            hint_plain_integer(sketch, json_string_value(value), &preset))
            add_integer_param(sketch, name, preset);
    }
    for (size_t i = 0; i < sketch->outline.used.count; i++) {
        name = sketch->outline.used.items[i];
        if (hint_is_tuned(name) && has_room_for(sketch, name) &&
            outline_awaits(&sketch->outline, name))
            add_integer_param(sketch, name, hint_usual_value(sketch, name));
    }
}

void sketch_params(struct sketch *sketch) {
    guess_kernel(sketch);
    guess_macro_params(sketch);
}
