/* `args` and `constants`: buffers with their fills, scalars, structs and tensor maps. */
#include "model/problem/problem_reader.h"

#include <errno.h>
#include <string.h>

enum { MAX_ARGS = 1024, MAX_STRUCT_PARTS = 8192, MAX_STRUCT_DEPTH = 16 };

static const char *const role_names[] = {
    [ROLE_IN] = "in", [ROLE_OUT] = "out", [ROLE_INOUT] = "inout", [ROLE_SCRATCH] = "scratch", NULL};

const char *const tensormap_field_names[] = {
    "dims",         "box",      "strides", "element_strides", "interleave", "swizzle",
    "l2_promotion", "oob_fill", NULL};

static const struct parsed_arg *find_arg(const struct variant *variant, const char *name) {
    for (size_t i = 0; i < variant->arg_count; i++)
        if (text_equal(variant->args[i]->name, name))
            return variant->args[i];
    return NULL;
}

/* A wrong type in any shape is found now, rather than when that shape's turn comes. */
static bool check_type_variable(struct spec_reader *reader, const struct parsed_type *type) {
    if (type->variable->reads.params || type->variable->reads.device)
        return true;
    size_t index;
    const json_t *shape;
    json_array_foreach (reader->problem->shapes, index, shape) {
        struct expr_env env;
        struct dtype found;
        point_env(&(struct point){reader->problem, shape}, &env);
        if (!type_evaluate(type, &env, &found, reader->err))
            return false;
    }
    return true;
}

static bool read_type(struct scope *scope, const char *text, struct parsed_type *out) {
    if (text_starts(text, "const "))
        text += strlen("const ");
    *out = (struct parsed_type){0};
    if (scope_knows(scope, text))
        return scope_parse(scope, text, &out->variable) && check_type_variable(scope->reader, out);
    if (dtype_parse(text, &out->fixed))
        return true;
    type_refuse(text, scope->reader->err);
    if (strchr(text, '*'))
        reader_hint(scope->reader, "write a pointer as a buffer, such as 'in f32[N]'");
    return false;
}

static bool read_file_fill(struct scope *scope, const char *inside, struct parsed_fill *fill) {
    fill->kind = FILL_FILE;
    if (!scope_pattern(scope, phrase_unquoted(scope->reader->arena, inside), &fill->path))
        return false;
    if (fill->path.reads.device)
        return reader_fail(scope->reader, NULL, "a file's name cannot depend on the device");
    return fill->path.count || reader_fail(scope->reader, NULL, "file() needs a file's name");
}

bool read_fill(struct scope *scope, const char *text, const struct parsed_fill **out) {
    struct arena *arena = scope->reader->arena;
    struct parsed_fill *fill = ARENA_NEW(arena, struct parsed_fill, 1);
    *out = fill;
    if (!text)
        return true;
    const char *inside = phrase_call(arena, text, "sorted");
    fill->sorted = inside;
    text = inside ? inside : text;
    if ((inside = phrase_call(arena, text, "file")))
        return read_file_fill(scope, inside, fill);
    fill->kind = FILL_EXPR;
    scope->draws = 0;
    scope->in_fill = true;
    bool parsed = scope_parse(scope, text, &fill->expr);
    scope->in_fill = false;
    return parsed;
}

/* Takes `TYPE[A, B]` apart. There are no extents without brackets. */
static bool read_array_type(struct scope *scope, const char *text, struct parsed_type *type,
                            struct expr_list *extents) {
    struct arena *arena = scope->reader->arena;
    const char *open = text + strcspn(text, "[");
    *extents = (struct expr_list){0};
    if (!read_type(scope, phrase_trimmed(arena, text, open - text), type))
        return false;
    while (*open) {
        const char *close = *open == '[' ? phrase_find(open + 1, "]") : NULL;
        struct phrases texts = {0};
        if (close)
            texts = phrase_split(arena, arena_text(arena, open + 1, close - open - 1));
        if (!texts.count) {
            reader_fail(scope->reader, NULL, "expected TYPE[COUNT], not '%s'", text);
            return reader_hint(scope->reader, "a fill follows '=': 'in f32[N] = uniform(0, 1)'");
        }
        for (size_t i = 0; i < texts.count; i++)
            if (!scope_parse(scope, texts.items[i],
                             READER_APPEND(scope->reader, extents->items, extents->count)))
                return false;
        open = close + 1;
    }
    return true;
}

