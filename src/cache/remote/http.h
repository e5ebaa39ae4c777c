/* Batches of HTTP requests, in parallel over kept connections. What may pass is tried again after a
 * growing pause. Certificates are always verified, and redirects are never followed, so credentials
 * go only where the user sent them. */
#pragma once

#include "base/strings.h"
#include "cache/remote/url.h"

enum patience {
    PATIENCE_FULL,  /* the transfer is what the user asked for */
    PATIENCE_BRIEF, /* something more important waits */
};

struct http_request {
    size_t number;      /* within its batch */
    const char *method; /* PUT, POST and PROPFIND send `body` */
    char *url;
    struct strings headers;
    struct buf body;

    long status;
    struct buf reply;
    bool reply_too_large; /* and so cut off */
};

enum http_next {
    HTTP_DONE,
    HTTP_AGAIN,  /* the request was changed, as for a next page: send it */
    HTTP_FAILED, /* ends the batch */
};

struct http_batch {
    size_t count;
    /* Fills in the request that has its `number`; false leaves it out. */
    bool (*prepare)(void *context, struct http_request *request);
    /* Gets every answer but those that are tried again. */
    enum http_next (*finish)(void *context, struct http_request *request, struct error *err);
    void *context;
};

struct http_options {
    enum patience patience;
    size_t limit_bytes;  /* on each reply */
    const char *ca_file; /* NULL: TUNECTL_REMOTE_CA, CURL_CA_BUNDLE, SSL_CERT_FILE, the system's */
    const char *login;   /* "user:password" for basic authentication or `sigv4`, or NULL */
    const char *sigv4;   /* "aws:amz:REGION:SERVICE" to sign requests, or NULL */
    bool use_netrc;
    /* Adds headers to each attempt, such as a token; may be NULL. */
    void (*authorize)(void *context, const struct http_request *request, struct strings *headers);
    void *context;
};

struct http;

/* Borrows the options' texts. */
MUST_USE bool http_new(const struct http_options *options, struct http **out, struct error *err);
void http_free(struct http *http);
DEFINE_SCOPED(http);

MUST_USE bool http_run(struct http *http, const struct http_batch *batch, struct error *err);

bool http_succeeded(const struct http_request *request); /* 2xx */
/* Describes an answer that was not wanted. It shows nothing of the reply, which may echo secrets.
 */
enum http_next http_refusal(const struct http_request *request, struct error *err);
