#include "host/facts.h"

#include "base/fs.h"
#include "base/text.h"
#include "host/workdir.h"
#include "platform/devices.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_REMEMBERED_BYTES = 1 << 20 };

static void hash_files(struct sha256 *hash, const char *pattern, bool by_time) {
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat info = {0};
        stat(found.gl_pathv[i], &info);
        int64_t traits[] = {(int64_t)info.st_rdev, access(found.gl_pathv[i], R_OK),
                            by_time ? info.st_mtime : 0};
        sha256_add_text(hash, found.gl_pathv[i]);
        sha256_add(hash, traits, sizeof traits);
    }
    globfree(&found);
}

/* Covers all that can change which GPUs the driver shows, short of asking it. */
static struct digest circumstances(void) {
    static const char *const variables[] = {"CUDA_", "NVIDIA_", "LD_", "SLURM_JOB_ID="};
    AUTO_FREE char *boot = facts_boot_id();
    AUTO_BUF struct buf driver = {0};
    struct error ignored;
    struct sha256 hash;
    sha256_init(&hash);
    sha256_add_text(&hash, TUNECTL_VERSION);
    sha256_add_text(&hash, boot);
    sha256_add_text(&hash, facts_hostname());
    if (fs_read("/proc/driver/nvidia/version", MAX_REMEMBERED_BYTES, &driver, &ignored))
        sha256_add_text(&hash, buf_text(&driver));
    hash_files(&hash, "/dev/nvidia*", false);
    hash_files(&hash, "/proc/driver/nvidia/gpus/*", false);
    hash_files(&hash, "/proc/driver/nvidia/capabilities/gpu*/mig/*", false);
    hash_files(&hash, "/etc/ld.so.cache", true);
    for (char **entry = environ; *entry; entry++)
        for (size_t i = 0; i < ARRAY_LEN(variables); i++)
            if (text_starts(*entry, variables[i]))
                sha256_add_text(&hash, *entry);
    return sha256_finish(&hash);
}

static char *memory_path(const char *workdir) {
    return xprintf("%s/" WORKDIR_FACTS "/%s", workdir, circumstances().hex);
}

/* MIG slices are cut anew with nothing else changing. */
static bool has_slices(const json_t *gpus) {
    for (size_t i = 0; i < json_array_size(gpus); i++)
        if (json_object_get(json_object_get(json_array_get(gpus, i), "device"), "mig"))
            return true;
    return false;
}

/* The first question may create device nodes, so the circumstances are read again after it. */
static void remember(const char *workdir, const json_t *gpus) {
    AUTO_FREE char *path = memory_path(workdir);
    AUTO_FREE char *dir = path_parent(path);
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    json_append_line(&text, gpus);
    if (!fs_make_dirs(dir, 0700, &ignored) ||
        !fs_replace(path, text.data, text.length, 0600, &ignored))
        unlink(path);
}

static bool describe(const char *workdir, json_t **out, struct error *err) {
    if (!workdir || !fs_exists("/dev/nvidiactl"))
        return gpus_describe(out, err);
    AUTO_FREE char *path = memory_path(workdir);
    AUTO_JSON json_t *gpus = json_load_file(path, 0, NULL);
    if (json_array_size(gpus)) {
        *out = TAKE(gpus);
        return true;
    }
    if (!gpus_describe(out, err))
        return false;
    if (!has_slices(*out))
        remember(workdir, *out);
    return true;
}

static bool is_named(const json_t *gpu, const char *term) {
    int64_t index = 0;
    if (text_to_int(term, &index))
        return index == json_get_int(gpu, "index", -1);
    return text_equal(term, "all") || text_starts(json_get_text(gpu, "id", ""), term);
}

bool facts_select_gpus(json_t *gpus, const char *selection, struct error *err) {
    AUTO_STRINGS struct strings terms = strings_of_parts(selection, ",");
    size_t found = json_array_size(gpus);
    for (size_t i = found; i-- > 0;) {
        bool named = false;
        for (size_t k = 0; k < terms.count; k++)
            named = named || is_named(json_array_get(gpus, i), terms.items[k]);
        if (!named)
            json_array_remove(gpus, i);
    }
    if (json_array_size(gpus))
        return true;
    error_set(err, ERROR_HOST, "tunectl_gpus is '%s', which names none of the host's %zu GPUs",
              selection, found);
    return error_hint(err, "list indexes from 0, or UUIDs as `nvidia-smi -L` shows them");
}

bool facts_list_gpus(const char *selection, const char *workdir, json_t **out, struct error *err) {
    AUTO_JSON json_t *gpus = NULL;
    if (!describe(workdir, &gpus, err) ||
        !facts_select_gpus(gpus, selection ? selection : "all", err))
        return false;
    *out = TAKE(gpus);
    return true;
}

json_t *facts_without_gpus(const struct error *cause) {
    json_t *facts = json_pack("{s[] s{}}", "gpus", "no_gpu");
    json_set_error(json_object_get(facts, "no_gpu"), cause);
    return facts;
}

json_t *facts_gpus(const char *selection, const char *workdir) {
    json_t *gpus = NULL;
    struct error err;
    if (!facts_list_gpus(selection, workdir, &gpus, &err))
        return facts_without_gpus(&err);
    gpus_add_state(gpus);
    return json_pack("{so}", "gpus", gpus);
}