static bool add_buffer(struct scope *scope, const struct parsed_buffer *buffer) {
    if (!reader_within(scope->reader, NULL, scope->variant->buffer_count + 1, MAX_BUFFERS,
                       "buffers"))
        return false;
    scope->variant->buffers[scope->variant->buffer_count++] = *buffer;
    return true;
}

static bool read_buffer(struct scope *scope, const char *name, enum buffer_role role,
                        const char *text) {
    struct parsed_buffer buffer = {name, role};
    const char *declared, *fill;
    phrase_assignment(scope->reader->arena, text, &declared, &fill);
    if (!read_array_type(scope, declared, &buffer.type, &buffer.extents))
        return false;
    if (!buffer.extents.count && role != ROLE_CONSTANT) {
        reader_fail(scope->reader, NULL, "a buffer needs a count");
        return reader_hint(scope->reader, "write '%s %s[N]', or '%s = VALUE' for a scalar",
                           role_names[role], declared, declared);
    }
    bool starts_empty = !fill && (role == ROLE_OUT || role == ROLE_SCRATCH);
    return (starts_empty || read_fill(scope, fill, &buffer.fill)) && add_buffer(scope, &buffer);
}

static bool read_array_length(struct spec_reader *reader, struct expr_list extents, size_t *out) {
    *out = 1;
    for (size_t i = 0; i < extents.count; i++) {
        struct expr_reads reads = extents.items[i]->reads;
        int64_t extent = 0;
        if (reads.params || reads.shape || reads.device)
            return reader_fail(reader, NULL, "an array in a struct needs a constant length");
        if (!expr_whole(extents.items[i], NULL, &extent, reader->err))
            return false;
        if (extent < 1 || (size_t)extent > MAX_STRUCT_PARTS / *out)
            return reader_fail(reader, NULL, "an array in a struct holds from 1 to %d elements",
                               MAX_STRUCT_PARTS);
        *out *= extent;
    }
    return true;
}

/* A seed or a mask may be beyond what expressions hold. It goes as the i64 of the same bits. */
static bool read_large_unsigned(struct spec_reader *reader, const char *text,
                                struct parsed_arg *arg) {
    char *end = NULL;
    errno = 0;
    uint64_t bits = strtoull(text, &end, 0);
    if (arg->type.fixed.scalar != TYPE_U64 || *text == '-' || *end || errno || bits <= INT64_MAX)
        return false;
    arg->type.fixed.scalar = TYPE_I64;
    *READER_APPEND(reader, arg->values.items, arg->values.count) =
        expr_constant(reader->arena, value_of_int((int64_t)bits));
    return true;
}

static bool read_scalar(struct scope *scope, const char *text, bool in_struct,
                        struct parsed_arg *arg) {
    struct spec_reader *reader = scope->reader;
    const char *declared, *value;
    phrase_assignment(reader->arena, text, &declared, &value);
    if (strchr(declared, '[') && !in_struct) {
        reader_fail(reader, NULL, "a buffer needs a direction");
        return reader_hint(reader, "start it with in, out, inout or scratch: 'in f32[N]'");
    }
    if (!value || !*value) {
        reader_fail(reader, NULL, "'%s' is not of the form 'TYPE = VALUE'", text);
        return reader_hint(reader, "write a scalar as 'i32 = N', and a buffer as 'in f32[N]'");
    }
    struct expr_list extents;
    if (!read_array_type(scope, declared, &arg->type, &extents) ||
        !read_array_length(reader, extents, &arg->repeat))
        return false;
    arg->parts = (unsigned)arg->repeat;
    if (read_large_unsigned(reader, value, arg))
        return true;
    return scope_parse_list(scope, phrase_tuple(reader->arena, value), &arg->values) &&
           (arg->values.count || reader_fail(reader, NULL, "'%s' has no value", text));
}

