/* Servers' listings, read into paths from a store's root. `dir` is the folder that was asked for.
 */
#pragma once

#include "cache/remote/store.h"

/* The answer to PROPFIND. `url_path` is the folder's own path on the server, as it was sent. */
MUST_USE bool listing_read_dav(const struct buf *reply, const char *dir, const char *url_path,
                               struct stored_list *into, struct error *err);
/* A web server's index of a folder: links in HTML, or nginx's JSON. */
MUST_USE bool listing_read_index(const struct buf *reply, const char *dir, const char *url_path,
                                 struct stored_list *into, struct error *err);
/* A page of ListObjectsV2. `prefix` is the store's root among the keys. `*next` becomes the next
 * page's token, or NULL. */
MUST_USE bool listing_read_s3(const struct buf *reply, const char *prefix, struct stored_list *into,
                              char **next, struct error *err);
