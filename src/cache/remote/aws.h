/* The user's AWS settings. They come from variables and from the
 * shared files alone: no metadata service is ever asked. */
#pragma once

#include "base/error.h"

/* All but `region` may be NULL. Without a key, requests go unsigned. */
struct aws {
    char *key_id, *secret, *session_token;
    char *region, *endpoint, *ca_file;
};

/* On failure too, `out` is the caller's to release. */
MUST_USE bool aws_load(struct aws *out, struct error *err);
void aws_release(struct aws *aws);
