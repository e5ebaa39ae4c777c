#include "compile/toolchain/processor.h"

#include "base/fs.h"

#include <ctype.h>
#include <string.h>

#define VECTOR_MACROS                                                                              \
    "__SSE4_2__ __AVX__ __AVX2__ __FMA__ __AVX512F__ __ARM_FEATURE_SVE __ARM_FEATURE_SVE2"

/* Adds the macros that the compiler predefines under `options`. The log gets its command lines. */
static enum trial_status list_macros(struct compilation *compilation, const char *options,
                                     struct strings *into) {
    AUTO_FREE char *product = path_join(compilation->scratch, "macros");
    AUTO_STRINGS struct strings argv = {0};
    strings_add(&argv, compilation->compiler->path);
    strings_split(&argv, options, " ");
    strings_split(&argv, "-v -dM -E -x c /dev/null -o", " ");
    strings_add(&argv, product);
    buf_truncate(&compilation->log, 0);
    enum trial_status status = compilation_run(compilation, &argv, product);
    for (const char *at = buf_text(&compilation->object);
         status == TRIAL_OK && (at = strstr(at, "#define "));) {
        at += strlen("#define ");
        strings_adopt(into, xstrndup(at, strcspn(at, " (\n")));
    }
    return status;
}

static bool defines_feature(const struct strings *macros, const char *feature) {
    AUTO_FREE char *macro = xprintf("__%s__", feature);
    for (char *at = macro; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
    return strings_contain(macros, macro);
}

/* The words of the command that the driver gave its compiler proper, in gcc's spelling. */
static void read_expansion(const char *log, struct strings *models, struct strings *features) {
    AUTO_STRINGS struct strings words = strings_of_parts(log, " \n\"'");
    for (size_t i = 0; i + 1 < words.count; i++) {
        const char *word = words.items[i], *next = words.items[i + 1];
        AUTO_FREE char *option = xstrndup(word, strcspn(word, "="));
        if (text_is_any(option, "-march -mcpu -mtune")) {
            if (!text_ends(word, "=native"))
                strings_add_once(models, word);
        } else if (text_equal(word, "-target-cpu")) {
            strings_adopt(models, xprintf("%.*s=%s", (int)strcspn(THIS_PROCESSOR, "="),
                                          THIS_PROCESSOR, next));
        } else if (text_equal(word, "-target-feature")) {
            strings_add_once(features, next + 1);
        } else if (text_starts(word, "-m")) {
            strings_add_once(features, word + strlen(text_starts(word, "-mno-") ? "-mno-" : "-m"));
        }
    }
}

/* The model's name is not enough: a virtual machine hides some of its features, and a compiler
 * calls a processor that it does not know by an older one's name. */
static enum trial_status spell_native(struct compilation *compilation, struct strings *flags,
                                      struct strings *native) {
    AUTO_STRINGS struct strings features = {0}, of_model = {0};
    enum trial_status status = list_macros(compilation, THIS_PROCESSOR, native);
    if (status != TRIAL_OK) /* a cross compiler, whose builds go without that option too */
        return status == TRIAL_COMPILE_ERROR ? TRIAL_OK : status;
    read_expansion(buf_text(&compilation->log), flags, &features);
    AUTO_FREE char *model = strings_join(flags, " ");
    status = list_macros(compilation, model, &of_model);
    for (size_t i = 0; status == TRIAL_OK && i < features.count; i++) {
        bool has = defines_feature(native, features.items[i]);
        if (has != defines_feature(&of_model, features.items[i]))
            strings_adopt(flags, xprintf("-m%s%s", has ? "" : "no-", features.items[i]));
    }
    return status;
}

/* Moves do not count: compilers copy and clear any struct through the widest registers. */
static bool computes_in(const char *assembly, const char *registers) {
    for (const char *at = assembly; (at = strstr(at, registers)); at += strcspn(at, "\n")) {
        const char *line = memrchr(assembly, '\n', at - assembly);
        line = line ? line + strspn(line, " \t\n") : assembly;
        if (!text_starts(line, "vmov") && !text_starts(line, "vpxor") &&
            !text_starts(line, "vxor") && !text_starts(line, "vpbroadcast"))
            return true;
    }
    return false;
}

static bool uses_vectors_of(const char *macro, const char *assembly, const char *sources) {
    if (strstr(sources, "target(") || strstr(sources, "target_clones") ||
        strstr(sources, "GCC target"))
        return false; /* the source chooses its instruction sets itself */
    if (text_equal(macro, "__AVX512F__"))
        return computes_in(assembly, "%zmm") ||
               (strstr(sources, "_mm512_") && strstr(assembly, "%zmm"));
    if (text_is_any(macro, "__AVX__ __AVX2__"))
        return computes_in(assembly, "%ymm") ||
               (strstr(sources, "_mm256_") && strstr(assembly, "%ymm"));
    return text_equal(macro, "__ARM_FEATURE_SVE") && strstr(assembly, "\tptrue\t");
}

static char *machine_options(const struct strings *flags) {
    AUTO_STRINGS struct strings kept = {0};
    for (size_t i = 0; i < flags->count; i++)
        if (text_starts(flags->items[i], "-m") && !text_equal(flags->items[i], "-mllvm"))
            strings_add(&kept, flags->items[i]);
    return strings_join(&kept, " ");
}

enum trial_status processor_survey(struct compilation *compilation, const char *sources,
                                   struct unit_result *result) {
    AUTO_STRINGS struct strings timed = {0}, usual = {0}, asked = {0};
    AUTO_FREE char *own = machine_options(&compilation->request->flags);
    enum trial_status status = spell_native(compilation, &result->native_flags, &timed);
    if (status == TRIAL_OK && *own)
        status = list_macros(compilation, own, &asked);
    if (status == TRIAL_OK && *own) {
        AUTO_FREE char *all = xprintf("%s %s", timed.count ? THIS_PROCESSOR : "", own);
        strings_release(&timed);
        status = list_macros(compilation, all, &timed);
    }
    buf_truncate(&compilation->log, status == TRIAL_OK ? 0 : compilation->log.length);
    if (status != TRIAL_OK || (status = cc_compile_to_assembly(compilation)) != TRIAL_OK)
        return status;
    AUTO_FREE char *assembly = buf_take(&compilation->object);
    for (size_t i = 0; i < timed.count; i++) {
        const char *macro = timed.items[i];
        bool names_feature = text_ends(macro, "__") || text_starts(macro, "__ARM_");
        if (!names_feature ||
            !(strstr(sources, macro) || uses_vectors_of(macro, assembly, sources) ||
              (strings_contain(&asked, macro) && text_is_any(macro, VECTOR_MACROS))))
            continue;
        if (!usual.count && (status = list_macros(compilation, "", &usual)) != TRIAL_OK)
            return status;
        if (!strings_contain(&usual, macro))
            strings_add(&result->needs, macro);
    }
    strings_sort(&result->needs);
    return TRIAL_OK;
}
