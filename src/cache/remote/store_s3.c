/* A bucket of Amazon S3, or of any store that speaks its protocol. */
#include "base/text.h"
#include "cache/remote/aws.h"
#include "cache/remote/http_store.h"
#include "cache/remote/listing.h"
#include "cache/remote/xml.h"
#include "cache/store/segment.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MAX_PAGES = 100000, CODE_BYTES = 64 };

struct s3_store {
    struct http_store common;
    struct aws aws;
    char *login, *sigv4; /* for the http_options; NULL without a key */
    char *bucket_url;    /* ends in '/' */
    char *prefix;        /* of every key; empty, or ends in '/' */
};

/* libcurl signs these too. The server holds the body against its hash. */
static void authorize(void *context, const struct http_request *request, struct strings *headers) {
    const struct aws *aws = context;
    struct digest body = sha256_of(buf_text(&request->body), request->body.length);
    strings_adopt(headers, xprintf("x-amz-content-sha256: %s", body.hex));
    if (aws->session_token)
        strings_adopt(headers, xprintf("x-amz-security-token: %s", aws->session_token));
}

/* Only the code is taken: the rest of an error may repeat the request, session token and all. */
static void find_code(void *code, const char *parent, const char *name, const char *text) {
    size_t letters = 0;
    while (isalpha((unsigned char)text[letters]))
        letters++;
    if (text_equal(parent, "Error") && text_equal(name, "Code") && !text[letters])
        snprintf(code, CODE_BYTES, "%s", text);
}

static void explain(const struct http_store *store, const struct http_request *request,
                    struct error *err) {
    const struct s3_store *s3 = (const struct s3_store *)store;
    char code[CODE_BYTES] = "";
    struct error ignored, plain = *err;
    if (xml_walk(&request->reply, "Error", find_code, code, &ignored) && *code) {
        error_set(err, plain.kind, "%s (%s)", plain.message, code);
        error_hint(err, "%s", plain.hint);
    }
    if (text_equal(code, "NoSuchBucket"))
        error_hint(err, "create the bucket first");
    else if (text_equal(code, "RequestTimeTooSkewed"))
        error_hint(err, "set this machine's clock");
    else if (request->status == 301 || text_equal(code, "AuthorizationHeaderMalformed"))
        error_hint(err, "set AWS_REGION to the bucket's region; it is '%s' now", s3->aws.region);
    else if (request->status == 403 || strstr(code, "Token"))
        error_hint(err, "%s AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any AWS_SESSION_TOKEN",
                   s3->aws.key_id ? "check" : "set");
}

struct s3_listing {
    const struct s3_store *s3;
    const struct strings *dirs;
    bool deep;
    struct stored_list *into;
    size_t further_pages;
};

/* A signature needs the names of a query in order, and not every libcurl sorts them. */
static char *page_url(const struct s3_listing *listing, size_t number, const char *token) {
    struct buf url = {0};
    buf_printf(&url, "%s?", listing->s3->bucket_url);
    if (token) {
        buf_puts(&url, "continuation-token=");
        url_encode(&url, token, "");
        buf_putc(&url, '&');
    }
    buf_printf(&url, "%slist-type=2&prefix=", listing->deep ? "" : "delimiter=%2F&");
    url_encode(&url, listing->s3->prefix, "");
    url_encode(&url, listing->dirs->items[number], "");
    return buf_take(&url);
}

static bool prepare_page(void *context, struct http_request *request) {
    request->method = "GET";
    request->url = page_url(context, request->number, NULL);
    return true;
}

static enum http_next finish_page(void *context, struct http_request *request, struct error *err) {
    struct s3_listing *listing = context;
    AUTO_FREE char *token = NULL;
    if (!http_store_check_listing(&listing->s3->common, request, err) ||
        !listing_read_s3(&request->reply, listing->s3->prefix, listing->into, &token, err))
        return HTTP_FAILED;
    if (!token)
        return HTTP_DONE;
    AUTO_FREE char *previous = request->url;
    request->url = page_url(listing, request->number, token);
    if (++listing->further_pages < MAX_PAGES && !text_equal(previous, request->url))
        return HTTP_AGAIN;
    error_set(err, ERROR_HOST, "its listing repeats itself, or passes the limit of %d pages",
              MAX_PAGES);
    return HTTP_FAILED;
}

