#include "inventory/host.h"

#include "base/text.h"
#include "base/yaml.h"
#include "inventory/words.h"

#include <string.h>
#include <unistd.h>

const char *const host_password_vars[] = {"ansible_ssh_password", "ansible_ssh_pass",
                                          "ansible_password", NULL};

const char *host_listed_name(const struct host *host) {
    return json_get_text(host->vars, HOST_LISTED_AS, host->name);
}

struct host host_copy(const struct host *host) {
    struct host copy = {.name = xstrdup(host->name),
                        .vars = json_share(host->vars),
                        .dir = xstrdup_or_null(host->dir),
                        .password_source = xstrdup_or_null(host->password_source)};
    strings_add_all(&copy.groups, &host->groups);
    return copy;
}

void host_release(struct host *host) {
    free(host->name);
    free(host->dir);
    free(host->password_source);
    strings_release(&host->groups);
    json_decref(host->vars);
    *host = (struct host){0};
}

void host_list_release(struct host_list *list) {
    for (size_t i = 0; i < list->count; i++)
        host_release(&list->items[i]);
    free(list->items);
    strings_release(&list->warnings);
    *list = (struct host_list){0};
}

static const char MASK[] = "********";

static bool is_secret(const char *name) {
    return text_ends(name, "_pass") || strcasestr(name, "password") || strcasestr(name, "passwd") ||
           strcasestr(name, "passphrase") || strcasestr(name, "secret") ||
           strcasestr(name, "token") || text_ends(name, "private_key");
}

const char *host_shown_text(const char *name, const char *text) {
    return is_secret(name) ? MASK : text;
}

static bool blame_var(const struct host *host, const char *name, struct error *err) {
    err->kind = ERROR_USAGE;
    return error_wrap(err, "%s of '%s'", name, host->name);
}

static bool is_template(const char *text) {
    return text && (strstr(text, "{{") || strstr(text, "{%"));
}

static bool is_collection(const json_t *value) {
    return json_is_array(value) ||
           (json_is_object(value) && !json_object_get(value, "__ansible_vault") &&
            !json_object_get(value, "__ansible_unsafe"));
}

static bool scalar_text(const char *name, const json_t *value, const char **out,
                        struct error *err) {
    const char *text = json_string_value(value);
    if (is_collection(value))
        return error_set(err, ERROR_USAGE, "expected one value, not a list or a mapping");
    if (json_object_get(value, "__ansible_vault")) {
        error_set(err, ERROR_USAGE, "only Ansible can decrypt a vault value");
        return error_hint(err, "give this host a plain value");
    }
    if (is_template(text)) {
        error_set(err, ERROR_USAGE, "only Ansible can evaluate the template '%s'",
                  host_shown_text(name, text));
        return error_hint(err, "give this host a plain value, or tag the text !unsafe in YAML");
    }
    *out = json_get_text(value, "__ansible_unsafe", text);
    return true;
}

bool host_var(const struct host *host, const char *name, const char **out, struct error *err) {
    return scalar_text(name, json_object_get(host->vars, name), out, err) ||
           blame_var(host, name, err);
}

bool host_first_var(const struct host *host, const char *const *names, const char **out,
                    struct error *err) {
    const char *text = NULL;
    for (; *names && !(text && *text); names++)
        if (!host_var(host, *names, &text, err))
            return false;
    *out = text && *text ? text : NULL;
    return true;
}

static bool add_items(const json_t *array, struct strings *items, struct error *err) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = NULL;
        if (!scalar_text("", json_array_get(array, i), &text, err))
            return false;
        strings_add(items, text ? text : "");
    }
    return true;
}

bool host_var_list(const struct host *host, const char *name, struct strings *items,
                   struct error *err) {
    const json_t *value = json_object_get(host->vars, name);
    const char *text = NULL;
    if (json_is_array(value))
        return add_items(value, items, err) || blame_var(host, name, err);
    if (!host_var(host, name, &text, err))
        return false;
    strings_split(items, text ? text : "", ", []'\"");
    return true;
}

