/* Shared objects: C kernels, and the host functions that serve as references. Each entry gets
 *
 *   void tunectl_call_N(void **args)
 *   const unsigned long long tunectl_call_N_params[]: how many parameters, then the size of each
 *
 * and nothing else is exported, so the linker drops main() and whatever only it needs. */
#include "compile/toolchain/compilation.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/elf_file.h"
#include "compile/toolchain/processor.h"
#include "csource/ctext.h"
#include "csource/header_walk.h"

#include <string.h>
#include <unistd.h>

#define CALLER "tunectl_call_"
#define EXPORTED "__attribute__((visibility(\"default\")))"

enum { MAX_PARAMS_READ = 256 };

static void add_words(struct strings *argv, const char *words) {
    strings_split(argv, words, " ");
}

/* Of flags that were written for a CUDA compiler, those that any compiler understands. */
static void add_portable_flags(const struct compilation *compilation, struct strings *argv) {
    AUTO_STRINGS struct strings flags = {0};
    strings_add_json(&flags, json_object_get(compilation->recipe, "flags"));
    for (size_t i = 0; i < flags.count; i++) {
        const char *flag = flags.items[i];
        if (flag[0] != '-' || !flag[1] || !strchr("DUI", flag[1]))
            continue;
        strings_add(argv, flag);
        if (!flag[2] && i + 1 < flags.count)
            strings_add(argv, flags.items[++i]);
    }
}

/* The user's flags come last: they override ours, and libraries follow the code that needs them. */
static enum trial_status run_cc(struct compilation *compilation, const char *mode, const char *unit,
                                const char *libraries) {
    static bool knows_processor = true; /* a cross compiler does not */
    AUTO_FREE char *product = path_join(compilation->scratch, "unit.out");
    AUTO_STRINGS struct strings argv = {0};
    strings_add(&argv, json_get_text(compilation->compiler, "path", ""));
    add_words(&argv, "-O2 -fPIC -pipe -fvisibility=hidden -ffunction-sections -fdata-sections");
    add_words(&argv, knows_processor ? THIS_PROCESSOR : "");
    add_words(&argv, mode);
    strings_add(&argv, unit);
    add_words(&argv, "-x none -o");
    strings_add(&argv, product);
    compilation_add_folders(json_object_get(compilation->recipe, "include"), &argv);
    compilation_add_folders(json_object_get(compilation->compiler, "include"), &argv);
    if (compilation->arch)
        add_portable_flags(compilation, &argv);
    else
        strings_add_json(&argv, json_object_get(compilation->recipe, "flags"));
    add_words(&argv, libraries);
    enum trial_status status = compilation_run(compilation, &argv, product);
    const char *log = buf_text(&compilation->log);
    if (status != TRIAL_COMPILE_ERROR || !knows_processor || !strstr(log, "native") ||
        !(strstr(log, "-march") || strstr(log, "-mcpu")))
        return status;
    knows_processor = false;
    buf_truncate(&compilation->log, 0);
    return run_cc(compilation, mode, unit, libraries);
}

static enum trial_status run_cc_on(struct compilation *compilation, const char *text,
                                   const char *mode, const char *libraries) {
    AUTO_FREE char *unit = compilation_write_unit(compilation, text, ".c");
    if (!unit)
        return TRIAL_HOST_FAULT;
    enum trial_status status = run_cc(compilation, mode, unit, libraries);
    unlink(unit);
    return status;
}

enum trial_status host_compile_to_assembly(struct compilation *compilation) {
    /* As in a real build, a static function is kept though nothing calls it. */
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s\n#line 1 \"<spec>\"\n", compilation->text);
    for (size_t i = 0; i < compilation->entries.count; i++)
        buf_printf(&text,
                   "extern __typeof__(%2$s) %2$s, *tunectl_kept_%1$zu;\n"
                   "__typeof__(%2$s) *tunectl_kept_%1$zu = %2$s;\n",
                   i, compilation->entries.items[i]);
    return run_cc_on(compilation, text.data, "-S -w -x c", "-fno-lto");
}

#define SHARED_OBJECT "-shared -Wl,--gc-sections,-z,defs,--build-id=none"

/* The parameter's own type, as it is passed. An array's bounds may name other parameters, so
 * arrays go as plain pointers. */
static void write_type(struct buf *text, const char *name, const struct cparam *param) {
    if (strchr(param->declaration, '[') || !param->name) {
        buf_printf(text, "typedef void *%s;\n", name);
        return;
    }
    AUTO_CTOKENS struct ctokens tokens = {0};
    size_t named_at = 0;
    struct clexer lexer = clexer_of(param->declaration);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        named_at = ctoken_is(token, param->name) ? tokens.count : named_at;
        if (!ctoken_is(token, "register"))
            *APPEND(tokens.items, tokens.count) = token;
    }
    AUTO_FREE char *before = ctokens_text(tokens.items, named_at);
    AUTO_FREE char *after = ctokens_text(tokens.items + named_at + 1, tokens.count - named_at - 1);
    buf_printf(text, "typedef %s %s_declared %s;\n", before, name, after);
    buf_printf(text, "typedef __typeof__(((void)0, *(%s_declared *)0)) %s;\n", name, name);
}

