/* The host's C compiler, for C kernels and for the host functions that serve as references. */
#include "compile/toolchain/compilation.h"

#include "base/fs.h"
#include "base/process/process.h"
#include "compile/object/shared_object.h"
#include "compile/toolchain/processor.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#define SHARED_OBJECT "-shared -Wl,--gc-sections,-z,defs,--build-id=none"

/* On PATH or, as PATH may be empty, in the system's folders. */
static char *find_executable(const char *name) {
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

static void find(const char *home, struct compiler **found) {
    (void)home;
    static const char *const names[] = {"cc", "gcc", "clang"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = find_executable(names[i]);
        AUTO_FREE char *line = path ? compiler_version_text(path) : NULL;
        if (!line)
            continue;
        line[strcspn(line, "\n")] = '\0';
        AUTO_FREE char *version = cc_version(line);
        compiler_add(found, compiler_new(&cc_toolchain, version, line, path));
        return;
    }
}

static bool explain_absence(const char *cuda_home, struct error *err) {
    (void)cuda_home;
    error_set(err, ERROR_HOST, "no C compiler: none of cc, gcc and clang is on PATH or in /usr");
    return error_hint(err, "install gcc");
}

/* Of flags that were written for a CUDA compiler, those that any compiler understands. */
static void add_portable_flags(const struct strings *flags, struct strings *argv) {
    for (size_t i = 0; i < flags->count; i++) {
        const char *flag = flags->items[i];
        if (flag[0] != '-' || !flag[1] || !strchr("DUI", flag[1]))
            continue;
        strings_add(argv, flag);
        if (!flag[2] && i + 1 < flags->count)
            strings_add(argv, flags->items[++i]);
    }
}

/* The user's flags come last: they override ours, and libraries follow the code that needs them. */
static enum trial_status run_cc(struct compilation *compilation, const char *text, const char *mode,
                                const char *libraries) {
    static bool knows_processor = true; /* a cross compiler does not */
    AUTO_FREE char *unit = compilation_write_unit(compilation, text, ".c");
    if (!unit)
        return TRIAL_HOST_FAULT;
    AUTO_FREE char *product = path_join(compilation->scratch, "unit.out");
    AUTO_STRINGS struct strings argv = {0};
    strings_add(&argv, compilation->compiler->path);
    strings_split(&argv, "-O2 -fPIC -pipe -fvisibility=hidden -ffunction-sections -fdata-sections",
                  " ");
    strings_split(&argv, knows_processor ? THIS_PROCESSOR : "", " ");
    strings_split(&argv, mode, " ");
    strings_add(&argv, unit);
    strings_split(&argv, "-x none -o", " ");
    strings_add(&argv, product);
    compilation_add_folders(&compilation->request->include_dirs, &argv);
    compilation_add_folders(&compilation->compiler->include_dirs, &argv);
    if (compilation->arch)
        add_portable_flags(&compilation->request->flags, &argv);
    else
        strings_add_all(&argv, &compilation->request->flags);
    strings_split(&argv, libraries, " ");
    enum trial_status status = compilation_run(compilation, &argv, product);
    unlink(unit);
    const char *log = buf_text(&compilation->log);
    if (status != TRIAL_COMPILE_ERROR || !knows_processor || !strstr(log, "native") ||
        !(strstr(log, "-march") || strstr(log, "-mcpu")))
        return status;
    knows_processor = false;
    buf_truncate(&compilation->log, 0);
    return run_cc(compilation, text, mode, libraries);
}

enum trial_status cc_compile_to_assembly(struct compilation *compilation) {
    /* As in a real build, a static function is kept though nothing calls it. */
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s\n#line 1 \"<spec>\"\n", compilation->text);
    for (size_t i = 0; i < compilation->entries.count; i++)
        buf_printf(&text,
                   "extern __typeof__(%2$s) %2$s, *tunectl_kept_%1$zu;\n"
                   "__typeof__(%2$s) *tunectl_kept_%1$zu = %2$s;\n",
                   i, compilation->entries.items[i]);
    return run_cc(compilation, text.data, "-S -w -x c", "-fno-lto");
}

/* The callers are added after the preprocessor has run. So the signature is read as the compiler
 * sees it, and no parameter's macro can touch them. */
static enum trial_status compile_c(struct compilation *compilation) {
    enum trial_status status = run_cc(compilation, compilation->text, "-E -x c", "");
    if (status != TRIAL_OK)
        return status;
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, buf_text(&compilation->object));
    const char *missing =
        shared_object_add_c_callers(&text, &compilation->entries, &compilation->symbols);
    /* A missing function is often the doing of a syntax error, which the compiler should tell. */
    status = run_cc(compilation, text.data, SHARED_OBJECT " -x cpp-output", "-lm -pthread");
    if (status != TRIAL_OK || !missing)
        return status;
    buf_printf(&compilation->log, "%s: error: no function '%s' is defined\n",
               compilation->request->source, missing);
    return TRIAL_COMPILE_ERROR;
}

static enum trial_status compile(struct compilation *compilation) {
    if (compilation->dialect == DIALECT_C)
        return compile_c(compilation);
    AUTO_FREE char *text = shared_object_with_cxx_callers(compilation->text, &compilation->entries,
                                                          &compilation->symbols);
    return run_cc(compilation, text, SHARED_OBJECT " -x c++", "-lstdc++ -lm -pthread");
}

const struct toolchain cc_toolchain = {
    .name = "cc",
    .title = "C compiler",
    .language = LANGUAGE_C,
    .dialect = DIALECT_C,
    .builds_host_code = true,
    .fastest_mode = MODE_ALONE,
    .find = find,
    .explain_absence = explain_absence,
    .compile = compile,
    .describe_object = compilation_describe,
};
