#include "cache/writer.h"

#include "base/clock.h"
#include "base/fs.h"
#include "cache/history/history.h"
#include "cache/history/summary.h"
#include "cache/store/admission.h"
#include "cache/store/cache_parts.h"
#include "cache/store/record.h"
#include "cache/store/record_log.h"
#include "cache/store/segment.h"
#include "model/problem/identity.h"

#include <unistd.h>

bool cache_open(const char *dir, struct cache **out, struct error *err) {
    if (!cache_new(dir, out, err))
        return false;
    cache_recover_logs(*out);
    return true;
}

void cache_recover_logs(struct cache *cache) {
    AUTO_STRINGS struct strings folders = {0};
    record_logs_recover(cache, &folders);
    for (size_t i = 0; i < folders.count; i++)
        summary_write(cache, folders.items[i]);
}

struct cache_writer {
    struct cache *cache;
    const struct problem *problem;
    json_t *device, *toolchain, *identity;
    struct digest hash;
    char *folder;

    struct record_log *log; /* NULL while all is published */
    struct buf unlogged;    /* records that the log could not take */
    size_t appended_bytes;  /* since publishing was last tried */

    bool summary_is_stale;
    double next_summary_ms;
};

bool cache_writer_new(struct cache *cache, const struct cache_key *key, struct cache_writer **out,
                      struct error *err) {
    if (!json_is_object(key->device) || !json_is_object(key->toolchain))
        return error_set(err, ERROR_HOST, "named no device or no toolchain");
    if (!fs_make_dirs(cache->dir, 0777, err))
        return error_hint(err, "give --cache a folder that you can write to");
    struct cache_writer *writer = xcalloc(1, sizeof *writer);
    writer->cache = cache;
    writer->problem = key->problem;
    writer->device = json_share(key->device);
    writer->toolchain = json_share(key->toolchain);
    writer->identity = identity_problem(key->problem);
    writer->hash = json_digest(writer->identity);
    writer->folder = folder_of(key->problem, key->device, key->toolchain, key->tag);
    *out = writer;
    return true;
}

static bool publish_records(struct cache_writer *writer, struct error *err) {
    const char *root = writer->cache->dir;
    writer->appended_bytes = 0;
    if (writer->log) {
        if (!record_log_publish(writer->log, err))
            return error_hint(err,
                              "the records are kept, and the next tunectl command tries again");
        record_log_free(TAKE(writer->log));
        writer->summary_is_stale = true;
    }
    if (writer->unlogged.length) {
        if (!problem_file_publish(root, writer->folder, writer->identity, err) ||
            !admission_publish(writer->cache, writer->folder, &writer->unlogged, err))
            return error_hint(err, "make room, or give --cache another folder");
        buf_release(&writer->unlogged);
        writer->summary_is_stale = true;
    }
    return true;
}

static bool log_line(struct cache_writer *writer, const struct buf *line, struct error *err) {
    return (writer->log || record_log_create(writer->cache, writer->folder, writer->identity,
                                             &writer->log, err)) &&
           record_log_append(writer->log, line, err);
}

bool cache_writer_append(struct cache_writer *writer, const json_t *shape, const json_t *record,
                         struct error *err) {
    AUTO_JSON json_t *setting = record_setting(writer->hash.hex, writer->problem->name,
                                               writer->device, writer->toolchain, shape);
    AUTO_BUF struct buf line = {0};
    if (!record_compose(writer->problem, setting, record, &line, err))
        return false;
    /* Without a log, the records wait in memory, and syncing publishes them. */
    struct error trouble;
    if (writer->unlogged.length || !log_line(writer, &line, &trouble))
        buf_append(&writer->unlogged, line.data, line.length);
    writer->appended_bytes += line.length;
    if (writer->appended_bytes < SEGMENT_TARGET_BYTES || publish_records(writer, &trouble) ||
        !writer->unlogged.length)
        return true;
    *err = trouble;
    return false;
}

bool cache_writer_sync(struct cache_writer *writer, struct error *err) {
    if (!writer->unlogged.length && (!writer->log || record_log_sync(writer->log, err)))
        return true;
    return publish_records(writer, err);
}

/* Summing up a large folder takes a while, so it gets at most a twentieth of the writer's time. */
static void update_summary(struct cache_writer *writer) {
    enum { NEGLIGIBLE_MS = 100, PAUSE_FACTOR = 20 };
    double start_ms = clock_ms();
    summary_write(writer->cache, writer->folder);
    double cost_ms = clock_ms() - start_ms;
    writer->summary_is_stale = false;
    writer->next_summary_ms = cost_ms < NEGLIGIBLE_MS ? 0 : start_ms + PAUSE_FACTOR * cost_ms;
}

bool cache_writer_publish(struct cache_writer *writer, struct error *err) {
    if (!publish_records(writer, err))
        return false;
    if (writer->summary_is_stale && clock_ms() >= writer->next_summary_ms)
        update_summary(writer);
    return true;
}

void cache_writer_free(struct cache_writer *writer) {
    if (!writer)
        return;
    struct error err;
    if (!publish_records(writer, &err))
        cache_warn(writer->cache, "%s; %s", err.message, err.hint);
    if (writer->summary_is_stale)
        update_summary(writer);
    record_log_free(writer->log);
    buf_release(&writer->unlogged);
    json_decref(writer->device);
    json_decref(writer->toolchain);
    json_decref(writer->identity);
    free(writer->folder);
    free(writer);
}

void cache_restate_result(const struct history *history, const struct cache_key *key,
                          const char *stream) {
    struct winner winner;
    if (!history_result_is_hidden(history, key) || !history_winner(history, &winner))
        return;
    struct cache *cache = history_cache(history);
    const json_t *shape = history_shape(history);
    AUTO_JSON json_t *record = json_copy(winner.result);
    json_set_text(record, "stream", stream);
    json_set_real(record, "not_before",
                  MAX(history_not_before(history), cache_rival_result_s(cache, key, shape) + 1e-3));
    json_object_set_new(record, "supersedes", history_result_ids(history));
    json_object_del(record, "entrants"); /* they raced for another job */
    AUTO_FREE char *folder = folder_of(key->problem, key->device, key->toolchain, key->tag);
    AUTO_FREE char *dir = path_join(cache->dir, folder);
    SCOPED(cache_writer) *writer = NULL;
    struct error ignored;
    if (access(dir, W_OK) == 0 && cache_writer_new(cache, key, &writer, &ignored))
        (void)!cache_writer_append(writer, shape, record, &ignored);
}
