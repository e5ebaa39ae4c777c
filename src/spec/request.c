#include "spec/request.h"

#include "base/text.h"
#include "model/expr/phrase.h"

#include <string.h>

void list_split(struct strings *parts, const char *text) {
    AUTO_ARENA struct arena arena = {0};
    struct phrases found = phrase_split(&arena, text);
    for (size_t i = 0; i < found.count; i++)
        if (*found.items[i])
            strings_add(parts, found.items[i]);
}

/* Appends the items of "1,2" or "[1, 2]". */
static void append_values(json_t *values, const char *text) {
    bool bracketed = *text == '[' && text_ends(text, "]");
    AUTO_FREE char *inner = bracketed ? xstrndup(text + 1, strlen(text) - 2) : xstrdup(text);
    AUTO_STRINGS struct strings parts = {0};
    list_split(&parts, inner);
    for (size_t i = 0; i < parts.count; i++)
        json_array_append_new(values, json_text(parts.items[i]));
}

/* The list of `name` in `lists`, which starts empty. */
static json_t *list_named(json_t *lists, const char *name) {
    if (!json_object_get(lists, name))
        json_object_set_new(lists, name, json_array());
    return json_object_get(lists, name);
}

/* Tables print "M=1 N=2", which people paste. */
static char *with_commas(const char *text) {
    char *copy = xstrdup(text);
    for (const char *blank = text; (blank = phrase_find(blank, " ")); blank++) {
        const char *sign = blank + 1 + text_name_length(blank + 1);
        if (sign > blank + 1 && sign[0] == '=' && sign[1] != '=')
            copy[blank - text] = ',';
    }
    return copy;
}

/* Reads "A=1,2,B=3" into the object `lists`. */
static bool read_assignments(const char *text, json_t *lists) {
    AUTO_FREE char *separated = with_commas(text);
    AUTO_STRINGS struct strings parts = {0};
    list_split(&parts, separated);
    json_t *values = NULL;
    for (size_t i = 0; i < parts.count; i++) {
        char *value = parts.items[i] + strcspn(parts.items[i], "=(");
        if (*value == '=') {
            *value++ = '\0';
            const char *name = text_trim(parts.items[i]);
            values = *name ? list_named(lists, name) : NULL;
        } else {
            value = parts.items[i];
        }
        if (!values)
            return false;
        append_values(values, text_trim(value));
        if (!json_array_size(values))
            return false;
    }
    return values;
}

/* Once they are in a list, 16,384 cannot be told from [16, 384]. */
static bool check_commas(const char *text, bool of_param, struct error *err) {
    AUTO_FREE char *separated = with_commas(text);
    AUTO_STRINGS struct strings parts = {0};
    list_split(&parts, separated);
    for (size_t i = 1; i < parts.count; i++) {
        const char *sign = strrchr(parts.items[i - 1], '=');
        if (!problem_check_comma(sign ? sign + 1 : parts.items[i - 1], parts.items[i], false,
                                 of_param, err))
            return false;
    }
    return true;
}

static bool read_flag(const struct spec_request *request, const char *flag, const char *text,
                      struct origins *origins, json_t *lists, struct error *err) {
    if (!read_assignments(text, lists)) {
        error_set(err, ERROR_USAGE, "cannot read %s '%s'", flag, text);
        return error_hint(err, "write it as in `%s %s`", flag,
                          text_equal(flag, "--param") ? "BM=32,64" : "M=1024,N=512");
    }
    /* Every value keeps a copy of its place, and an error must have room for its cause. */
    enum { SHOWN_BYTES = 80 };
    AUTO_FREE char *place = xprintf("%s: %s %.*s%s", request->path, flag, SHOWN_BYTES, text,
                                    strlen(text) > SHOWN_BYTES ? "..." : "");
    if (!check_commas(text, text_equal(flag, "--param"), err))
        return error_wrap(err, "%s", place);
    origins_inherit(origins, lists, origins_note(origins, lists, place, 0));
    return true;
}

static bool read_shapes(const struct spec_request *request, struct origins *origins, json_t *shapes,
                        struct error *err) {
    for (size_t i = 0; i < request->shapes.count; i++) {
        json_t *shape = json_object(), *values;
        json_array_append_new(shapes, shape);
        if (!read_flag(request, "--shape", request->shapes.items[i], origins, shape, err))
            return false;
        const char *name;
        json_object_foreach (shape, name, values)
            if (json_array_size(values) == 1)
                json_object_set(shape, name, json_array_get(values, 0));
    }
    origins_inherit(origins, shapes, json_array_get(shapes, 0));
    return true;
}

static bool has_param(const json_t *keys, const char *name) {
    json_t *variants = json_object_get(keys, "variants"), *variant;
    bool found = json_object_get(json_object_get(keys, "params"), name) ||
                 (variants && text_equal(name, "variant"));
    const char *key;
    json_object_foreach (variants, key, variant)
        found |= has_param(variant, name);
    return found;
}

/* A parameter that only other kernels of the file have is theirs. One that none has stays, to be
 * refused with the rest of the spec. */
static void drop_others_params(json_t *searched, const json_t *document, const json_t *documents) {
    const char *name;
    json_t *values;
    void *next;
    json_object_foreach_safe(searched, next, name, values) {
        bool elsewhere = false;
        for (size_t i = 0; i < json_array_size(documents); i++)
            elsewhere |= has_param(json_array_get(documents, i), name);
        if (elsewhere && !has_param(document, name))
            json_object_del(searched, name);
    }
}

bool request_apply(const struct spec_request *request, json_t *documents, struct origins *origins,
                   struct error *err) {
    AUTO_JSON json_t *searched = json_object(), *shapes = json_array();
    for (size_t i = 0; i < request->params.count; i++)
        if (!read_flag(request, "--param", request->params.items[i], origins, searched, err))
            return false;
    if (!read_shapes(request, origins, shapes, err))
        return false;
    for (size_t i = 0; i < json_array_size(documents); i++) {
        json_t *document = json_array_get(documents, i);
        AUTO_JSON json_t *own = origins_duplicate(origins, searched);
        drop_others_params(own, document, documents);
        if (json_object_size(own))
            json_object_set(document, "searched", own);
        if (json_array_size(shapes))
            json_object_set_new(document, "shapes", origins_duplicate(origins, shapes));
    }
    return true;
}
