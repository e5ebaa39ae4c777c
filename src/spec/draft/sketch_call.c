/* Guesses how to call the kernel. Each guess leans to what is safe for one that checks its bounds:
 * buffers too large and blocks too many, rather than too few. */
#include "spec/draft/sketch.h"

#include "base/text.h"
#include "spec/draft/name_hints.h"

#include <string.h>

enum { MAX_ELEMENTS = 1 << 28 };

/* No name of the spec, so that the draft does not load until the user has given the count. */
static const char UNKNOWN_COUNT[] = "HOW_MANY";

static const char *const axis_words[AXES] = {"x nx width w cols ncols columns n",
                                             "y ny height h rows nrows m", "z nz depth"};

static bool is_size(const struct sketch *sketch, const char *name) {
    if (hint_has_word(name, "stride inc incx incy offset shift seed iter iters iterations steps"))
        return false;
    AUTO_FREE char *below = xprintf("< %s", name), *past = xprintf(">= %s", name);
    return hint_is_size(name) || outline_has(&sketch->outline, below) ||
           outline_has(&sketch->outline, past);
}

/* The size that runs along an axis: the first that is named for it, else the last one left. */
static const char *take_extent(const struct sketch *sketch, size_t axis,
                               const struct strings *taken) {
    const char *name, *last = NULL;
    json_t *variable;
    json_object_foreach (sketch->sizes, name, variable) {
        if (strings_contain(taken, json_string_value(variable)))
            continue;
        last = json_string_value(variable);
        if (hint_has_word(name, axis_words[axis]))
            break;
    }
    return last;
}

/* The value of a macro or template parameter that is named as a size, else 0. */
static int64_t constant_size(const struct sketch *sketch, const char *name) {
    const char *text = outline_value(&sketch->outline, name);
    int64_t size;
    if (!hint_sizes_problem(name))
        return 0;
    if (text)
        return hint_integer(sketch, text, &size) ? size : 0;
    return strings_contain(&sketch->names, name) ? hint_usual_value(sketch, name) : 0;
}

/* Where no argument is a size, the two largest constants stand in, x first. */
static void add_constant_sizes(const struct sketch *sketch, struct strings *factors) {
    const char *names[2] = {0};
    int64_t sizes[2] = {0};
    for (size_t i = 0; i < sketch->outline.used.count; i++) {
        const char *name = sketch->outline.used.items[i];
        int64_t size = constant_size(sketch, name);
        size_t smaller = sizes[1] < sizes[0];
        if (size > sizes[smaller]) {
            names[smaller] = name;
            sizes[smaller] = size;
        }
    }
    if (sizes[0] * sizes[1] > MAX_ELEMENTS)
        names[sizes[1] < sizes[0]] = NULL;
    bool swap = names[1] && hint_has_word(names[1], axis_words[0]);
    for (size_t i = 0; i < 2; i++)
        if (names[i ^ swap])
            strings_adopt(factors, hint_expand(sketch, names[i ^ swap]));
}

/* Gives the elements of a buffer: all the sizes multiplied. */
static char *guess_sizes(struct sketch *sketch) {
    const struct cfunction *function = sketch->outline.function;
    for (size_t i = 0; i < function->param_count; i++)
        if (function->params[i].name && is_size(sketch, function->params[i].name))
            sketch_size(sketch, function->params[i].name);
    AUTO_STRINGS struct strings factors = {0};
    const char *name;
    json_t *variable;
    json_object_foreach (sketch->sizes, name, variable)
        strings_add(&factors, json_string_value(variable));
    if (!factors.count)
        add_constant_sizes(sketch, &factors);
    if (!factors.count) {
        json_set_text(sketch->sizes, "", "COUNT");
        strings_add(&factors, "COUNT");
    }
    size_t axes = sketch->language == LANGUAGE_CUDA ? hint_axes(sketch, "blockIdx") : 1;
    /* One size and two axes make a square. */
    for (size_t given = factors.count;
         given == 1 && factors.count < axes && !sketch->extents.count;)
        strings_add(&factors, factors.items[0]);
    char *product = strings_join(&factors, " * ");
    if (!sketch->extents.count && axes == 1)
        strings_add(&sketch->extents, product);
    else if (!sketch->extents.count)
        for (size_t axis = 0; axis < axes; axis++) {
            const char *extent = take_extent(sketch, axis, &sketch->extents);
            strings_add(&sketch->extents,
                        extent ? extent : factors.items[MIN(axis, factors.count - 1)]);
        }
    return product;
}

