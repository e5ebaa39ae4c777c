#include "protocol/host_files.h"

#include "base/fs.h"

#include <sys/stat.h>

enum { DIGEST_DIGITS = 16 };

void host_files_add(json_t *files, const char *path) {
    struct digest digest;
    struct error ignored;
    if (json_object_size(files) >= MAX_HOST_FILES || json_object_get(files, path))
        return;
    bool is_read = fs_is_file(path) && fs_digest(path, &digest, &ignored);
    json_object_set_new(files, path, json_stringn(digest.hex, is_read ? DIGEST_DIGITS : 0));
}

double host_file_changed_s(const char *path) {
    struct stat file = {0}, link = {0};
    stat(path, &file);
    lstat(path, &link);
    return MAX((double)file.st_ctime + (double)file.st_ctim.tv_nsec / 1e9,
               (double)link.st_ctime + (double)link.st_ctim.tv_nsec / 1e9);
}

void host_files_add_all(json_t *files, const json_t *named) {
    json_t *digest = NULL;
    const char *path = NULL;
    json_object_foreach ((json_t *)named, path, digest)
        host_files_add(files, path);
}

void host_files_merge(json_t **files, const json_t *more) {
    const char *path = NULL;
    json_t *digest = NULL;
    json_object_foreach ((json_t *)more, path, digest) {
        if (!*files)
            *files = json_object();
        if (json_is_string(digest) && json_object_size(*files) < MAX_HOST_FILES)
            json_object_set(*files, path, digest);
    }
}

bool host_files_agree(const json_t *a, const json_t *b) {
    const char *path = NULL;
    json_t *digest = NULL;
    json_object_foreach ((json_t *)a, path, digest) {
        const json_t *other = json_object_get(b, path);
        if (other && !json_equal(digest, other))
            return false;
    }
    return true;
}
