#include "executor/process/interpreter.h"

#include "base/fs.h"
#include "base/process/process.h"
#include "base/text.h"
#include "model/python/shim.h"

#include <glob.h>

enum { MOST_CANDIDATES = 64 };
#define ANSWER_LIMIT_S 30.0

/* It imports no framework, which would take seconds, nor the package that holds one. */
static const char question[] =
    "import importlib.machinery as m, json, os, sys\n"
    "def version(name):\n"
    "    top, *rest = name.split('.')\n"
    "    spec = m.PathFinder.find_spec(top, sys.path[1:])\n"
    "    if not spec or not spec.origin:\n"
    "        import importlib.util\n"
    "        spec = importlib.util.find_spec(top)\n"
    "    for part in rest:\n"
    "        inside = spec and spec.submodule_search_locations\n"
    "        spec = m.PathFinder.find_spec(part, list(inside or []))\n"
    "    if spec and spec.origin:\n"
    "        depth = 1 + len(rest) + bool(spec.submodule_search_locations)\n"
    "        site = os.listdir(spec.origin.rsplit('/', depth)[0] or '/')\n"
    "        own = [n[:-10].split('-') for n in sorted(site) if n.endswith('.dist-info')]\n"
    "        names = ['pytorch_' + name, name.replace('.', '_'), name, top]\n"
    "        return next((n[-1] for each in names for n in own if n[0] == each), 'unknown')\n"
    "found = {name: version(name) for name in sys.argv[1].split()}\n"
    "print('\\n' + json.dumps(dict(found, recent=sys.version_info >= (3, 10))))\n";

/* Stored toolchains name these even where they are absent. Any other framework counts only where it
 * is installed, so that a new adapter changes nothing for those who lack it. */
static bool is_usual(const char *framework) {
    return text_is_any(framework, "helion triton");
}

/* What a Python has of the frameworks that there are adapters for. */
struct python_offer {
    json_t *toolchain; /* named after the last of them; NULL if it is unfit */
    bool has_usual;
};

static struct python_offer offer_of(const json_t *versions, const struct strings *frameworks) {
    struct python_offer offer = {.has_usual = true};
    const char *named = NULL;
    for (size_t i = 0; i < frameworks->count; i++) {
        bool has = json_get_text(versions, frameworks->items[i], NULL);
        named = has ? frameworks->items[i] : named;
        offer.has_usual &= has || !is_usual(frameworks->items[i]);
    }
    AUTO_BUF struct buf build = {0};
    for (size_t i = 0; i < frameworks->count; i++) {
        const char *name = frameworks->items[i];
        const char *version = json_get_text(versions, name, is_usual(name) ? "none" : NULL);
        if (version && name != named)
            buf_printf(&build, "%s %s, ", name, version);
    }
    buf_printf(&build, "torch %s", json_get_text(versions, "torch", "none"));
    if (named)
        offer.toolchain = json_pack("{ss so so}", "name", named, "version",
                                    json_text(json_get_text(versions, named, "")), "build",
                                    json_text(build.data));
    return offer;
}

static struct python_offer ask(const char *path, const struct strings *frameworks,
                               struct error *err) {
    AUTO_FREE char *names = strings_join(frameworks, " "), *modules = xprintf("%s torch", names);
    AUTO_PROCESS struct process process = {
        .argv = (const char *const[]){path, "-c", question, modules, NULL},
        .dir = "/",
        .timeout_s = ANSWER_LIMIT_S};
    if (!process_run(&process, err))
        return (struct python_offer){0};
    const char *last = "";
    for (const char *line; (line = buf_next_line(&process.out));)
        last = line;
    AUTO_JSON json_t *answer = json_loads(last, 0, NULL);
    AUTO_FREE char *wanted = strings_join(frameworks, " or ");
    if (!answer)
        error_format(err, ERROR_HOST, "it ended with %s: %.500s",
                     process_describe(process.status).text, buf_text(&process.errors));
    else if (!json_get_bool(answer, "recent"))
        error_format(err, ERROR_HOST, "it is older than Python 3.10");
    else
        error_format(err, ERROR_HOST, "it does not have %s", wanted);
    return offer_of(json_get_bool(answer, "recent") ? answer : NULL, frameworks);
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
static void search(const struct strings *frameworks, char **path, json_t **toolchain) {
    AUTO_STRINGS struct strings paths = {0};
    AUTO_FREE char *python3 = process_find("python3"), *python = process_find("python");
    add_candidate(&paths, python3);
    add_candidate(&paths, python);
    size_t chosen = paths.count;
    list_environments(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct error ignored;
        struct python_offer offer = ask(paths.items[i], frameworks, &ignored);
        bool suffices = offer.toolchain && (i < chosen || offer.has_usual);
        if (suffices || (offer.toolchain && !*toolchain)) {
            free(*path);
            json_decref(*toolchain);
            *path = xstrdup(paths.items[i]);
            *toolchain = TAKE(offer.toolchain);
        }
        json_decref(offer.toolchain);
        if (suffices)
            return;
    }
}

bool interpreter_find(const struct limits *limits, char **path, json_t **toolchain,
                      struct error *err) {
    AUTO_STRINGS struct strings frameworks = {0};
    shim_list_adapters(&frameworks);
    *path = limits->python ? path_expand_home(limits->python) : NULL;
    *toolchain = *path ? ask(*path, &frameworks, err).toolchain : NULL;
    if (!*path)
        search(&frameworks, path, toolchain);
    if (*toolchain) {
        json_set_text(*toolchain, "env", limits->env);
        return true;
    }
    AUTO_FREE char *wanted = strings_join(&frameworks, " or ");
    if (limits->python)
        error_format_context(err, "cannot use tunectl_python '%s'", limits->python);
    else
        error_format(err, ERROR_HOST, "no Python 3.10 or later with %s was found", wanted);
    err->kind = ERROR_HOST;
    return error_hint(err, "set tunectl_python in the inventory to the interpreter that runs "
                           "your program, such as ~/project/.venv/bin/python");
}
