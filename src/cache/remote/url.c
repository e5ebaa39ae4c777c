#include "cache/remote/url.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static bool refuse(const char *cause, const char *remedy, struct error *err) {
    error_set(err, ERROR_USAGE, "the URL %s", cause);
    return error_hint(err, "%s", remedy);
}

static bool is_loopback(const char *host) {
    AUTO_FREE char *name = xstrndup(host, strcspn(host, ":"));
    return text_starts(host, "[::1]") || text_equal(name, "localhost") ||
           (text_starts(name, "127.") && !name[strspn(name, "0123456789.")]);
}

static bool is_host(const char *host) {
    for (const char *at = host; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-._:[]%", *at))
            return false;
    return *host;
}

bool url_is_loopback(const char *text) {
    AUTO_URL struct url url = {0};
    AUTO_FREE char *before_query = xstrndup(text, strcspn(text, "?#"));
    struct error ignored;
    return url_parse(before_query, &url, &ignored) && is_loopback(url.host);
}

bool url_parse(const char *text, struct url *out, struct error *err) {
    bool secure = text_starts_any_case(text, "https://");
    if (!secure && !text_starts_any_case(text, "http://"))
        return refuse("does not start with https:// or http://", "add one of them", err);
    const char *start = strstr(text, "://") + 3, *path = start + strcspn(start, "/");
    if (strpbrk(start, "?#") || strchr(path, '@'))
        return refuse("has a '?', a '#', or an '@' after a '/'",
                      "percent-encode them; a token belongs in TUNECTL_REMOTE_TOKEN", err);
    const char *at = memrchr(start, '@', path - start), *host_start = at ? at + 1 : start;
    AUTO_FREE char *host = xstrndup(host_start, path - host_start);
    if (!is_host(host))
        return refuse("names no valid host", "write https://HOST/PATH", err);

    struct buf encoded = {0};
    url_encode(&encoded, path, "/%");
    while (text_ends(buf_text(&encoded), "/"))
        buf_truncate(&encoded, encoded.length - 1);
    AUTO_FREE char *login = at ? xstrndup(start, at - start) : NULL;
    *out = (struct url){
        .origin = xprintf("%s://%s", secure ? "https" : "http", host),
        .host = xstrdup(host),
        .path = buf_take(&encoded),
        .login = login ? url_decode(login) : NULL,
        .is_private = secure || is_loopback(host),
    };
    return true;
}

void url_release(struct url *url) {
    free(url->origin);
    free(url->host);
    free(url->path);
    free(url->login);
}

void url_encode(struct buf *into, const char *text, const char *kept) {
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text) || strchr(kept, *text))
            buf_putc(into, *text);
        else
            buf_printf(into, "%%%02X", (unsigned char)*text);
    }
}

char *url_decode(const char *text) {
    struct buf plain = {0};
    for (; *text; text++) {
        long byte = 0;
        if (text[0] == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]))
            byte = strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
        buf_putc(&plain, (char)(byte ? byte : *text));
        text += byte ? 2 : 0;
    }
    return buf_take(&plain);
}
