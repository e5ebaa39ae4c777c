#include "model/python/shim.h"

#include "base/embed.h"
#include "base/fs.h"
#include "base/text.h"

#include <string.h>

/* make lists each file of python/ as SHIM_FILE(symbol, path). */
#define SHIM_FILE(symbol, path) EMBED_FILE(symbol, "python/" path);
#include "shim_files.inc"
#undef SHIM_FILE

#define SHIM_FILE(symbol, path) {path, symbol},
static const struct {
    const char *path, *text;
} files[] = {
#include "shim_files.inc"
};

#define ADAPTERS "tunectl_shim/adapters/"

void shim_list_adapters(struct strings *names) {
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        const char *name = path_name(files[i].path);
        if (!text_starts(files[i].path, ADAPTERS) || *name == '_')
            continue;
        char *module = xstrndup(name, strcspn(name, "."));
        for (char *dot = module; (dot = strstr(dot, "__"));) {
            *dot = '.';
            memmove(dot + 1, dot + 2, strlen(dot + 2) + 1);
        }
        strings_adopt(names, module);
    }
}

bool shim_install(const char *parent, char **python_path, struct error *err) {
    struct sha256 hash;
    sha256_init(&hash);
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        sha256_add(&hash, files[i].text, strlen(files[i].text));
    AUTO_FREE char *dir = xprintf("%s/shim-%.16s", parent, sha256_finish(&hash).hex);
    AUTO_FREE char *package = path_join(dir, ADAPTERS);
    if (strchr(dir, ':'))
        return error_set(err, ERROR_SYSTEM, "PYTHONPATH cannot hold '%s', which has a colon", dir);
    if (!fs_make_dirs(package, 0777, err))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        AUTO_FREE char *path = path_join(dir, files[i].path);
        if (!fs_exists(path) && !fs_publish(path, files[i].text, strlen(files[i].text), 0666, err))
            return false;
    }
    const char *rest = getenv("PYTHONPATH");
    *python_path = rest && *rest ? xprintf("%s:%s", dir, rest) : TAKE(dir);
    return true;
}

bool shim_load_in_children(const char *parent, struct error *err) {
    AUTO_FREE char *python_path = NULL;
    if (!shim_install(parent, &python_path, err))
        return false;
    setenv("PYTHONPATH", python_path, true);
    return true;
}
