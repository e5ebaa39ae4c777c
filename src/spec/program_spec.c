#include "spec/program_spec.h"

#include "base/fs.h"
#include "base/map.h"
#include "base/text.h"
#include "model/python/python_problem.h"
#include "model/python/python_source.h"
#include "spec/bundle/file_tree.h"
#include "spec/program_rules.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILES = 20000, MAX_DEPTH = 32 };

struct packer {
    struct tree tree;
    char *folder; /* the program's, symlinks resolved */
    struct strings paths;
    struct map seen;
    struct buf text;
};

static void packer_release(struct packer *packer) {
    tree_release(&packer->tree);
    free(packer->folder);
    strings_release(&packer->paths);
    map_release(&packer->seen);
    buf_release(&packer->text);
}

static bool add_file(struct packer *packer, const char *path, struct error *err) {
    if (map_get_text(&packer->seen, path, NULL))
        return true;
    if (packer->paths.count == MAX_FILES) {
        error_set(err, ERROR_SPEC, "more than the limit of %d files would travel", MAX_FILES);
        return error_hint(err, "narrow --include, and keep data sets on the hosts");
    }
    AUTO_FREE char *what = xprintf("the file '%s'", path_name(path));
    if (!tree_check(&packer->tree, path, what, err))
        return false;
    map_put_text(&packer->seen, path, 0);
    strings_add(&packer->paths, path);
    return true;
}

/* Hidden names, byte code and virtual environments stay behind. */
static bool add_folder(struct packer *packer, const char *folder, const char *ending, int depth,
                       struct error *err) {
    AUTO_STRINGS struct strings names = {0};
    if (depth > MAX_DEPTH)
        return error_set(err, ERROR_SPEC, "'%s' is past the limit of %d nested folders", folder,
                         MAX_DEPTH);
    if (!fs_list(folder, &names, err))
        return false;
    if (strings_contain(&names, "pyvenv.cfg"))
        return true;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        struct stat info;
        if (names.items[i][0] == '.' || text_equal(names.items[i], "__pycache__") ||
            stat(path, &info) < 0)
            continue;
        if (S_ISDIR(info.st_mode) && !add_folder(packer, path, ending, depth + 1, err))
            return false;
        if (S_ISREG(info.st_mode) && text_ends(path, ending) && !add_file(packer, path, err))
            return false;
    }
    return true;
}

/* A package travels whole, so its relative imports need no following. */
static bool add_module(struct packer *packer, const char *dotted, struct error *err) {
    int length = (int)strcspn(dotted, ". \t;#");
    AUTO_FREE char *package = xprintf("%s/%.*s", packer->folder, length, dotted);
    AUTO_FREE char *file = xprintf("%s.py", package);
    if (!length || !map_add_text(&packer->seen, package))
        return true;
    if (fs_exists(file))
        return add_file(packer, file, err);
    return !fs_is_dir(package) || add_folder(packer, package, ".py", 0, err);
}

static bool follow_imports(struct packer *packer, const char *path, struct error *err) {
    AUTO_BUF struct buf source = {0};
    if (!fs_read_text(path, MAX_PYTHON_FILE_BYTES, &source, err))
        return false;
    buf_putc(&source, '\n');
    python_squeeze(&packer->text, source.data);
    for (char *line; (line = buf_next_line(&source));) {
        AUTO_STRINGS struct strings modules = {0};
        line = text_trim(line);
        if (text_starts(line, "import "))
            strings_split(&modules, line + strlen("import "), ",");
        else if (text_starts(line, "from ") && strstr(line, " import"))
            strings_add(&modules, text_trim(line + strlen("from ")));
        for (size_t i = 0; i < modules.count; i++)
            if (!add_module(packer, modules.items[i], err))
                return false;
    }
    return true;
}

static bool add_include(struct packer *packer, const char *typed, struct error *err) {
    AUTO_FREE char *here = getcwd(NULL, 0), *expanded = path_expand_home(typed);
    AUTO_FREE char *path = path_normalise(here ? here : "/", expanded);
    return fs_is_dir(path) ? add_folder(packer, path, "", 0, err) : add_file(packer, path, err);
}