static void write_shapes(struct sketch *sketch, const char *elements) {
    static const int sizes[][4] = {
        [LANGUAGE_CUDA] = {1 << 22, 2048, 256, 32}, [LANGUAGE_C] = {1 << 20, 512, 128, 16}};
    size_t factors = 0;
    for (const char *at = elements; (at = strchr(at, '*')); at++)
        factors++;
    AUTO_BUF struct buf shape = {0};
    const char *name;
    json_t *variable;
    json_object_foreach (sketch->sizes, name, variable)
        buf_printf(&shape, "%s%s: %d", shape.length ? ", " : "", json_string_value(variable),
                   sizes[sketch->language][MIN(factors, 3U)]);
    if (shape.length)
        sketch_line(sketch, SECTION_SHAPES, "use the sizes that you run", "- {%s}", shape.data);
}

/* A parameter that sizes the block; else a constant of the source that does; else a new parameter.
 */
static char *guess_threads(struct sketch *sketch, size_t axis, size_t axes) {
    const struct strings *lists[] = {&sketch->names, &sketch->outline.used};
    for (size_t k = 0; k < ARRAY_LEN(lists); k++) {
        for (size_t i = 0; i < lists[k]->count; i++) {
            const char *name = lists[k]->items[i];
            bool square = axes == 2 && !hint_has_word(name, "x y") &&
                          !outline_bounds_launch(&sketch->outline, name);
            bool fits = square ? hint_has_word(name, "tile") || hint_sizes_block(sketch, name)
                               : hint_sizes_block(sketch, name) && hint_axis_named(name) == axis;
            char *threads = fits ? hint_expand(sketch, name) : NULL;
            if (threads)
                return threads;
        }
    }
    static const char *const values[AXES] = {"32, 16, 64, 128", "8, 2, 4, 16", "1, 2, 4"};
    char *name = axes == 1 ? xstrdup("THREADS") : xprintf("THREADS_%c", (int)('X' + axis));
    sketch_line(sketch, SECTION_PARAMS, "that any block size works",
                "%s: {values: [%s], as: launch}", name,
                axes == 1 ? "256, 64, 128, 512, 1024" : values[axis]);
    return name;
}

/* What a block covers: its threads, times each parameter that multiplies its index. */
static char *guess_divisor(const struct sketch *sketch, size_t axis) {
    AUTO_FREE char *index = xprintf("blockIdx.%c", (int)('x' + axis));
    struct buf divisor = {0};
    buf_puts(&divisor, axis < sketch->block.count ? sketch->block.items[axis] : "1");
    for (size_t i = 0; i < sketch->names.count; i++) {
        const char *name = sketch->names.items[i];
        AUTO_FREE char *before = xprintf("%s *", name), *after = xprintf("* %s", name);
        if (!strings_contain(&sketch->block, name) && !hint_sizes_problem(name) &&
            (outline_has_together(&sketch->outline, index, before) ||
             outline_has_together(&sketch->outline, index, after)))
            buf_printf(&divisor, " * %s", name);
    }
    return buf_take(&divisor);
}

