#include "compile/toolchain/libraries.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/process/process.h"
#include "compile/toolchain/compiler.h"
#include "model/problem/problem_options.h"
#include "protocol/host_files.h"

#include <string.h>
#include <sys/stat.h>

enum { LINK_TIMEOUT_S = 60, LARGE_BYTES = 256 << 10, SETTLED_AFTER_S = 2 };

/* "libm.so.6", "libm-2.36.a" and "libm" all are "libm". */
static bool belongs_to_compiler(const char *path) {
    const char *name = path_name(path);
    AUTO_FREE char *stem = xstrndup(name, strcspn(name, ".-"));
    return text_starts(name, "ld-linux") || text_starts(name, "libclang_rt.") ||
           text_is_any(stem,
                       "crti crtn crtbeginS crtendS crtfastmath crtoffloadbegin "
                       "crtoffloadend liblto_plugin LLVMgold libc libc_nonshared libm libmvec "
                       "libmvec_nonshared libdl librt libpthread libpthread_nonshared libgcc "
                       "libgcc_eh libgcc_s libgomp libstdc++");
}

static bool may_concern_linker(const char *word) {
    return word[0] != '-' || !word[1] || !strchr("DUIO", word[1]);
}

/* Keeps the flags that name a library or decide where one is found. False if none names one. */
static bool choose_flags(const char *list, struct strings *chosen) {
    AUTO_STRINGS struct strings words = strings_of_parts(list, "\n");
    bool links = false;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        bool has_value = i + 1 < words.count;
        if (text_is_any(word, "-I -isystem -iquote -idirafter -include -imacros -ccbin "
                              "--include-path --system-include --pre-include")) {
            i++;
        } else if (has_value && text_is_any(word, "-l -L -B -Xlinker --sysroot")) {
            links |= text_is_any(word, "-l -Xlinker");
            strings_add(chosen, word);
            strings_add(chosen, words.items[++i]);
        } else if (text_starts(word, "-l") && !text_is_any(word, "-lineinfo")) {
            AUTO_FREE char *name = xprintf("lib%s", word + 2);
            links |= !belongs_to_compiler(name);
            strings_add(chosen, word);
        } else if (*word == '/' || *word == '@' || text_starts(word, "-Wl,")) {
            links = true;
            strings_add(chosen, word);
        } else if (text_starts(word, "-L") || text_starts(word, "-B") ||
                   text_starts(word, "-fuse-ld") || text_starts(word, "--sysroot")) {
            strings_add(chosen, word);
        }
    }
    return links;
}

/* Takes the path that ends each line, before `end`, if it is a file:
 *
 *   attempt to open /opt/libwork.a succeeded      GNU ld and gold
 *   ld.lld: /opt/libwork.a                        LLD; mold has "trace: "
 *   libwork.so => /opt/libwork.so (0x7f00)        ldd */
static void add_paths(struct buf *output, const char *end, const char *scratch,
                      struct strings *paths) {
    for (const char *line; (line = buf_next_line(output));) {
        const char *start = strstr(line, " /");
        if (!start)
            continue;
        const char *stop = strstr(++start, end);
        AUTO_FREE char *path = xstrndup(start, stop ? (size_t)(stop - start) : strlen(start));
        if (!belongs_to_compiler(path) && !text_starts(path, scratch) && fs_is_file(path))
            strings_add_once(paths, path);
    }
}

/* The library that is loaded need not be the one that was linked, and it may load others. */
static void ask_loader(const char *scratch, struct strings *paths) {
    AUTO_PROCESS struct process ldd = {.argv = (const char *[]){"ldd", "./a.out", NULL},
                                       .dir = scratch,
                                       .timeout_s = LINK_TIMEOUT_S};
    struct error ignored;
    if (process_run(&ldd, &ignored))
        add_paths(&ldd.out, " (0x", scratch, paths);
}