static bool gather(struct packer *packer, const struct spec_request *request, struct error *err) {
    AUTO_FREE char *parent = path_parent(request->path);
    packer->folder = realpath(parent, NULL);
    if (!packer->folder || !fs_exists(request->path))
        return error_errno(err, "cannot read it");
    AUTO_FREE char *program = path_join(packer->folder, path_name(request->path));
    if (!tree_init(&packer->tree, packer->folder, &request->allow_paths, err) ||
        !add_file(packer, program, err))
        return false;
    for (size_t i = 0; i < request->includes.count; i++)
        if (!add_include(packer, request->includes.items[i], err))
            return error_wrap(err, "--include %s", request->includes.items[i]);
    for (size_t i = 0; i < packer->paths.count; i++)
        if (text_ends(packer->paths.items[i], ".py") &&
            !follow_imports(packer, packer->paths.items[i], err))
            return false;
    return true;
}

/* It runs in the copy of the working folder, so that the paths among its arguments hold. */
static bool lay_out(struct packer *packer, json_t *document, json_t *local_paths,
                    struct error *err) {
    struct tree *tree = &packer->tree;
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *working = here && tree_root_holds(tree, here) ? here : packer->folder;
    tree_cover(tree, working, packer->folder);
    for (size_t i = 0; i < packer->paths.count; i++) {
        AUTO_FREE char *parent = path_parent(packer->paths.items[i]);
        tree_cover(tree, parent, packer->folder);
    }
    json_t *files = json_object();
    json_object_set_new(document, "files", files);
    for (size_t i = 0; i < packer->paths.count; i++) {
        const char *path = packer->paths.items[i];
        AUTO_FREE char *placed = tree_place(tree, path);
        if (!tree_list_file(path, placed, files, local_paths, err))
            return false;
        json_t *entry = json_object_get(files, placed);
        if (text_ends(path, ".py"))
            json_set_shared(entry, "code", json_object_get(entry, "sha256"));
        json_set_text(document, "source", i ? NULL : placed);
    }
    AUTO_FREE char *folder = tree_place(tree, working);
    json_set_text(document, "folder", folder);
    return true;
}

static bool read_flags(const struct spec_request *request, json_t *document, struct error *err) {
    if (request->spec_path || request->params.count || request->shapes.count ||
        json_object_size(request->overrides)) {
        error_set(err, ERROR_USAGE, "a Python program takes no spec, --param or --shape");
        return error_hint(err, "its configs and shapes are its own; pass it arguments after --");
    }
    json_t *argv = json_array(), *verify = json_object();
    json_object_set_new(document, "argv", argv);
    json_object_set_new(document, "verify", verify);
    json_set_text(document, "only", request->kernel);
    for (size_t i = 0; i < request->argv.count; i++)
        json_array_append_new(argv, json_text(request->argv.items[i]));
    return program_rules_read(&request->verify, verify, err);
}

bool program_load(const struct spec_request *request, struct spec_list *into, struct error *err) {
    __attribute__((cleanup(packer_release))) struct packer packer = {0};
    AUTO_JSON json_t *local_paths = json_object();
    AUTO_JSON json_t *document =
        json_pack("{ss so}", "language", "python", "kernel", json_text(path_name(request->path)));
    struct problem *problem = NULL;
    if (!read_flags(request, document, err) || !gather(&packer, request, err) ||
        !lay_out(&packer, document, local_paths, err) ||
        !problem_new(document, &problem, NULL, err)) {
        err->kind = ERROR_SPEC;
        return error_wrap(err, "%s", request->path);
    }
    problem->program_text = xcalloc(1, sizeof *problem->program_text);
    buf_puts(&problem->program_text->squeezed, buf_text(&packer.text));
    problem->program_text->outlines = python_outlines(local_paths);
    *APPEND(into->items, into->count) =
        (struct spec){problem, xstrdup(request->path), TAKE(local_paths), json_object()};
    return true;
}
