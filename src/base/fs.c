#include "base/fs.h"

#include "base/rng.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <iconv.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool refuse_size(const char *path, size_t limit_bytes, struct error *err) {
    return error_set(err, ERROR_SYSTEM, "'%s' is larger than the limit of %s", path,
                     text_of_bytes((double)limit_bytes).text);
}

bool fs_read(const char *path, size_t limit_bytes, struct buf *into, struct error *err) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot read '%s'", path);
    struct stat info;
    if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && (size_t)info.st_size > limit_bytes)
        return refuse_size(path, limit_bytes, err);
    size_t start = into->length;
    for (ssize_t count; (count = buf_read(into, fd)) != 0;) {
        if (count < 0)
            return error_errno(err, "cannot read '%s'", path);
        if (into->length - start > limit_bytes)
            return refuse_size(path, limit_bytes, err);
    }
    return true;
}

static bool decode_utf16(const char *path, struct buf *text, struct error *err) {
    AUTO_BUF struct buf bytes = *text;
    *text = (struct buf){0};
    size_t unread = bytes.length, room = 2 * bytes.length;
    char *from = bytes.data, *start = buf_reserve(text, room), *to = start;
    iconv_t decoder = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)decoder != -1;
    bool decoded = opened && iconv(decoder, &from, &unread, &to, &room) != SIZE_MAX;
    buf_commit(text, to - start);
    if (!decoded) {
        error_errno(err, "cannot read '%s' as UTF-16", path);
        error_hint(err, "save it as UTF-8");
    }
    if (opened)
        iconv_close(decoder);
    return decoded;
}

bool fs_decode_text(const char *path, struct buf *text, struct error *err) {
    if (text_marks_utf16(buf_text(text)) && !decode_utf16(path, text, err))
        return false;
    buf_consume(text, text_after_mark(buf_text(text)) - buf_text(text));
    size_t kept = 0;
    for (size_t i = 0; i < text->length; i++) {
        if (text->data[i] != '\r')
            text->data[kept++] = text->data[i];
        else if (text->data[i + 1] != '\n')
            text->data[kept++] = '\n';
    }
    buf_truncate(text, kept);
    return true;
}

bool fs_read_text(const char *path, size_t limit_bytes, struct buf *into, struct error *err) {
    AUTO_BUF struct buf text = {0};
    if (!fs_read(path, limit_bytes, &text, err) || !fs_decode_text(path, &text, err))
        return false;
    buf_append(into, buf_text(&text), text.length);
    return true;
}

bool fs_refuse_nul(const char *path, const struct buf *text, struct error *err) {
    if (strlen(buf_text(text)) == text->length)
        return true;
    int line = 1;
    for (const char *at = buf_text(text); *at; at++)
        line += *at == '\n';
    error_set(err, ERROR_USAGE, "%s:%d: the file holds a NUL byte, so it is not UTF-8 text", path,
              line);
    return error_hint(err, "save it as UTF-8");
}

bool fs_digest(const char *path, struct digest *out, struct error *err) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUF struct buf chunk = {0};
    struct sha256 hash;
    sha256_init(&hash);
    ssize_t count = -1;
    while (fd >= 0 && (count = buf_read(&chunk, fd)) > 0) {
        sha256_add(&hash, chunk.data, chunk.length);
        buf_truncate(&chunk, 0);
    }
    if (count < 0)
        return error_errno(err, "cannot read '%s'", path);
    *out = sha256_finish(&hash);
    return true;
}

bool fs_write_all(int fd, const void *bytes, size_t length) {
    for (const char *at = bytes; length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, at, length));
        if (count < 0)
            return false;
        at += count;
        length -= count;
    }
    return true;
}

