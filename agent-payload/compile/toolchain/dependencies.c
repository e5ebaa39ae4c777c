/* GCC and Clang are asked through their variables. Those pass through nvcc, whose own -MD would run
 * the preprocessor a second time. */
#include "compile/toolchain/dependencies.h"

#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/compiler.h"
#include "protocol/host_files.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LIST_BYTES = 64 << 20 };

/* Relative, because GCC would end the name at a space. */
static char *file_name(const char *kind, pid_t worker) {
    return xprintf("tunectl-%s-%d", kind, worker);
}

void dependencies_begin(void) {
    AUTO_FREE char *rules = file_name("rules", getpid()), *list = file_name("list", getpid());
    setenv("SUNPRO_DEPENDENCIES", rules, true);
    unsetenv("DEPENDENCIES_OUTPUT"); /* which would go before it */
    setenv("CC_PRINT_HEADERS", "1", true);
    unsetenv("PWD"); /* NVRTC would list the paths below it without that start */
    setenv("CC_PRINT_HEADERS_FILE", list, true);
}

int dependencies_open_list(void) {
    AUTO_FREE char *list = file_name("list", getpid());
    return open(list, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

char *dependencies_read_list(const char *tree, pid_t worker) {
    AUTO_FREE char *name = file_name("list", worker), *path = path_join(tree, name);
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    return xstrdup(fs_read(path, MAX_LIST_BYTES, &text, &ignored) ? buf_text(&text) : "");
}

static void take_file(const char *kind, struct buf *into) {
    AUTO_FREE char *name = file_name(kind, getpid());
    struct error ignored; /* each compiler writes only one of the two */
    if (fs_read(name, MAX_LIST_BYTES, into, &ignored))
        unlink(name);
}

/* Adds the words of make's rules, each on a line. */
static void add_words_of_rules(const char *at, struct buf *list) {
    for (; *at; at++) {
        if ((*at == '\\' && (at[1] == ' ' || at[1] == '#')) || (*at == '$' && at[1] == '$'))
            buf_putc(list, *++at);
        else
            buf_putc(list, *at == ' ' ? '\n' : *at);
    }
}

void dependencies_end(struct compilation *compilation) {
    AUTO_BUF struct buf rules = {0}, list = {0};
    take_file("list", &list);
    take_file("rules", &rules);
    add_words_of_rules(buf_text(&rules), &list);
    AUTO_FREE char *own = path_parent(compilation->scratch); /* the job's folder of builds */
    for (const char *path; (path = buf_next_line(&list));) {
        path += strspn(path, " "); /* NVRTC indents by depth */
        if (*path != '/' || text_starts(path, own) ||
            compiler_covers(compilation->compiler, path) || !fs_is_file(path))
            continue;
        if (!compilation->read)
            compilation->read = json_object();
        host_files_add(compilation->read, path);
    }
}
