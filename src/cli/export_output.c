#include "cli/export_output.h"

#include "base/fs.h"
#include "base/text.h"
#include "cli/print/output.h"
#include "cli/print/winners.h"
#include "fleet/job/job_store.h"

#include <unistd.h>

static bool print_file(const struct export *export, const char *format, json_t *event,
                       struct error *err) {
    if (export->file_count != 1 || export->files->name) {
        error_set(err, ERROR_USAGE, "'%s' is a folder of files", format);
        return error_hint(err, "name the folder with -o");
    }
    const struct buf *text = &export->files->text;
    if (output_mode.json)
        json_set_text(event, "text", buf_text(text));
    return output_mode.json || fs_write_all(STDOUT_FILENO, text->data, text->length) ||
           error_errno(err, "cannot write to stdout");
}

enum exit_status export_deliver(const struct export *export, const char *format, const char *path) {
    AUTO_JSON json_t *event = json_pack("{ss ss}", "event", "export", "format", format);
    struct error err;
    bool to_file = path && !text_equal(path, "-"), changed = false;
    if (to_file ? !export_save(export, path, &changed, &err)
                : !export_save_preambles(export, &changed, &err) ||
                      !print_file(export, format, event, &err))
        return output_error(&err);
    if (to_file) {
        output_progress(changed ? "wrote %s" : "%s is up to date", path);
        json_set_text(event, "path", path);
        json_set_bool(event, "changed", changed);
    }
    output_event(TAKE(event));
    return EXIT_DONE;
}

/* A detached job's results reach the cache only when a command fetches them. */
static void mention_unfinished_job(const char *file) {
    AUTO_FREE char *id = job_store_unfinished_on(file);
    if (id)
        output_progress("  job %s may have results on its hosts; `tunectl wait %s` stores them", id,
                        id);
}

enum exit_status export_explain(struct cache *cache, const struct strings *notices,
                                const char *file, const struct error *err) {
    winners_print_warnings(cache);
    enum exit_status status = EXIT_DONE;
    if (err)
        status = err->kind == ERROR_SPEC ? output_spec_error(file, err) : output_error(err);
    for (size_t i = 0; i < notices->count; i++)
        output_progress("%s", notices->items[i]);
    if (status == EXIT_NOT_CACHED && file)
        mention_unfinished_job(file);
    return status;
}

enum exit_status export_and_deliver(struct cache *cache, const struct export_request *request) {
    AUTO_EXPORT struct export export = {0};
    struct error err;
    bool made = export_make(cache, request, &export, &err);
    output_warnings(&export.warnings);
    enum exit_status status =
        export_explain(cache, &export.notices, request->select.spec.path, made ? NULL : &err);
    return made ? export_deliver(&export, request->format, request->output) : status;
}
