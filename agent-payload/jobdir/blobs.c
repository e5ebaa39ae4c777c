#include "jobdir/blobs.h"

#include "base/fs.h"
#include "base/text.h"
#include "host/workdir.h"
#include "protocol/order.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Sources are copied: to `#pragma once`, two links to one file would be the same header. */
enum { MAX_COPIED_BYTES = 1 << 20 };

static void drop_staged(struct blob_intake *intake) {
    if (!intake->staged_path)
        return;
    fd_close(&intake->fd);
    unlink(intake->staged_path);
    free(TAKE(intake->staged_path));
}

static bool begin(struct blob_intake *intake, const struct digest *name, struct error *err) {
    drop_staged(intake);
    intake->name = *name;
    sha256_init(&intake->hash);
    json_object_del(intake->failures, name->hex);
    if (!fs_make_dirs(intake->dir, 0700, err))
        return false;
    intake->staged_path = workdir_staging_path(intake->dir);
    intake->fd = open(intake->staged_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    return intake->fd >= 0 || error_errno(err, "cannot write in '%s'", intake->dir);
}

static bool finish(struct blob_intake *intake, struct error *err) {
    if (!text_equal(sha256_finish(&intake->hash).hex, intake->name.hex)) {
        error_set(err, ERROR_SPEC, "a file changed while tunectl was reading it");
        return error_hint(err, "run again once the kernel's files are saved");
    }
    AUTO_FREE char *path = path_join(intake->dir, intake->name.hex);
    int fd = intake->fd;
    intake->fd = -1;
    if (close(fd) < 0 || rename(intake->staged_path, path) < 0)
        return error_errno(err, "cannot write in '%s'", intake->dir);
    free(TAKE(intake->staged_path));
    return true;
}

static bool take(struct blob_intake *intake, const struct digest *name, const void *bytes,
                 size_t length, struct error *err) {
    if (!text_equal(intake->name.hex, name->hex) && !begin(intake, name, err))
        return false;
    if (!intake->staged_path)
        return true; /* the rest of one that failed */
    if (!length)
        return finish(intake, err);
    sha256_add(&intake->hash, bytes, length);
    return fs_write_all(intake->fd, bytes, length) ||
           error_errno(err, "cannot write in '%s'", intake->dir);
}

void blob_intake_add(struct blob_intake *intake, const struct digest *name, const void *bytes,
                     size_t length) {
    struct error err;
    if (!take(intake, name, bytes, length, &err)) {
        drop_staged(intake);
        json_t *failure = json_object();
        json_set_error(failure, &err);
        if (!intake->failures)
            intake->failures = json_object();
        json_object_set_new(intake->failures, name->hex, failure);
    }
    if (!length)
        intake->name = (struct digest){0};
}

void blob_intake_release(struct blob_intake *intake) {
    drop_staged(intake);
    json_decref(TAKE(intake->failures));
}

void blobs_of_files(const json_t *files, struct strings *names) {
    const char *path = NULL;
    json_t *file = NULL;
    json_object_foreach ((json_t *)files, path, file)
        strings_add(names, json_get_text(file, "sha256", ""));
}

void blobs_of_order(const json_t *document, struct strings *names) {
    struct order order = order_from_json(document);
    for (const struct ordered_task *task = order.tasks; task < order.tasks + order.task_count;
         task++) {
        blobs_of_files(json_object_get(task->problem, "files"), names);
        for (size_t i = 0; i < task->tuning_count; i++) {
            if (task->tunings[i].known)
                strings_add(names, task->tunings[i].known);
            if (task->tunings[i].warm)
                strings_add(names, task->tunings[i].warm);
        }
    }
    order_release(&order);
}

static bool check_name(const char *name, struct error *err) {
    return digest_is_valid(name) || error_set(err, ERROR_USAGE, "'%s' is no SHA-256", name);
}

/* A power cut can leave an empty file under the name of one that was not. */
static bool is_stored(const char *dir, const char *name) {
    AUTO_FREE char *path = path_join(dir, name);
    struct stat info;
    return workdir_touch(path) && stat(path, &info) == 0 &&
           (info.st_size || text_equal(name, sha256_of("", 0).hex));
}

bool blobs_find_missing(struct blob_intake *intake, const struct strings *names, json_t *missing,
                        struct error *err) {
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (!check_name(name, err))
            return false;
        if (is_stored(intake->dir, name))
            continue;
        if (json_object_get(intake->failures, name)) {
            json_get_error(json_object_get(intake->failures, name), err);
            json_object_del(intake->failures, name);
            return false;
        }
        json_array_append_new(missing, json_string(name));
    }
    return true;
}

static bool place(const char *blob, const char *path, struct error *err) {
    AUTO_FREE char *dir = path_parent(path);
    struct stat info;
    if (!fs_make_dirs(dir, 0700, err))
        return false;
    if (stat(blob, &info) < 0)
        return error_errno(err, "cannot read '%s'", blob);
    if (info.st_size > MAX_COPIED_BYTES)
        return link(blob, path) == 0 || symlink(blob, path) == 0 ||
               error_errno(err, "cannot write '%s'", path);
    AUTO_BUF struct buf content = {0};
    if (!fs_read(blob, MAX_COPIED_BYTES, &content, err))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = fd >= 0 && fs_write_all(fd, content.data, content.length);
    return (fd >= 0 && close(fd) == 0 && written) || error_errno(err, "cannot write '%s'", path);
}

bool blobs_lay_out(const char *blob_dir, const json_t *files, const char *root, struct error *err) {
    const char *relative = NULL;
    json_t *file = NULL;
    if (!fs_make_dirs(root, 0700, err))
        return false;
    json_object_foreach ((json_t *)files, relative, file) {
        const char *name = json_get_text(file, "sha256", "");
        if (!path_stays_inside(relative))
            return error_set(err, ERROR_SPEC, "the path '%s' leaves the project's root", relative);
        AUTO_FREE char *blob = path_join(blob_dir, name);
        AUTO_FREE char *path = path_join(root, relative);
        if (!check_name(name, err) || !place(blob, path, err))
            return false;
    }
    return true;
}