static bool read_tensormap_field(struct scope *scope, const char *text, struct parsed_arg *arg) {
    struct spec_reader *reader = scope->reader;
    const char *name, *value;
    size_t field = 0;
    phrase_assignment(reader->arena, text, &name, &value);
    if (!value) {
        reader_fail(reader, NULL, "expected 'FIELD = VALUE', not '%s'", text);
        return reader_hint(reader, "write tensormap(a, dims = (K, M), box = (64, 128))");
    }
    if (!reader_choice(reader, "field", name, tensormap_field_names, &field))
        return false;
    if (arg->fields[field].count)
        return reader_fail(reader, NULL, "'%s' is given twice", name);
    return scope_parse_list(scope, phrase_tuple(reader->arena, value), &arg->fields[field]);
}

static bool read_tensormap(struct scope *scope, const char *inside, struct parsed_arg *arg) {
    struct spec_reader *reader = scope->reader;
    struct phrases parts = phrase_split(reader->arena, inside);
    arg->kind = ARG_TENSORMAP;
    if (reader->problem->language != LANGUAGE_CUDA)
        return reader_fail(reader, NULL, "a tensormap is only for CUDA kernels");
    if (!scope_buffer(scope, parts.count ? parts.items[0] : "", &arg->buffer))
        return false;
    for (size_t i = 1; i < parts.count; i++)
        if (!read_tensormap_field(scope, parts.items[i], arg))
            return false;
    size_t rank = arg->fields[TENSORMAP_DIMS].count;
    if (rank < 1 || rank > 5) {
        reader_fail(reader, NULL, "a tensormap needs from 1 to 5 'dims'");
        return reader_hint(reader, "write the innermost first: 'dims = (K, M)' for M rows of K");
    }
    for (size_t field = TENSORMAP_BOX; field < TENSORMAP_FIELDS; field++) {
        size_t wanted = field >= TENSORMAP_INTERLEAVE ? 1 : rank - (field == TENSORMAP_STRIDES);
        size_t given = arg->fields[field].count;
        if (given != wanted && (given || field == TENSORMAP_BOX))
            return reader_fail(reader, NULL, "'%s' needs %zu value%s, not %zu",
                               tensormap_field_names[field], wanted, wanted == 1 ? "" : "s", given);
    }
    return true;
}

static bool read_value(struct scope *scope, const char *name, const char *text, unsigned depth,
                       const struct parsed_arg **out);

static bool read_member(struct scope *scope, const char *text, unsigned depth,
                        const struct parsed_arg **out) {
    const char *declared, *value;
    phrase_assignment(scope->reader->arena, text, &declared, &value);
    bool is_pointer = value && text_ends(declared, "*");
    size_t buffer = 0;
    *out = find_arg(scope->variant, is_pointer ? value : text);
    if (!*out && (is_pointer || text_is_name(text)))
        return scope_buffer(scope, is_pointer ? value : text, &buffer) &&
               reader_fail(scope->reader, NULL, "a struct cannot point to a constant");
    if (!*out && !read_value(scope, text, text, depth, out))
        return false;
    return (*out)->kind != ARG_TENSORMAP ||
           reader_fail(scope->reader, NULL, "a tensormap must be an argument of its own");
}

