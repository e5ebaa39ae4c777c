#include "cache/remote/remote.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "cache/history/summary.h"
#include "cache/remote/survey.h"
#include "cache/store/cache_parts.h"
#include "cache/store/segment.h"

#include <string.h>
#include <unistd.h>

struct cache_exchange {
    struct cache *cache;
    struct store *local, *remote;
    struct remote_tally *tally;
    struct folder_batch arrivals;
    struct strings changed; /* local folders */
    struct map is_changed;
};

char *remote_label(const char *url) {
    const char *scheme_end = strstr(url, "://");
    if (scheme_end && text_starts(url, "file://"))
        return xstrdup(url);
    /* A password that was not escaped may hold any character, so the last '@' counts. */
    const char *start = scheme_end ? scheme_end + 3 : url, *at = strrchr(start, '@');
    if (!scheme_end && (!at || !memchr(url, ':', at - url)))
        return xstrdup(url);
    const char *host = at ? at + 1 : start;
    if (at && memchr(start, '?', at - start))
        host = "...";
    return xprintf("%.*s%.*s", (int)(start - url), url, (int)strcspn(host, "?#"), host);
}

/* Below a mount point that is empty or misspelt, new folders would be a cache that nobody shares.
 */
static bool check_parent(const char *dir, struct error *err) {
    AUTO_FREE char *trimmed = xstrdup(dir);
    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    AUTO_FREE char *parent = path_parent(trimmed);
    AUTO_FREE char *inside = path_join(parent, ".");
    if (access(inside, F_OK) == 0)
        return true;
    error_errno(err, "cannot reach its parent folder '%s'", parent);
    return error_hint(err, "mount or create that folder, or correct the path");
}

/* Reaches nothing yet. A URL that cannot be used is ERROR_USAGE. */
static bool open_store(const char *url, enum patience patience, struct store **out,
                       struct error *err) {
    bool is_s3 = text_starts_any_case(url, "s3://");
    if (is_s3 || text_starts_any_case(url, "http://") || text_starts_any_case(url, "https://")) {
        if (!(is_s3 ? store_s3_new : store_dav_new)(url, patience, out, err))
            return false;
        (*out)->label = remote_label(url);
        return true;
    }
    bool is_file_url = text_starts_any_case(url, "file://");
    if (!*url || (!is_file_url && strstr(url, "://"))) {
        error_set(err, ERROR_USAGE, "not a kind of remote that tunectl knows");
        return error_hint(err, "give https://HOST/PATH, s3://BUCKET/PREFIX or a folder");
    }
    AUTO_FREE char *dir = is_file_url ? url_decode(url + strlen("file://")) : path_expand_home(url);
    if (!check_parent(dir, err))
        return false;
    *out = store_folder_new(dir);
    return true;
}

static char *folder_of_file(const char *path) {
    char *folder = path_parent(path);
    if (name_is_segment(path_name(path)))
        *strrchr(folder, '/') = '\0';
    return folder;
}

static bool file_is_sound(const char *path, const struct buf *bytes, struct error *err) {
    AUTO_FREE char *folder = folder_of_file(path);
    const char *name = path_name(path);
    return name_is_segment(name) ? segment_check(folder, name, bytes, err)
                                 : problem_file_check(folder, bytes, err);
}

static void refuse(struct cache_exchange *exchange, const struct store *store, const char *path,
                   const char *cause) {
    exchange->tally->refused++;
    cache_warn(exchange->cache, "skipped '%s/%s': %s", store->label, path, cause);
}

static bool read_local(const struct cache_exchange *exchange, const char *path, struct buf *into,
                       struct error *err) {
    AUTO_FREE char *local = path_join(exchange->cache->dir, path);
    return cache_file_read(local, MAX_SEGMENT_BYTES, into, err);
}

static bool take_file(void *context, const char *path, const struct buf *bytes, const char *trouble,
                      struct error *err) {
    struct cache_exchange *exchange = context;
    struct error flaw;
    if (trouble || !file_is_sound(path, bytes, &flaw)) {
        refuse(exchange, exchange->remote, path, trouble ? trouble : flaw.message);
        return true;
    }
    if (!folder_batch_write(&exchange->arrivals, path, bytes, err))
        return false;
    exchange->tally->copied++;
    exchange->tally->bytes += (int64_t)bytes->length;
    AUTO_FREE char *folder = folder_of_file(path);
    if (map_add_text(&exchange->is_changed, folder))
        strings_add(&exchange->changed, folder);
    return true;
}

static bool give_file(void *context, const char *path, struct buf *into) {
    struct cache_exchange *exchange = context;
    struct error flaw;
    if (read_local(exchange, path, into, &flaw) && file_is_sound(path, into, &flaw))
        return true;
    refuse(exchange, exchange->local, path, flaw.message);
    return false;
}

static void count_given(void *context, size_t bytes) {
    struct cache_exchange *exchange = context;
    exchange->tally->copied++;
    exchange->tally->bytes += (int64_t)bytes;
}

/* A copy that has rotted here is fetched again. */
static bool is_intact_here(const struct cache_exchange *exchange, const char *path) {
    AUTO_BUF struct buf bytes = {0};
    struct error ignored;
    if (!read_local(exchange, path, &bytes, &ignored))
        return false;
    return name_is_segment(path_name(path)) ? segment_check_hash(path_name(path), &bytes, &ignored)
                                            : file_is_sound(path, &bytes, &ignored);
}

