/* Guesses from names and habits. Each leans to what is safe for a kernel that checks its bounds:
 * buffers too large and blocks too many, rather than too few. */
#include "spec/sketch.h"

#include "common/expr.h"
#include "common/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define SIZE_WORDS                                                                                 \
    "n m k size count len length num nelem nelems numel elements rows cols nrows ncols columns "   \
    "width height depth w h nx ny nz dim total"
#define BLOCK_WORDS "block blocksize blockdim blk bs threads nthreads numthreads tpb nt wg"
#define NOT_BLOCK_WORDS "blocks sm thread row m n k min"
#define TUNING_WORDS BLOCK_WORDS " tile chunk vec vector thread unroll per warps stages items"
#define ANSWER_WORDS "alpha beta scale bias offset seed radius iters iterations"

enum { MAX_THREADS = 1024, MAX_ELEMENTS = 1 << 28, AXES = 3, EXPAND_DEPTH = 4 };

static const char *const axis_words[AXES] = {"x nx width w cols ncols columns n",
                                             "y ny height h rows nrows m", "z nz depth"};

/* Whether a part of the name, as in block_size or numElements, is one of `words`. */
static bool has_word(const char *name, const char *words) {
    AUTO_BUF struct buf lowered = {0};
    for (const char *at = name; *at; at++) {
        if (at > name && isupper((unsigned char)*at) && islower((unsigned char)at[-1]))
            buf_putc(&lowered, '_');
        buf_putc(&lowered, (char)tolower((unsigned char)*at));
    }
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, buf_text(&lowered), "_0123456789");
    for (size_t i = 0; i < parts.count; i++)
        if (text_is_any(parts.items[i], words))
            return true;
    return false;
}

static bool uses_axis(const struct sketch *sketch, const char *variable, size_t axis) {
    AUTO_FREE char *code = xprintf("%s.%c", variable, (int)('x' + axis));
    return outline_has(&sketch->outline, code);
}

static size_t axes_of(const struct sketch *sketch, const char *variable) {
    return uses_axis(sketch, variable, 2) ? 3 : uses_axis(sketch, variable, 1) ? 2 : 1;
}

static size_t axis_named(const char *name) {
    return has_word(name, "z") ? 2 : has_word(name, "y") ? 1 : 0;
}

static bool sizes_block(const struct sketch *sketch, const char *name) {
    return sketch->language == LANGUAGE_CUDA &&
           (outline_bounds_launch(&sketch->outline, name) ||
            (has_word(name, BLOCK_WORDS) && !has_word(name, NOT_BLOCK_WORDS)));
}

/* A name such as N or WIDTH, but not TILE_SIZE or BLOCK_M. */
static bool sizes_problem(const char *name) {
    return has_word(name, SIZE_WORDS) && !has_word(name, TUNING_WORDS);
}

static bool integer_of(const char *text, int64_t *out) {
    AUTO_FREE char *bare = xstrdup(text + strspn(text, "( "));
    size_t digits = strspn(bare, "0123456789");
    bool plain = !bare[digits + strspn(bare + digits, "uUlL) ")];
    bare[digits] = '\0';
    return plain && text_to_int(bare, out) && *out <= INT32_MAX;
}

