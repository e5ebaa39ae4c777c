#include "common/shim.h"

#include "common/embed.h"
#include "common/fs.h"

#include <string.h>

#define SHIM_DIR "agent-payload/backend/python/"
#define MODULES(X)                                                                                 \
    X(__init__)                                                                                    \
    X(bench)                                                                                       \
    X(builders)                                                                                    \
    X(code_digest)                                                                                 \
    X(source_names) X(triton_settings) X(device) X(helion_hook) X(identity) X(kernel) X(memory)    \
        X(session) X(triton_files) X(triton_hook) X(winners)

#define EMBED_MODULE(name) EMBED_FILE(shim_##name, SHIM_DIR "tunectl_shim/" #name ".py");
#define LIST_MODULE(name) {"tunectl_shim/" #name ".py", shim_##name},
MODULES(EMBED_MODULE)
EMBED_FILE(shim_sitecustomize, SHIM_DIR "sitecustomize.py");

static const struct {
    const char *path, *text;
} files[] = {MODULES(LIST_MODULE){"sitecustomize.py", shim_sitecustomize}};

bool shim_install(const char *parent, char **python_path, struct error *err) {
    struct sha256 hash;
    sha256_init(&hash);
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        sha256_add(&hash, files[i].text, strlen(files[i].text));
    AUTO_FREE char *dir = xprintf("%s/shim-%.16s", parent, sha256_finish(&hash).hex);
    AUTO_FREE char *package = path_join(dir, "tunectl_shim");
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
