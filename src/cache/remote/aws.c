#include "cache/remote/aws.h"

#include "base/fs.h"
#include "base/text.h"
#include "cache/remote/http_store.h"

#include <openssl/hmac.h>
#include <string.h>

enum { MAX_SETTINGS_BYTES = 1 << 20, MAC_BYTES = 32 };

struct field {
    const char *key; /* in the shared files */
    char **value;
};

/* Fills the fields that are still NULL from one section of an INI file. */
static bool read_section(const char *variable, const char *usual_path, const char *section,
                         const struct field *fields, bool *found, struct error *err) {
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
        for (const struct field *field = fields; field->key; field++)
            if (!*field->value && *value && text_equal(field->key, key))
                *field->value = xstrdup(value);
    }
    return true;
}

static bool read_variables(struct aws *aws, struct error *err) {
    const struct field variables[] = {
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
    const struct field all[] = {
        {"aws_access_key_id", &aws->key_id},
        {"aws_secret_access_key", &aws->secret},
        {"aws_session_token", &aws->session_token},
        {"region", &aws->region},
        {"endpoint_url", &aws->endpoint},
        {"ca_bundle", &aws->ca_file},
        {0},
    };
    /* Credentials come whole from one place. */
    const struct field *fields = aws->key_id || aws->secret ? all + CREDENTIAL_FIELDS : all;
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

/* The signing key is derived through each part of the scope; the last link signs `text`. */
static void append_signature(struct buf *into, const struct aws *aws, const char *day,
                             const char *text) {
    const char *const links[] = {day, aws->region, "s3", "aws4_request", text};
    AUTO_BUF struct buf key = {0};
    buf_printf(&key, "AWS4%s", aws->secret);
    for (size_t i = 0; i < ARRAY_LEN(links); i++) {
        unsigned char mac[MAC_BYTES];
        HMAC(EVP_sha256(), key.data, (int)key.length, (const unsigned char *)links[i],
             strlen(links[i]), mac, NULL);
        buf_truncate(&key, 0);
        buf_append(&key, mac, sizeof mac);
    }
    for (size_t i = 0; i < key.length; i++)
        buf_printf(into, "%02x", (unsigned char)key.data[i]);
}

/* libcurl can sign too, but what it makes of queries and bodies differs between the versions that
 * distributions ship. */
void aws_sign(const struct aws *aws, const struct aws_request *request, struct strings *headers) {
    char day[16], moment[32];
    struct tm parts;
    gmtime_r(&request->now, &parts);
    strftime(day, sizeof day, "%Y%m%d", &parts);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &parts);
    struct digest body = sha256_of(buf_text(request->body), request->body->length);
    const char *const covered[][2] = {{"host", request->host},
                                      {"x-amz-content-sha256", body.hex},
                                      {"x-amz-date", moment},
                                      {"x-amz-security-token", aws->session_token}};

    AUTO_BUF struct buf canonical = {0}, names = {0};
    const char *query = strchrnul(request->target, '?');
    buf_printf(&canonical, "%s\n%.*s\n%s\n", request->method, (int)(query - request->target),
               request->target, *query ? query + 1 : "");
    for (size_t i = 0; i < ARRAY_LEN(covered) && covered[i][1]; i++) {
        buf_printf(&canonical, "%s:%s\n", covered[i][0], covered[i][1]);
        buf_printf(&names, "%s%s", i ? ";" : "", covered[i][0]);
        strings_adopt(headers, xprintf("%s: %s", covered[i][0], covered[i][1]));
    }
    buf_printf(&canonical, "\n%s\n%s", names.data, body.hex);

    AUTO_FREE char *scope = xprintf("%s/%s/s3/aws4_request", day, aws->region);
    AUTO_FREE char *text = xprintf("AWS4-HMAC-SHA256\n%s\n%s\n%s", moment, scope,
                                   sha256_of(canonical.data, canonical.length).hex);
    struct buf header = {0};
    buf_printf(&header,
               "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s,SignedHeaders=%s,Signature=",
               aws->key_id, scope, names.data);
    append_signature(&header, aws, day, text);
    strings_adopt(headers, buf_take(&header));
}