static bool pull(struct cache_exchange *exchange, const struct store_survey *theirs,
                 struct error *err) {
    AUTO_STRINGS struct strings wanted = {0};
    AUTO_FREE char *too_large = store_too_large();
    for (size_t i = 0; i < theirs->files.count; i++) {
        const struct stored *file = &theirs->files.items[i];
        if (is_intact_here(exchange, file->path))
            exchange->tally->present++;
        else if (file->size_bytes > MAX_SEGMENT_BYTES)
            refuse(exchange, exchange->remote, file->path, too_large);
        else
            strings_add(&wanted, file->path);
    }
    struct store_receiver receiver = {take_file, exchange};
    bool done = exchange->remote->ops->get(exchange->remote, &wanted, &receiver, err);
    for (size_t i = 0; i < exchange->changed.count; i++)
        summary_write(exchange->cache, exchange->changed.items[i]);
    return done && folder_batch_end(&exchange->arrivals, err);
}

static bool push(struct cache_exchange *exchange, const struct survey_scope *scope,
                 const struct store_survey *theirs, struct error *err) {
    AUTO_SURVEY struct store_survey ours = {0};
    if (!survey_store(exchange->local, scope, &ours, err))
        return false;
    AUTO_STRINGS struct strings missing = {0};
    for (size_t i = 0; i < ours.files.count; i++) {
        const struct stored *file = &ours.files.items[i], *copy = survey_find(theirs, file->path);
        /* A copy of another size was cut short, and is replaced. */
        if (copy && (copy->size_bytes < 0 || copy->size_bytes == file->size_bytes))
            exchange->tally->present++;
        else
            strings_add(&missing, file->path);
    }
    struct store_sender sender = {give_file, count_given, exchange};
    return !missing.count || exchange->remote->ops->put(exchange->remote, &missing, &sender, err);
}

/* A newer format beside ours is only worth a warning. */
static bool heed_survey(struct cache_exchange *exchange, const struct store_survey *theirs,
                        struct error *err) {
    const char *label = exchange->remote->label;
    exchange->tally->found_cache = theirs->has_own_format;
    if (theirs->misnamed) {
        exchange->tally->refused += theirs->misnamed;
        cache_warn(exchange->cache,
                   "skipped %zu names in '%s' that no cache uses, such as '%.200s'",
                   theirs->misnamed, label, theirs->first_misnamed);
    }
    if (format_check(label, theirs->newer_format.text, err))
        return true;
    if (theirs->has_own_format)
        cache_warn(exchange->cache, "%s", err->message);
    return theirs->has_own_format;
}

static bool exchange_files(struct cache_exchange *exchange, enum remote_direction direction,
                           const struct remote_request *request, struct error *err) {
    struct name tag = name_of_tag(request->tag);
    struct survey_scope scope = {request->problems, request->tag ? tag.text : NULL};
    AUTO_SURVEY struct store_survey theirs = {0};
    if (!survey_store(exchange->remote, &scope, &theirs, err) ||
        !heed_survey(exchange, &theirs, err))
        return false;
    return direction == REMOTE_PULL ? pull(exchange, &theirs, err)
                                    : push(exchange, &scope, &theirs, err);
}

static bool sync_with(struct cache *cache, enum remote_direction direction,
                      const struct remote_request *request, enum patience patience,
                      struct remote_tally *tally, struct error *err) {
    SCOPED(store) *local = store_folder_new(cache->dir);
    SCOPED(store) *remote = NULL;
    struct cache_exchange exchange = {cache, local, .tally = tally, .arrivals = {cache->dir}};
    AUTO_FREE char *label = remote_label(request->url);
    bool done = open_store(request->url, patience, &remote, err);
    if (done) {
        exchange.remote = remote;
        if (remote->exposes_secret)
            cache_warn(cache, "the credentials for '%s' travel unencrypted; use https", label);
        done = exchange_files(&exchange, direction, request, err);
    }
    strings_release(&exchange.changed);
    map_release(&exchange.is_changed);
    return done || error_wrap(err, "cannot %s '%s'",
                              direction == REMOTE_PULL ? "pull from" : "push to", label);
}

bool remote_sync(struct cache *cache, enum remote_direction direction,
                 const struct remote_request *request, struct remote_tally *tally,
                 struct error *err) {
    return sync_with(cache, direction, request, PATIENCE_FULL, tally, err);
}

size_t remote_sync_briefly(struct cache *cache, enum remote_direction direction,
                           const struct remote_request *request) {
    enum { REST_MS = 60000 };
    struct remote_tally tally = {0};
    struct error err;
    if (!request->url || !*request->url || clock_ms() < cache->remote_rests_until_ms ||
        sync_with(cache, direction, request, PATIENCE_BRIEF, &tally, &err))
        return tally.copied;
    cache->remote_rests_until_ms = clock_ms() + REST_MS;
    cache_warn(cache, "%s%s%s%s; results stay in the local cache until the next push", err.message,
               *err.hint ? " (" : "", err.hint, *err.hint ? ")" : "");
    return tally.copied;
}
