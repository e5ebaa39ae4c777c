/* nvcc has no name expressions. Host code that takes a kernel's address instantiates it, and an
 * empty marker kernel with that address as a template argument shows its mangled name. Device code
 * must not take the address: from sm_100 on, that changes the kernel's machine code. */
#include "compile/toolchain/compilation.h"

#include "base/fs.h"
#include "compile/object/shared_object.h"
#include "compile/toolchain/toolkit.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MARKER "tunectl_marker"

/* "Cuda compilation tools, release 13.0, V13.0.88" */
static void find(const char *home, struct compiler **found) {
    AUTO_FREE char *path = path_join(home, "bin/nvcc");
    AUTO_FREE char *text = fs_exists(path) ? compiler_version_text(path) : NULL;
    const char *release = text ? strstr(text, "release ") : NULL;
    char version[16], build[32];
    if (!release || sscanf(release, "release %15[0-9.], V%31[0-9.]", version, build) != 2)
        return;
    struct compiler *compiler = compiler_new(&nvcc_toolchain, version, build, path);
    toolkit_header_dirs(home, &compiler->include_dirs);
    compiler_add(found, compiler);
}

static const char marker_template[] =
    "#if __cplusplus >= 201703L\n"
    "template <int, auto> __global__ void " MARKER "() {}\n"
    "#define TUNECTL_MARKER(i, ...) " MARKER "<i, &__VA_ARGS__>\n"
    "#else\n"
    "template <int, class tunectl_type, tunectl_type> __global__ void " MARKER "() {}\n"
    "#define TUNECTL_MARKER(i, ...) " MARKER "<i, decltype(&__VA_ARGS__), &__VA_ARGS__>\n"
    "#endif\n";

static char *text_with_markers(const struct compilation *compilation) {
    struct buf text = {0};
    buf_printf(&text, "%s\n#line 1 \"<spec>\"\n%s", compilation->text, marker_template);
    for (size_t i = 0; i < compilation->entries.count; i++) {
        const char *entry = compilation->entries.items[i];
        buf_printf(&text, "#line 1 \"<spec>\"\nvoid *tunectl_kernel_%zu = (void *)%s;\n", i, entry);
        if (strchr(entry, '<'))
            buf_printf(&text, "void *tunectl_name_%zu = (void *)TUNECTL_MARKER(%zu, %s);\n", i, i,
                       entry);
    }
    return buf_take(&text);
}

/* Passes over a back reference such as "S2_", whose number differs between marker and kernel. */
static const char *after_reference(const char *at) {
    size_t digits = *at == 'S' ? strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") : 0;
    return *at == 'S' && digits <= 2 && at[1 + digits] == '_' ? at + digits + 2 : NULL;
}

static size_t common_start(const char *a, const char *b) {
    size_t count = 0;
    for (; *a && *a == *b; count++) {
        bool both_refer = after_reference(a) && after_reference(b);
        a = both_refer ? after_reference(a) : a + 1;
        b = both_refer ? after_reference(b) : b + 1;
    }
    return count;
}

/* The entry's mangled name from its last part on, as its marker has it; "" without a marker. */
static const char *marked_name(const struct elf_file *cubin, size_t index, const char *entry) {
    AUTO_FREE char *start = xprintf(MARKER "ILi%zuE", index);
    for (size_t i = 1; i < cubin->symbol_count; i++) {
        struct elf_symbol symbol = elf_symbol_at(cubin, i);
        const char *inner = strstr(symbol.name, start) ? strstr(symbol.name + 1, "L_Z") : NULL;
        if (cubin_is_kernel(symbol) && inner && symbol_match(inner + 1, entry))
            return symbol_match(inner + 1, entry);
    }
    return "";
}