static bool read_struct(struct scope *scope, const char *inside, unsigned depth,
                        struct parsed_arg *arg) {
    struct spec_reader *reader = scope->reader;
    struct phrases texts = phrase_split(reader->arena, inside);
    if (depth == MAX_STRUCT_DEPTH)
        return reader_fail(reader, NULL, "structs nest deeper than the limit of %d",
                           MAX_STRUCT_DEPTH);
    arg->kind = ARG_STRUCT;
    arg->members = ARENA_NEW(reader->arena, const struct parsed_arg *, texts.count);
    arg->member_count = texts.count;
    for (size_t i = 0; i < texts.count; i++) {
        if (!read_member(scope, texts.items[i], depth + 1, &arg->members[i]))
            return reader_wrap(reader, NULL, "member %zu", i + 1);
        arg->parts += arg->members[i]->parts;
        if (arg->parts > MAX_STRUCT_PARTS)
            return reader_fail(reader, NULL, "it has more than the limit of %d members",
                               MAX_STRUCT_PARTS);
    }
    return true;
}

static struct parsed_arg *new_arg(struct scope *scope, const char *name, enum arg_kind kind) {
    struct parsed_arg *arg = ARENA_NEW(scope->reader->arena, struct parsed_arg, 1);
    *arg = (struct parsed_arg){name, kind, .repeat = 1, .parts = 1};
    return arg;
}

/* Anything that is passed by value. */
static bool read_value(struct scope *scope, const char *name, const char *text, unsigned depth,
                       const struct parsed_arg **out) {
    struct parsed_arg *arg = new_arg(scope, name, ARG_SCALAR);
    const char *inside = NULL;
    *out = arg;
    if (phrase_open_brackets(text))
        return reader_fail(scope->reader, NULL, "the brackets of '%s' do not match", text);
    if ((inside = phrase_call(scope->reader->arena, text, "struct")))
        return read_struct(scope, inside, depth, arg);
    if ((inside = phrase_call(scope->reader->arena, text, "tensormap")))
        return read_tensormap(scope, inside, arg);
    return read_scalar(scope, text, depth > 0, arg);
}

/* The role that a declaration starts with, or -1. */
static int role_of(const char *text) {
    for (int role = 0; role_names[role]; role++)
        if (text_starts(text, role_names[role]) && text[strlen(role_names[role])] == ' ')
            return role;
    return -1;
}

static bool read_arg(struct scope *scope, const char *name, const json_t *node, bool buffers) {
    struct variant *variant = scope->variant;
    const char *text = NULL;
    if (!reader_text(scope->reader, node, &text))
        return reader_hint(scope->reader, "write a buffer as 'in f32[N]', a scalar as 'i32 = N'");
    int role = role_of(text);
    if (buffers != (role >= 0))
        return true;
    const struct parsed_arg *value = NULL;
    if (buffers) {
        struct parsed_arg *pointer = new_arg(scope, name, ARG_BUFFER);
        pointer->buffer = variant->buffer_count;
        value = pointer;
    }
    if (buffers ? !read_buffer(scope, name, role, strchr(text, ' '))
                : !read_value(scope, name, text, 0, &value))
        return false;
    variant->args[variant->arg_count++] = value;
    return true;
}

static bool read_constant(struct scope *scope, const char *name, const json_t *node) {
    struct spec_reader *reader = scope->reader;
    const char *text = NULL;
    if (!reader_text(reader, node, &text))
        return false;
    const struct parsed_arg *arg = find_arg(scope->variant, text);
    if (!arg && phrase_call(reader->arena, text, "struct") &&
        !read_value(scope, name, text, 0, &arg))
        return false;
    if (!arg && text_is_name(text)) {
        reader_fail(reader, node, "unknown argument '%s'", text);
        return reader_hint(reader, "name one of 'args', or write 'f32[9] = uniform(0, 1)'");
    }
    if (!arg)
        return read_buffer(scope, name, ROLE_CONSTANT, text);
    if (arg->kind == ARG_TENSORMAP)
        return reader_fail(reader, node, "a tensormap must be passed as an argument");
    if (arg->kind == ARG_BUFFER && !scope->variant->buffers[arg->buffer].fill)
        return reader_fail(reader, node, "'%s' has no content to copy", text);
    struct parsed_fill *fill = ARENA_NEW(reader->arena, struct parsed_fill, 1);
    *fill = (struct parsed_fill){arg->kind == ARG_BUFFER ? FILL_COPY : FILL_BYTES, .copied = arg};
    return add_buffer(scope, &(struct parsed_buffer){name, ROLE_CONSTANT, .fill = fill});
}

