#include "executor/process/interpreter.h"

#include "base/fs.h"
#include "base/process.h"

#include <glob.h>

enum { MOST_CANDIDATES = 64 };
#define ANSWER_LIMIT_S 30.0

/* It imports no framework, which would take seconds. */
static const char question[] =
    "import importlib.machinery as m, json, os, sys\n"
    "def version(name):\n"
    "    spec = m.PathFinder.find_spec(name, sys.path[1:])\n"
    "    if not spec or not spec.origin:\n"
    "        import importlib.util\n"
    "        spec = importlib.util.find_spec(name)\n"
    "    if spec and spec.origin:\n"
    "        site = os.listdir(os.path.dirname(os.path.dirname(spec.origin)))\n"
    "        own = [n[:-10].split('-') for n in sorted(site) if n.endswith('.dist-info')]\n"
    "        return next((n[-1] for n in own if n[0] in (name, 'pytorch_' + name)), 'unknown')\n"
    "found = {name: version(name) for name in ('triton', 'helion', 'torch')}\n"
    "print('\\n' + json.dumps(dict(found, recent=sys.version_info >= (3, 10))))\n";

static json_t *ask(const char *path, struct error *err) {
    AUTO_PROCESS struct process process = {.argv =
                                               (const char *const[]){path, "-c", question, NULL},
                                           .dir = "/",
                                           .timeout_s = ANSWER_LIMIT_S};
    if (!process_run(&process, err))
        return NULL;
    const char *last = "";
    for (const char *line; (line = buf_next_line(&process.out));)
        last = line;
    AUTO_JSON json_t *answer = json_loads(last, 0, NULL);
    if (!answer)
        error_format(err, ERROR_HOST, "it ended with %s: %.500s",
                     process_describe(process.status).text, buf_text(&process.errors));
    else if (!json_get_bool(answer, "recent"))
        error_format(err, ERROR_HOST, "it is older than Python 3.10");
    else if (!json_get_text(answer, "triton", NULL))
        error_format(err, ERROR_HOST, "it does not have Triton");
    else
        return TAKE(answer);
    return NULL;
}

static json_t *describe(const char *path, const json_t *answer) {
    AUTO_FREE char *build = xprintf("helion %s, torch %s", json_get_text(answer, "helion", "none"),
                                    json_get_text(answer, "torch", "none"));
    return json_pack("{so s{ss so so}}", "path", json_text(path), "toolchain", "name", "triton",
                     "version", json_text(json_get_text(answer, "triton", "")), "build",
                     json_text(build));
}

static void add_candidate(struct strings *into, const char *path) {
    if (path && into->count < MOST_CANDIDATES && !strings_contain(into, path))
        strings_add(into, path);
}

static void list_environments(struct strings *into) {
    static const char *const places[] = {
        "~/{.venv,venv,env}", "~/{.virtualenvs,.venvs,venvs,.conda/envs,.pyenv/versions}/*",
        "{~,/opt}/{*conda*,miniforge*,*mamba*}{,/envs/*}", "{~,/opt,/workspace}/*/{.venv,venv}",
        "{/opt/*,/venv,/venv/*,/workspace/.venv,/workspace/venv}"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *pattern = xprintf("%s/bin/python3", places[i]);
        glob_t found = {0};
        glob(pattern, GLOB_BRACE | GLOB_TILDE_CHECK, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++)
            add_candidate(into, found.gl_pathv[j]);
        globfree(&found);
    }
}

/* The user's own choice of environment, on PATH, goes before any guess. */
static json_t *search(void) {
    AUTO_STRINGS struct strings paths = {0};
    AUTO_FREE char *python3 = process_find("python3"), *python = process_find("python");
    add_candidate(&paths, python3);
    add_candidate(&paths, python);
    size_t chosen = paths.count;
    list_environments(&paths);
    json_t *best = NULL;
    for (size_t i = 0; i < paths.count; i++) {
        struct error ignored;
        AUTO_JSON json_t *answer = ask(paths.items[i], &ignored);
        bool suffices = answer && (i < chosen || json_get_text(answer, "helion", NULL));
        if (suffices || (answer && !best)) {
            json_decref(best);
            best = describe(paths.items[i], answer);
        }
        if (suffices)
            break;
    }
    return best;
}

bool interpreter_find(const json_t *limits, json_t **out, struct error *err) {
    const char *named = json_get_text(limits, "python", NULL);
    AUTO_FREE char *path = named ? path_expand_home(named) : NULL;
    AUTO_JSON json_t *answer = path ? ask(path, err) : NULL;
    *out = answer ? describe(path, answer) : named ? NULL : search();
    if (*out) {
        json_set_shared(json_object_get(*out, "toolchain"), "env", json_object_get(limits, "env"));
        return true;
    }
    if (named)
        error_format_context(err, "cannot use tunectl_python '%s'", named);
    else
        error_format(err, ERROR_HOST, "no Python 3.10 or later with Triton was found");
    err->kind = ERROR_HOST;
    return error_hint(err, "set tunectl_python in the inventory to the interpreter that runs "
                           "your program, such as ~/project/.venv/bin/python");
}
