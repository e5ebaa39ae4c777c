#include "cli/flags/task_flags.h"

#include "base/json_fields.h"
#include "base/text.h"
#include "cli/flags/flag_groups.h"
#include "cli/flags/settings.h"

#include <string.h>

#define FIELD(member) .offset = offsetof(struct task_args, member)
static const struct flag common_keys[] = {
    {.group = run_flags, FIELD(run)},
    {"cache", 0, FLAG_TEXT, FIELD(cache), .meta = "DIR", .setting = true},
    {0},
};

static const struct flag export_keys[] = {
    {.group = common_keys},
    {"format", 0, FLAG_TEXT, FIELD(export.format)},
    {"to", 0, FLAG_TEXT, FIELD(export.output), .meta = "PATH"},
    {"device", 0, FLAG_TEXT, FIELD(export.select.device)},
    {"toolchain", 0, FLAG_TEXT, FIELD(export.select.toolchain)},
    {"nearest", 0, FLAG_SWITCH, FIELD(export.select.nearest)},
    {0},
};

static const struct flag push_keys[] = {
    {.group = common_keys},
    {"all", 0, FLAG_SWITCH, FIELD(all)},
    {0},
};

/* The keys of one play or task. */
struct key_layer {
    const struct playbook *book;
    const struct flag *flags;
    const char *const *structure; /* keys that playbook_read() has dealt with */
    const struct play_task *task; /* NULL for a play */
    bool takes_spec_keys;
};

static bool is_among(const char *const *names, const char *name) {
    return name_index(names, name, -1) >= 0;
}

/* `[a, b]` is "a,b", and `{M: 1, N: 2}` is "M=1,N=2". In brackets, "N=[16,384]" is not 16384. */
static bool flatten(const json_t *value, bool brackets, struct buf *into) {
    const char *key = NULL, *gap = "";
    json_t *member = NULL;
    json_object_foreach ((json_t *)value, key, member) {
        bool encloses = brackets && json_is_array(member);
        buf_printf(into, "%s%s=%s", gap, key, encloses ? "[" : "");
        gap = ",";
        if (json_is_object(member) || !flatten(member, false, into))
            return false;
        buf_puts(into, encloses ? "]" : "");
    }
    for (size_t i = 0; i < json_array_size(value); i++, gap = ",") {
        if (!json_is_string(json_array_get(value, i)))
            return false;
        buf_printf(into, "%s%s", gap, json_string_value(json_array_get(value, i)));
    }
    if (json_is_string(value))
        buf_puts(into, json_string_value(value));
    return json_is_string(value) || *gap;
}

static bool names_a_file(const struct flag *flag, const char *text) {
    if (text_equal(flag->name, "inventory") && strchr(text, ','))
        return false; /* a list of hosts */
    return is_among((const char *[]){"PATH", "FILE", "DIR", NULL}, flag->meta);
}

static bool set_one(const struct playbook *book, const struct flag *flag, const json_t *value,
                    struct task_args *args, struct error *err) {
    AUTO_BUF struct buf flat = {0};
    if (!flatten(value, text_is_any(flag->name, "param shape"), &flat)) {
        error_set(err, ERROR_USAGE, "'%s' has no value, or one that is nested", flag->name);
        return error_hint(err, "write what would follow --%s", flag->name);
    }
    char *text = NULL;
    if (!text_equal(flag->name, "remote"))
        text = names_a_file(flag, buf_text(&flat)) ? playbook_path(book, buf_text(&flat))
                                                   : xstrdup(buf_text(&flat));
    else if (!playbook_address(book, buf_text(&flat), &text, err))
        return false;
    return flag_set(flag, arena_adopt(&args->texts, text), args, err);
}

/* A list replaces what a weaker place gave; only the allowed folders add up. */
static void forget_list(const struct flag *flag, struct task_args *args) {
    if (flag->kind == FLAG_LIST && !text_equal(flag->name, "allow-path"))
        strings_release((struct strings *)((char *)args + flag->offset));
}

/* The uses of a repeatable flag: a list's items, or for `param` a mapping's members. */
static json_t *uses_of(const struct flag *flag, const json_t *value) {
    if (flag->kind == FLAG_LIST && json_is_array(value))
        return json_share(value);
    if (!text_equal(flag->name, "param") || !json_is_object(value))
        return json_pack("[O]", value);
    json_t *uses = json_array(), *member = NULL;
    const char *key = NULL;
    json_object_foreach ((json_t *)value, key, member)
        json_array_append_new(uses, json_pack("{sO}", key, member));
    return uses;
}