static void guess_launch(struct sketch *sketch, bool extents_given) {
    bool block_given = sketch->block.count, grid_given = sketch->grid.count;
    for (size_t axis = 0, axes = hint_axes(sketch, "threadIdx"); !block_given && axis < axes;
         axis++)
        strings_adopt(&sketch->block, guess_threads(sketch, axis, axes));
    for (size_t axis = 0; !grid_given && axis < sketch->extents.count; axis++) {
        const struct strings *given = sketch->divisors.count ? &sketch->divisors : &sketch->block;
        AUTO_FREE char *divisor = !extents_given
                                      ? guess_divisor(sketch, axis)
                                      : xstrdup(axis < given->count ? given->items[axis] : "1");
        strings_adopt(&sketch->grid, xprintf("cdiv(%s, %s)", sketch->extents.items[axis], divisor));
    }
    AUTO_FREE char *block = strings_join(&sketch->block, ", "),
                   *grid = strings_join(&sketch->grid, ", ");
    AUTO_BUF struct buf threads = {0};
    for (size_t i = 0; i < sketch->block.count; i++)
        buf_printf(&threads, strchr(sketch->block.items[i], ' ') ? "%s(%s)" : "%s%s",
                   i ? " * " : "", sketch->block.items[i]);
    if (sketch->block.count > 1)
        sketch_line(sketch, SECTION_REQUIRE, NULL, "- %s <= %d", buf_text(&threads), MAX_THREADS);
    sketch_line(sketch, SECTION_LAUNCH, block_given ? NULL : "threads in a block", "block: %s",
                block);
    sketch_line(sketch, SECTION_LAUNCH,
                grid_given || extents_given ? NULL : "blocks to cover the problem", "grid: %s",
                grid);
    if (outline_has_together(&sketch->outline, "extern", "__shared__"))
        sketch_line(sketch, SECTION_LAUNCH, "bytes of dynamic shared memory", "shared: %s * 8",
                    buf_text(&threads));
}

static void append_type(struct buf *into, struct declared declared) {
    dtype_format(into, declared.is_known ? declared.type : (struct dtype){TYPE_F32, 1});
}

/* What integers hold often decides how much work is done, so a draft spells that out. Bytes are
 * mostly data. Wider ones may be indexes, which small values keep within their buffers. */
static const char *guess_fill(const char *name, struct declared declared) {
    enum scalar_type type = declared.type.scalar;
    if (!declared.is_known || scalar_is_real(type) || type == TYPE_BOOL)
        return "";
    if (scalar_bytes(type) == 1)
        return type == TYPE_I8 ? " = randint(-128, 128)" : " = randint(0, 256)";
    bool rises = hint_has_word(name, "offset offsets start starts begin indptr rowptr cu");
    return rises && scalar_bytes(type) >= 4 ? " = i" : " = randint(0, 100)";
}

static void write_buffer(struct sketch *sketch, const char *name, struct declared declared,
                         const char *type, const char *elements) {
    struct access access = outline_access(&sketch->outline, name);
    const char *role = declared.is_const || !access.written ? "in" : access.read ? "inout" : "out";
    const char *count = json_get_text(sketch->counts, name, NULL);
    AUTO_STRINGS struct strings guessed = {0};
    if (!declared.is_const)
        strings_add(&guessed, "role");
    if (!declared.is_known)
        strings_add(&guessed, "type");
    if (!count)
        strings_add(&guessed, "count");
    const char *fill = text_equal(role, "out") ? "" : guess_fill(name, declared);
    if (*fill)
        strings_add(&guessed, "content");
    AUTO_FREE char *guess = strings_join(&guessed, ", ");
    sketch_line(sketch, SECTION_ARGS, *guess ? guess : NULL, "%s: %s %s[%s]%s", name, role, type,
                count ? count : elements, fill);
}

/* As a flat buffer, its elements would be taken for addresses. */
static void write_pointer_table(struct sketch *sketch, const char *name) {
    sketch_line(sketch, SECTION_ARGS, NULL,
                "# `%s` points to pointers, which no fill can make. Tune a wrapper that takes flat",
                name);
    sketch_line(sketch, SECTION_ARGS, NULL,
                "# buffers, or store their addresses in it from a step with `timed: false`.");
    sketch_line(sketch, SECTION_ARGS, "write the number of pointers", "%s: scratch u64[%s]", name,
                UNKNOWN_COUNT);
}

