#include "export/export_files.h"

#include "base/fs.h"
#include "spec/bundle/sources.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

void export_note_sources(struct export *export, const struct spec_request *request,
                         const struct spec_list *specs) {
    strings_add(&export->sources, request->path);
    if (request->spec_path)
        strings_add(&export->sources, request->spec_path);
    for (size_t i = 0; i < specs->count; i++) {
        const char *name = NULL;
        json_t *path = NULL;
        json_object_foreach (specs->items[i].local_paths, name, path)
            strings_add(&export->sources, json_string_value(path));
    }
}

struct buf *export_add_file(struct export *export, const char *name) {
    struct export_file *file = APPEND(export->files, export->file_count);
    file->name = name ? xstrdup(name) : NULL;
    return &file->text;
}

void export_append_json(struct buf *into, const json_t *value) {
    AUTO_FREE char *text =
        json_dumps(value, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    buf_printf(into, "%s\n", text);
}

static bool is_source(const struct export *export, const char *path) {
    for (size_t i = 0; i < export->sources.count; i++)
        if (files_are_same(export->sources.items[i], path))
            return true;
    return false;
}

static bool holds(const char *path, const struct buf *text) {
    AUTO_BUF struct buf old = {0};
    struct error ignored;
    return fs_read(path, text->length + 1, &old, &ignored) && old.length == text->length &&
           memcmp(buf_text(&old), buf_text(text), text->length) == 0;
}

static bool write_to_stream(const char *path, const struct buf *text, struct error *err) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return (fd >= 0 && fs_write_all(fd, text->data, text->length)) ||
           error_errno(err, "cannot write '%s'", path);
}

static bool save_file(const struct export *export, const char *path, const struct buf *text,
                      bool *changed, struct error *err) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && is_source(export, path)) {
        error_set(err, ERROR_USAGE, "'%s' is one of the kernel's own files", path);
        return error_hint(err, "write to another path");
    }
    if (exists && S_ISREG(old.st_mode) && holds(path, text))
        return true;
    *changed = true;
    if (exists && !S_ISREG(old.st_mode))
        return write_to_stream(path, text, err);
    AUTO_FREE char *target = exists ? realpath(path, NULL) : NULL; /* a link stays a link */
    AUTO_FREE char *folder = path_parent(path);
    return fs_make_dirs(folder, 0777, err) &&
           fs_publish(target ? target : path, buf_text(text), text->length,
                      exists ? old.st_mode & 0777 : 0666, err);
}

bool export_save_preambles(const struct export *export, bool *changed, struct error *err) {
    *changed = false;
    for (size_t i = 0; i < export->preamble_count; i++)
        if (!save_file(export, export->preambles[i].name, &export->preambles[i].text, changed, err))
            return false;
    return true;
}

bool export_save(const struct export *export, const char *path, bool *changed, struct error *err) {
    if (!export_save_preambles(export, changed, err))
        return false;
    for (size_t i = 0; i < export->file_count; i++) {
        const struct export_file *file = &export->files[i];
        if (file->name && !path_stays_inside(file->name))
            return error_set(err, ERROR_SYSTEM, "'%s' would lie outside '%s'", file->name, path);
        AUTO_FREE char *full = file->name ? path_join(path, file->name) : xstrdup(path);
        if (!save_file(export, full, &file->text, changed, err))
            return false;
    }
    return true;
}

static void files_free(struct export_file *files, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(files[i].name);
        buf_release(&files[i].text);
    }
    free(files);
}

void export_release(struct export *export) {
    files_free(export->files, export->file_count);
    files_free(export->preambles, export->preamble_count);
    strings_release(&export->notices);
    strings_release(&export->warnings);
    strings_release(&export->sources);
    *export = (struct export){0};
}
