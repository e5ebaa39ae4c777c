#include "cache/remote/aws.h"

#include "base/fs.h"
#include "base/text.h"
#include "cache/remote/http_store.h"

#include <string.h>

enum { MAX_SETTINGS_BYTES = 1 << 20 };

struct aws_setting {
    const char *key; /* in the shared files */
    char **value;
};

/* Fills the fields that are still NULL from one section of an INI file. */
static bool read_section(const char *variable, const char *usual_path, const char *section,
                         const struct aws_setting *fields, bool *found, struct error *err) {
    AUTO_FREE char *path = path_expand_home(getenv_or(variable, usual_path));
    AUTO_FREE char *heading = xprintf("[%s]", section);
    AUTO_BUF struct buf text = {0};
    if (fs_exists(path) && !fs_read_text(path, MAX_SETTINGS_BYTES, &text, err))
        return false;
    buf_putc(&text, '\n');
    bool inside = false;
    for (char *line; (line = buf_next_line(&text));) {
        line = text_trim(line);
        if (*line == '[')
            *found |= inside = text_starts(line, heading);
        char *equals = inside ? strchr(line, '=') : NULL;
        if (!equals)
            continue;
        *equals = '\0';
        const char *key = text_trim(line), *value = text_trim(equals + 1);
        for (const struct aws_setting *field = fields; field->key; field++)
            if (!*field->value && *value && text_equal(field->key, key))
                *field->value = xstrdup(value);
    }
    return true;
}

static bool read_variables(struct aws *aws, struct error *err) {
    const struct aws_setting variables[] = {
        {"AWS_ACCESS_KEY_ID", &aws->key_id},        {"AWS_SECRET_ACCESS_KEY", &aws->secret},
        {"AWS_SESSION_TOKEN", &aws->session_token}, {"AWS_REGION", &aws->region},
        {"AWS_DEFAULT_REGION", &aws->region},       {"AWS_ENDPOINT_URL_S3", &aws->endpoint},
        {"AWS_ENDPOINT_URL", &aws->endpoint},       {"AWS_CA_BUNDLE", &aws->ca_file},
    };
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        if (!*variables[i].value &&
            !secret_from_environment(variables[i].key, variables[i].value, err))
            return false;
    return true;
}

static bool read_profile(struct aws *aws, struct error *err) {
    enum { CREDENTIAL_FIELDS = 3 };
    const struct aws_setting all[] = {
        {"aws_access_key_id", &aws->key_id},
        {"aws_secret_access_key", &aws->secret},
        {"aws_session_token", &aws->session_token},
        {"region", &aws->region},
        {"endpoint_url", &aws->endpoint},
        {"ca_bundle", &aws->ca_file},
        {0},
    };
    /* Credentials come whole from one place. */
    const struct aws_setting *fields = aws->key_id || aws->secret ? all + CREDENTIAL_FIELDS : all;
    const char *profile = getenv_or("AWS_PROFILE", "default");
    bool is_default = text_equal(profile, "default"), found = is_default;
    AUTO_FREE char *section = xprintf("%s%s", is_default ? "" : "profile ", profile);
    if (!read_section("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", profile, fields, &found,
                      err) ||
        !read_section("AWS_CONFIG_FILE", "~/.aws/config", section, fields, &found, err))
        return false;
    if (found)
        return true;
    error_set(err, ERROR_USAGE, "AWS_PROFILE names the unknown profile '%s'", profile);
    return error_hint(err, "add it to ~/.aws/credentials, or unset AWS_PROFILE");
}

bool aws_load(struct aws *out, struct error *err) {
    if (!read_variables(out, err) || !read_profile(out, err))
        return false;
    if (!out->region)
        out->region = xstrdup("us-east-1");
    if (out->region[strspn(out->region,
                           "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")])
        return error_set(err, ERROR_USAGE, "'%s' is not the name of a region", out->region);
    if (!out->key_id == !out->secret)
        return true;
    error_set(err, ERROR_USAGE, "only half of an AWS key is set");
    return error_hint(err, "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

void aws_release(struct aws *aws) {
    free(aws->key_id);
    free(aws->secret);
    free(aws->session_token);
    free(aws->region);
    free(aws->endpoint);
    free(aws->ca_file);
}
