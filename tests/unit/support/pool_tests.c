#include "support/pool_tests.h"

#include "base/fs.h"
#include "base/text.h"

#include <dlfcn.h>

void open_rig(struct pool_rig *rig, const char *dir, const char *path, const char *arch,
              struct pool_options options) {
    AUTO_FREE char *cache_dir = path_join(dir, "build cache");
    AUTO_FREE char *whole = text_starts(path, "tests/") ? xstrdup(path) : path_join(dir, path);
    options.cache_dir = cache_dir;
    options.workers = options.workers ? options.workers : 2;
    options.full_priority = true;
    struct error err = {0};
    assert_ok(pool_rig_open(rig, whole, arch, options, &err), err);
}

const struct built *build_one(struct pool_rig *rig, size_t config, enum plan_kind kind,
                              unsigned flags) {
    pool_rig_submit(rig, config, kind, flags);
    pool_rig_finish(rig);
    return &rig->results[config];
}

const json_t *step_of(const struct built *built, size_t index) {
    if (built->status != TRIAL_OK)
        fail_msg("%s: %s", trial_status_name(built->status), built->message);
    return json_array_get(json_object_get(built->binary->json, "steps"), index);
}

void call_step(const struct built *built, void **args) {
    const json_t *step = step_of(built, 0);
    void *library = dlopen(json_get_text(step, "path", ""), RTLD_NOW);
    void (*function)(void **) = library ? dlsym(library, json_get_text(step, "symbol", "")) : NULL;
    if (function)
        function(args);
    else
        fail_msg("%s", dlerror());
}