static bool s3_list(struct store *store, const struct strings *dirs, bool deep,
                    struct stored_list *into, struct error *err) {
    struct s3_listing listing = {(struct s3_store *)store, dirs, deep, into};
    struct http_batch batch = {dirs->count, prepare_page, finish_page, &listing};
    return http_run(listing.s3->common.http, &batch, err);
}

static void s3_release(struct store *store) {
    struct s3_store *s3 = (struct s3_store *)store;
    http_store_release(&s3->common);
    aws_release(&s3->aws);
    free(s3->login);
    free(s3->sigv4);
    free(s3->bucket_url);
    free(s3->prefix);
}

/* Amazon wants the bucket in the host's name, unless its certificate could not cover that. Other
 * stores want it in the path. */
static bool locate_bucket(struct s3_store *s3, const char *bucket, struct error *err) {
    bool in_host = !s3->aws.endpoint && !strpbrk(bucket, "._ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    AUTO_FREE char *amazon =
        xprintf("https://%s%ss3.%s.amazonaws.com%s", in_host ? bucket : "", in_host ? "." : "",
                s3->aws.region, text_starts(s3->aws.region, "cn-") ? ".cn" : "");
    AUTO_URL struct url endpoint = {0};
    if (!url_parse(s3->aws.endpoint ? s3->aws.endpoint : amazon, &endpoint, err))
        return error_wrap(err, "AWS_ENDPOINT_URL");
    s3->bucket_url = xprintf("%s%s/%s%s", endpoint.origin, endpoint.path, in_host ? "" : bucket,
                             in_host ? "" : "/");
    return true;
}

static bool read_location(struct s3_store *s3, const char *location, struct error *err) {
    AUTO_FREE char *bucket = xstrndup(location, strcspn(location, "/"));
    AUTO_STRINGS struct strings parts = strings_of_parts(location + strlen(bucket), "/");
    if (!name_is_valid(bucket) || strchr(location, '@') || strings_contain(&parts, "..") ||
        strings_contain(&parts, ".")) {
        error_set(err, ERROR_USAGE, "not a bucket and a prefix");
        return error_hint(err, "write s3://BUCKET/PREFIX; keys belong in the AWS_* variables");
    }
    AUTO_FREE char *joined = strings_join(&parts, "/");
    s3->prefix = xprintf("%s%s", joined, *joined ? "/" : "");
    if (!aws_load(&s3->aws, err) || !locate_bucket(s3, bucket, err))
        return false;
    struct buf root = {0};
    buf_puts(&root, s3->bucket_url);
    url_encode(&root, s3->prefix, "/");
    s3->common.root_url = buf_take(&root);
    return true;
}

bool store_s3_new(const char *url, enum patience patience, struct store **out, struct error *err) {
    static const struct store_ops ops = {s3_list, http_store_get, http_store_put, s3_release};
    struct s3_store *s3 = xcalloc(1, sizeof *s3);
    SCOPED(store) *store = &s3->common.base;
    store->ops = &ops;
    s3->common.explain = explain;
    if (!read_location(s3, url + strlen("s3://"), err))
        return false;
    struct http_options options = {patience, MAX_SEGMENT_BYTES, s3->aws.ca_file};
    if (s3->aws.key_id) {
        options.login = s3->login = xprintf("%s:%s", s3->aws.key_id, s3->aws.secret);
        options.sigv4 = s3->sigv4 = xprintf("aws:amz:%s:s3", s3->aws.region);
        options.authorize = authorize;
        options.context = &s3->aws;
    }
    if (!http_new(&options, &s3->common.http, err))
        return false;
    *out = TAKE(store);
    return true;
}
