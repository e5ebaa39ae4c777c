#include "relay/shipped.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/toolchain.h"
#include "compile/toolchain/toolkit.h"
#include "host/facts.h"
#include "host/workdir.h"
#include "jobdir/blobs.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define STAMP "digest" /* of the toolkit that the folder holds */

bool shipped_list(json_t **out, struct error *err) {
    AUTO_JSON json_t *found = NULL, *files = json_object(), *sources = json_object();
    if (!toolchain_to_ship(NULL, &found, err))
        return error_set(err, ERROR_HOST, "this machine has none either");
    json_int_t bytes = 0;
    size_t index = 0;
    json_t *file = NULL;
    json_array_foreach (json_object_get(found, "files"), index, file) {
        const char *from = json_get_text(file, "from", "");
        struct digest digest;
        struct stat info;
        if (!fs_digest(from, &digest, err))
            return false;
        bytes += stat(from, &info) == 0 ? info.st_size : 0;
        json_set_text(sources, digest.hex, from);
        json_object_set_new(files, json_get_text(file, "path", ""),
                            json_pack("{ss}", "sha256", digest.hex));
    }
    *out = json_pack("{s{sO sI sO} sO}", "toolkit", "version", json_object_get(found, "version"),
                     "bytes", bytes, "files", files, "sources", sources);
    return true;
}

bool shipped_check_driver(const json_t *toolkit, int driver, struct error *err) {
    const char *version = json_get_text(toolkit, "version", "");
    if (toolkit_suits_driver(version, driver))
        return true;
    error_set(err, ERROR_HOST, "no CUDA compiler, and its driver (%d) is too old for NVRTC %s",
              driver, version);
    return error_hint(err, "upgrade the driver, or install an older CUDA toolkit on the host");
}

static char *copy_path(const char *workdir) {
    return xprintf("%s/" WORKDIR_TOOLKITS "/%s", workdir, facts_machine());
}

static bool holds(const char *dir, const json_t *toolkit) {
    AUTO_FREE char *stamp = path_join(dir, STAMP);
    AUTO_BUF struct buf digest = {0};
    struct error ignored;
    if (!fs_read(stamp, sizeof(struct digest), &digest, &ignored) ||
        !text_equal(buf_text(&digest), json_digest(toolkit).hex))
        return false;
    const char *relative = NULL;
    json_t *file = NULL;
    json_object_foreach (json_object_get(toolkit, "files"), relative, file) {
        AUTO_FREE char *path = path_join(dir, relative);
        if (!fs_exists(path))
            return false;
    }
    return true;
}

/* Another probe, or another machine with the same home, may be installing it too. */
static bool publish(const char *staged, const char *dir, const json_t *toolkit, struct error *err) {
    if (rename(staged, dir) == 0 || holds(dir, toolkit))
        return true;
    workdir_discard(dir);
    return rename(staged, dir) == 0 || holds(dir, toolkit) ||
           error_errno(err, "cannot create the folder '%s'", dir);
}

bool shipped_install(const char *workdir, const json_t *toolkit, struct error *err) {
    AUTO_FREE char *dir = copy_path(workdir);
    if (holds(dir, toolkit))
        return true;
    AUTO_FREE char *parent = path_parent(dir);
    AUTO_FREE char *staged = workdir_staging_path(parent);
    AUTO_FREE char *stamp = path_join(staged, STAMP);
    AUTO_FREE char *blob_dir = path_join(workdir, WORKDIR_BLOBS);
    struct digest digest = json_digest(toolkit);
    bool installed = blobs_lay_out(blob_dir, json_object_get(toolkit, "files"), staged, err) &&
                     fs_replace(stamp, digest.hex, strlen(digest.hex), 0600, err) &&
                     publish(staged, dir, toolkit, err);
    fs_remove_tree(staged);
    return installed;
}

void shipped_use(const char *workdir) {
    AUTO_FREE char *dir = copy_path(workdir);
    if (workdir_touch(dir))
        setenv("TUNECTL_SHIPPED_CUDA", dir, true);
}
