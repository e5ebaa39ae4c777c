/* Lists of values, and the shapes that they multiply into. */
#include "model/problem/problem_reader.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MAX_SHAPES = 10000 };

struct collector {
    struct spec_reader *reader;
    struct value_list list;
    struct map *seen;
};

static const char *format_value(struct spec_reader *reader, struct value value) {
    struct buf text = {0};
    value_spell(&text, value, SPELL_FLAG, reader->problem->language);
    return arena_adopt(reader->arena, buf_take(&text));
}

/* `text` is NULL where the value was computed. */
static bool collect(struct collector *collector, struct value value, const char *text) {
    struct spec_reader *reader = collector->reader;
    struct value_list *list = &collector->list;
    int64_t whole = 0;
    if (!reader_spend(reader, 1))
        return false;
    struct value recorded = value_as_recorded(value);
    const char *key =
        format_value(reader, value_as_whole(recorded, &whole) ? value_of_int(whole) : recorded);
    if (!text || value.kind == VALUE_BOOL)
        text = format_value(reader, value);
    size_t earlier = 0;
    if (map_get_text(collector->seen, key, &earlier))
        return list->values[earlier].kind == value.kind ||
               reader_fail(reader, NULL,
                           "'%s' and '%s' are equal, so results could not tell them apart",
                           list->texts[earlier], text);
    if (list->count == MAX_PARAM_VALUES)
        return reader_fail(reader, NULL, "it has more than the limit of %d values",
                           MAX_PARAM_VALUES);
    map_put_text(collector->seen, key, list->count);
    if (value.kind == VALUE_TOKEN)
        map_put_text(&reader->tokens, value.token, 0);
    list->texts = reader_grow(reader, (const void *)list->texts, list->count, sizeof *list->texts);
    list->texts[list->count] = text;
    *READER_APPEND(reader, list->values, list->count) = value;
    return true;
}

static bool read_bounds(struct spec_reader *reader, struct phrases texts, int64_t *bounds) {
    struct expr_scope constants = reader_constant_scope(reader);
    for (size_t i = 0; i < texts.count; i++) {
        const struct expr *expr = NULL;
        if (!expr_parse(texts.items[i], &constants, &expr, reader->err))
            return *reader->err->hint ? false
                                      : reader_hint(reader, "bounds are constants; to tie one "
                                                            "parameter to another, use 'require'");
        if (!expr_whole(expr, NULL, &bounds[i], reader->err))
            return false;
    }
    return true;
}

static bool collect_range(struct collector *collector, const char *inside) {
    struct spec_reader *reader = collector->reader;
    struct phrases texts = phrase_split(reader->arena, inside);
    int64_t bounds[] = {0, 0, 1};
    if (texts.count < 1 || texts.count > 3)
        return reader_fail(reader, NULL, "range() takes a stop, or a start, a stop and a step");
    if (!read_bounds(reader, texts, bounds + (texts.count == 1)))
        return false;
    int64_t next = bounds[0], stop = bounds[1], step = bounds[2];
    if (step == 0)
        return reader_fail(reader, NULL, "the step of range() must not be 0");
    if (step > 0 ? next >= stop : next <= stop) {
        reader_fail(reader, NULL, "range(%s) is empty", inside);
        return reader_hint(reader, "as in Python, range() stops before its end");
    }
    do {
        if (!collect(collector, value_of_int(next), NULL))
            return false;
    } while (!__builtin_add_overflow(next, step, &next) && (step > 0 ? next < stop : next > stop));
    return true;
}

static bool collect_powers(struct collector *collector, const char *inside) {
    struct spec_reader *reader = collector->reader;
    struct phrases texts = phrase_split(reader->arena, inside);
    int64_t bounds[2] = {0};
    if (texts.count != 2)
        return reader_fail(reader, NULL, "pow2() takes the least and the greatest value");
    if (!read_bounds(reader, texts, bounds))
        return false;
    bool any = false;
    for (int exponent = 0; exponent < 63; exponent++) {
        int64_t power = INT64_C(1) << exponent;
        if (power < bounds[0] || power > bounds[1])
            continue;
        if (!collect(collector, value_of_int(power), NULL))
            return false;
        any = true;
    }
    return any || reader_fail(reader, NULL, "pow2(%s) holds no power of two", inside);
}

static bool is_word(const char *text) {
    struct dtype type;
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("_.-/:", text[length])))
        length++;
    bool is_long_number = !text[strspn(text, "-0123456789")] && *text != '0';
    return (!text[length] && !is_long_number) || dtype_parse(text, &type);
}

