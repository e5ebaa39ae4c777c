#include "compile/object/shared_object.h"

#include "base/text.h"
#include "compile/object/elf_file.h"
#include "csource/ctext.h"

#include <string.h>

#define CALLER "tunectl_call_"
#define EXPORTED "__attribute__((visibility(\"default\")))"

enum { MAX_PARAMS_READ = 256 };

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

const char *shared_object_add_c_callers(struct buf *text, const struct strings *entries,
                                        struct strings *symbols) {
    size_t count = 0;
    struct cfunction *functions = ctext_functions(buf_text(text), &count);
    buf_puts(text, "\n# 1 \"<spec>\" 3\n"); /* as a system header, it draws no warnings */
    const char *missing = NULL;
    for (size_t i = 0; !missing && i < entries->count; i++) {
        size_t found = 0;
        while (found < count && !text_equal(functions[found].name, entries->items[i]))
            found++;
        if (found < count)
            write_c_caller(text, i, &functions[found]);
        else
            missing = entries->items[i];
        strings_adopt(symbols, xprintf(CALLER "%zu", i));
    }
    cfunctions_free(functions, count);
    return missing;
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

char *shared_object_with_cxx_callers(const char *source, const struct strings *entries,
                                     struct strings *symbols) {
    struct buf text = {0};
    buf_printf(&text, "%s%s", source, cxx_caller_templates);
    for (size_t i = 0; i < entries->count; i++) {
        strings_adopt(symbols, xprintf(CALLER "%zu", i));
        buf_printf(&text,
                   "#line 1 \"<spec>\"\n"
                   "constexpr auto tunectl_host_%1$zu = &%2$s;\n"
                   "extern \"C\" " EXPORTED " const tunectl_params " CALLER "%1$zu_params =\n"
                   "    tunectl_params_of(tunectl_host_%1$zu);\n"
                   "extern \"C\" " EXPORTED " void " CALLER "%1$zu(void **tunectl_v) {\n"
                   "    tunectl_apply(tunectl_host_%1$zu, tunectl_v, tunectl_count<(int)\n"
                   "        tunectl_params_of(tunectl_host_%1$zu).tunectl_sizes[0]>());\n}\n",
                   i, entries->items[i]);
    }
    return buf_take(&text);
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

bool shared_object_describe(const struct buf *object, const char *symbol,
                            struct unit_entry *entry) {
    struct elf_file file;
    if (!elf_file_parse(object->data, object->length, &file))
        return false;
    AUTO_FREE char *name = xprintf("%s_params", symbol);
    size_t index = elf_symbol_find(&file, name);
    uint64_t sizes[MAX_PARAMS_READ + 1];
    if (!elf_symbol_read(&file, index, sizes, sizeof sizes[0]) || sizes[0] > MAX_PARAMS_READ ||
        !elf_symbol_read(&file, index, sizes, (sizes[0] + 1) * sizeof sizes[0]))
        return false;
    AUTO_FREE char *code = xprintf("%s %s", digest_of_loaded(&file).hex, symbol);
    *entry = (struct unit_entry){symbol, sha256_of(code, strlen(code))};
    for (size_t i = 1; i <= sizes[0]; i++)
        *APPEND(entry->param_bytes, entry->param_count) = sizes[i];
    return true;
}
