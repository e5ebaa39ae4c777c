#include "supervisor/idle_rules.h"

#include "base/text.h"

#include <string.h>

/* A tuple's name stands for all in it, and nobody knows yet how many outputs are returned. */
static bool is_same_tensor(const char *wanted, const char *name) {
    size_t length = strcspn(name, "[");
    return text_equal(wanted, name) || (strlen(wanted) == length && text_starts(name, wanted)) ||
           (text_equal(name, "output") && text_starts(wanted, "output["));
}

static bool has_tensor(const json_t *names, const char *wanted) {
    for (size_t i = 0; i < json_array_size(names); i++)
        if (is_same_tensor(wanted, json_string_value(json_array_get(names, i))))
            return true;
    return false;
}

static bool is_idle(const char *rule, const json_t *tensors, const char *only) {
    AUTO_FREE char *target = xstrndup(rule, strcspn(rule, ":"));
    const char *scores = strchr(rule, ':'), *kernel = NULL;
    char *dot = strrchr(target, '.');
    if (dot)
        *dot = '\0';
    if (dot && only && !text_equal(target, only))
        return false;
    json_t *names = NULL;
    json_object_foreach ((json_t *)tensors, kernel, names)
        if ((!dot || text_equal(target, kernel)) && has_tensor(names, dot ? dot + 1 : target) &&
            (!scores || has_tensor(names, scores + 1)))
            return false;
    return true;
}

static void list_tensors(struct buf *into, const json_t *tensors) {
    const char *kernel = NULL;
    json_t *names = NULL;
    json_object_foreach ((json_t *)tensors, kernel, names)
        for (size_t i = 0; i < json_array_size(names); i++)
            buf_printf(into, "%s%s.%s", into->length ? ", " : "", kernel,
                       json_string_value(json_array_get(names, i)));
}

void idle_rules_report(struct tuning *program, const json_t *verify, const json_t *tensors,
                       const char *only) {
    AUTO_BUF struct buf known = {0};
    list_tensors(&known, tensors);
    for (const char *const *key = comparison_names + 1; *key; key++) {
        const json_t *rules = json_object_get(verify, *key);
        for (size_t i = 0; i < json_array_size(rules); i++) {
            const char *rule = json_string_value(json_array_get(rules, i));
            if (!rule || !is_idle(rule, tensors, only))
                continue;
            AUTO_FREE char *message = xprintf(
                "--verify %s=%s names no tensor of a kernel that was called; there are %.600s",
                *key, rule, known.length ? known.data : "none");
            tuning_note(program, NOTE_WARNING, message);
        }
    }
}