/* The source's own value comes first, which makes it the default. */
static void add_integer_param(struct sketch *sketch, const char *name, int64_t preset) {
    bool is_block = sizes_block(sketch, name), flat = axes_of(sketch, "threadIdx") == 1;
    bool is_switch = preset == 0 || (preset == 1 && has_word(name, "use enable with has is only"));
    int64_t lowest = is_block && flat ? 64 : MAX(preset / 2, 1), highest = MAX(preset * 2, 4);
    AUTO_BUF struct buf values = {0};
    buf_printf(&values, "%" PRId64, preset);
    const char *guess = "the values to try";
    if (is_switch)
        buf_printf(&values, ", %d", !preset);
    else if (sizes_problem(name) || has_word(name, ANSWER_WORDS))
        guess = "it changes the answer, so it is not tuned";
    else if (is_block && axis_named(name) >= axes_of(sketch, "threadIdx"))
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

/* A first value for a parameter that the source gives none. */
static int64_t usual_value(const struct sketch *sketch, const char *name) {
    size_t axes = axes_of(sketch, "threadIdx");
    if (sizes_block(sketch, name))
        return axis_named(name) >= axes ? 1 : axes == 1 ? 256 : axes == 2 ? 16 : 8;
    if (sizes_problem(name))
        return 1024;
    return has_word(name, "tile block bm bn bk") && !has_word(name, "x y z") ? 32 : 4;
}

/* Gives the argument for the template parameter that follows `earlier`. */
static char *guess_template_argument(struct sketch *sketch, const struct strings *earlier) {
    const struct cparam *param = &sketch->outline.function->template_params[earlier->count];
    const char *name = param->name ? param->name : "", *preset = param->preset;
    AUTO_FREE char *written = cfunction_next_preset(sketch->outline.function, earlier);
    bool is_type =
        text_starts(param->declaration, "typename") || text_starts(param->declaration, "class");
    bool is_bool = strstr(param->declaration, "bool ");
    int64_t number = usual_value(sketch, name);
    if (is_type)
        json_set_text(sketch->outline.types, name, preset ? preset : "float");
    if (strings_contain(&sketch->names, name))
        return xstrdup(name);
    if (is_type || !*name || (preset && !is_bool && !integer_of(preset, &number))) {
        /* The spec's '/' is exact, and the cast leaves the whole of it to the compiler. */
        if (written && !is_type && strchr(written, '/'))
            return xprintf("(long)(%s)", written);
        return xstrdup(written ? written : is_type ? "float" : "0");
    }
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
                       outline_tests(&sketch->outline, name) || sizes_block(sketch, name);
        if (matters && has_room_for(sketch, name) && integer_of(json_string_value(value), &preset))
            add_integer_param(sketch, name, preset);
    }
    for (size_t i = 0; i < sketch->outline.used.count; i++) {
        name = sketch->outline.used.items[i];
        if (has_word(name, TUNING_WORDS) && has_room_for(sketch, name) &&
            outline_awaits(&sketch->outline, name))
            add_integer_param(sketch, name, usual_value(sketch, name));
    }
}

/* An expression of the source, with what the spec does not know written out. NULL if it cannot be.
 */
static char *expand(const struct sketch *sketch, const char *text, int depth) {
    AUTO_BUF struct buf out = {0};
    struct clexer lexer = clexer_of(text);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        AUTO_FREE char *word = ctokens_text(&token, 1);
        int64_t number;
        if (token.kind == CTOKEN_NAME && !strings_contain(&sketch->names, word)) {
            const char *value = json_get_text(sketch->outline.fixed, word,
                                              json_get_text(sketch->outline.guarded, word, NULL));
            AUTO_FREE char *inner = value && depth ? expand(sketch, value, depth - 1) : NULL;
            if (!inner)
                return NULL;
            buf_printf(&out, strchr(inner, ' ') && *inner != '(' ? "(%s)" : "%s", inner);
        } else if (integer_of(word, &number)) {
            buf_printf(&out, "%" PRId64, number);
        } else {
            buf_printf(&out, ctoken_is_any(token, "+ - *") ? " %s " : "%s",
                       ctoken_is(token, "/") ? " // " : word);
        }
    }
    return buf_take(&out);
}

static bool is_size(const struct sketch *sketch, const char *name) {
    if (has_word(name, "stride inc incx incy offset shift seed iter iters iterations steps"))
        return false;
    AUTO_FREE char *below = xprintf("< %s", name), *past = xprintf(">= %s", name);
    return has_word(name, SIZE_WORDS) || outline_has(&sketch->outline, below) ||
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
        if (has_word(name, axis_words[axis]))
            break;
    }
    return last;
}

