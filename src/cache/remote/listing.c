#include "cache/remote/listing.h"

#include "base/json.h"
#include "base/text.h"
#include "cache/remote/xml.h"

#include <string.h>

struct listing_reader {
    const char *dir, *base;
    struct stored_list *into;
    struct error *err;
    bool failed;

    char *name; /* of the item being read */
    int64_t size_bytes;
    bool is_dir;

    bool truncated;
    char *token;
};

static void replace_text(char **slot, const char *text) {
    free(*slot);
    *slot = xstrdup(text);
}

static void read_size(struct listing_reader *reading, const char *text) {
    if (!text_to_int(text, &reading->size_bytes))
        reading->size_bytes = -1;
}

static void add(struct listing_reader *reading, const char *name) {
    if (*name && !reading->failed) {
        bool add_slash = reading->is_dir && !text_ends(name, "/");
        AUTO_FREE char *full = xprintf("%s%s", name, add_slash ? "/" : "");
        reading->failed =
            !stored_list_add(reading->into, reading->dir, full, reading->size_bytes, reading->err);
    }
    reading->size_bytes = -1;
    reading->is_dir = false;
}

/* A link may be a URL, a path or a name. Behind a proxy its path need not be the one that was asked
 * for, so then it is known by the folder's own path within the store. */
static const char *name_in_link(const struct listing_reader *reading, const char *link) {
    const char *scheme_end = strstr(link, "://");
    if (scheme_end)
        link = scheme_end + 3 + strcspn(scheme_end + 3, "/");
    if (link[0] != '/')
        return text_starts(link, "./") ? link + 2 : link;
    if (text_starts(link, reading->base))
        return link + strlen(reading->base);
    if (text_starts(reading->base, link))
        return "";
    const char *found = *reading->dir ? strstr(link, reading->dir) : NULL;
    if (found)
        return found + strlen(reading->dir);
    const char *last = memrchr(link, '/', strlen(link) - 1);
    return *reading->dir || !last ? "" : last + 1;
}

static void add_link(struct listing_reader *reading, const char *encoded) {
    AUTO_FREE char *link = url_decode(encoded);
    add(reading, name_in_link(reading, text_trim(link)));
}

static void visit_dav(void *context, const char *parent, const char *name, const char *text) {
    struct listing_reader *reading = context;
    if (text_equal(name, "href") && text_equal(parent, "response")) {
        replace_text(&reading->name, text);
    } else if (text_equal(name, "getcontentlength")) {
        read_size(reading, text);
    } else if (text_equal(name, "collection")) {
        reading->is_dir = true;
    } else if (text_equal(name, "response")) {
        AUTO_FREE char *link = TAKE(reading->name);
        add_link(reading, link ? link : "");
    }
}

bool listing_read_dav(const struct buf *reply, const char *dir, const char *url_path,
                      struct stored_list *into, struct error *err) {
    AUTO_FREE char *base = url_decode(url_path);
    struct listing_reader reading = {dir, base, into, err, .size_bytes = -1};
    bool parsed = xml_walk(reply, "multistatus", visit_dav, &reading, err);
    free(reading.name);
    return parsed && !reading.failed;
}

static void read_json_index(struct listing_reader *reading, const json_t *items) {
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        reading->is_dir = text_equal(json_get_text(item, "type", ""), "directory");
        reading->size_bytes = json_get_int(item, "size", -1);
        add(reading, json_get_text(item, "name", ""));
    }
}

/* Pages also link upwards, to other sites and to themselves sorted, so only names count. */
static void read_html_index(struct listing_reader *reading, const char *page) {
    for (const char *at = page; (at = strcasestr(at, "href="));) {
        at += strlen("href=");
        const char *end = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        if (!end)
            continue;
        AUTO_FREE char *link = xstrndup(at + 1, end - at - 1);
        if (!strpbrk(link, "?#") && !text_equal(link, "..") && !text_equal(link, "../"))
            add_link(reading, link);
        at = end;
    }
}

bool listing_read_index(const struct buf *reply, const char *dir, const char *url_path,
                        struct stored_list *into, struct error *err) {
    AUTO_FREE char *base = url_decode(url_path);
    struct listing_reader reading = {dir, base, into, err, .size_bytes = -1};
    AUTO_JSON json_t *items = json_loadb(buf_text(reply), reply->length, 0, NULL);
    if (json_is_array(items))
        read_json_index(&reading, items);
    else
        read_html_index(&reading, buf_text(reply));
    return !reading.failed;
}

static void visit_s3(void *context, const char *parent, const char *name, const char *text) {
    struct listing_reader *reading = context;
    if (text_equal(name, "Key") ||
        (text_equal(name, "Prefix") && text_equal(parent, "CommonPrefixes"))) {
        replace_text(&reading->name, text);
    } else if (text_equal(name, "Size")) {
        read_size(reading, text);
    } else if (text_equal(name, "Contents") || text_equal(name, "CommonPrefixes")) {
        AUTO_FREE char *key = TAKE(reading->name);
        add(reading, key && text_starts(key, reading->base) ? key + strlen(reading->base) : "");
    } else if (text_equal(name, "IsTruncated")) {
        reading->truncated = text_equal(text, "true");
    } else if (text_equal(name, "NextContinuationToken")) {
        replace_text(&reading->token, text);
    }
}

bool listing_read_s3(const struct buf *reply, const char *prefix, struct stored_list *into,
                     char **next, struct error *err) {
    struct listing_reader reading = {"", prefix, into, err, .size_bytes = -1};
    bool parsed = xml_walk(reply, "ListBucketResult", visit_s3, &reading, err);
    AUTO_FREE char *token = reading.token;
    free(reading.name);
    if (!parsed || reading.failed)
        return false;
    if (reading.truncated && (!token || !*token))
        return error_set(err, ERROR_HOST, "its listing breaks off without naming a next page");
    *next = reading.truncated ? TAKE(token) : NULL;
    return true;
}
