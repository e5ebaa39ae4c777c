#include "cache/remote/url.h"

#include "base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>

static bool refuse(const char *cause, const char *remedy, struct error *err) {
    error_set(err, ERROR_USAGE, "the URL %s", cause);
    return error_hint(err, "%s", remedy);
}

/* NULL if the URL lacks that part. */
static char *part_of(CURLU *url, CURLUPart part, unsigned flags) {
    char *text = NULL;
    curl_url_get(url, part, &text, flags);
    char *copy = xstrdup_or_null(text);
    curl_free(text);
    return copy;
}

static void url_handle_drop(CURLU **url) {
    curl_url_cleanup(*url);
}

bool url_is_loopback(const char *text) {
    __attribute__((cleanup(url_handle_drop))) CURLU *url = curl_url();
    AUTO_FREE char *host = curl_url_set(url, CURLUPART_URL, text, CURLU_ALLOW_SPACE)
                               ? NULL
                               : part_of(url, CURLUPART_HOST, 0);
    return host && (text_is_any(host, "localhost [::1]") ||
                    (text_starts(host, "127.") && !host[strspn(host, "0123456789.")]));
}

/* Takes the other parts out of `url`. */
static char *origin_of(CURLU *url) {
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    curl_url_set(url, CURLUPART_PATH, NULL, 0);
    char *origin = part_of(url, CURLUPART_URL, 0);
    *strrchr(origin, '/') = '\0';
    return origin;
}

bool url_parse(const char *text, struct url *out, struct error *err) {
    bool secure = text_starts_any_case(text, "https://");
    if (!secure && !text_starts_any_case(text, "http://"))
        return refuse("does not start with https:// or http://", "add one of them", err);
    /* With these in a password, a part of it would be taken for the host or the path. */
    if (strpbrk(text, "?#") || strchr(strchrnul(strstr(text, "://") + 3, '/'), '@'))
        return refuse("has a '?', a '#', or an '@' after a '/'",
                      "percent-encode them; a token belongs in TUNECTL_REMOTE_TOKEN", err);
    AUTO_BUF struct buf escaped = {
        0}; /* a login may hold an '@', but libcurl ends it at the first */
    for (const char *at = text; *at; at++)
        buf_puts(&escaped, *at == '@' && strchr(at + 1, '@') ? "%40" : (char[]){*at, '\0'});
    __attribute__((cleanup(url_handle_drop))) CURLU *url = curl_url();
    if (curl_url_set(url, CURLUPART_URL, escaped.data, CURLU_ALLOW_SPACE))
        return refuse("names no valid host", "write https://HOST/PATH", err);
    AUTO_FREE char *path = part_of(url, CURLUPART_PATH, 0);
    AUTO_FREE char *user = part_of(url, CURLUPART_USER, CURLU_URLDECODE);
    AUTO_FREE char *password = part_of(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    struct buf encoded = {0};
    url_encode(&encoded, path, "/%");
    while (text_ends(buf_text(&encoded), "/"))
        buf_truncate(&encoded, encoded.length - 1);
    *out = (struct url){
        .origin = origin_of(url),
        .path = buf_take(&encoded),
        .login =
            user || password ? xprintf("%s:%s", user ? user : "", password ? password : "") : NULL,
        .is_private = secure || url_is_loopback(escaped.data),
    };
    return true;
}

void url_release(struct url *url) {
    free(url->origin);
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