bool host_var_words(const struct host *host, const char *name, struct strings *words,
                    struct error *err) {
    const json_t *value = json_object_get(host->vars, name);
    const char *text = NULL;
    if (json_is_array(value))
        return add_items(value, words, err) || blame_var(host, name, err);
    return host_var(host, name, &text, err) &&
           (!text || words_split(text, false, words, err) || blame_var(host, name, err));
}

static bool add_members(const json_t *mapping, json_t *object, struct error *err) {
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)mapping, key, value) {
        const char *text = NULL;
        if (!scalar_text(key, value, &text, err))
            return error_wrap(err, "'%s'", key);
        json_set_text(object, key, text ? text : "");
    }
    return true;
}

static bool add_assignments(const struct strings *words, json_t *object, struct error *err) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *equals = strchr(word, '=');
        if (!equals || equals == word)
            return error_set(err, ERROR_USAGE, "expected NAME=VALUE, not '%s'", word);
        AUTO_FREE char *key = xstrndup(word, equals - word);
        json_set_text(object, key, equals + 1);
    }
    return true;
}

bool host_var_mapping(const struct host *host, const char *name, json_t *object,
                      struct error *err) {
    const json_t *value = json_object_get(host->vars, name);
    const char *text = json_string_value(value);
    SCOPED(yaml) *inline_mapping = NULL;
    if (text && text[0] == '{' && !is_template(text)) {
        if (!yaml_read(text, "the value", 1, YAML_ANSIBLE, &inline_mapping, err))
            return blame_var(host, name, err);
        value = inline_mapping->root;
    }
    if (json_is_object(value) && is_collection(value))
        return add_members(value, object, err) || blame_var(host, name, err);
    AUTO_STRINGS struct strings words = {0};
    return host_var_words(host, name, &words, err) &&
           (add_assignments(&words, object, err) || blame_var(host, name, err));
}

/* The environment as a mapping, if it has a secret to mask; else NULL. */
static json_t *masked_environment(const struct host *host) {
    AUTO_JSON json_t *environment = json_object();
    struct error ignored; /* whoever uses it reports that */
    if (!host_var_mapping(host, "tunectl_env", environment, &ignored))
        return NULL;
    bool has_secret = false;
    const char *name;
    json_t *value;
    json_object_foreach (environment, name, value) {
        if (is_secret(name)) {
            json_set_text(environment, name, MASK);
            has_secret = true;
        }
    }
    return has_secret ? TAKE(environment) : NULL;
}

json_t *host_shown_vars(const struct host *host) {
    json_t *shown = json_object(), *value;
    const char *name;
    json_object_foreach (host->vars, name, value) {
        if (is_secret(name) && !json_is_null(value))
            json_set_text(shown, name, MASK);
        else
            json_set_shared(shown, name, value);
    }
    json_t *environment = masked_environment(host);
    if (environment)
        json_object_set_new(shown, "tunectl_env", environment);
    return shown;
}

json_t *host_to_json(const struct host *host) {
    json_t *groups = strings_to_json(&host->groups), *vars = json_object(), *value;
    const char *name;
    json_object_foreach (host->vars, name, value) {
        if ((text_starts(name, "ansible_") || text_starts(name, "tunectl_")) && !is_secret(name))
            json_set_shared(vars, name, value);
    }
    json_t *json =
        json_pack("{s:o, s:o, s:o}", "name", json_text(host->name), "groups", groups, "vars", vars);
    AUTO_FREE char *working_dir = getcwd(NULL, 0);
    json_set_text(json, "dir", host->dir ? host->dir : working_dir);
    json_set_text(json, "password_source", host->password_source);
    return json;
}

bool host_from_json(const json_t *json, struct host *out, struct error *err) {
    const char *name = json_get_text(json, "name", NULL), *dir = json_get_text(json, "dir", NULL);
    const json_t *vars = json_object_get(json, "vars"), *groups = json_object_get(json, "groups");
    if (!name || !json_is_object(vars))
        return error_set(err, ERROR_SYSTEM, "the record of a host lacks its name or variables");
    *out = (struct host){
        .name = xstrdup(name), .vars = json_deep_copy(vars), .dir = xstrdup_or_null(dir)};
    out->password_source = xstrdup_or_null(json_get_text(json, "password_source", NULL));
    strings_add_json(&out->groups, groups);
    return true;
}
