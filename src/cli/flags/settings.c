#include "cli/flags/settings.h"

#include "base/fs.h"
#include "base/text.h"
#include "base/yaml.h"

#include <ctype.h>
#include <stdio.h>

static struct yaml *config;

static bool load_config(struct error *err) {
    AUTO_FREE char *path = path_xdg(XDG_CONFIG, "config.yml");
    if (config || !fs_exists(path))
        return true;
    if (!yaml_read_file(path, YAML_STRICT, &config, err)) {
        err->kind = ERROR_USAGE;
        return false;
    }
    if (json_is_object(config->root) || json_is_null(config->root))
        return true;
    error_set(err, ERROR_USAGE, "%s: not a list of settings", path);
    return error_hint(err, "write one `flag: value` on each line");
}

char *flag_name_of_key(const char *key) {
    char *name = xstrdup(key);
    for (char *at = name; *at; at++)
        *at = *at == '_' ? '-' : *at;
    return name;
}

char *setting_variable(const char *name) {
    char *variable = xprintf("TUNECTL_%s", name);
    for (char *at = variable; *at; at++)
        *at = *at == '-' ? '_' : (char)toupper((unsigned char)*at);
    return variable;
}

bool setting_find(const char *name, struct setting *out, struct error *err) {
    AUTO_FREE char *variable = setting_variable(name);
    snprintf(out->origin, sizeof out->origin, "%s", variable);
    out->text = getenv(out->origin);
    if (out->text && *out->text)
        return true;
    out->text = NULL;
    if (!load_config(err))
        return false;
    const char *key = NULL;
    json_t *value = NULL, *root = config ? config->root : NULL;
    json_object_foreach (root, key, value) {
        AUTO_FREE char *flag = flag_name_of_key(key);
        if (!text_equal(flag, name))
            continue;
        snprintf(out->origin, sizeof out->origin, "%s:%d", config->path, yaml_line(config, value));
        out->text = json_string_value(value);
        if (!out->text)
            return error_set(err, ERROR_USAGE, "%s: '%s' takes one value", out->origin, key);
    }
    return true;
}

bool settings_check(bool (*is_known)(const char *name), struct error *err) {
    if (!load_config(err))
        return false;
    const char *key = NULL;
    json_t *value = NULL, *root = config ? config->root : NULL;
    json_object_foreach (root, key, value) {
        AUTO_FREE char *flag = flag_name_of_key(key);
        if (is_known(flag))
            continue;
        error_set(err, ERROR_USAGE, "%s:%d: unknown setting '%s'", config->path,
                  yaml_line(config, value), key);
        return error_hint(err, "docs/commands.md lists the flags that can be settings");
    }
    return true;
}

void settings_release(void) {
    yaml_free(TAKE(config));
}
