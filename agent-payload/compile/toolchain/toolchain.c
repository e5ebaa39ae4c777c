#include "compile/toolchain/toolchain.h"

#include "base/text.h"
#include "compile/toolchain/toolkit.h"

static const struct toolchain *const toolchains[] = {&nvrtc_toolchain, &nvcc_toolchain,
                                                     &cc_toolchain, NULL};

const struct toolchain *toolchain_next(const struct toolchain *previous, enum language language) {
    bool passed = !previous;
    for (size_t i = 0; toolchains[i]; i++) {
        if (passed && toolchains[i]->language == language)
            return toolchains[i];
        passed = passed || toolchains[i] == previous;
    }
    return NULL;
}

const struct toolchain *toolchain_named(const char *name) {
    for (size_t i = 0; toolchains[i]; i++)
        if (text_equal(toolchains[i]->name, name))
            return toolchains[i];
    return NULL;
}

json_t *toolchains_found(const char *cuda_home) {
    SCOPED(compiler) *all = NULL;
    AUTO_HOMES struct toolkit_homes homes = {.only = cuda_home};
    const char *home = NULL;
    do { /* each toolkit, then the compilers that need none */
        home = toolkit_homes_next(&homes);
        for (size_t i = 0; toolchains[i]; i++)
            if ((toolchains[i]->language == LANGUAGE_CUDA) == (home != NULL))
                toolchains[i]->find(home, &all);
    } while (home);
    json_t *found = json_array();
    for (const struct compiler *each = all; each; each = each->next)
        json_array_append_new(found,
                              json_pack("{ss so so so}", "name", each->toolchain->name, "version",
                                        json_text(each->version), "build", json_text(each->build),
                                        "path", json_text(each->path)));
    return found;
}

enum { FIT_HEADERS = 1, FIT_DRIVER = 2, FIT_ARCH = 4, FIT_ALL = 7 };

static int fitness(const struct compiler *compiler, const char *arch, int driver) {
    bool has_headers =
        compiler->include_dirs.count || compiler->toolchain->dialect != DIALECT_BARE_CUDA;
    return (has_headers ? FIT_HEADERS : 0) |
           (toolkit_suits_driver(compiler->version, driver) ? FIT_DRIVER : 0) |
           (toolkit_knows_arch(compiler->version, arch) ? FIT_ARCH : 0);
}

struct compiler *toolchain_choose(const struct toolchain *toolchain, const char *cuda_home,
                                  const char *arch) {
    SCOPED(compiler) *seen = NULL;
    if (toolchain->language != LANGUAGE_CUDA) {
        toolchain->find(NULL, &seen);
        return TAKE(seen);
    }
    AUTO_HOMES struct toolkit_homes homes = {.only = cuda_home};
    struct compiler **best = &seen, **next = &seen;
    int best_fit = -1, driver = toolkit_driver_series();
    for (const char *home; best_fit < FIT_ALL && (home = toolkit_homes_next(&homes));) {
        for (toolchain->find(home, &seen); *next; next = &(*next)->next) {
            int fit = fitness(*next, arch, driver);
            best = fit > best_fit ? next : best;
            best_fit = MAX(best_fit, fit);
        }
    }
    struct compiler *chosen = *best;
    if (chosen)
        *best = TAKE(chosen->next);
    return chosen;
}

bool toolchain_report_missing(const struct toolchain *wanted, const char *cuda_home,
                              struct error *err) {
    AUTO_STRINGS struct strings titles = {0};
    for (size_t i = 0; toolchains[i]; i++) {
        const struct toolchain *each = toolchains[i];
        if (wanted ? each != wanted : each->language != LANGUAGE_CUDA)
            continue;
        if (each->explain_absence && !each->explain_absence(cuda_home, err))
            return false;
        strings_add(&titles, each->title);
    }
    AUTO_FREE char *any = strings_join(&titles, " or ");
    AUTO_FREE char *what = wanted ? xstrdup(any) : xprintf("CUDA compiler (%s)", any);
    if (cuda_home)
        error_set(err, ERROR_HOST, "no %s in '%s'", what, cuda_home);
    else
        error_set(err, ERROR_HOST, "no %s in " TOOLKIT_HOMES_SEARCHED, what);
    return error_hint(err, "install the CUDA toolkit, or set tunectl_cuda_home to its folder");
}

bool compilers_for(const struct problem *problem, const struct toolchain *wanted,
                   const struct toolchain_site *site, const char *arch, struct compiler **out,
                   struct error *err) {
    if (problem->language == LANGUAGE_C && (!wanted || wanted->language != LANGUAGE_C))
        wanted = toolchain_next(NULL, LANGUAGE_C);
    struct compiler *list = NULL;
    for (size_t i = 0; toolchains[i]; i++) {
        bool is_wanted =
            wanted ? toolchains[i] == wanted : toolchains[i]->language == LANGUAGE_CUDA;
        struct compiler *found =
            is_wanted ? toolchain_choose(toolchains[i], site->cuda_home, arch) : NULL;
        if (found)
            compiler_add(&list, found);
    }
    if (!list)
        return toolchain_report_missing(wanted, site->cuda_home, err);
    struct linked_libraries own = {0}, *libraries = site->libraries ? site->libraries : &own;
    if (!libraries->is_known && site->build_dir)
        *libraries = libraries_of(problem, site->build_dir);
    for (struct compiler *each = list; each; each = each->next) {
        compiler_digest_headers(each, problem);
        each->libraries = libraries->digest;
        each->changed_s = MAX(each->changed_s, libraries->changed_s);
        each->env = site->env;
    }
    *out = list;
    return true;
}

bool toolchains_for_arch(const struct problem *problem, const struct toolchain_site *site,
                         const char *arch, json_t **out, double *changed_s, struct error *err) {
    SCOPED(compiler) *list = NULL;
    if (!compilers_for(problem, toolchain_named(problem->compiler), site, arch, &list, err))
        return false;
    *out = json_array();
    *changed_s = 0;
    for (const struct compiler *each = list; each; each = each->next) {
        json_array_append_new(*out, compiler_identity(each));
        *changed_s = MAX(*changed_s, each->changed_s);
    }
    return true;
}