static bool write_and_rename(const char *path, const void *bytes, size_t length, mode_t mode,
                             bool durable, struct error *err) {
    AUTO_FREE char *dir = path_parent(path);
    AUTO_FREE char *staged = xprintf("%s/.tmp-%016" PRIx64, dir, rng_entropy());
    int fd = open(staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return error_errno(err, "cannot write '%s'", path);
    bool written = fs_write_all(fd, bytes, length) && (!durable || fsync(fd) == 0);
    if (close(fd) < 0 || !written || rename(staged, path) < 0) {
        error_errno(err, "cannot write '%s'", path);
        unlink(staged);
        return false;
    }
    if (durable)
        fs_sync_dir(dir);
    return true;
}

bool fs_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                struct error *err) {
    return write_and_rename(path, bytes, length, mode, false, err);
}

bool fs_publish(const char *path, const void *bytes, size_t length, mode_t mode,
                struct error *err) {
    return write_and_rename(path, bytes, length, mode, true, err);
}

bool fs_make_dirs(const char *path, mode_t mode, struct error *err) {
    if (fs_is_dir(path))
        return true;
    AUTO_FREE char *parent = path_parent(path);
    if (!text_equal(parent, path) && !fs_make_dirs(parent, mode, err))
        return false;
    if (mkdir(path, mode) < 0 && (errno != EEXIST || !fs_is_dir(path)))
        return error_errno(err, "cannot create the folder '%s'", path);
    return true;
}

bool fs_list(const char *dir, struct strings *names, struct error *err) {
    DIR *stream = opendir(dir);
    if (!stream)
        return errno == ENOENT || error_errno(err, "cannot list '%s'", dir);
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            strings_add(names, entry->d_name);
    closedir(stream);
    strings_sort(names);
    return true;
}

struct strings fs_list_quietly(const char *dir) {
    struct strings names = {0};
    struct error ignored;
    return fs_list(dir, &names, &ignored) ? names : (struct strings){0};
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    remove(path);
    return 0;
}

bool fs_remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return !fs_exists(path);
}

bool fs_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool fs_is_dir(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool fs_is_file(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

void fs_sync_dir(const char *path) {
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        fsync(folder);
}

char *path_join(const char *dir, const char *name) {
    if (name[0] == '/' || !*dir)
        return xstrdup(name);
    return xprintf("%s%s%s", dir, text_ends(dir, "/") ? "" : "/", name);
}

char *path_parent(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? xstrndup(path, MAX(slash - path, 1)) : xstrdup(".");
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_stays_inside(const char *path) {
    return *path && *path != '/' && !text_equal(path, "..") && !text_starts(path, "../") &&
           !text_ends(path, "/..") && !strstr(path, "/../");
}

char *path_home(void) {
    const char *home = getenv("HOME");
    if (home && *home)
        return xstrdup(home);
    const struct passwd *user = getpwuid(getuid());
    return xstrdup(user ? user->pw_dir : "/");
}

char *path_expand_home(const char *path) {
    if (!text_equal(path, "~") && !text_starts(path, "~/"))
        return xstrdup(path);
    AUTO_FREE char *home = path_home();
    return xprintf("%s%s", home, path + 1);
}

char *path_from(const char *dir, const char *typed) {
    AUTO_FREE char *expanded = path_expand_home(typed);
    return path_join(dir, expanded);
}

char *path_xdg(enum xdg_dir dir, const char *name) {
    static const struct {
        const char *variable, *fallback;
    } dirs[] = {
        [XDG_CONFIG] = {"XDG_CONFIG_HOME", "~/.config"},
        [XDG_DATA] = {"XDG_DATA_HOME", "~/.local/share"},
        [XDG_STATE] = {"XDG_STATE_HOME", "~/.local/state"},
        [XDG_CACHE] = {"XDG_CACHE_HOME", "~/.cache"},
    };
    const char *set = getenv(dirs[dir].variable);
    AUTO_FREE char *root = path_expand_home(set && *set == '/' ? set : dirs[dir].fallback);
    return xprintf("%s/tunectl/%s", root, name);
}