static bool read_constants(struct scope *scope) {
    struct spec_reader *reader = scope->reader;
    const json_t *constants = reader_get(scope->layers[LAYER_SPEC], "constants"), *node;
    if (!reader_mapping(reader, constants, NULL))
        return reader_wrap(reader, constants, "constants");
    if (json_object_size(constants) && reader->problem->language != LANGUAGE_CUDA)
        return reader_fail(reader, constants, "constants: only CUDA has __constant__ memory");
    const char *name;
    reader_foreach(constants, name, node) {
        if (!read_constant(scope, name, node))
            return reader_wrap(reader, node, "constants.%s", name) ||
                   reader_blame(reader, constants);
    }
    return true;
}

bool read_args(struct scope *scope) {
    struct spec_reader *reader = scope->reader;
    struct variant *variant = scope->variant;
    const json_t *args = reader_get(scope->layers[LAYER_SPEC], "args"), *node;
    size_t count = json_object_size(args);
    if (!reader_mapping(reader, args, NULL) ||
        !reader_within(reader, args, count, MAX_ARGS, "arguments"))
        return reader_wrap(reader, args, "args");
    variant->args = ARENA_NEW(reader->arena, const struct parsed_arg *, count);
    /* Buffers go first, so that a struct or a tensormap may point to a later one. */
    const char *name;
    for (int pass = 0; pass < 2; pass++) {
        reader_foreach(args, name, node) {
            if (!read_arg(scope, name, node, pass == 0))
                return reader_wrap(reader, node, "args.%s", name) || reader_blame(reader, args);
        }
    }
    const struct parsed_arg **ordered = ARENA_NEW(reader->arena, const struct parsed_arg *, count);
    size_t placed = 0;
    reader_foreach(args, name, node) {
        ordered[placed++] = find_arg(variant, name);
    }
    variant->args = ordered;
    return read_constants(scope);
}

static bool read_call_arg(struct scope *scope, const char *text, const struct parsed_arg **out) {
    struct arena *arena = scope->reader->arena;
    if ((*out = find_arg(scope->variant, text)))
        return true;
    if (role_of(text) >= 0 && strchr(text, '[')) {
        reader_fail(scope->reader, NULL, "a buffer cannot be declared here");
        return reader_hint(scope->reader, "declare it in the top-level 'args', and name it here");
    }
    const char *declared, *value;
    phrase_assignment(arena, text, &declared, &value);
    if (value || phrase_call(arena, text, "struct") || phrase_call(arena, text, "tensormap"))
        return read_value(scope, text, text, 0, out);
    struct parsed_arg *arg = new_arg(scope, text, ARG_SCALAR);
    arg->untyped = true;
    *out = arg;
    return scope_parse_list(scope, (struct phrases){&text, 1}, &arg->values);
}

bool read_call_args(struct scope *scope, const json_t *node, struct parsed_step *step) {
    struct spec_reader *reader = scope->reader;
    step->args = scope->variant->args;
    step->arg_count = scope->variant->arg_count;
    if (!node)
        return true;
    struct items items;
    if (!reader_list(reader, node, &items))
        return reader_hint(reader, "name the top-level 'args' in this kernel's order: [y, x, N]");
    if (!reader_within(reader, node, items.count, MAX_ARGS, "arguments"))
        return false;
    step->args = ARENA_NEW(reader->arena, const struct parsed_arg *, items.count);
    step->arg_count = items.count;
    for (size_t i = 0; i < items.count; i++)
        if (!read_call_arg(scope, items.items[i].text, &step->args[i]))
            return reader_blame(reader, items.items[i].node);
    return true;
}
