#include "protocol/finish.h"

#include "base/json_fields.h"

#include <stdio.h>

const char *const search_end_names[] = {"",          "exhausted", "converged",  "trials",
                                        "budget",    "unreached", "cached",     "skipped",
                                        "cancelled", "failed",    "unfinished", NULL};

struct finish finish_of(enum search_end end, const char *message) {
    struct finish finish = {end};
    error_format(&finish.cause, ERROR_NONE, "%s", message ? message : "");
    return finish;
}

struct finish finish_of_error(const struct error *err, const char *key) {
    struct finish finish = {END_FAILED, *err};
    if (err->kind != ERROR_SPEC && err->kind != ERROR_KERNEL)
        finish.cause.kind = ERROR_HOST;
    snprintf(finish.key, sizeof finish.key, "%s", key ? key : "");
    return finish;
}

struct finish finish_from_json(const json_t *object) {
    enum search_end end =
        name_index(search_end_names, json_get_text(object, "end", NULL), END_CONVERGED);
    if (end != END_FAILED)
        return finish_of(end, json_get_text(object, "message", NULL));
    struct error cause;
    json_get_error(object, &cause);
    return finish_of_error(&cause, json_get_text(object, "key", NULL));
}

json_t *finish_to_json(const struct finish *finish, json_t *object) {
    json_set_text(object, "end", search_end_names[finish->end]);
    if (finish->end == END_FAILED)
        json_set_error(object, &finish->cause);
    else if (*finish->cause.message)
        json_set_text(object, "message", finish->cause.message);
    json_set_text(object, "key", *finish->key ? finish->key : NULL);
    return object;
}
