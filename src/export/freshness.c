#include "export/freshness.h"

#include "base/fs.h"
#include "base/text.h"
#include "model/problem/identity.h"

#include <string.h>

enum { MAX_FILE_BYTES = 1 << 30 };

struct digest freshness_source_hash(const struct problem *problem) {
    AUTO_JSON json_t *all =
        json_pack("[osOs]", identity_problem(problem), identity_space(problem).hex, problem->shapes,
                  problem->objective);
    return json_digest(all);
}

/* As text, because a checkout may have changed the line ends. */
static bool read_if_there(const char *path, struct buf *into, char **why, struct error *err) {
    *why = fs_exists(path) ? NULL : xprintf("'%s' does not exist", path);
    return *why || fs_read_text(path, MAX_FILE_BYTES, into, err);
}

static bool compare_file(const char *path, const struct buf *text, char **why, struct error *err) {
    AUTO_BUF struct buf old = {0}, fresh = {0};
    if (!read_if_there(path, &old, why, err))
        return false;
    for (size_t i = 0; i < text->length; i++)
        if (text->data[i] != '\r' || text->data[i + 1] != '\n')
            buf_putc(&fresh, text->data[i]);
    if (!*why && !text_equal(buf_text(&old), buf_text(&fresh)))
        *why = xprintf("'%s' differs from what the cache gives", path);
    return true;
}

bool freshness_compare(const struct export *export, const char *path, char **why,
                       struct error *err) {
    *why = NULL;
    for (size_t i = 0; !*why && i < export->file_count; i++) {
        const struct export_file *file = &export->files[i];
        AUTO_FREE char *full = file->name ? path_join(path, file->name) : xstrdup(path);
        if (!compare_file(full, &file->text, why, err))
            return false;
    }
    for (size_t i = 0; !*why && i < export->preamble_count; i++)
        if (!compare_file(export->preambles[i].name, &export->preambles[i].text, why, err))
            return false;
    return true;
}

bool freshness_compare_hashes(const struct spec_request *request, const char *path, char **why,
                              struct error *err) {
    AUTO_SPECS struct spec_list specs = {0};
    AUTO_BUF struct buf text = {0};
    if (!spec_load(request, &specs, err) || !read_if_there(path, &text, why, err))
        return false;
    for (size_t i = 0; !*why && i < specs.count; i++) {
        const struct problem *problem = specs.items[i].problem;
        if (!strstr(buf_text(&text), freshness_source_hash(problem).hex))
            *why = xprintf("'%s' does not hold the hash of today's source and spec of '%s'", path,
                           problem->name);
    }
    return true;
}
