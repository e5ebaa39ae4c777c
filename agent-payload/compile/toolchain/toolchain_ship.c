/* The files of NVRTC that go to a host with only the driver. */
#include "compile/toolchain/toolchain.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/toolkit.h"

static void ship_file(json_t *files, const char *path, const char *from) {
    json_array_append_new(files,
                          json_pack("{so so}", "path", json_text(path), "from", json_text(from)));
}

static void ship_tree(json_t *files, const char *path, const char *from) {
    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    if (!fs_is_dir(from))
        ship_file(files, path, from);
    else if (!fs_list(from, &names, &ignored))
        return;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner_path = path_join(path, names.items[i]);
        AUTO_FREE char *inner_from = path_join(from, names.items[i]);
        ship_tree(files, inner_path, inner_from);
    }
}

/* The headers that device code can use. The folder may be /usr/include, so they go by name. */
static void ship_headers(json_t *files, const char *dir) {
    AUTO_STRINGS struct strings found = {0};
    paths_matching(&found, dir,
                   "{cccl,cuda,cub,thrust,nv,crt,cooperative_groups*,cuda_*.h*,cuComplex.h,mma.h,"
                   "curand*.h,builtin_types.h,channel_descriptor.h,device_*.h*,driver_*.h,host_*.h,"
                   "library_types.h,math_constants.h,math_functions.h,common_functions.h,"
                   "sm_[0-9]*.h*,surface_*.h,texture_*.h,vector_*.h*}");
    for (size_t i = 0; i < found.count; i++) {
        AUTO_FREE char *path = path_join("include", path_name(found.items[i]));
        ship_tree(files, path, found.items[i]);
    }
}

bool toolchain_to_ship(const char *cuda_home, json_t **out, struct error *err) {
    SCOPED(compiler) *nvrtc = toolchain_choose(&nvrtc_toolchain, cuda_home, NULL);
    if (!nvrtc)
        return toolchain_report_missing(&nvrtc_toolchain, cuda_home, err);
    json_t *files = json_array();
    const char *const libraries[] = {nvrtc->path, nvrtc->builtins};
    for (size_t i = 0; i < ARRAY_LEN(libraries); i++) {
        AUTO_FREE char *path = path_join("lib64", path_name(libraries[i]));
        ship_file(files, path, libraries[i]);
    }
    for (size_t i = 0; i < nvrtc->include_dirs.count; i++)
        if (!text_equal(path_name(nvrtc->include_dirs.items[i]), "cccl"))
            ship_headers(files, nvrtc->include_dirs.items[i]);
    *out =
        json_pack("{ss ss so}", "version", nvrtc->version, "build", nvrtc->build, "files", files);
    return true;
}