static void write_scalar(struct sketch *sketch, const char *name, struct declared declared,
                         const char *type) {
    const char *size = json_get_text(sketch->sizes, name, NULL);
    if (size)
        sketch_line(sketch, SECTION_ARGS, NULL, "%s: %s = %s", name, type, size);
    else if (!declared.is_known)
        sketch_line(sketch, SECTION_ARGS, "list its fields", "%s: struct(i32 = 1)", name);
    else
        sketch_line(sketch, SECTION_ARGS, "value", "%s: %s = %s", name, type,
                    scalar_is_real(declared.type.scalar)        ? "1.5"
                    : hint_has_word(name, "offset start begin") ? "0"
                                                                : "1");
}

static void guess_args(struct sketch *sketch, const char *elements) {
    const struct cfunction *function = sketch->outline.function;
    for (size_t i = 0; i < function->param_count; i++) {
        const struct cparam *param = &function->params[i];
        AUTO_FREE char *name = param->name ? xstrdup(param->name) : xprintf("arg%zu", i);
        struct declared declared = outline_type(&sketch->outline, param->declaration);
        AUTO_BUF struct buf type = {0};
        append_type(&type, declared);
        if (declared.pointers > 1)
            write_pointer_table(sketch, name);
        else if (declared.pointers)
            write_buffer(sketch, name, declared, type.data, elements);
        else
            write_scalar(sketch, name, declared, type.data);
    }
}

static void write_constant(struct sketch *sketch, const char *name, struct declared declared,
                           const char *written_count) {
    if (!declared.is_known && text_equal(written_count, "1")) {
        sketch_line(sketch, SECTION_CONSTANTS, "list its fields", "%s: struct(i32 = 1)", name);
        return;
    }
    AUTO_BUF struct buf type = {0};
    append_type(&type, declared);
    /* Too small a count would run, on a table that is mostly zeros. */
    AUTO_FREE char *count = hint_expand(sketch, written_count);
    AUTO_FREE char *guess = xprintf(
        "%scontent%s%s%s", declared.is_known ? "" : "type, ", count ? "" : "; write the count",
        !count && *written_count ? ", " : "", count ? "" : written_count);
    sketch_line(sketch, SECTION_CONSTANTS, guess, "%s: %s[%s] = %s", name, type.data,
                count ? count : UNKNOWN_COUNT,
                !declared.is_known || scalar_is_real(declared.type.scalar) ? "uniform(0, 1)" : "1");
}

static void guess_constants(struct sketch *sketch) {
    AUTO_JSON json_t *constants = outline_constants(&sketch->outline);
    const char *name;
    json_t *found;
    json_object_foreach (constants, name, found)
        write_constant(sketch, name,
                       outline_type(&sketch->outline, json_get_text(found, "type", "")),
                       json_get_text(found, "count", ""));
}

static void guess_reference(struct sketch *sketch, const char *reference) {
    if (reference && sketch->language == LANGUAGE_C) {
        sketch_line(sketch, SECTION_VERIFY, "that this is its reference", "verify: {kernel: %s}",
                    reference);
        return;
    }
    sketch_line(sketch, SECTION_VERIFY, NULL,
                "# Configs are checked against the default's output. A reference is stronger:");
    sketch_line(sketch, SECTION_VERIFY, NULL, "# verify: {kernel: %s%s}",
                reference ? reference : "NAME",
                sketch->language == LANGUAGE_C ? "" : ", block: ..., grid: ...");
}

void sketch_call(struct sketch *sketch, const char *reference) {
    bool extents_given = sketch->extents.count;
    AUTO_FREE char *elements = guess_sizes(sketch);
    write_shapes(sketch, elements);
    if (sketch->language == LANGUAGE_CUDA)
        guess_launch(sketch, extents_given);
    guess_args(sketch, elements);
    guess_constants(sketch);
    guess_reference(sketch, reference);
}
