/* What the readers of all formats share. */
#include "inventory/readers.h"

#include "common/fs.h"
#include "common/text.h"
#include "common/yaml.h"

#include <string.h>

bool inventory_text_read(const char *path, struct buf *text, struct error *err) {
    enum { MAX_FILE_BYTES = 64 << 20 };
    if (!fs_read_text(path, MAX_FILE_BYTES, text, err))
        return false;
    if (strlen(buf_text(text)) != text->length) {
        error_set(err, ERROR_USAGE, "the inventory '%s' is not text", path);
        return error_hint(err, "save it as UTF-8");
    }
    if (text->length)
        buf_truncate(text, strlen(text_plain_spaces(text->data)));
    return true;
}

bool inventory_folder_list(const char *path, int depth, struct strings *names, struct error *err) {
    if (depth == MAX_FOLDER_DEPTH)
        return error_set(err, ERROR_USAGE, "'%s' is nested deeper than the limit of %d", path,
                         MAX_FOLDER_DEPTH);
    return fs_list(path, names, err);
}

/* A new value in which numbers and truths are texts, as the YAML reader gives them. */
static json_t *with_texts(json_t *value) {
    if (json_is_string(value) || json_is_null(value))
        return json_incref(value);
    if (!json_is_array(value) && !json_is_object(value)) {
        AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        return json_text(text);
    }
    json_t *copy = json_is_array(value) ? json_array() : json_object(), *member;
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, with_texts(json_array_get(value, i)));
    const char *key;
    json_object_foreach (value, key, member) {
        json_object_set_new(copy, key, with_texts(member));
    }
    return copy;
}

static bool nests_within(json_t *value, int levels) {
    bool within = levels >= 0;
    for (size_t i = 0; within && i < json_array_size(value); i++)
        within = nests_within(json_array_get(value, i), levels - 1);
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        within = within && nests_within(member, levels - 1);
    return within;
}

bool document_read(const char *path, const char *text, struct yaml **out, struct error *err) {
    if (yaml_read(text, path, 1, YAML_ANSIBLE, out, err))
        return true;
    /* libyaml refuses some JSON, such as an emoji written as two escapes. */
    AUTO_JSON json_t *json = json_loads(text, 0, NULL);
    if (!json || !nests_within(json, YAML_MAX_DEPTH))
        return false;
    *out = xmalloc(sizeof **out);
    **out = (struct yaml){.root = with_texts(json), .path = xstrdup(path)};
    return true;
}