/* The closest to the marker, then the one in the fewest namespaces; "" if that leaves a doubt. */
static const char *find_symbol(const struct elf_file *cubin, size_t index, const char *entry) {
    const char *marked = marked_name(cubin, index, entry), *best = "";
    int64_t best_score = INT64_MIN;
    for (size_t i = 1; i < cubin->symbol_count; i++) {
        struct elf_symbol symbol = elf_symbol_at(cubin, i);
        if (!cubin_is_kernel(symbol) || strstr(symbol.name, MARKER))
            continue;
        const char *part = symbol_match(symbol.name, entry);
        if (!part)
            continue;
        int64_t score = (int64_t)(common_start(part, marked) << 16) - (part - symbol.name);
        if (score >= best_score)
            best = score > best_score ? symbol.name : "";
        best_score = MAX(best_score, score);
    }
    return best;
}

/* `options`, which end in NULL, come before the request's. */
static enum trial_status nvcc_run(struct compilation *compilation, const char *text,
                                  const char *const *options) {
    AUTO_FREE char *unit = compilation_write_unit(compilation, text, ".cu");
    if (!unit)
        return TRIAL_HOST_FAULT;
    AUTO_FREE char *product = path_join(compilation->scratch, "unit.out");
    AUTO_STRINGS struct strings argv = {0};
    strings_add(&argv, compilation->compiler->path);
    for (; *options; options++)
        strings_add(&argv, *options);
    compilation_add_folders(&compilation->request->include_dirs, &argv);
    cuda_flags_without_targets(&compilation->request->flags, &argv);
    strings_adopt(&argv, xprintf("--output-file=%s", product));
    strings_add(&argv, unit);
    enum trial_status status = compilation_run(compilation, &argv, product);
    unlink(unit);
    return status;
}

/* The runtime is linked in, so the object loads where no CUDA library is on the path. */
static enum trial_status compile_host_code(struct compilation *compilation) {
    AUTO_FREE char *text = shared_object_with_cxx_callers(compilation->text, &compilation->entries,
                                                          &compilation->symbols);
    AUTO_FREE char *bin = path_parent(compilation->compiler->path);
    AUTO_STRINGS struct strings options = {0};
    strings_split(&options,
                  "--shared --cudart=static -Xlinker=--gc-sections,-z,defs,--build-id=none", " ");
    strings_split(&options,
                  "-Xcompiler=-O2,-fPIC,-fvisibility=hidden,-ffunction-sections,-fdata-sections",
                  " ");
    strings_adopt(&options, xprintf("--generate-code=arch=compute_%1$s,code=compute_%1$s",
                                    compilation->arch + strlen("sm_")));
    strings_adopt(&options, xprintf("-L%s/../lib", bin)); /* where wheels and conda keep it */
    return nvcc_run(compilation, text, (const char *const *)options.items);
}

static enum trial_status compile(struct compilation *compilation) {
    if (compilation->request->on_host)
        return compile_host_code(compilation);
    AUTO_FREE char *text = text_with_markers(compilation);
    AUTO_FREE char *target = xprintf("--generate-code=arch=compute_%s,code=%s",
                                     compilation->arch + strlen("sm_"), compilation->code_arch);
    enum trial_status status =
        nvcc_run(compilation, text, (const char *[]){"--cubin", target, NULL});
    compilation->unknown_arch =
        status != TRIAL_OK && strstr(buf_text(&compilation->log), "Unsupported gpu architecture");
    if (cubin_parse(&compilation->object, "", &compilation->cubin))
        for (size_t i = 0; i < compilation->entries.count; i++)
            strings_add(&compilation->symbols,
                        find_symbol(&compilation->cubin.file, i, compilation->entries.items[i]));
    return compilation->unknown_arch ? TRIAL_HOST_FAULT : status;
}

const struct toolchain nvcc_toolchain = {
    .name = "nvcc",
    .title = "nvcc",
    .language = LANGUAGE_CUDA,
    .dialect = DIALECT_CUDA,
    .builds_host_code = true,
    .fastest_mode = MODE_SHARED,
    .find = find,
    .compile = compile,
    .describe_object = compilation_describe,
};