/* Links the libraries alone. Where one is missing, the linker still tells of the others. */
static void ask_linker(const struct compiler *cc, const struct strings *flags, const char *scratch,
                       struct strings *paths) {
    AUTO_STRINGS struct strings argv = {0}, found = {0};
    strings_add(&argv, cc->path);
    strings_split(&argv, "-shared -nostdlib -Wl,--verbose,--trace,--no-as-needed", " ");
    strings_add_all(&argv, flags);
    AUTO_FREE char *path =
        xprintf("PATH=%s:/usr/local/bin:/usr/bin:/bin", getenv_or("PATH", "/bin"));
    AUTO_FREE char *tmp = xprintf("TMPDIR=%s", scratch);
    AUTO_PROCESS struct process link = {.argv = (const char *const *)argv.items,
                                        .env = (const char *[]){"LC_ALL=C", path, tmp, NULL},
                                        .dir = scratch,
                                        .timeout_s = LINK_TIMEOUT_S};
    struct error ignored; /* the builds will meet the same trouble, and report it */
    if (process_run(&link, &ignored)) {
        add_paths(&link.out, " succeeded", scratch, &found);
        add_paths(&link.errors, " succeeded", scratch, &found);
    }
    bool is_dynamic = false;
    for (size_t i = 0; i < found.count; i++) {
        is_dynamic |= !text_ends(found.items[i], ".a");
        strings_add_once(paths, found.items[i]);
    }
    if (is_dynamic)
        ask_loader(scratch, paths);
    /* The linker does not open a file of more flags, or a source. */
    for (size_t i = 0; i < flags->count; i++) {
        const char *file = flags->items[i] + (flags->items[i][0] == '@');
        if (*file == '/' && !belongs_to_compiler(file) && fs_is_file(file))
            strings_add_once(paths, file);
    }
}

static void find_all(const struct problem *problem, const char *dir, struct strings *paths) {
    if (problem->language != LANGUAGE_C && problem->verify.kind != REFERENCE_HOST)
        return;
    AUTO_JSON json_t *lists = problem_flag_lists(problem, may_concern_linker);
    SCOPED(compiler) *cc = NULL;
    AUTO_STRINGS struct strings asked = {0};
    const char *list = NULL;
    json_t *unused = NULL;
    json_object_foreach (lists, list, unused) {
        AUTO_STRINGS struct strings flags = {0};
        if (!choose_flags(list, &flags))
            continue;
        AUTO_FREE char *line = strings_join(&flags, "\n"),
                       *scratch = xprintf("%s/link.XXXXXX", dir);
        struct error ignored;
        if (!cc)
            cc_toolchain.find(NULL, &cc);
        if (strings_contain(&asked, line) || !cc || !fs_make_dirs(dir, 0700, &ignored) ||
            !mkdtemp(scratch))
            continue;
        strings_add(&asked, line);
        ask_linker(cc, &flags, scratch, paths);
        fs_remove_tree(scratch);
    }
}

static struct digest library_digest(const char *path, const char *dir) {
    struct stat status = {0};
    struct digest digest = {""};
    struct error ignored;
    stat(path, &status);
    /* A file can change twice within one tick of its time stamp, so a fresh stamp proves nothing.
     */
    bool remembers =
        status.st_size >= LARGE_BYTES && clock_unix_s() - (double)status.st_ctime > SETTLED_AFTER_S;
    AUTO_FREE char *stamp =
        xprintf("%s %ju %jd %jd.%ld", path, (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                (intmax_t)status.st_ctime, status.st_ctim.tv_nsec);
    AUTO_FREE char *memo = xprintf("%s/%s.library", dir, sha256_of(stamp, strlen(stamp)).hex);
    AUTO_BUF struct buf known = {0};
    if (remembers && fs_read(memo, sizeof digest.hex, &known, &ignored) &&
        digest_is_valid(buf_text(&known)))
        memcpy(digest.hex, known.data, sizeof digest.hex);
    else if (fs_digest(path, &digest, &ignored) && remembers)
        (void)!fs_replace(memo, digest.hex, strlen(digest.hex), 0600, &ignored);
    return digest;
}

struct linked_libraries libraries_of(const struct problem *problem, const char *dir) {
    AUTO_STRINGS struct strings paths = {0}, digests = {0};
    struct linked_libraries libraries = {.is_known = true};
    find_all(problem, dir, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        libraries.changed_s = MAX(libraries.changed_s, host_file_changed_s(paths.items[i]));
        strings_add_once(&digests, library_digest(paths.items[i], dir).hex);
    }
    AUTO_FREE char *all = strings_join(&digests, " ");
    if (paths.count)
        libraries.digest = sha256_of(all, strlen(all));
    return libraries;
}
