/* Taking http(s) URLs apart, and percent-encoding. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct url {
    char *origin;    /* "https://host:8443" */
    char *path;      /* still encoded, and without a last slash; may be empty */
    char *login;     /* "user:password", decoded; or NULL */
    bool is_private; /* https, or this machine */
};

#define AUTO_URL __attribute__((cleanup(url_release)))

/* ERROR_USAGE, in words that repeat nothing of `text`. */
MUST_USE bool url_parse(const char *text, struct url *out, struct error *err);
void url_release(struct url *url);
bool url_is_loopback(const char *text); /* whether it names this machine */

/* Appends `text` with all but unreserved characters and those in `kept` encoded. */
void url_encode(struct buf *into, const char *text, const char *kept);
char *url_decode(const char *text); /* leaves %00 as it is */
