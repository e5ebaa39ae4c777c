#include "spec/bundle/file_tree.h"

#include "base/fs.h"
#include "base/text.h"

#include <string.h>
#include <sys/stat.h>

#define APART "_outside" /* holds what only an absolute path reaches */

static bool holds(const char *folder, const char *path) {
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(folder, path, length) == 0 && (!path[length] || path[length] == '/');
}

/* In a worktree or a submodule, .git is a file. */
static char *find_root(const char *kernel_folder) {
    for (char *folder = xstrdup(kernel_folder);;) {
        AUTO_FREE char *current = folder, *marker = path_join(folder, ".git");
        if (fs_exists(marker))
            return TAKE(current);
        if (text_equal(folder, "/"))
            return xstrdup(kernel_folder);
        folder = path_parent(current);
    }
}

bool tree_init(struct tree *tree, const char *folder, const struct strings *allow_paths,
               struct error *err) {
    *tree = (struct tree){.root = find_root(folder)};
    strings_add(&tree->tops, folder);
    for (size_t i = 0; i < allow_paths->count; i++) {
        AUTO_FREE char *typed = path_expand_home(allow_paths->items[i]);
        char *real = realpath(typed, NULL);
        if (!real) {
            error_format_errno(err, "cannot use --allow-path '%s'", typed);
            err->kind = ERROR_USAGE;
            return error_hint(err, "name a folder or a file on this machine");
        }
        strings_adopt(&tree->allowed, real);
    }
    return true;
}

void tree_release(struct tree *tree) {
    free(TAKE(tree->root));
    strings_release(&tree->allowed);
    strings_release(&tree->tops);
}

bool tree_root_holds(const struct tree *tree, const char *real_path) {
    return holds(tree->root, real_path);
}

bool tree_permits(const struct tree *tree, const char *local_path) {
    AUTO_FREE char *real = realpath(local_path, NULL);
    for (size_t i = 0; real && i < tree->allowed.count; i++)
        if (holds(tree->allowed.items[i], real))
            return true;
    return real && holds(tree->root, real);
}

bool tree_check(const struct tree *tree, const char *local_path, const char *what,
                struct error *err) {
    AUTO_FREE char *real = realpath(local_path, NULL);
    if (!real) {
        error_format_errno(err, "cannot find %s at '%s'", what, local_path);
        return error_hint(err, "paths are relative to the file that names them");
    }
    if (tree_permits(tree, real))
        return true;
    AUTO_FREE char *folder = path_parent(real);
    AUTO_BUF struct buf quoted = {0};
    text_quote_shell(&quoted, folder);
    error_set(err, ERROR_SPEC, "%s is '%s', outside the project's root '%s'", what, real,
              tree->root);
    return error_hint(err, "to let it travel to hosts, pass --allow-path %s", buf_text(&quoted));
}

char *path_normalise(const char *folder, const char *name) {
    AUTO_FREE char *whole = path_join(folder, name);
    struct buf path = {0};
    for (char *rest = whole, *part; (part = strsep(&rest, "/"));) {
        if (text_equal(part, "..") && path.length)
            buf_truncate(&path, strrchr(path.data, '/') - path.data);
        else if (*part && !text_equal(part, ".") && !text_equal(part, ".."))
            buf_printf(&path, "/%s", part);
    }
    if (!path.length)
        buf_putc(&path, '/');
    return buf_take(&path);
}

/* The index of the outermost top that holds `path`, or tops.count. */
static size_t top_of(const struct tree *tree, const char *path) {
    size_t best = tree->tops.count;
    for (size_t i = 0; i < tree->tops.count; i++)
        if (holds(tree->tops.items[i], path) &&
            (best == tree->tops.count ||
             strlen(tree->tops.items[i]) < strlen(tree->tops.items[best])))
            best = i;
    return best;
}

void tree_cover(struct tree *tree, const char *folder, const char *from) {
    size_t index = top_of(tree, from ? from : folder);
    if (index == tree->tops.count && (from || holds(tree->root, folder)))
        index = 0;
    if (index == tree->tops.count)
        strings_add(&tree->tops, folder);
    for (char **top = &tree->tops.items[index]; !holds(*top, folder);) {
        AUTO_FREE char *narrower = *top;
        *top = path_parent(narrower);
    }
}

char *tree_place(const struct tree *tree, const char *path) {
    size_t index = top_of(tree, path);
    const char *top = tree->tops.items[index], *rest = path + strlen(top);
    rest += *rest == '/';
    if (holds(top, tree->tops.items[0]))
        return xstrdup(*rest ? rest : ".");
    return xprintf(APART "/%zu%s%s", index, *rest ? "/" : "", rest);
}

bool tree_list_file(const char *path, const char *placed, json_t *files, json_t *local_paths,
                    struct error *err) {
    struct stat info;
    struct digest digest;
    if (stat(path, &info) < 0 || !S_ISREG(info.st_mode))
        return error_set(err, ERROR_SPEC, "'%s' is not a file", path);
    if (!fs_digest(path, &digest, err))
        return false;
    json_t *entry = json_pack("{sssI}", "sha256", digest.hex, "bytes", (json_int_t)info.st_size);
    if (json_object_set_new(files, placed, entry) == 0 &&
        json_object_set_new(local_paths, placed, json_string(path)) == 0)
        return true;
    error_set(err, ERROR_SPEC, "the path '%s' is not UTF-8", path);
    return error_hint(err, "rename the file or its folder");
}
