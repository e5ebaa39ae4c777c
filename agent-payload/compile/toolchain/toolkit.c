#include "compile/toolchain/toolkit.h"

#include "base/fs.h"
#include "base/text.h"
#include "model/device.h"

#include <glob.h>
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

static int newest_first(const void *a, const void *b) {
    return strverscmp(*(char *const *)b, *(char *const *)a);
}

static void add_matches(struct strings *into, const char *pattern) {
    const char *open = strchr(pattern, '{');
    while (open && open > pattern && open[-1] == '\\')
        open = strchr(open + 1, '{');
    for (const char *at = open; at && *at != '}';) {
        int length = (int)strcspn(++at, ",}");
        AUTO_FREE char *one =
            xprintf("%.*s%.*s%s", (int)(open - pattern), pattern, length, at, strchr(at, '}') + 1);
        add_matches(into, one);
        at += length;
    }
    glob_t matches;
    if (open || glob(pattern, GLOB_NOSORT, NULL, &matches) != 0)
        return;
    qsort(matches.gl_pathv, matches.gl_pathc, sizeof *matches.gl_pathv, newest_first);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        strings_add(into, matches.gl_pathv[i]);
    globfree(&matches);
}

void paths_matching(struct strings *into, const char *dir, const char *pattern) {
    AUTO_BUF struct buf whole = {0};
    for (const char *at = dir; *at; at++) {
        if (strchr("*?[{\\", *at))
            buf_putc(&whole, '\\');
        buf_putc(&whole, *at);
    }
    buf_printf(&whole, "/%s", pattern);
    add_matches(into, whole.data);
}

/* A prefix is a toolkit itself, or holds NVIDIA's wheels, which PyTorch depends on. */
static void add_prefix(struct toolkit_homes *homes, const char *prefix) {
    if (!prefix || !*prefix || !fs_is_dir(prefix))
        return;
    AUTO_STRINGS struct strings places = {0};
    strings_add(&places, prefix);
    paths_matching(&places, prefix,
                   "{lib/python3*/*-packages/nvidia/,nvidia/,}{cu[0-9][0-9],cuda_nvrtc}");
    for (size_t i = 0; i < places.count; i++) {
        AUTO_FREE char *real = realpath(places.items[i], NULL);
        if (real)
            strings_add_once(&homes->found, real);
    }
}

static void add_prefixes(struct toolkit_homes *homes, const char *dir, const char *pattern) {
    AUTO_STRINGS struct strings prefixes = {0};
    paths_matching(&prefixes, dir, pattern);
    for (size_t i = 0; i < prefixes.count; i++)
        add_prefix(homes, prefixes.items[i]);
}

/* The folder above each entry of a search path; with `tool`, only where that entry holds it. */
static void add_above(struct toolkit_homes *homes, const char *variable, const char *tool) {
    AUTO_STRINGS struct strings dirs = strings_of_parts(getenv_or(variable, ""), ":");
    for (size_t i = 0; i < dirs.count; i++) {
        AUTO_FREE char *named = path_join(dirs.items[i], tool ? tool : ".");
        AUTO_FREE char *real = named[0] == '/' ? realpath(named, NULL) : NULL;
        if (!real)
            continue;
        AUTO_FREE char *dir = tool ? path_parent(real) : xstrdup(real);
        AUTO_FREE char *above = path_parent(dir);
        add_prefix(homes, above);
    }
}

static void add_named(struct toolkit_homes *homes) {
    add_prefix(homes, getenv("CUDA_HOME"));
    add_prefix(homes, getenv("CUDA_PATH"));
    add_above(homes, "PATH", "nvcc");
}

static void add_installed(struct toolkit_homes *homes) {
    add_prefixes(homes, "", "{usr/local,opt}/{cuda,cuda-*}");
    add_prefixes(homes, "/opt/nvidia", "hpc_sdk/*/*/cuda/[0-9]*");
    add_prefixes(homes, "", "{usr,usr/lib/cuda,usr/local}");
}

static void add_active_environments(struct toolkit_homes *homes) {
    add_prefix(homes, getenv("CONDA_PREFIX"));
    add_prefix(homes, getenv("VIRTUAL_ENV"));
    add_above(homes, "PATH", NULL);
    add_above(homes, "LD_LIBRARY_PATH", NULL);
}

static void add_other_environments(struct toolkit_homes *homes) {
    AUTO_FREE char *home = path_home();
    add_prefixes(homes, home, "{.local,.venv,venv,env,cuda*}");
    add_prefixes(homes, home, "{*conda*,*forge*,*mamba*,.conda}{,/envs/*}");
    add_prefixes(homes, home, "{.virtualenvs/*,.pyenv/versions/*,*/.venv,*/venv}");
    add_prefixes(homes, "/opt", "{*,*/envs/*}");
}

/* The controller's own NVRTC, which it sends to a host that has only the driver. */
static void add_shipped(struct toolkit_homes *homes) {
    add_prefix(homes, getenv("TUNECTL_SHIPPED_CUDA"));
}

const char *toolkit_homes_next(struct toolkit_homes *homes) {
    static void (*const stages[])(struct toolkit_homes *) = {
        add_named, add_installed, add_active_environments, add_other_environments, add_shipped};
    if (homes->only && homes->stage == 0) {
        AUTO_FREE char *only = path_expand_home(homes->only);
        add_prefix(homes, only);
        add_shipped(homes);
        homes->stage = ARRAY_LEN(stages);
    }
    while (homes->given == homes->found.count && homes->stage < ARRAY_LEN(stages))
        stages[homes->stage++](homes);
    return homes->given < homes->found.count ? homes->found.items[homes->given++] : NULL;
}

void toolkit_homes_release(struct toolkit_homes *homes) {
    strings_release(&homes->found);
}