/* The call goes through a volatile pointer, so that the function is compiled as it stands. */
static void write_c_caller(struct buf *text, size_t index, const struct cfunction *function) {
    AUTO_BUF struct buf sizes = {0}, args = {0};
    for (size_t i = 0; i < function->param_count; i++) {
        AUTO_FREE char *type = xprintf("tunectl_type_%zu_%zu", index, i);
        write_type(text, type, &function->params[i]);
        buf_printf(&sizes, ", sizeof(%s)", type);
        buf_printf(&args, "%s*(%s *)tunectl_args[%zu]", i ? ", " : "", type, i);
    }
    const char *name = function->name;
    buf_printf(text, "extern __typeof__(%s) %s;\n", name, name); /* emits an `inline` one */
    buf_printf(text, EXPORTED " const unsigned long long " CALLER "%zu_params[] = {%zu%s};\n",
               index, function->param_count, buf_text(&sizes));
    buf_printf(text,
               EXPORTED " void " CALLER "%zu(void **tunectl_args) {\n"
                        "    __typeof__(%s) *volatile tunectl_function = %s;\n"
                        "    tunectl_function(%s);\n}\n",
               index, name, name, buf_text(&args));
}

static bool write_c_callers(struct compilation *compilation, struct buf *text) {
    size_t count = 0;
    struct cfunction *functions = ctext_functions(buf_text(text), &count);
    buf_puts(text, "\n# 1 \"<spec>\" 3\n"); /* as a system header, it draws no warnings */
    bool ok = true;
    for (size_t i = 0; ok && i < compilation->entries.count; i++) {
        const char *name = compilation->entries.items[i];
        size_t found = 0;
        while (found < count && !text_equal(functions[found].name, name))
            found++;
        ok = found < count;
        if (ok)
            write_c_caller(text, i, &functions[found]);
        else
            buf_printf(&compilation->log, "%s: error: no function '%s' is defined\n",
                       json_get_text(compilation->recipe, "source", ""), name);
    }
    cfunctions_free(functions, count);
    return ok;
}

/* The callers are added after the preprocessor has run. So the signature is read as the compiler
 * sees it, and no parameter's macro can touch them. */
static enum trial_status compile_c(struct compilation *compilation) {
    enum trial_status status = run_cc_on(compilation, compilation->text, "-E -x c", "");
    if (status != TRIAL_OK)
        return status;
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, buf_text(&compilation->object));
    bool has_callers = write_c_callers(compilation, &text);
    /* A missing function is often the doing of a syntax error, which the compiler should tell. */
    AUTO_FREE char *missing = has_callers ? NULL : buf_take(&compilation->log);
    status = run_cc_on(compilation, text.data, SHARED_OBJECT " -x cpp-output", "-lm -pthread");
    if (status != TRIAL_OK || has_callers)
        return status;
    buf_puts(&compilation->log, missing);
    return TRIAL_COMPILE_ERROR;
}

/* Every name is ours, because the parameters' macros are still defined. tunectl_size() is there
 * because nvcc drops the dots of `sizeof(pack)...` when it rewrites host code. */
static const char cxx_caller_templates[] =
    "\n#line 1 \"<spec>\"\n"
    "template <class tunectl_t> struct tunectl_value { typedef tunectl_t tunectl_type; };\n"
    "template <class tunectl_t> struct tunectl_value<tunectl_t &> : tunectl_value<tunectl_t> {};\n"
    "template <int...> struct tunectl_list {};\n"
    "template <int tunectl_n, int... tunectl_i>\n"
    "struct tunectl_count : tunectl_count<tunectl_n - 1, tunectl_n - 1, tunectl_i...> {};\n"
    "template <int... tunectl_i> struct tunectl_count<0, tunectl_i...> : "
    "tunectl_list<tunectl_i...> "
    "{};\n"
    "struct tunectl_params { unsigned long long tunectl_sizes[257]; };\n"
    "template <class tunectl_t> constexpr unsigned long long tunectl_size() {\n"
    "    return sizeof(tunectl_t);\n"
    "}\n"
    "template <class tunectl_r, class... tunectl_a>\n"
    "constexpr tunectl_params tunectl_params_of(tunectl_r (*)(tunectl_a...)) {\n"
    "    return {{sizeof...(tunectl_a), tunectl_size<tunectl_a>()...}};\n"
    "}\n"
    "template <class tunectl_r, class... tunectl_a, int... tunectl_i>\n"
    "void tunectl_apply(tunectl_r (*tunectl_f)(tunectl_a...), void **tunectl_v,\n"
    "                   tunectl_list<tunectl_i...>) {\n"
    "    tunectl_f(*(typename tunectl_value<tunectl_a>::tunectl_type *)tunectl_v[tunectl_i]...);\n"
    "}\n";

