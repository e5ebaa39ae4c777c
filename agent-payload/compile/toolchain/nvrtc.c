#include "compile/toolchain/compilation.h"

#include "base/text.h"
#include "compile/toolchain/dependencies.h"
#include "compile/toolchain/diagnostics.h"
#include "compile/toolchain/nvrtc_api.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define AS_CONSTANT(name, value) RESULT_##name = (value),
enum { NVRTC_RESULTS(AS_CONSTANT) };

#define AS_MEMBER(result, name, ...) __typeof__(result(__VA_ARGS__)) *(name);
struct nvrtc {
    NVRTC_FUNCTIONS(AS_MEMBER)
};

/* NVRTC asks for its builtins by name alone, which fails off the library path unless they are
 * already loaded. Both libraries stay for the worker's life, so only the first call is slow. */
static bool load(const json_t *compiler, struct nvrtc *nvrtc, struct error *err) {
    void *builtins = dlopen(json_get_text(compiler, "builtins", ""), RTLD_LAZY);
    void *library = builtins ? dlopen(json_get_text(compiler, "path", ""), RTLD_LAZY) : NULL;
    bool ok = library;
#define LOOK_UP(result, name, ...) ok = ok && (nvrtc->name = dlsym(library, #name));
    NVRTC_FUNCTIONS(LOOK_UP)
    return ok || error_set(err, ERROR_HOST, "cannot load NVRTC: %s", dlerror());
}

/* People write their flags for nvcc. NVRTC wants each value joined to its option, and refuses the
 * options that concern host code or that it always obeys. */
static void add_flags(const struct compilation *compilation, struct strings *options) {
    AUTO_STRINGS struct strings flags = {0};
    compilation_add_cuda_flags(compilation, &flags);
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
static void add_dialect(const json_t *compiler, struct strings *options) {
    for (size_t i = 0; i < options->count; i++)
        if (text_starts(options->items[i], "-std=") || text_starts(options->items[i], "--std="))
            return;
    if (text_starts(json_get_text(compiler, "version", ""), "11."))
        strings_add(options, "--std=c++17");
}

static void list_options(const struct compilation *compilation, struct strings *options) {
    strings_adopt(options, xprintf("--gpu-architecture=%s", compilation->arch));
    if (!text_equal(compilation->code_arch, compilation->arch)) /* NVRTC has no --gpu-code */
        strings_adopt(options, xprintf("-Xptxas=--gpu-name=%s", compilation->code_arch));
    compilation_add_folders(json_object_get(compilation->recipe, "include"), options);
    add_flags(compilation, options);
    add_dialect(compilation->compiler, options);
    strings_adopt(options, xprintf("-I%s", compilation->std_dir));
    compilation_add_folders(json_object_get(compilation->compiler, "include"), options);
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

enum trial_status nvrtc_compile(struct compilation *compilation) {
    struct nvrtc nvrtc;
    struct error err;
    if (!load(compilation->compiler, &nvrtc, &err))
        return compilation_fault(compilation, &err);
    nvrtcProgram program = NULL;
    nvrtcResult result =
        nvrtc.nvrtcCreateProgram(&program, compilation->text,
                                 json_get_text(compilation->recipe, "source", ""), 0, NULL, NULL);
    if (result == RESULT_SUCCESS) {
        result = build(&nvrtc, program, compilation);
        nvrtc.nvrtcDestroyProgram(&program);
    }
    if (result == RESULT_SUCCESS)
        return TRIAL_OK;
    if (!compilation->log.length)
        buf_puts(&compilation->log, nvrtc.nvrtcGetErrorString(result));
    compilation->unknown_arch = result == RESULT_ERROR_INVALID_OPTION &&
                                strstr(buf_text(&compilation->log), "--gpu-architecture");
    AUTO_FREE char *fault = diagnostics_host_fault(buf_text(&compilation->log));
    bool is_fault = fault || result == RESULT_ERROR_OUT_OF_MEMORY ||
                    result == RESULT_ERROR_BUILTIN_OPERATION_FAILURE || compilation->unknown_arch;
    return is_fault ? TRIAL_HOST_FAULT : TRIAL_COMPILE_ERROR;
}
