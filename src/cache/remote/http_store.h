/* What the stores that speak HTTP share: a file is fetched with GET and stored with PUT. */
#pragma once

#include "cache/remote/store.h"

struct http_store {
    struct store base;
    struct http *http;
    char *root_url; /* ends in '/' */
    /* Adds the remedy, and what else the kind of server says, to an http_refusal(). */
    void (*explain)(const struct http_store *store, const struct http_request *request,
                    struct error *err);
};

/* Fails if a listing was refused or cut off. */
MUST_USE bool http_store_check_listing(const struct http_store *store,
                                       const struct http_request *request, struct error *err);

MUST_USE bool http_store_get(struct store *store, const struct strings *paths,
                             const struct store_receiver *receiver, struct error *err);
MUST_USE bool http_store_put(struct store *store, const struct strings *paths,
                             const struct store_sender *sender, struct error *err);
void http_store_release(struct http_store *store);

/* A variable that goes into a header, trimmed; NULL if it is unset or empty. */
MUST_USE bool secret_from_environment(const char *name, char **out, struct error *err);