static char *text_with_cxx_callers(const struct compilation *compilation) {
    struct buf text = {0};
    buf_printf(&text, "%s%s", compilation->text, cxx_caller_templates);
    for (size_t i = 0; i < compilation->entries.count; i++) {
        const char *name = compilation->entries.items[i];
        buf_printf(&text,
                   "#line 1 \"<spec>\"\n"
                   "constexpr auto tunectl_host_%1$zu = &%2$s;\n"
                   "extern \"C\" " EXPORTED " const tunectl_params " CALLER "%1$zu_params =\n"
                   "    tunectl_params_of(tunectl_host_%1$zu);\n"
                   "extern \"C\" " EXPORTED " void " CALLER "%1$zu(void **tunectl_v) {\n"
                   "    tunectl_apply(tunectl_host_%1$zu, tunectl_v, tunectl_count<(int)\n"
                   "        tunectl_params_of(tunectl_host_%1$zu).tunectl_sizes[0]>());\n}\n",
                   i, name);
    }
    return buf_take(&text);
}

/* The runtime is linked in, so the object loads where no CUDA library is on the path. */
static enum trial_status compile_with_nvcc(struct compilation *compilation, const char *text) {
    AUTO_FREE char *bin = path_parent(json_get_text(compilation->compiler, "path", ""));
    AUTO_STRINGS struct strings options = {0};
    add_words(&options, "--shared --cudart=static -Xlinker=--gc-sections,-z,defs,--build-id=none");
    add_words(&options,
              "-Xcompiler=-O2,-fPIC,-fvisibility=hidden,-ffunction-sections,-fdata-sections");
    strings_adopt(&options, xprintf("--generate-code=arch=compute_%1$s,code=compute_%1$s",
                                    compilation->arch + strlen("sm_")));
    strings_adopt(&options, xprintf("-L%s/../lib", bin)); /* where wheels and conda keep it */
    return nvcc_run(compilation, text, (const char *const *)options.items);
}

enum trial_status host_compile(struct compilation *compilation) {
    for (size_t i = 0; i < compilation->entries.count; i++)
        strings_adopt(&compilation->symbols, xprintf(CALLER "%zu", i));
    if (!compilation->arch || text_ends(json_get_text(compilation->recipe, "source", ""), ".c"))
        return compile_c(compilation);
    AUTO_FREE char *text = text_with_cxx_callers(compilation);
    if (text_equal(json_get_text(compilation->compiler, "name", ""), "nvcc"))
        return compile_with_nvcc(compilation, text);
    return run_cc_on(compilation, text, SHARED_OBJECT " -x c++", "-lstdc++ -lm -pthread");
}

static struct digest digest_of_loaded(const struct elf_file *file) {
    struct sha256 hash;
    sha256_init(&hash);
    for (size_t i = 1; i < file->section_count; i++) {
        struct elf_section section = elf_section_at(file, i);
        if (!(section.header.sh_flags & SHF_ALLOC) || section.header.sh_type == SHT_NOTE)
            continue;
        sha256_add(&hash, &section.header.sh_size, sizeof section.header.sh_size);
        sha256_add(&hash, section.bytes, section.length);
    }
    return sha256_finish(&hash);
}

json_t *host_describe(const struct buf *object, const char *symbol) {
    struct elf_file file;
    if (!elf_file_parse(object->data, object->length, &file))
        return NULL;
    AUTO_FREE char *name = xprintf("%s_params", symbol);
    size_t index = elf_symbol_find(&file, name);
    uint64_t sizes[MAX_PARAMS_READ + 1];
    if (!elf_symbol_read(&file, index, sizes, sizeof sizes[0]) || sizes[0] > MAX_PARAMS_READ ||
        !elf_symbol_read(&file, index, sizes, (sizes[0] + 1) * sizeof sizes[0]))
        return NULL;
    json_t *params = json_array();
    for (size_t i = 1; i <= sizes[0]; i++)
        json_array_append_new(params, json_integer((json_int_t)sizes[i]));
    AUTO_FREE char *code = xprintf("%s %s", digest_of_loaded(&file).hex, symbol);
    return json_pack("{ss so ss}", "symbol", symbol, "params", params, "code",
                     sha256_of(code, strlen(code)).hex);
}
