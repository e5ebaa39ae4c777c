/* libcurl, loaded when it is first needed. With its thirty libraries, linking it would add several
 * milliseconds to every command. */
#pragma once

#include "base/error.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

// clang-format off
#define LIBCURL_FUNCTIONS(X) \
    X(global_init) X(slist_append) X(slist_free_all) \
    X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_cleanup) X(easy_strerror) \
    X(multi_init) X(multi_add_handle) X(multi_remove_handle) X(multi_perform) X(multi_poll) \
    X(multi_info_read) X(multi_cleanup)
// clang-format on

struct libcurl {
#define X(name) __typeof__(curl_##name) *(name);
    LIBCURL_FUNCTIONS(X)
#undef X
};

extern struct libcurl libcurl; /* filled by libcurl_load() */

MUST_USE bool libcurl_load(struct error *err);
