#include "compile/toolchain/toolkit.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/toolkit_homes.h"
#include "model/device.h"

#include <string.h>

int toolkit_version_number(const char *version) {
    char *end = NULL;
    long major = strtol(version, &end, 10);
    return (int)(major * 100 + (*end == '.' ? strtol(end + 1, NULL, 10) : 0));
}

bool toolkit_knows_arch(const char *version, const char *arch) {
    static const struct {
        int arch, since;
    } arrivals[] = {{121, 1209}, {120, 1208}, {110, 1300}, {103, 1209}, {100, 1208},
                    {90, 1200},  {89, 1108},  {87, 1104},  {86, 1101}};
    int number = arch ? arch_number(arch) : 0, cuda = toolkit_version_number(version);
    if (number && number < 75)
        return cuda < (number < 50 ? 1200 : 1300);
    for (size_t i = 0; i < ARRAY_LEN(arrivals); i++)
        if (number >= arrivals[i].arch)
            return cuda >= arrivals[i].since;
    return true;
}

/* A cubin loads on any driver of its toolkit's major version or a later one. */
bool toolkit_suits_driver(const char *version, int driver) {
    int major = toolkit_version_number(version) / 100;
    return !driver || driver >= (major >= 13 ? 580 : major == 12 ? 525 : 450);
}

/* From the kernel module or, where a container hides that, from the name of the library. */
int toolkit_driver_series(void) {
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    if (fs_read("/sys/module/nvidia/version", 256, &text, &ignored))
        return (int)strtol(buf_text(&text), NULL, 10);
    AUTO_STRINGS struct strings found = {0};
    paths_matching(&found, "/usr", "{lib/*-linux-gnu,lib64,local/nvidia/lib64}/libcuda.so.*.*");
    int series = found.count ? (int)strtol(strstr(found.items[0], ".so.") + 4, NULL, 10) : 0;
    return series >= 100 ? series : 0;
}

/* NVIDIA's wheels for CUDA 12 and older spread the headers over sibling folders. */
void toolkit_header_dirs(const char *home, struct strings *dirs) {
    if (text_equal(path_name(home), "cuda_nvrtc")) {
        AUTO_FREE char *wheels = path_parent(home);
        paths_matching(dirs, wheels, "cuda_{runtime,cccl,nvcc}/include");
        return;
    }
    AUTO_STRINGS struct strings marks = {0};
    paths_matching(&marks, home, "{include,targets/*/include}/cuda_fp16.h");
    if (marks.count) {
        strings_adopt(dirs, path_parent(marks.items[0]));
        paths_matching(dirs, dirs->items[dirs->count - 1], "cccl");
    }
}