static bool collect_text(struct collector *collector, const char *text, bool any_token) {
    struct spec_reader *reader = collector->reader;
    const char *inside = NULL;
    if ((inside = phrase_call(reader->arena, text, "range")))
        return collect_range(collector, inside);
    if ((inside = phrase_call(reader->arena, text, "pow2")))
        return collect_powers(collector, inside);
    if (strpbrk(text, "\n\r"))
        return reader_fail(reader, NULL, "a value must be on one line");
    if (phrase_open_brackets(text))
        return reader_fail(reader, NULL, "the brackets of '%s' do not match", text);
    struct value value = value_of_text(text);
    if (value.kind != VALUE_TOKEN || (any_token && strpbrk(text, "\"'")))
        return collect(collector, value, text);
    struct expr_scope constants = reader_constant_scope(reader);
    const struct expr *expr = NULL;
    if (!expr_parse(text, &constants, &expr, reader->err))
        return !reader->misread && (any_token || is_word(text)) && collect(collector, value, text);
    if (!expr_settle(expr, NULL, &value, reader->err))
        return reader_wrap(reader, NULL, "in '%s'", text);
    if (value.kind == VALUE_REAL && !isfinite(value.real))
        return reader_fail(reader, NULL, "'%s' is not a finite number", text);
    return collect(collector, value, NULL);
}

bool read_values(struct spec_reader *reader, const json_t *node, bool any_token,
                 struct value_list *out) {
    AUTO_MAP struct map seen = {0};
    struct collector collector = {reader, .seen = &seen};
    struct items items;
    if (!reader_list(reader, node, &items))
        return false;
    for (size_t i = 0; i < items.count; i++) {
        const struct item *item = &items.items[i];
        if ((reader->from_user && !check_value_meant(reader, node, items, i, any_token)) ||
            !collect_text(&collector, item->text, any_token))
            return reader_blame(reader, item->node);
    }
    if (!collector.list.count) {
        reader_fail(reader, node, "it has no values");
        return reader_hint(reader, "write a list such as [32, 64], or pow2(32, 256)");
    }
    *out = collector.list;
    return true;
}

static bool note_shape_name(struct spec_reader *reader, const char *name) {
    struct problem_parts *parts = reader->parts;
    for (size_t i = 0; i < parts->shape_name_count; i++)
        if (text_equal(parts->shape_names[i], name))
            return true;
    if (!reader_within(reader, NULL, parts->shape_name_count + 1, MAX_SHAPE_VARIABLES, "variables"))
        return false;
    parts->shape_names[parts->shape_name_count++] = name;
    return reader_name(reader, name);
}

static bool read_variable(struct spec_reader *reader, const json_t *entry, const char *name,
                          struct value_list *out) {
    if (!note_shape_name(reader, name) ||
        !read_values(reader, json_object_get(entry, name), false, out))
        return false;
    for (size_t i = 0; i < out->count; i++) {
        if (out->values[i].kind != VALUE_TOKEN || !json_object_get(entry, out->values[i].token))
            continue;
        reader_fail(reader, NULL, "a shape variable cannot depend on '%s'", out->values[i].token);
        return reader_hint(reader, "define '%s' under 'let'", name);
    }
    return true;
}

static bool refuse_count(struct spec_reader *reader, const json_t *entry) {
    return reader_fail(reader, entry, "shapes: there are more than the limit of %d", MAX_SHAPES);
}

/* The last variable changes fastest. */
static bool multiply_out(struct spec_reader *reader, const json_t *entry, struct map *seen) {
    struct value_list lists[MAX_SHAPE_VARIABLES];
    size_t count = 0, product = 1;
    const char *name;
    const json_t *node;
    reader_foreach(entry, name, node) {
        struct value_list list;
        if (!read_variable(reader, entry, name, &list))
            return reader_wrap(reader, node, "shapes.%s", name) || reader_blame(reader, entry);
        lists[count++] = list;
        product *= list.count;
        if (product > MAX_SHAPES)
            return refuse_count(reader, entry);
    }
    if (!reader_spend(reader, product * count))
        return reader_wrap(reader, entry, "shapes");
    for (size_t serial = 0; serial < product; serial++) {
        AUTO_JSON json_t *shape = json_object();
        size_t period = product;
        void *member = json_object_iter((json_t *)entry);
        for (size_t i = 0; i < count;
             i++, member = json_object_iter_next((json_t *)entry, member)) {
            period /= lists[i].count;
            json_object_set_new(shape, json_object_iter_key(member),
                                value_to_json(lists[i].values[serial / period % lists[i].count]));
        }
        AUTO_FREE char *key = json_canonical(shape);
        if (map_add_text(seen, key))
            json_array_append(reader->problem->shapes, shape);
    }
    return seen->count <= MAX_SHAPES || refuse_count(reader, entry);
}

bool read_shapes(struct spec_reader *reader) {
    const json_t *node = reader_get(reader->problem->document, "shapes");
    AUTO_MAP struct map seen = {0};
    reader->problem->shapes = json_array();
    bool is_list = json_is_array(node);
    for (size_t i = 0; i < MAX(json_array_size(node), 1); i++) {
        const json_t *entry = is_list ? json_array_get(node, i) : node;
        if (!reader_mapping(reader, entry, NULL)) {
            reader_wrap(reader, node, "shapes");
            return reader_hint(reader, "write each shape as '- {M: 1024, N: 1024}'");
        }
        if (!multiply_out(reader, entry, &seen))
            return false;
    }
    return true;
}
