#include "model/problem/problem_reader.h"

#include <string.h>

void reader_note_culprit(struct spec_reader *reader, const json_t *node) {
    /* jansson has one null, one true and one false, so those say nothing about a place. */
    if (!reader->culprit && !json_is_null(node) && !json_is_boolean(node))
        reader->culprit = node;
}

bool reader_within(struct spec_reader *reader, const json_t *node, size_t count, int limit,
                   const char *what) {
    return count <= (size_t)limit ||
           reader_fail(reader, node, "there are more than the limit of %d %s", limit, what);
}

bool reader_spend(struct spec_reader *reader, size_t terms) {
    enum { MAX_TERMS = 1000000 };
    reader->spent += terms;
    return reader_within(reader, NULL, reader->spent, MAX_TERMS, "values and terms in the spec") ||
           reader_hint(reader, "each range, `let`, variant and step counts as if written out");
}

void *reader_grow(struct spec_reader *reader, const void *array, size_t count, size_t size) {
    if (count & (count - 1))
        return (void *)array;
    void *larger = arena_alloc(reader->arena, 2 * count, size);
    return count ? memcpy(larger, array, count * size) : larger;
}

const json_t *reader_get(const json_t *mapping, const char *key) {
    const json_t *node = json_object_get(mapping, key);
    return json_is_null(node) ? NULL : node;
}

static const char *node_kind_of(const json_t *node) {
    if (!node || json_is_null(node))
        return "nothing";
    return json_is_object(node) ? "a mapping" : json_is_array(node) ? "a list" : "a single value";
}

void reader_offer_keys(struct nearest *nearest, const json_t *mapping) {
    const char *key;
    const json_t *node;
    reader_foreach(mapping, key, node) {
        nearest_offer(nearest, key);
    }
}

void reader_describe_unknown(struct spec_reader *reader, const char *what, struct nearest nearest) {
    error_set(reader->err, ERROR_SPEC, "unknown %s '%s'", what, nearest.typed);
    if (nearest.best)
        reader_hint(reader, "did you mean '%s'?", nearest.best);
}

bool reader_choice(struct spec_reader *reader, const char *what, const char *text,
                   const char *const *choices, size_t *out) {
    struct nearest nearest = {.typed = text};
    for (size_t i = 0; choices[i]; i++) {
        if (text_equal(text, choices[i])) {
            *out = i;
            return true;
        }
        nearest_offer(&nearest, choices[i]);
    }
    reader_describe_unknown(reader, what, nearest);
    if (nearest.best)
        return false;
    AUTO_BUF struct buf known = {0};
    for (size_t i = 0; choices[i]; i++)
        buf_printf(&known, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    return reader_hint(reader, "use %s", buf_text(&known));
}

bool read_choice(struct spec_reader *reader, const json_t *mapping, const char *key,
                 const char *const *choices, const char **out) {
    const json_t *node = reader_get(mapping, key);
    const char *text = choices[0];
    size_t index = 0;
    if (node && !reader_text(reader, node, &text))
        return reader_wrap(reader, node, "%s", key);
    if (!reader_choice(reader, key, text, choices, &index))
        return reader_blame(reader, node);
    *out = choices[index];
    return true;
}

bool reader_mapping(struct spec_reader *reader, const json_t *node, const char *const *keys) {
    if (node && !json_is_null(node) && !json_is_object(node)) {
        reader_fail(reader, node, "expected a mapping, not %s", node_kind_of(node));
        return reader_hint(reader, "write 'name: value', with a space after the colon and no dash");
    }
    const char *key;
    const json_t *value;
    size_t index;
    reader_foreach(node, key, value) {
        if (keys && !reader_choice(reader, "key", key, keys, &index))
            return reader_blame(reader, value) || reader_blame(reader, node);
    }
    return true;
}

bool reader_text(struct spec_reader *reader, const json_t *node, const char **out) {
    struct value value;
    if (!value_from_json(node, &value))
        return reader_fail(reader, node, "expected a single value, not %s", node_kind_of(node));
    AUTO_BUF struct buf text = {0};
    value_format(&text, value);
    *out = phrase_trimmed(reader->arena, buf_text(&text), text.length);
    return true;
}

bool reader_name(struct spec_reader *reader, const char *name) {
    if (text_is_name(name) && value_of_text(name).kind == VALUE_TOKEN)
        return true;
    error_set(reader->err, ERROR_SPEC, "'%s' cannot be a name", name);
    return reader_hint(reader, "use letters, digits and '_', and do not start with a digit");
}

/* Joins the items from `first` on until their brackets close, and gives how many it took; or 0 if
 * they never do. */
static size_t rejoin(struct spec_reader *reader, const struct items *split, size_t first,
                     struct item *out) {
    *out = split->items[first];
    int open = phrase_open_brackets(out->text);
    size_t end = first + 1;
    while (open > 0 && end < split->count)
        open += phrase_open_brackets(split->items[end++].text);
    if (open > 0 || end == first + 1)
        return open <= 0;
    struct buf joined = {0};
    for (size_t i = first; i < end; i++)
        buf_printf(&joined, "%s%s", i > first ? ", " : "", split->items[i].text);
    out->text = arena_adopt(reader->arena, buf_take(&joined));
    return end - first;
}

bool reader_items(struct spec_reader *reader, const json_t *node, struct items *out) {
    bool is_list = json_is_array(node);
    struct items split = {.count = is_list ? json_array_size(node) : node && !json_is_null(node)};
    split.items = ARENA_NEW(reader->arena, struct item, split.count);
    if (json_is_object(node))
        return reader_fail(reader, node, "expected a list, not a mapping");
    for (size_t i = 0; i < split.count; i++) {
        split.items[i].node = is_list ? json_array_get(node, i) : node;
        if (reader_text(reader, split.items[i].node, &split.items[i].text))
            continue;
        if (json_is_object(split.items[i].node))
            reader_hint(reader, "a ': ' makes a mapping in YAML; for 'condition ? a : b' write "
                                "'a if condition else b'");
        return reader_blame(reader, node);
    }
    *out = (struct items){ARENA_NEW(reader->arena, struct item, split.count)};
    size_t next = 0;
    for (size_t taken = 1; taken && next < split.count; next += taken) {
        taken = rejoin(reader, &split, next, &out->items[out->count]);
        out->count += taken > 0;
    }
    /* An item whose bracket never closes stays alone, to be blamed for that. */
    while (next < split.count)
        out->items[out->count++] = split.items[next++];
    return reader_spend(reader, split.count) || reader_blame(reader, node);
}

bool reader_list(struct spec_reader *reader, const json_t *node, struct items *out) {
    if (!reader_items(reader, node, out))
        return false;
    if (json_is_array(node) || !out->count || !*out->items[0].text)
        return true;
    const char *text = out->items[0].text;
    struct phrases parts = phrase_tuple(reader->arena, text);
    if (parts.count == 1 && *text == '(')
        return true;
    *out = (struct items){ARENA_NEW(reader->arena, struct item, parts.count), parts.count};
    for (size_t i = 0; i < parts.count; i++)
        out->items[i] = (struct item){parts.items[i], node};
    return true;
}
