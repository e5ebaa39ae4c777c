#include "compile/toolchain/compilation.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/dependencies.h"
#include "compile/toolchain/diagnostics.h"
#include "compile/toolchain/nvrtc_api.h"
#include "compile/toolchain/toolkit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define OLDEST_NVRTC "11.7"
#define NVRTC_BUILTINS "{lib64,lib,lib/*-linux-gnu,targets/*/lib}/libnvrtc-builtins.so.*.*"

enum { BUILD_ID_BYTES = 8 };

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

/* Only the name of the builtins gives the full version: libnvrtc-builtins.so.12.8. */
static int nvrtc_version_number(const char *builtins) {
    return toolkit_version_number(strstr(path_name(builtins), ".so.") + 4);
}

static void find_beside(const char *builtins, struct compiler **found) {
    int number = nvrtc_version_number(builtins);
    AUTO_FREE char *linked = path_parent(builtins);
    AUTO_FREE char *dir = realpath(linked, NULL);
    if (!dir || number < toolkit_version_number(OLDEST_NVRTC))
        return;
    AUTO_FREE char *pattern = xprintf("libnvrtc.so.%d{.%d*,,.*}", number / 100, number % 100);
    AUTO_STRINGS struct strings libraries = {0};
    paths_matching(&libraries, dir, pattern);
    AUTO_FREE char *build = libraries.count ? library_build(libraries.items[0]) : NULL;
    if (!build)
        return;
    AUTO_FREE char *version = xprintf("%d.%d", number / 100, number % 100);
    struct compiler *compiler = compiler_new(&nvrtc_toolchain, version, build, libraries.items[0]);
    compiler->builtins = xstrdup(builtins);
    AUTO_FREE char *above = path_parent(dir);
    AUTO_FREE char *home = text_ends(dir, "-linux-gnu") ? path_parent(above) : xstrdup(above);
    toolkit_header_dirs(home, &compiler->include_dirs);
    compiler_add(found, compiler);
}

static void find(const char *home, struct compiler **found) {
    AUTO_STRINGS struct strings builtins = {0};
    paths_matching(&builtins, home, NVRTC_BUILTINS);
    for (size_t i = 0; i < builtins.count; i++)
        find_beside(builtins.items[i], found);
}

static bool check_none_is_too_old(const char *cuda_home, struct error *err) {
    AUTO_HOMES struct toolkit_homes homes = {.only = cuda_home};
    for (const char *home; (home = toolkit_homes_next(&homes));) {
        AUTO_STRINGS struct strings found = {0};
        paths_matching(&found, home, NVRTC_BUILTINS);
        int number = found.count ? nvrtc_version_number(found.items[0]) : 0;
        if (!number || number >= toolkit_version_number(OLDEST_NVRTC))
            continue;
        error_set(err, ERROR_HOST, "NVRTC %d.%d in '%s' is too old", number / 100, number % 100,
                  home);
        return error_hint(err, "install CUDA " OLDEST_NVRTC
                               " or later, or set tunectl_cuda_home to the folder of one");
    }
    return true;
}

#define AS_CONSTANT(name, value) RESULT_##name = (value),
enum { NVRTC_RESULTS(AS_CONSTANT) };

#define AS_MEMBER(result, name, ...) __typeof__(result(__VA_ARGS__)) *(name);
struct nvrtc {
    NVRTC_FUNCTIONS(AS_MEMBER)
};

/* NVRTC asks for its builtins by name alone, which fails off the library path unless they are
 * already loaded. Both libraries stay for the worker's life, so only the first call is slow. */
static bool load(const struct compiler *compiler, struct nvrtc *nvrtc, struct error *err) {
    void *builtins = dlopen(compiler->builtins, RTLD_LAZY);
    void *library = builtins ? dlopen(compiler->path, RTLD_LAZY) : NULL;
    bool ok = library;
#define LOOK_UP(result, name, ...) ok = ok && (nvrtc->name = dlsym(library, #name));
    NVRTC_FUNCTIONS(LOOK_UP)
    return ok || error_set(err, ERROR_HOST, "cannot load NVRTC: %s", dlerror());
}

/* People write their flags for nvcc. NVRTC wants each value joined to its option, and refuses the
 * options that concern host code or that it always obeys. */
static void add_flags(const struct compilation *compilation, struct strings *options) {
    AUTO_STRINGS struct strings flags = {0};
    cuda_flags_without_targets(&compilation->request->flags, &flags);
    for (size_t i = 0; i < flags.count; i++) {
        const char *flag = flags.items[i];
        AUTO_FREE char *option = xstrndup(flag, strcspn(flag, "="));
        const char *value = strchr(flag, '=') ? strchr(flag, '=') + 1 : NULL;
        if (!value && i + 1 < flags.count &&
            (flags.items[i + 1][0] != '-' || option[1] == 'X' || text_ends(option, "-options")))
            value = flags.items[++i];
        if (text_is_any(option,
                        "-O0 -O1 -O2 -O3 -g -Xcompiler --compiler-options -ccbin "
                        "--expt-relaxed-constexpr -expt-relaxed-constexpr "
                        "--expt-extended-lambda --extended-lambda -Wno-deprecated-gpu-targets"))
            continue;
        if (value && text_is_any(option, "-I -isystem -D -U"))
            strings_adopt(options, xprintf("%s%s", option[1] == 'i' ? "-I" : option, value));
        else if (value)
            strings_adopt(options, xprintf("%s=%s", option, value));
        else
            strings_add(options, option);
    }
}

