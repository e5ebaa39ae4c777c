#include "spec/checks/fit.h"

#include "base/text.h"
#include "csource/ctext.h"
#include "model/problem/problem_files.h"
#include "spec/bundle/paths.h"
#include "spec/bundle/source_text.h"
#include "spec/checks/macros.h"
#include "spec/merge.h"

#include <string.h>

void fit_define_kernel_tuner(const struct bundle *bundle, json_t *document) {
    if (!sources_test_macro(bundle_sources(bundle), "kernel_tuner"))
        return;
    json_t *defines = json_object_get(document, "defines");
    if (!defines || json_is_null(defines))
        json_object_set_new(document, "defines", defines = json_object());
    if (!json_object_get(defines, "kernel_tuner"))
        json_set_text(defines, "kernel_tuner", "1");
}

/* A name that has two different signatures gets null. */
static void note_signature(json_t *signatures, const char *name, const struct cfunction *function) {
    json_t *declarations = json_array(), *earlier = json_object_get(signatures, name);
    for (size_t i = 0; i < function->param_count; i++)
        json_array_append_new(declarations, json_text(function->params[i].declaration));
    bool in_doubt = function->is_conditional || (earlier && !json_equal(earlier, declarations));
    json_object_set(signatures, name, in_doubt ? json_null() : declarations);
    json_decref(declarations);
}

static void note_signatures(json_t *signatures, const char *name, const char *text) {
    size_t count = 0;
    struct cfunction *functions =
        strstr(text, cname_unqualified(name)) ? ctext_functions(text, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (kernel_names_match(functions[i].name, name))
            note_signature(signatures, name, &functions[i]);
    cfunctions_free(functions, count);
}

void fit_add_signatures(const struct bundle *bundle, const struct problem *problem) {
    const struct sources *sources = bundle_sources(bundle);
    AUTO_STRINGS struct strings names = {0};
    problem_kernels(problem, &names);
    json_t *signatures = json_object();
    for (size_t i = 0; i < names.count; i++) {
        for (size_t k = 0; k < sources->count; k++)
            note_signatures(signatures, names.items[i], sources->items[k].text);
        if (json_is_null(json_object_get(signatures, names.items[i])))
            json_object_del(signatures, names.items[i]);
    }
    json_object_set_new(problem->document, "signatures", signatures);
}

/* What the -D flags and the preludes define. */
static void list_given_macros(json_t *document, struct strings *names) {
    AUTO_JSON json_t *texts = json_array();
    spec_gather(document, "flags", texts);
    spec_gather(document, "prelude", texts);
    AUTO_STRINGS struct strings words = {0};
    for (size_t i = 0; i < json_array_size(texts); i++)
        if (json_is_string(json_array_get(texts, i)))
            strings_split(&words, json_string_value(json_array_get(texts, i)), " \t\n=(");
    for (size_t i = 0; i < words.count; i++) {
        if (text_starts(words.items[i], "-D") && words.items[i][2])
            strings_add(names, words.items[i] + 2);
        else if (i && (text_equal(words.items[i - 1], "-D") ||
                       text_equal(words.items[i - 1], "#define")))
            strings_add(names, words.items[i]);
    }
}

static void list_macros(const struct problem *problem, struct macro_names *names) {
    for (size_t i = 0; i < problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        if (param->use != USE_MACRO && param->use != USE_CONSTEXPR)
            continue;
        strings_add(&names->tuned, param->name);
        strings_add(&names->defined, param->name);
    }
    AUTO_JSON json_t *groups = json_array();
    spec_gather(problem->document, "defines", groups);
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const char *name;
        json_t *value;
        json_object_foreach (json_array_get(groups, i), name, value) {
            strings_add(&names->defined, name);
            if (json_object_get(problem->document, "defines") == json_array_get(groups, i))
                strings_add(&names->tuned, name);
        }
    }
    strings_add(&names->defined, "TUNECTL");
    list_given_macros(problem->document, &names->defined);
}

static bool check_macros(const struct bundle *bundle, const struct problem *problem,
                         struct error *err) {
    struct macro_names names = {0};
    list_macros(problem, &names);
    size_t count;
    const size_t *tuned = bundle_tuned(bundle, &count);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = macros_check(bundle_sources(bundle), tuned[i], &names, err);
    strings_release(&names.tuned);
    strings_release(&names.defined);
    return ok;
}

static void suggest_kernel(const struct source_file *source, const char *name, bool is_c,
                           struct error *err) {
    size_t count;
    struct cfunction *functions = ctext_functions(source->text, &count);
    struct nearest nearest = {.typed = name};
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < count; i++) {
        if (!is_c && !functions[i].is_kernel)
            continue;
        nearest_offer(&nearest, functions[i].name);
        strings_add(&names, functions[i].name);
    }
    AUTO_FREE char *known = strings_join(&names, ", ");
    if (nearest.best)
        error_format_hint(err, "did you mean '%s'?", nearest.best);
    else if (names.count)
        error_format_hint(err, "the file defines: %s", known);
    else
        error_format_hint(err, "if a header defines it, add the header's folder to `include`");
    cfunctions_free(functions, count);
}

/* Macros can make any name by pasting, and the host's headers may define any. */
static bool may_hide_names(const struct bundle *bundle, json_t *document) {
    const struct sources *sources = bundle_sources(bundle);
    for (size_t i = 0; i < sources->count; i++)
        if (strstr(sources->items[i].text, "##"))
            return true;
    return spec_find_text(json_object_get(document, "flags"), "/") ||
           json_object_get(document, "prelude");
}

static bool check_kernel(const struct bundle *bundle, const struct problem *problem,
                         const struct origins *origins, struct error *err) {
    json_t *document = problem->document;
    const struct sources *sources = bundle_sources(bundle);
    if (json_object_get(document, "steps") || json_object_get(document, "variants") ||
        sources_mention(sources, cname_unqualified(problem->name)) ||
        may_hide_names(bundle, document))
        return true;
    AUTO_FREE char *path = source_shown_path(&sources->items[0]);
    error_format(err, ERROR_SPEC, "there is no kernel '%s' in '%s'", problem->name, path);
    suggest_kernel(&sources->items[0], problem->name, problem->language == LANGUAGE_C, err);
    return origins_blame(origins, document, json_object_get(document, "kernel"), err);
}

static bool check_characters(const struct sources *sources, enum language language,
                             struct error *err) {
    for (size_t i = 0; i < sources->count; i++) {
        AUTO_FREE char *path = source_shown_path(&sources->items[i]);
        if (!source_text_check(sources->items[i].text, path, language, err))
            return false;
    }
    return true;
}

bool fit_check(const struct bundle *bundle, const struct problem *problem,
               const struct origins *origins, struct error *err) {
    return check_characters(bundle_sources(bundle), problem->language, err) &&
           check_kernel(bundle, problem, origins, err) && check_macros(bundle, problem, err);
}