/* The value of a macro or template parameter that is named as a size, else 0. */
static int64_t constant_size(const struct sketch *sketch, const char *name) {
    const struct outline *outline = &sketch->outline;
    const char *text =
        json_get_text(outline->fixed, name, json_get_text(outline->guarded, name, NULL));
    int64_t size = !text && strings_contain(&sketch->names, name) ? usual_value(sketch, name) : 0;
    AUTO_FREE char *expanded = text ? expand(sketch, text, EXPAND_DEPTH) : NULL;
    AUTO_ARENA struct arena arena = {0};
    struct value value;
    struct error not_constant;
    if (expanded && expr_eval_text(expanded, &arena, &value, &not_constant) &&
        value.kind == VALUE_INT)
        size = value.integer;
    return sizes_problem(name) && size <= INT32_MAX ? size : 0;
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
    bool swap = names[1] && has_word(names[1], axis_words[0]);
    for (size_t i = 0; i < 2; i++)
        if (names[i ^ swap])
            strings_adopt(factors, expand(sketch, names[i ^ swap], EXPAND_DEPTH));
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
    size_t axes = sketch->language == LANGUAGE_CUDA ? axes_of(sketch, "blockIdx") : 1;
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
            bool square = axes == 2 && !has_word(name, "x y") &&
                          !outline_bounds_launch(&sketch->outline, name);
            bool fits = square ? has_word(name, "tile") || sizes_block(sketch, name)
                               : sizes_block(sketch, name) && axis_named(name) == axis;
            char *threads = fits ? expand(sketch, name, EXPAND_DEPTH) : NULL;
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
        if (!strings_contain(&sketch->block, name) && !sizes_problem(name) &&
            (outline_has_together(&sketch->outline, index, before) ||
             outline_has_together(&sketch->outline, index, after)))
            buf_printf(&divisor, " * %s", name);
    }
    return buf_take(&divisor);
}

static void guess_launch(struct sketch *sketch, bool extents_given) {
    bool block_given = sketch->block.count, grid_given = sketch->grid.count;
    for (size_t axis = 0, axes = axes_of(sketch, "threadIdx"); !block_given && axis < axes; axis++)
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
    AUTO_FREE char *guess = strings_join(&guessed, ", ");
    sketch_line(sketch, SECTION_ARGS, *guess ? guess : NULL, "%s: %s %s[%s]", name, role, type,
                count ? count : elements);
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
                    scalar_is_real(declared.type.scalar)   ? "1.5"
                    : has_word(name, "offset start begin") ? "0"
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
        if (declared.is_pointer)
            write_buffer(sketch, name, declared, type.data, elements);
        else
            write_scalar(sketch, name, declared, type.data);
    }
}

static void guess_constants(struct sketch *sketch) {
    AUTO_JSON json_t *constants = outline_constants(&sketch->outline);
    const char *name;
    json_t *found;
    json_object_foreach (constants, name, found) {
        struct declared declared =
            outline_type(&sketch->outline, json_string_value(json_array_get(found, 0)));
        AUTO_FREE char *count =
            expand(sketch, json_string_value(json_array_get(found, 1)), EXPAND_DEPTH);
        AUTO_BUF struct buf type = {0};
        append_type(&type, declared);
        sketch_line(sketch, SECTION_CONSTANTS,
                    count && declared.is_known ? "content" : "type, count, content",
                    "%s: %s[%s] = %s", name, type.data, count ? count : "1",
                    !declared.is_known || scalar_is_real(declared.type.scalar) ? "uniform(0, 1)"
                                                                               : "1");
    }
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

void sketch_guess(struct sketch *sketch, const char *reference) {
    bool extents_given = sketch->extents.count;
    guess_kernel(sketch);
    guess_macro_params(sketch);
    AUTO_FREE char *elements = guess_sizes(sketch);
    write_shapes(sketch, elements);
    if (sketch->language == LANGUAGE_CUDA)
        guess_launch(sketch, extents_given);
    guess_args(sketch, elements);
    guess_constants(sketch);
    guess_reference(sketch, reference);
}