static bool set_all(const struct playbook *book, const struct flag *flag, const json_t *value,
                    struct task_args *args, struct error *err) {
    AUTO_JSON json_t *uses = uses_of(flag, value);
    forget_list(flag, args);
    for (size_t i = 0; i < json_array_size(uses); i++)
        if (!set_one(book, flag, json_array_get(uses, i), args, err))
            return false;
    return true;
}

static bool refuse_key(const struct key_layer *layer, const char *key, struct error *err) {
    struct nearest nearest = {.typed = key};
    AUTO_FREE struct flag *flags = flags_flatten(layer->flags);
    for (const struct flag *flag = flags; flag->name; flag++)
        nearest_offer(&nearest, flag->name);
    for (const char *const *name = layer->structure; *name; name++)
        nearest_offer(&nearest, *name);
    for (const char *const *name = problem_keys; layer->takes_spec_keys && *name; name++)
        nearest_offer(&nearest, *name);
    error_set(err, ERROR_USAGE, "%s has no key '%s'", layer->task ? "this task" : "a play", key);
    if (is_among(problem_keys, key))
        return error_hint(err, "a key of the spec belongs on a `tune` or an `export`");
    if (nearest.best)
        return error_hint(err, "did you mean '%s'?", nearest.best);
    return error_hint(err, "the flags of `tunectl run --help` are keys, without their dashes");
}

static bool read_key(const struct key_layer *layer, const char *key, const json_t *value,
                     struct task_args *args, struct error *err) {
    AUTO_FREE char *name = flag_name_of_key(key);
    struct flag flag, spec_flag;
    bool is_spec_key = layer->takes_spec_keys && is_among(problem_keys, key);
    if (!(is_spec_key && play_task_means_spec_key(layer->task, key, value)) &&
        flags_find(layer->flags, name, &flag)) {
        if (layer->task && !flags_find(spec_flags, name, &spec_flag))
            json_set_shared(args->job_keys, name, value);
        return set_all(layer->book, &flag, value, args, err);
    }
    if (!is_spec_key)
        return refuse_key(layer, key, err);
    if (text_equal(key, "shapes"))
        strings_release(&args->run.spec.shapes); /* the play's `shape` would outrank it */
    if (text_equal(key, "kernel"))
        args->run.spec.kernel = NULL; /* likewise */
    json_set_shared(args->spec_keys, key, value);
    return true;
}

static bool read_layer(const struct key_layer *layer, const json_t *keys, struct task_args *args,
                       struct error *err) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)keys, key, value) {
        if (!is_among(layer->structure, key) && !read_key(layer, key, value, args, err))
            return playbook_blame(layer->book, value, err);
    }
    return true;
}

static bool read_typed(const struct strings *typed, struct task_args *args, struct error *err) {
    AUTO_STRINGS struct strings seen = {0};
    for (size_t i = 0; i < typed->count; i++) {
        const char *word = typed->items[i];
        AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
        struct flag flag;
        if (!strchr(word, '=') || !flags_find(common_keys, name, &flag))
            continue;
        if (!strings_contain(&seen, name))
            forget_list(&flag, args);
        strings_add(&seen, name);
        if (!flag_set(&flag, strchr(word, '=') + 1, args, err))
            return false;
    }
    return true;
}

bool task_flags_read(const struct playbook *book, const struct play_task *task,
                     const struct strings *typed, struct task_args *into, struct error *err) {
    *into = (struct task_args){.spec_keys = json_object(), .job_keys = json_object()};
    struct key_layer of_play = {book, common_keys, (const char *[]){"tasks", NULL}};
    struct key_layer of_task = {
        book,
        task->action == PLAY_EXPORT ? export_keys
        : task->action == PLAY_PUSH ? push_keys
                                    : common_keys,
        (const char *[]){"when", play_action_names[task->action], NULL},
        task,
        play_task_has_kernels(task),
    };
    if (!flags_fall_back(common_keys, into, err) || !read_layer(&of_play, task->play, into, err) ||
        !read_layer(&of_task, task->keys, into, err) || !read_typed(typed, into, err))
        return false;
    into->run.spec.overrides = into->spec_keys;
    into->run.spec.overrides_path = book->yaml->path;
    into->run.spec.overrides_yaml = book->yaml;
    return run_check_args(&into->run, err) || playbook_blame(book, task->keys, err);
}

void task_flags_release(struct task_args *args) {
    flags_release(export_keys, args);
    json_decref(args->spec_keys);
    json_decref(args->job_keys);
    arena_release(&args->texts);
}
