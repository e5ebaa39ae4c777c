#include "playbook/webhook.h"

#include "cache/remote/http.h"

#include <string.h>

enum { MAX_REPLY_BYTES = 1 << 20 };

struct webhook_call {
    const char *url;
    const json_t *document;
};

/* The path and the query are the service's own business, and go as they were written. */
static const char *after_origin(const char *url) {
    const char *scheme_end = strstr(url, "://"), *authority = scheme_end ? scheme_end + 3 : url;
    return authority + strcspn(authority, "/?#");
}

static bool parse_origin(const char *url, struct url *out, struct error *err) {
    AUTO_FREE char *origin = xstrndup(url, after_origin(url) - url);
    return url_parse(origin, out, err);
}

bool webhook_origin(const char *url, char **out, struct error *err) {
    AUTO_URL struct url parts = {0};
    if (!parse_origin(url, &parts, err))
        return false;
    *out = xstrdup(parts.origin);
    return true;
}

static bool prepare(void *context, struct http_request *request) {
    const struct webhook_call *post = context;
    request->method = "POST";
    request->url = xstrdup(post->url);
    strings_add(&request->headers, "Content-Type: application/json");
    json_append_line(&request->body, post->document);
    return true;
}

static enum http_next finish(void *context, struct http_request *request, struct error *err) {
    (void)context;
    if (http_succeeded(request))
        return HTTP_DONE;
    error_set(err, ERROR_HOST, "it answered with HTTP status %ld", request->status);
    error_hint(err, "check the URL; it must take a POST of JSON, without a redirect");
    return HTTP_FAILED;
}

bool webhook_post(const char *url, const json_t *document, struct error *err) {
    AUTO_URL struct url parts = {0};
    if (!parse_origin(url, &parts, err))
        return false;
    AUTO_FREE char *without_login = xprintf("%s%s", parts.origin, after_origin(url));
    struct webhook_call post = {without_login, document};
    struct http_options options = {PATIENCE_FULL, MAX_REPLY_BYTES, .login = parts.login};
    SCOPED(http) *http = NULL;
    return (http_new(&options, &http, err) &&
            http_run(http, &(struct http_batch){1, prepare, finish, &post}, err)) ||
           error_wrap(err, "cannot notify %s", parts.origin);
}
