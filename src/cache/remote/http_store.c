#include "cache/remote/http_store.h"

#include "base/text.h"
#include "cache/store/segment.h"

#include <ctype.h>

static enum http_next explain_refusal(const struct http_store *store,
                                      const struct http_request *request, struct error *err) {
    http_refusal(request, err);
    store->explain(store, request, err);
    return HTTP_FAILED;
}

bool http_store_check_listing(const struct http_store *store, const struct http_request *request,
                              struct error *err) {
    if (!http_succeeded(request)) {
        explain_refusal(store, request, err);
        return false;
    }
    return !request->reply_too_large ||
           error_set(err, ERROR_HOST, "a listing is larger than the limit of %s",
                     text_of_bytes(MAX_SEGMENT_BYTES).text);
}

struct http_transfer {
    const struct http_store *store;
    const struct strings *paths;
    const struct store_receiver *receiver;
    const struct store_sender *sender;
};

static bool prepare_transfer(void *context, struct http_request *request) {
    const struct http_transfer *transfer = context;
    const char *path = transfer->paths->items[request->number];
    request->method = transfer->sender ? "PUT" : "GET";
    request->url = xprintf("%s%s", transfer->store->root_url, path);
    if (!transfer->sender)
        return true;
    strings_add(&request->headers, "Content-Type: application/octet-stream");
    return transfer->sender->give(transfer->sender->context, path, &request->body);
}

static enum http_next finish_get(void *context, struct http_request *request, struct error *err) {
    const struct http_transfer *transfer = context;
    const struct store_receiver *receiver = transfer->receiver;
    AUTO_FREE char *trouble = NULL;
    if (request->status == 404)
        trouble = xstrdup("it is listed, but not there");
    else if (!http_succeeded(request))
        return explain_refusal(transfer->store, request, err);
    else if (request->reply_too_large)
        trouble = store_too_large();
    const char *path = transfer->paths->items[request->number];
    return receiver->take(receiver->context, path, &request->reply, trouble, err) ? HTTP_DONE
                                                                                  : HTTP_FAILED;
}

static enum http_next finish_put(void *context, struct http_request *request, struct error *err) {
    const struct http_transfer *transfer = context;
    if (!http_succeeded(request))
        return explain_refusal(transfer->store, request, err);
    transfer->sender->stored(transfer->sender->context, request->body.length);
    return HTTP_DONE;
}

bool http_store_get(struct store *store, const struct strings *paths,
                    const struct store_receiver *receiver, struct error *err) {
    struct http_transfer transfer = {(struct http_store *)store, paths, .receiver = receiver};
    struct http_batch batch = {paths->count, prepare_transfer, finish_get, &transfer};
    return http_run(transfer.store->http, &batch, err);
}

bool http_store_put(struct store *store, const struct strings *paths,
                    const struct store_sender *sender, struct error *err) {
    struct http_transfer transfer = {(struct http_store *)store, paths, .sender = sender};
    struct http_batch batch = {paths->count, prepare_transfer, finish_put, &transfer};
    return http_run(transfer.store->http, &batch, err);
}

void http_store_release(struct http_store *store) {
    http_free(store->http);
    free(store->root_url);
}

bool secret_from_environment(const char *name, char **out, struct error *err) {
    AUTO_FREE char *copy = xstrdup(getenv_or(name, ""));
    const char *value = text_trim(copy);
    for (const char *at = value; *at; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(err, ERROR_USAGE, "%s holds a line break or a control code", name);
    *out = *value ? xstrdup(value) : NULL;
    return true;
}
