/* The files of NVRTC that go to a host with only the driver. */
#include "compile/toolchain/toolchain.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/toolkit.h"
#include "compile/toolchain/toolkit_homes.h"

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
    AUTO_JSON json_t *nvrtc = toolkit_choose("nvrtc", cuda_home, NULL);
    if (!nvrtc)
        return toolkit_report_missing("nvrtc", cuda_home, err);
    json_t *files = json_array(), *dir;
    static const char *const libraries[] = {"path", "builtins"};
    for (size_t i = 0; i < ARRAY_LEN(libraries); i++) {
        const char *from = json_get_text(nvrtc, libraries[i], "");
        AUTO_FREE char *path = path_join("lib64", path_name(from));
        ship_file(files, path, from);
    }
    size_t i;
    json_array_foreach (json_object_get(nvrtc, "include"), i, dir)
        if (!text_equal(path_name(json_string_value(dir)), "cccl"))
            ship_headers(files, json_string_value(dir));
    *out = json_pack("{sO sO so}", "version", json_object_get(nvrtc, "version"), "build",
                     json_object_get(nvrtc, "build"), "files", files);
    return true;
}
