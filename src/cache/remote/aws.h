/* The user's AWS settings, and signing requests with them. They come from variables and from the
 * shared files alone: no metadata service is ever asked. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/strings.h"

#include <time.h>

/* All but `region` may be NULL. Without a key, requests go unsigned. */
struct aws {
    char *key_id, *secret, *session_token;
    char *region, *endpoint, *ca_file;
};

/* On failure too, `out` is the caller's to release. */
MUST_USE bool aws_load(struct aws *out, struct error *err);
void aws_release(struct aws *aws);

struct aws_request {
    const char *method, *host;
    const char *target; /* path and query, encoded, with the query's names in order */
    const struct buf *body;
    time_t now;
};

/* Adds the headers of Signature Version 4 for S3. The server holds the body against their hash. */
void aws_sign(const struct aws *aws, const struct aws_request *request, struct strings *headers);
