#include "support/loading.h"

#include "base/fs.h"

static bool load(const char *dir, struct spec_request request, struct spec_list *specs,
                 struct error *err) {
    AUTO_FREE char *path = path_join(dir, request.path);
    AUTO_FREE char *spec_path = request.spec_path ? path_join(dir, request.spec_path) : NULL;
    request.path = path;
    request.to_run = true;
    request.spec_path = spec_path;
    return spec_load(&request, specs, err);
}

struct spec_list load_specs(const char *dir, struct spec_request request) {
    struct spec_list specs = {0};
    struct error err = {0};
    assert_ok(load(dir, request, &specs, &err), err);
    return specs;
}

json_t *load_document(const char *dir, struct spec_request request) {
    AUTO_SPECS struct spec_list specs = load_specs(dir, request);
    assert_int_equal(specs.count, 1);
    return json_incref(specs.items[0].problem->document);
}

void assert_refused(const char *dir, struct spec_request request, const char *message,
                    const char *hint) {
    AUTO_SPECS struct spec_list specs = {0};
    struct error err = {0};
    assert_false(load(dir, request, &specs, &err));
    assert_contains(err.message, message);
    assert_contains(err.hint, hint);
    assert_true(err.kind == ERROR_SPEC || err.kind == ERROR_USAGE);
    assert_int_equal(specs.count, 0);
}
