#include "compile/toolchain/toolkit.h"

#include "base/fs.h"
#include "base/process.h"
#include "compile/toolchain/elf_file.h"
#include "compile/toolchain/toolkit_homes.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define OLDEST_NVRTC "11.7"
#define NVRTC_BUILTINS "{lib64,lib,lib/*-linux-gnu,targets/*/lib}/libnvrtc-builtins.so.*.*"

enum { PROBE_TIMEOUT_S = 60, BUILD_ID_BYTES = 8 };

int cuda_arch_number(const char *arch) {
    return arch && text_starts(arch, "sm_") ? (int)strtol(arch + 3, NULL, 10) : 0;
}

static int version_number(const char *version) { /* "12.8" is 1208 */
    char *end = NULL;
    long major = strtol(version, &end, 10);
    return (int)(major * 100 + (*end == '.' ? strtol(end + 1, NULL, 10) : 0));
}

bool toolkit_knows_arch(const char *version, const char *arch) {
    static const struct {
        int arch, since;
    } arrivals[] = {{121, 1209}, {120, 1208}, {110, 1300}, {103, 1209}, {100, 1208},
                    {90, 1200},  {89, 1108},  {87, 1104},  {86, 1101}};
    int number = cuda_arch_number(arch), cuda = version_number(version);
    if (number && number < 75)
        return cuda < (number < 50 ? 1200 : 1300);
    for (size_t i = 0; i < ARRAY_LEN(arrivals); i++)
        if (number >= arrivals[i].arch)
            return cuda >= arrivals[i].since;
    return true;
}

