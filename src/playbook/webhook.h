/* Posting a JSON document to a URL. Such a URL is often a secret, so only its origin is shown. */
#pragma once

#include "base/json.h"

/* "https://host:port", or an ERROR_USAGE. The caller frees `*out`. */
MUST_USE bool webhook_origin(const char *url, char **out, struct error *err);
MUST_USE bool webhook_post(const char *url, const json_t *document, struct error *err);
