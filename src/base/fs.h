/* Files, folders and paths. Paths that are returned are the caller's to free. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/sha256.h"
#include "base/strings.h"

/* Appends the file to `into`. One of more than `limit_bytes` is an error that names the limit. */
MUST_USE bool fs_read(const char *path, size_t limit_bytes, struct buf *into, struct error *err);
/* The same, then fs_decode_text(). Not for YAML, which libyaml decodes, nor for sources. */
MUST_USE bool fs_read_text(const char *path, size_t limit_bytes, struct buf *into,
                           struct error *err);
/* Turns the bytes of the file `path` into UTF-8, without a byte-order mark and with LF line ends.
 */
MUST_USE bool fs_decode_text(const char *path, struct buf *text, struct error *err);
/* Fails if the file's text holds a NUL byte, which would hide all that follows it. */
MUST_USE bool fs_refuse_nul(const char *path, const struct buf *text, struct error *err);
MUST_USE bool fs_digest(const char *path, struct digest *out, struct error *err);

/* Both write beside `path` and rename, so a reader never sees half a file. fs_publish() also
 * syncs the file and its folder, so it survives a power cut. The umask applies to `mode`. */
MUST_USE bool fs_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                         struct error *err);
MUST_USE bool fs_publish(const char *path, const void *bytes, size_t length, mode_t mode,
                         struct error *err);
MUST_USE bool fs_write_all(int fd, const void *bytes, size_t length); /* errno says why not */

MUST_USE bool fs_make_dirs(const char *path, mode_t mode, struct error *err);
/* Adds the names in a folder, sorted. A missing folder has none. */
MUST_USE bool fs_list(const char *dir, struct strings *names, struct error *err);
struct strings fs_list_quietly(const char *dir); /* nor has one that cannot be read */
bool fs_remove_tree(const char *path);           /* follows no link; true if nothing is left */
bool fs_exists(const char *path);
bool fs_is_dir(const char *path);
bool fs_is_file(const char *path);  /* a regular one, or a link to one */
void fs_sync_dir(const char *path); /* where the file system can */

char *path_join(const char *dir, const char *name); /* `name` alone if that is absolute */
char *path_parent(const char *path);
const char *path_name(const char *path);  /* the last part, within `path` */
bool path_stays_inside(const char *path); /* relative, not empty, and without ".." */
char *path_home(void);                    /* $HOME, else the password file's */
char *path_expand_home(const char *path); /* a leading "~" or "~/" */
/* path_join() for a path that a person wrote, which may start with "~". */
char *path_from(const char *dir, const char *typed);

enum xdg_dir { XDG_CONFIG, XDG_DATA, XDG_STATE, XDG_CACHE };
char *path_xdg(enum xdg_dir dir, const char *name); /* such as ~/.config/tunectl/NAME */
