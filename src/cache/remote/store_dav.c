/* A web server. Folders are listed with PROPFIND or, where that is not offered, from their index
 * pages. */
#include "base/map.h"
#include "base/text.h"
#include "cache/remote/http_store.h"
#include "cache/remote/listing.h"
#include "cache/store/segment.h"

#include <string.h>

struct dav_store {
    struct http_store common;
    struct url url;
    char *token;
    bool reads_index_pages;
    struct map known_dirs; /* by path on the server: seen in a listing, or made */
};

static void authorize(void *context, const struct http_request *request, struct strings *headers) {
    const struct dav_store *dav = context;
    (void)request;
    if (dav->token)
        strings_adopt(headers, xprintf("Authorization: Bearer %s", dav->token));
}

static void explain(const struct http_store *store, const struct http_request *request,
                    struct error *err) {
    const struct dav_store *dav = (const struct dav_store *)store;
    bool is_index_page = text_equal(request->method, "GET") && text_ends(request->url, "/");
    if (is_index_page && request->status == 403)
        error_hint(err, "check the credentials, and that the server lists folders: it needs "
                        "WebDAV's PROPFIND, or index pages");
    else if ((request->status == 401 || request->status == 403) && (dav->token || dav->url.login))
        error_hint(err, "check the %s, and what it is allowed to do",
                   dav->token ? "token in TUNECTL_REMOTE_TOKEN" : "login in the URL");
    else if (request->status == 401 || request->status == 403)
        error_hint(err, "set TUNECTL_REMOTE_TOKEN, or put a login into ~/.netrc");
    else if (request->status == 405 || request->status == 501)
        error_hint(err, "the server must allow PUT and MKCOL there");
}

static const char *path_on_server(const struct dav_store *dav, const struct http_request *request) {
    return request->url + strlen(dav->url.origin);
}

struct dav_batch {
    struct dav_store *dav;
    const struct strings *dirs;
    struct stored_list *into;
};

static void ask_for_listing(const struct dav_store *dav, struct http_request *request) {
    strings_release(&request->headers);
    buf_truncate(&request->body, 0);
    request->method = dav->reads_index_pages ? "GET" : "PROPFIND";
    if (dav->reads_index_pages)
        return;
    strings_add(&request->headers, "Depth: 1");
    strings_add(&request->headers, "Content-Type: application/xml");
    buf_puts(&request->body, "<?xml version=\"1.0\"?><propfind xmlns=\"DAV:\"><prop>"
                             "<resourcetype/><getcontentlength/></prop></propfind>");
}

static bool prepare_listing(void *context, struct http_request *request) {
    const struct dav_batch *batch = context;
    request->url =
        xprintf("%s%s", batch->dav->common.root_url, batch->dirs->items[request->number]);
    ask_for_listing(batch->dav, request);
    return true;
}

static enum http_next finish_listing(void *context, struct http_request *request,
                                     struct error *err) {
    const struct dav_batch *batch = context;
    struct dav_store *dav = batch->dav;
    const char *dir = batch->dirs->items[request->number], *path = path_on_server(dav, request);
    bool by_dav = text_equal(request->method, "PROPFIND");
    long status = request->status;
    if (by_dav && (status == 400 || status == 403 || status == 405 || status == 501)) {
        dav->reads_index_pages = true;
        ask_for_listing(dav, request);
        return HTTP_AGAIN;
    }
    if (status == 404)
        return HTTP_DONE;
    map_put_text(&dav->known_dirs, path, 0);
    bool read = http_store_check_listing(&dav->common, request, err) &&
                (by_dav ? listing_read_dav : listing_read_index)(&request->reply, dir, path,
                                                                 batch->into, err);
    return read ? HTTP_DONE : HTTP_FAILED;
}

static bool dav_list(struct store *store, const struct strings *dirs, bool deep,
                     struct stored_list *into, struct error *err) {
    struct dav_batch context = {(struct dav_store *)store, dirs, into};
    struct http_batch batch = {dirs->count, prepare_listing, finish_listing, &context};
    (void)deep; /* most servers refuse an infinite depth */
    return http_run(context.dav->common.http, &batch, err);
}

static bool prepare_mkcol(void *context, struct http_request *request) {
    const struct dav_batch *batch = context;
    request->method = "MKCOL";
    request->url = xprintf("%s%s", batch->dav->url.origin, batch->dirs->items[request->number]);
    return true;
}

/* Another writer may have made it, the server may need none, and one above our root may not be ours
 * to make. If a folder is really missing, PUT will say so. */
static enum http_next finish_mkcol(void *context, struct http_request *request, struct error *err) {
    (void)context, (void)request, (void)err;
    return HTTP_DONE;
}

/* Adds the folder `depth` levels down the file's path on the server, if it may be missing. Gives
 * whether the path is that deep. */
static bool add_missing_dir(struct dav_store *dav, const char *file, size_t depth,
                            struct strings *dirs) {
    AUTO_FREE char *path = xprintf("%s/%s", dav->url.path, file);
    AUTO_FREE char *root = xprintf("%s/", dav->url.path);
    char *slash = path;
    for (size_t level = 0; slash && level < depth; level++)
        slash = strchr(slash + 1, '/');
    if (!slash)
        return false;
    slash[1] = '\0';
    bool above_known_root =
        strlen(path) < strlen(root) && map_get_text(&dav->known_dirs, root, NULL);
    if (!above_known_root && map_add_text(&dav->known_dirs, path))
        strings_add(dirs, path);
    return true;
}

static bool dav_put(struct store *store, const struct strings *paths,
                    const struct store_sender *sender, struct error *err) {
    struct dav_store *dav = (struct dav_store *)store;
    bool deeper = true;
    for (size_t depth = 1; deeper; depth++) {
        AUTO_STRINGS struct strings dirs = {0};
        deeper = false;
        for (size_t i = 0; i < paths->count; i++)
            deeper |= add_missing_dir(dav, paths->items[i], depth, &dirs);
        struct dav_batch context = {dav, &dirs};
        struct http_batch batch = {dirs.count, prepare_mkcol, finish_mkcol, &context};
        if (!http_run(dav->common.http, &batch, err))
            return false;
    }
    return http_store_put(store, paths, sender, err);
}

static void dav_release(struct store *store) {
    struct dav_store *dav = (struct dav_store *)store;
    http_store_release(&dav->common);
    url_release(&dav->url);
    map_release(&dav->known_dirs);
    free(dav->token);
}

bool store_dav_new(const char *url, enum patience patience, struct store **out, struct error *err) {
    static const struct store_ops ops = {dav_list, http_store_get, dav_put, dav_release};
    struct dav_store *dav = xcalloc(1, sizeof *dav);
    SCOPED(store) *store = &dav->common.base;
    store->ops = &ops;
    if (!url_parse(url, &dav->url, err) ||
        (!dav->url.login && !secret_from_environment("TUNECTL_REMOTE_TOKEN", &dav->token, err)))
        return false;
    store->exposes_secret = (dav->token || dav->url.login) && !dav->url.is_private;
    dav->common.root_url = xprintf("%s%s/", dav->url.origin, dav->url.path);
    dav->common.explain = explain;
    struct http_options options = {patience,
                                   MAX_SEGMENT_BYTES,
                                   .login = dav->url.login,
                                   .use_netrc = !dav->token && !dav->url.login,
                                   .authorize = authorize,
                                   .context = dav};
    if (!http_new(&options, &dav->common.http, err))
        return false;
    *out = TAKE(store);
    return true;
}