/* Unless told otherwise, NVRTC 11 compiles C++03, and later ones C++17. */
static void add_cxx_standard(const struct compiler *compiler, struct strings *options) {
    for (size_t i = 0; i < options->count; i++)
        if (text_starts(options->items[i], "-std=") || text_starts(options->items[i], "--std="))
            return;
    if (text_starts(compiler->version, "11."))
        strings_add(options, "--std=c++17");
}

static void list_options(const struct compilation *compilation, struct strings *options) {
    strings_adopt(options, xprintf("--gpu-architecture=%s", compilation->arch));
    if (!text_equal(compilation->code_arch, compilation->arch)) /* NVRTC has no --gpu-code */
        strings_adopt(options, xprintf("-Xptxas=--gpu-name=%s", compilation->code_arch));
    compilation_add_folders(&compilation->request->include_dirs, options);
    add_flags(compilation, options);
    add_cxx_standard(compilation->compiler, options);
    strings_adopt(options, xprintf("-I%s", compilation->std_dir));
    compilation_add_folders(&compilation->compiler->include_dirs, options);
    if (compilation->precompile) {
        strings_add(options, "--pch");
        strings_add(options, "--pch-messages=false");
        strings_adopt(options, xprintf("--pch-dir=%s", compilation->scratch));
    }
}

static void read_bytes(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                       nvrtcResult (*get)(nvrtcProgram, char *), struct buf *into) {
    size_t size = 0;
    if (get_size(program, &size) == RESULT_SUCCESS && size &&
        get(program, buf_reserve(into, size)) == RESULT_SUCCESS)
        buf_commit(into, size);
}

/* NVRTC has no -MD. Its front end can list the headers that it opens, but only on stderr. */
static nvrtcResult compile_and_list(const struct nvrtc *nvrtc, nvrtcProgram program,
                                    struct strings *options) {
    strings_add(options, "-Xcudafe=--trace_includes");
    AUTO_CLOSE int list = dependencies_open_list();
    AUTO_CLOSE int errors = dup(STDERR_FILENO);
    dup2(list, STDERR_FILENO);
    nvrtcResult result = nvrtc->nvrtcCompileProgram(program, (int)options->count,
                                                    (const char *const *)options->items);
    dup2(errors, STDERR_FILENO);
    return result;
}

static nvrtcResult build(const struct nvrtc *nvrtc, nvrtcProgram program,
                         struct compilation *compilation) {
    AUTO_STRINGS struct strings options = {0};
    list_options(compilation, &options);
    const struct strings *entries = &compilation->entries;
    for (size_t i = 0; i < entries->count; i++)
        nvrtc->nvrtcAddNameExpression(program, entries->items[i]);
    nvrtcResult result = compile_and_list(nvrtc, program, &options);
    read_bytes(program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog,
               &compilation->log);
    buf_truncate(&compilation->log, strlen(buf_text(&compilation->log)));
    if (result != RESULT_SUCCESS)
        return result;
    read_bytes(program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN, &compilation->object);
    read_bytes(program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, &compilation->ptx);
    if (!cubin_parse(&compilation->object, buf_text(&compilation->ptx), &compilation->cubin))
        return result; /* its entries will be found missing */
    for (size_t i = 0; i < entries->count; i++) {
        const char *symbol = NULL;
        nvrtc->nvrtcGetLoweredName(program, entries->items[i], &symbol);
        strings_add(&compilation->symbols, symbol ? symbol : "");
    }
    return result;
}

static enum trial_status compile(struct compilation *compilation) {
    struct nvrtc nvrtc;
    struct error err;
    if (!load(compilation->compiler, &nvrtc, &err))
        return compilation_fault(compilation, &err);
    nvrtcProgram program = NULL;
    nvrtcResult result = nvrtc.nvrtcCreateProgram(&program, compilation->text,
                                                  compilation->request->source, 0, NULL, NULL);
    if (result == RESULT_SUCCESS) {
        result = build(&nvrtc, program, compilation);
        nvrtc.nvrtcDestroyProgram(&program);
    }
    if (result == RESULT_SUCCESS)
        return TRIAL_OK;
    if (!compilation->log.length)
        buf_puts(&compilation->log, nvrtc.nvrtcGetErrorString(result));
    const char *log = buf_text(&compilation->log);
    compilation->unknown_arch =
        result == RESULT_ERROR_INVALID_OPTION && strstr(log, "--gpu-architecture");
    if (strstr(log, "JIT mode") || strstr(log, "cannot open source file"))
        compilation->hint =
            "NVRTC builds no host code and has few system headers; nvcc does, where "
            "it is installed and `compiler` is auto or nvcc";
    AUTO_FREE char *fault = diagnostics_host_fault(log);
    bool is_fault = fault || result == RESULT_ERROR_OUT_OF_MEMORY ||
                    result == RESULT_ERROR_BUILTIN_OPERATION_FAILURE || compilation->unknown_arch;
    return is_fault ? TRIAL_HOST_FAULT : TRIAL_COMPILE_ERROR;
}

const struct toolchain nvrtc_toolchain = {
    .name = "nvrtc",
    .title = "NVRTC",
    .language = LANGUAGE_CUDA,
    .dialect = DIALECT_BARE_CUDA,
    .fastest_mode = MODE_SHARED,
    .precompiles_since = "12.8",
    .find = find,
    .explain_absence = check_none_is_too_old,
    .compile = compile,
    .describe_object = compilation_describe,
};
