/* What the readers of all formats share. */
#include "inventory/readers.h"

#include "common/fs.h"
#include "common/text.h"
#include "common/yaml.h"

#include <string.h>

bool inventory_file_read(const char *path, struct buf *bytes, struct error *err) {
    enum { MAX_FILE_BYTES = 64 << 20 };
    return fs_read(path, MAX_FILE_BYTES, bytes, err);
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

/* libyaml refuses some JSON, such as an emoji written as two escapes. */
static bool is_json(const char *path, const char *text) {
    static const char BLANKS[] = " \t\r\n";
    text += strspn(text, BLANKS);
    return !text_ends(path, ".yml") && !text_ends(path, ".yaml") && *text == '{' &&
           text[1 + strspn(text + 1, BLANKS)] == '"';
}

bool document_read(const char *path, const struct buf *bytes, struct yaml **out,
                   struct error *err) {
    const char *start = buf_text(bytes), *text = text_after_mark(start);
    if (!is_json(path, text))
        return yaml_read_bytes(start, bytes->length, path, 1, YAML_ANSIBLE, out, err);
    json_error_t cause;
    AUTO_JSON json_t *json = json_loadb(text, bytes->length - (text - start), 0, &cause);
    if (!json) {
        error_set(err, ERROR_USAGE, "%s:%d: not valid JSON: %s", path, cause.line, cause.text);
        return error_hint(err, "JSON is UTF-8 with straight double quotes, no comments, and no "
                               "comma before ] or }; name a YAML file *.yml");
    }
    if (!nests_within(json, YAML_MAX_DEPTH))
        return error_set(err, ERROR_USAGE, "%s: nested deeper than the limit of %d", path,
                         YAML_MAX_DEPTH);
    *out = xmalloc(sizeof **out);
    **out = (struct yaml){.root = with_texts(json), .path = xstrdup(path)};
    return true;
}
