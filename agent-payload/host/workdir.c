#include "host/workdir.h"

#include "base/fs.h"
#include "base/rng.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { ROOMY_BYTES = 32 << 20 };

bool workdir_is_private(const char *path) {
    struct stat info;
    if (lstat(path, &info) < 0 || !S_ISDIR(info.st_mode) || info.st_uid != geteuid())
        return false;
    return !(info.st_mode & 077) || chmod(path, 0700) == 0;
}

/* Only a write tells of a quota. */
static bool takes_a_write(const char *dir, struct error *err) {
    static const char block[4096];
    AUTO_FREE char *path = workdir_staging_path(dir);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = fd >= 0 && fs_write_all(fd, block, sizeof block);
    if ((fd >= 0 && close(fd) < 0) || !written)
        written = error_errno(err, "cannot write in '%s'", dir);
    unlink(path);
    return written;
}

static bool is_usable(const char *dir, bool *roomy, struct error *err) {
    struct statvfs disk;
    if (!fs_make_dirs(dir, 0700, err))
        return false;
    if (!workdir_is_private(dir) || statvfs(dir, &disk) < 0)
        return error_set(err, ERROR_HOST, "'%s' is a link, or belongs to another user", dir);
    if (disk.f_flag & ST_NOEXEC)
        return error_set(err, ERROR_HOST, "'%s' is mounted noexec", dir);
    *roomy = !disk.f_blocks || (double)disk.f_bavail * (double)disk.f_frsize >= ROOMY_BYTES;
    return takes_a_write(dir, err);
}

bool workdir_choose(const struct strings *candidates, const char **out, struct error *err) {
    const char *chosen = NULL;
    AUTO_BUF struct buf faults = {0};
    for (size_t i = 0; i < candidates->count; i++) {
        bool roomy = false;
        if (!is_usable(candidates->items[i], &roomy, err)) {
            buf_printf(&faults, "\n  %s", err->message);
            continue;
        }
        if (!chosen || roomy)
            chosen = candidates->items[i];
        if (roomy)
            break;
    }
    if (!chosen) {
        error_set(err, ERROR_HOST, "no folder can hold a job:%s", buf_text(&faults));
        return error_hint(err, "make room, as with `tunectl clean`, or set tunectl_workdir");
    }
    *out = chosen;
    return true;
}

char *workdir_staging_path(const char *dir) {
    return xprintf("%s/.new-%016" PRIx64, dir, rng_entropy());
}

bool workdir_discard(const char *path) {
    AUTO_FREE char *dir = path_parent(path);
    AUTO_FREE char *aside = xprintf("%s/.old-%016" PRIx64, dir, rng_entropy());
    if (rename(path, aside) < 0)
        return errno == ENOENT || fs_remove_tree(path);
    fs_remove_tree(aside); /* what NFS holds on to is tidied later */
    return true;
}

bool workdir_touch(const char *path) {
    return utimensat(AT_FDCWD, path, NULL, 0) == 0 || fs_exists(path);
}
