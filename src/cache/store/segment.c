#include "cache/store/segment.h"

#include "base/compress.h"
#include "base/fs.h"
#include "base/text.h"
#include "cache/store/record.h"

#include <stdio.h>
#include <string.h>

bool segment_publish(const char *root, const char *folder, const struct buf *lines,
                     struct name *name, struct error *err) {
    AUTO_BUF struct buf packed = {0};
    compress_bytes(lines->data, lines->length, &packed);
    struct name own;
    snprintf(own.text, sizeof own.text, "%s" SEGMENT_SUFFIX,
             sha256_of(packed.data, packed.length).hex);
    AUTO_FREE char *path = segment_path(root, folder, own.text);
    AUTO_FREE char *dir = path_parent(path);
    if (name)
        *name = own;
    return fs_make_dirs(dir, 0777, err) && fs_publish(path, packed.data, packed.length, 0666, err);
}

bool segment_check_hash(const char *name, const struct buf *bytes, struct error *err) {
    return text_starts(name, sha256_of(buf_text(bytes), bytes->length).hex) ||
           error_set(err, ERROR_SYSTEM, "its SHA-256 is not the one in its name");
}

struct line_walk {
    segment_visitor *visit;
    void *context;
    uint32_t number;
    bool stopped;
};

static bool visit_whole_lines(void *context, struct buf *text, struct error *err) {
    struct line_walk *walk = context;
    for (char *end; (end = memchr(text->data, '\n', MIN(text->length, MAX_RECORD_BYTES)));
         walk->number++) {
        size_t length = end - text->data;
        walk->stopped = length && !walk->visit(walk->context, walk->number, text->data, length);
        if (walk->stopped)
            return false;
        buf_consume(text, length + 1);
    }
    return text->length < MAX_RECORD_BYTES ||
           error_set(err, ERROR_SYSTEM, "a record is larger than the limit of %s",
                     text_of_bytes(MAX_RECORD_BYTES).text);
}

static bool unpack_lines(const struct buf *packed, struct line_walk *walk, struct error *err) {
    AUTO_BUF struct buf text = {0};
    if (!decompress_in_pieces(buf_text(packed), packed->length, MAX_SEGMENT_TEXT_BYTES, &text,
                              visit_whole_lines, walk, err))
        return walk->stopped;
    buf_putc(&text, '\n');
    return visit_whole_lines(walk, &text, err) || walk->stopped;
}

bool cache_file_read(const char *path, size_t limit_bytes, struct buf *into, struct error *err) {
    if (fs_exists(path) && !fs_is_file(path))
        return error_set(err, ERROR_SYSTEM, "'%s' is not a plain file", path);
    if (fs_read(path, limit_bytes, into, err))
        return true;
    if (!fs_exists(path))
        err->kind = ERROR_MISSING;
    return false;
}

bool segment_read(const char *path, segment_visitor *visit, void *context, struct error *err) {
    AUTO_BUF struct buf packed = {0};
    if (!cache_file_read(path, MAX_SEGMENT_BYTES, &packed, err))
        return false;
    struct line_walk walk = {visit, context};
    bool whole =
        segment_check_hash(path_name(path), &packed, err) && unpack_lines(&packed, &walk, err);
    return whole || error_wrap(err, "the segment '%s' is damaged", path);
}

struct segment_inspection {
    const char *folder;
    struct record_reader reader;
    struct error *err;
};

static bool line_belongs(void *context, uint32_t number, const char *line, size_t length) {
    struct segment_inspection *inspection = context;
    struct record_reader *reader = &inspection->reader;
    if (record_reader_split(reader, line, length) &&
        (!reader->new_setting || setting_belongs(reader->setting, inspection->folder)))
        return true;
    int64_t format = json_get_int(reader->setting, "format", 0);
    if (format > CACHE_FORMAT)
        return error_set(inspection->err, ERROR_SYSTEM,
                         "it has records of the newer cache format 'v%lld'", (long long)format);
    return error_set(inspection->err, ERROR_SYSTEM, "its line %u is not a record of its folder",
                     number + 1);
}

bool segment_check(const char *folder, const char *name, const struct buf *bytes,
                   struct error *err) {
    struct segment_inspection inspection = {folder, .err = err};
    struct line_walk walk = {line_belongs, &inspection};
    bool whole = segment_check_hash(name, bytes, err) && unpack_lines(bytes, &walk, err);
    record_reader_release(&inspection.reader);
    return whole && !walk.stopped;
}

bool problem_file_check(const char *folder, const struct buf *bytes, struct error *err) {
    AUTO_JSON json_t *identity = json_loadb(buf_text(bytes), bytes->length, 0, NULL);
    struct name problem = folder_part(folder, PART_PROBLEM);
    return (identity && text_equal(json_digest(identity).hex, problem_name_hash(problem.text))) ||
           error_set(err, ERROR_SYSTEM, "its hash is not the one in its folder's name");
}

bool problem_file_verify(const char *root, const char *folder, struct error *err) {
    AUTO_FREE char *path = xprintf("%s/%s/" PROBLEM_FILE, root, folder);
    AUTO_BUF struct buf bytes = {0};
    return cache_file_read(path, MAX_PROBLEM_BYTES, &bytes, err) &&
           (problem_file_check(folder, &bytes, err) || error_wrap(err, "'%s' is damaged", path));
}

bool problem_file_publish(const char *root, const char *folder, const json_t *identity,
                          struct error *err) {
    struct error ignored;
    if (problem_file_verify(root, folder, &ignored))
        return true;
    AUTO_FREE char *dir = path_join(root, folder), *path = path_join(dir, PROBLEM_FILE);
    AUTO_FREE char *text = json_canonical(identity);
    return fs_make_dirs(dir, 0777, err) && fs_publish(path, text, strlen(text), 0666, err);
}