/* A cubin loads on any driver of its toolkit's major version or a later one. */
bool toolkit_suits_driver(const char *version, int driver) {
    int major = version_number(version) / 100;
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

/* Tells one build of a library from another alike on every host, without reading 100 MB. */
static char *library_build(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    char *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    struct buf build = {0};
    struct elf_file file;
    if (elf_file_parse(bytes, status.st_size, &file)) {
        struct elf_section note = elf_section_named(&file, ".note.gnu.build-id", "");
        size_t start = sizeof(Elf64_Nhdr) + sizeof "GNU";
        for (size_t i = start; i < MIN(note.length, start + BUILD_ID_BYTES); i++)
            buf_printf(&build, "%02x", (unsigned char)note.bytes[i]);
        if (!build.length)
            buf_printf(&build, "%lld", (long long)status.st_size);
    }
    munmap(bytes, status.st_size);
    return build.data;
}

/* NVIDIA's wheels for CUDA 12 and older spread the headers over sibling folders. */
static json_t *header_folders(const char *home) {
    AUTO_STRINGS struct strings found = {0};
    if (text_equal(path_name(home), "cuda_nvrtc")) {
        AUTO_FREE char *wheels = path_parent(home);
        paths_matching(&found, wheels, "cuda_{runtime,cccl,nvcc}/include");
    } else {
        AUTO_STRINGS struct strings marks = {0};
        paths_matching(&marks, home, "{include,targets/*/include}/cuda_fp16.h");
        if (marks.count) {
            strings_adopt(&found, path_parent(marks.items[0]));
            paths_matching(&found, found.items[0], "cccl");
        }
    }
    return strings_to_json(&found);
}

static json_t *compiler_new(const char *name, const char *version, const char *build,
                            const char *path) {
    return json_pack("{ss so so so}", "name", name, "version", json_text(version), "build",
                     json_text(build), "path", json_text(path));
}

/* Only the name of the builtins gives the full version: libnvrtc-builtins.so.12.8. */
static int nvrtc_version_number(const char *builtins) {
    return version_number(strstr(path_name(builtins), ".so.") + 4);
}

static json_t *nvrtc_beside(const char *builtins) {
    int number = nvrtc_version_number(builtins);
    AUTO_FREE char *linked = path_parent(builtins);
    AUTO_FREE char *dir = realpath(linked, NULL);
    if (!dir || number < version_number(OLDEST_NVRTC))
        return NULL;
    AUTO_FREE char *pattern = xprintf("libnvrtc.so.%d{.%d*,,.*}", number / 100, number % 100);
    AUTO_STRINGS struct strings libraries = {0};
    paths_matching(&libraries, dir, pattern);
    AUTO_FREE char *build = libraries.count ? library_build(libraries.items[0]) : NULL;
    if (!build)
        return NULL;
    AUTO_FREE char *version = xprintf("%d.%d", number / 100, number % 100);
    json_t *compiler = compiler_new("nvrtc", version, build, libraries.items[0]);
    json_set_text(compiler, "builtins", builtins);
    AUTO_FREE char *above = path_parent(dir);
    AUTO_FREE char *home = text_ends(dir, "-linux-gnu") ? path_parent(above) : xstrdup(above);
    json_object_set_new(compiler, "include", header_folders(home));
    return compiler;
}

static char *version_text(const char *program) {
    AUTO_PROCESS struct process process = {.argv = (const char *[]){program, "--version", NULL},
                                           .env = (const char *[]){"LC_ALL=C", NULL},
                                           .timeout_s = PROBE_TIMEOUT_S};
    struct error ignored;
    return process_run(&process, &ignored) && process.status == 0 ? buf_take(&process.out) : NULL;
}

/* "Cuda compilation tools, release 13.0, V13.0.88" */
static json_t *nvcc_at(const char *path, const char *home) {
    AUTO_FREE char *text = version_text(path);
    const char *release = text ? strstr(text, "release ") : NULL;
    char version[16], build[32];
    if (!release || sscanf(release, "release %15[0-9.], V%31[0-9.]", version, build) != 2)
        return NULL;
    json_t *compiler = compiler_new("nvcc", version, build, path);
    json_object_set_new(compiler, "include", header_folders(home));
    return compiler;
}

static void add_new(json_t *compilers, json_t *compiler) {
    size_t i;
    json_t *known;
    json_array_foreach (compilers, i, known)
        if (json_equal(json_object_get(known, "build"), json_object_get(compiler, "build")) &&
            json_array_size(json_object_get(known, "include")) >=
                json_array_size(json_object_get(compiler, "include")))
            break;
    if (compiler && i == json_array_size(compilers))
        json_array_append(compilers, compiler);
    json_decref(compiler);
}

static void add_from_home(json_t *compilers, const char *name, const char *home) {
    bool is_nvrtc = text_equal(name, "nvrtc");
    AUTO_STRINGS struct strings found = {0};
    paths_matching(&found, home, is_nvrtc ? NVRTC_BUILTINS : "bin/nvcc");
    for (size_t i = 0; i < found.count; i++)
        add_new(compilers, is_nvrtc ? nvrtc_beside(found.items[i]) : nvcc_at(found.items[i], home));
}

json_t *toolkit_list(const char *cuda_home) {
    json_t *compilers = json_array();
    AUTO_HOMES struct toolkit_homes homes = {.only = cuda_home};
    for (const char *home; (home = toolkit_homes_next(&homes));) {
        add_from_home(compilers, "nvrtc", home);
        add_from_home(compilers, "nvcc", home);
    }
    add_new(compilers, toolkit_cc());
    return compilers;
}

enum { FIT_HEADERS = 1, FIT_DRIVER = 2, FIT_ARCH = 4, FIT_ALL = 7 };

static int fitness(const json_t *compiler, const char *arch, int driver) {
    const char *version = json_get_text(compiler, "version", "");
    bool has_headers = json_array_size(json_object_get(compiler, "include")) ||
                       text_equal(json_get_text(compiler, "name", ""), "nvcc");
    return (has_headers ? FIT_HEADERS : 0) |
           (toolkit_suits_driver(version, driver) ? FIT_DRIVER : 0) |
           (toolkit_knows_arch(version, arch) ? FIT_ARCH : 0);
}

json_t *toolkit_choose(const char *name, const char *cuda_home, const char *arch) {
    AUTO_JSON json_t *seen = json_array();
    AUTO_HOMES struct toolkit_homes homes = {.only = cuda_home};
    json_t *best = NULL;
    int best_fit = -1, driver = toolkit_driver_series();
    size_t judged = 0;
    for (const char *home; best_fit < FIT_ALL && (home = toolkit_homes_next(&homes));) {
        for (add_from_home(seen, name, home); judged < json_array_size(seen); judged++) {
            int fit = fitness(json_array_get(seen, judged), arch, driver);
            if (fit > best_fit)
                best = json_array_get(seen, judged);
            best_fit = MAX(best_fit, fit);
        }
    }
    return json_incref(best);
}

/* On PATH or, as PATH may be empty, in the system's folders. */
static char *find_program(const char *name) {
    static const char *const folders[] = {"/usr/local/bin", "/usr/bin", "/bin"};
    char *path = process_find(name);
    for (size_t i = 0; !path && i < ARRAY_LEN(folders); i++) {
        AUTO_FREE char *candidate = path_join(folders[i], name);
        if (access(candidate, X_OK) == 0)
            path = TAKE(candidate);
    }
    return path;
}

/* The first dotted number outside parentheses: "cc (Debian 12.2.0-14) 12.2.0". */
static char *cc_version(const char *line) {
    int depth = 0;
    for (const char *at = line; *at; at++) {
        depth += (*at == '(') - (*at == ')');
        size_t length = strspn(at, "0123456789.");
        if (!depth && at > line && at[-1] == ' ' && isdigit((unsigned char)*at) &&
            memchr(at, '.', length))
            return xstrndup(at, length);
    }
    return xstrdup("0");
}

json_t *toolkit_cc(void) {
    static const char *const names[] = {"cc", "gcc", "clang"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = find_program(names[i]);
        AUTO_FREE char *line = path ? version_text(path) : NULL;
        if (!line)
            continue;
        line[strcspn(line, "\n")] = '\0';
        AUTO_FREE char *version = cc_version(line);
        return compiler_new("cc", version, line, path);
    }
    return NULL;
}

/* Sets the error and gives false if an NVRTC was passed over for its age. */
static bool check_none_is_too_old(const char *cuda_home, struct error *err) {
    AUTO_HOMES struct toolkit_homes homes = {.only = cuda_home};
    for (const char *home; (home = toolkit_homes_next(&homes));) {
        AUTO_STRINGS struct strings found = {0};
        paths_matching(&found, home, NVRTC_BUILTINS);
        int number = found.count ? nvrtc_version_number(found.items[0]) : 0;
        if (!number || number >= version_number(OLDEST_NVRTC))
            continue;
        error_set(err, ERROR_HOST, "NVRTC %d.%d in '%s' is too old", number / 100, number % 100,
                  home);
        return error_hint(err, "install CUDA " OLDEST_NVRTC
                               " or later, or set tunectl_cuda_home to the folder of one");
    }
    return true;
}

bool toolkit_report_missing(const char *wanted, const char *cuda_home, struct error *err) {
    if (text_equal(wanted, "cc")) {
        error_set(err, ERROR_HOST,
                  "no C compiler: none of cc, gcc and clang is on PATH or in /usr");
        return error_hint(err, "install gcc");
    }
    if (!text_equal(wanted, "nvcc") && !check_none_is_too_old(cuda_home, err))
        return false;
    const char *what = text_equal(wanted, "nvcc")    ? "nvcc"
                       : text_equal(wanted, "nvrtc") ? "NVRTC"
                                                     : "CUDA compiler (NVRTC or nvcc)";
    if (cuda_home)
        error_set(err, ERROR_HOST, "no %s in '%s'", what, cuda_home);
    else
        error_set(err, ERROR_HOST, "no %s in " TOOLKIT_HOMES_SEARCHED, what);
    return error_hint(err, "install the CUDA toolkit, or set tunectl_cuda_home to its folder");
}
