/* Finding an inventory, and telling its format. */
#include "inventory/inventory.h"

#include "base/fs.h"
#include "base/text.h"
#include "inventory/readers.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The first line of a program, or NULL if the file is none. The caller frees it. */
static char *program_head(const char *path) {
    enum { HEAD_BYTES = 256 };
    AUTO_CLOSE int fd = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    char head[HEAD_BYTES + 1] = "";
    bool is_program = fd >= 0 && pread(fd, head, HEAD_BYTES, 0) > 0 &&
                      (text_starts(head, "#!") || text_starts(head, "\177ELF"));
    return is_program ? xstrndup(head, strcspn(head, "\n")) : NULL;
}

static char *first_significant_line(const char *text) {
    text += strspn(text, " \t\n");
    while (*text == '#' || *text == ';') {
        text += strcspn(text, "\n");
        text += strspn(text, " \t\n");
    }
    return xstrndup(text, strcspn(text, "\n"));
}

/* Ansible tries one format after the other. Judging first lets an error speak of the right one. */
static bool is_tree(const char *path, const char *text) {
    AUTO_FREE char *line = first_significant_line(text);
    if (line[0] == '[')
        return text_ends(path, ".json");
    line[strcspn(line, " \t")] = '\0';
    return text_any(text_ends, path, (const char *[]){".yml", ".yaml", ".json", NULL}) ||
           text_equal(line, "---") || line[0] == '%' || line[0] == '{' ||
           (text_ends(line, ":") && !text_ends(line, "::"));
}

static bool refuse_file(const char *path, const char *problem, const char *remedy,
                        struct error *err) {
    error_set(err, ERROR_USAGE, "the inventory '%s' %s", path, problem);
    return error_hint(err, "%s", remedy);
}

static bool read_file(struct inventory *graph, const char *path, struct error *err) {
    AUTO_FREE char *head = program_head(path);
    if (head && text_starts(head, "#!") && text_ends(head, "\r"))
        return refuse_file(path, "is a script with Windows line ends, which cannot be run",
                           "save it with LF line ends, as `dos2unix` does", err);
    if (head)
        return script_read(graph, path, err);
    AUTO_BUF struct buf bytes = {0}, text = {0};
    if (!inventory_file_read(path, &bytes, err))
        return false;
    buf_append(&text, buf_text(&bytes), bytes.length);
    if (!fs_decode_text(path, &text, err) || !fs_refuse_nul(path, &text, err))
        return false;
    const char *content = buf_text(&text);
    if (text_starts(content, "#!/"))
        return refuse_file(path, "is a script that may not be run", "allow it with chmod +x", err);
    if (text_starts(content, "$ANSIBLE_VAULT;") || text_ends(path, ".toml"))
        return refuse_file(path, "is in a form that only Ansible reads",
                           "save the output of `ansible-inventory --list`, and use that", err);
    return is_tree(path, content) ? tree_read(graph, path, &bytes, err)
                                  : ini_read(graph, path, &text, err);
}

static bool is_ignored(const char *name) {
    static const char *const endings[] = {"~",    ".bak", ".cfg",   ".ini", ".md",  ".orig", ".pyc",
                                          ".pyo", ".rpm", ".retry", ".rst", ".swp", ".txt",  NULL};
    return name[0] == '.' || text_any(text_ends, name, endings) ||
           text_is_any(name, "group_vars host_vars vars_plugins __pycache__");
}

static bool read_path(struct inventory *graph, const char *path, int depth, struct error *err) {
    if (!fs_is_dir(path))
        return read_file(graph, path, err);
    AUTO_STRINGS struct strings names = {0};
    if (!inventory_folder_list(path, depth, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *entry = path_join(path, names.items[i]);
        if (text_ends(entry, ".ini") && names.items[i][0] != '.')
            strings_adopt(
                &graph->warnings,
                xprintf("%s is skipped: in a folder, Ansible 2.14 reads no *.ini", entry));
        if (!is_ignored(names.items[i]) && !read_path(graph, entry, depth + 1, err))
            return false;
    }
    return true;
}

/* "a,b:2222," is a list of hosts, if none of its parts is a file or is named as one. */
static bool is_host_list(const char *source, const struct strings *parts) {
    static const char *const endings[] = {".ini", ".yml", ".yaml", ".json", NULL};
    for (size_t i = 0; i < parts->count; i++)
        if (strchr(parts->items[i], '/') || text_any(text_ends, parts->items[i], endings) ||
            fs_exists(parts->items[i]))
            return false;
    return strchr(source, ',') != NULL;
}

static bool read_host_list(struct inventory *graph, const struct strings *names,
                           struct error *err) {
    for (size_t i = 0; i < names->count; i++)
        if (!graph_add_hosts(graph, GROUP_UNGROUPED, names->items[i], NULL, err))
            return false;
    return graph_finish(graph, err);
}

static bool read_paths(struct inventory *graph, const struct strings *written, struct error *err) {
    AUTO_STRINGS struct strings dirs = {0};
    for (size_t i = 0; i < written->count; i++) {
        AUTO_FREE char *path = path_expand_home(written->items[i]);
        if (!fs_exists(path))
            return refuse_file(path, "does not exist",
                               "check the path; a list of hosts has a comma, as in -i gpubox,",
                               err);
        if (!read_path(graph, path, 0, err))
            return false;
        strings_adopt(&dirs, fs_is_dir(path) ? xstrdup(path) : path_parent(path));
    }
    if (!graph_finish(graph, err))
        return error_wrap(err, "%s", graph->source);
    for (size_t i = 0; i < dirs.count; i++) {
        bool just_read = i && text_equal(dirs.items[i], dirs.items[i - 1]);
        if (!just_read && !vars_files_read(graph, dirs.items[i], err))
            return false;
    }
    return true;
}

static bool read_source(struct inventory *graph, struct error *err) {
    AUTO_STRINGS struct strings parts = {0};
    if (fs_exists(graph->source))
        strings_add(&parts, graph->source);
    else
        strings_split(&parts, graph->source, ",");
    return is_host_list(graph->source, &parts) ? read_host_list(graph, &parts, err)
                                               : read_paths(graph, &parts, err);
}

char *inventory_find(const char *path) {
    const char *named = path && *path ? path : getenv_or("TUNECTL_INVENTORY", NULL);
    if (named)
        return xstrdup(named);
    AUTO_FREE char *usual = path_xdg(XDG_CONFIG, "inventory");
    return fs_exists(usual) ? TAKE(usual) : xstrdup_or_null(getenv_or("ANSIBLE_INVENTORY", NULL));
}

bool inventory_load(const char *path, struct inventory **out, struct error *err) {
    SCOPED(inventory) *graph = graph_new();
    graph->source = inventory_find(path);
    if (!(graph->source ? read_source(graph, err) : graph_finish(graph, err))) {
        err->kind = ERROR_USAGE;
        return false;
    }
    if (graph->source && !graph->hosts.count)
        strings_adopt(&graph->warnings, xprintf("the inventory '%s' has no hosts", graph->source));
    *out = TAKE(graph);
    return true;
}
