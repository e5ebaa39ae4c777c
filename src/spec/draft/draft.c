#include "spec/draft/draft.h"

#include "base/fs.h"
#include "base/text.h"
#include "spec/bundle/source_text.h"
#include "spec/draft/name_hints.h"
#include "spec/draft/sketch.h"
#include "spec/merge.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct drafter {
    const char *path, *text;
    enum language language;
    struct cfunction *functions;
    size_t count;
};

/* The ending that marks the name as a plain version's, or NULL. */
static const char *reference_ending(const char *name) {
    static const char *const endings[] = {"_ref", "_reference", "_naive"};
    for (size_t i = 0; i < ARRAY_LEN(endings); i++)
        if (text_ends(name, endings[i]))
            return endings[i];
    return NULL;
}

/* Whether `function` is named as the plain version of `kernel`, and takes the same arguments. */
static bool is_reference_of(const struct cfunction *function, const struct cfunction *kernel) {
    const char *ending = reference_ending(function->name);
    return ending && !text_ends(kernel->name, ending) &&
           strncmp(function->name, kernel->name, strlen(function->name) - strlen(ending)) == 0 &&
           function->param_count == kernel->param_count && function->is_kernel == kernel->is_kernel;
}

static bool can_be_tuned(const struct drafter *drafter, const struct cfunction *function) {
    return drafter->language == LANGUAGE_CUDA ? function->is_kernel
                                              : !text_equal(function->name, "main");
}

/* Marks the first function of each name, less references and, in C, static helpers. */
static bool *choose_unasked(const struct drafter *drafter) {
    const struct cfunction *functions = drafter->functions;
    bool *chosen = xcalloc(drafter->count, sizeof *chosen), statics_help = false;
    for (size_t i = 0; drafter->language == LANGUAGE_C && i < drafter->count; i++)
        statics_help |= !functions[i].is_static && can_be_tuned(drafter, &functions[i]);
    AUTO_MAP struct map seen = {0};
    for (size_t i = 0; i < drafter->count; i++) {
        chosen[i] = map_add_text(&seen, functions[i].name) &&
                    can_be_tuned(drafter, &functions[i]) &&
                    !(statics_help && functions[i].is_static);
        bool may_be_reference = reference_ending(functions[i].name);
        for (size_t k = 0; may_be_reference && chosen[i] && k < drafter->count; k++)
            chosen[i] = !is_reference_of(&functions[i], &functions[k]);
    }
    return chosen;
}

static bool has_comment(const struct drafter *drafter, const char *kernel) {
    struct origins origins = {0};
    struct layer_stack stack = {0};
    struct kernel_file file = {drafter->path, drafter->text, drafter->language};
    AUTO_JSON json_t *documents = json_array();
    struct error none;
    bool found =
        layers_read_comments(&stack.comments, drafter->text, drafter->path, &origins, &none) &&
        merge_layers(&stack, &file, kernel, &origins, documents, &none);
    layers_release(&stack.comments);
    origins_release(&origins);
    return found;
}

/* The numbers that the kernel uses and the source fixes are often the very ones to tune. */
static void mention_constants(const struct sketch *sketch, struct buf *text) {
    AUTO_STRINGS struct strings names = {0};
    const char *name;
    json_t *value;
    json_object_foreach (sketch->outline.fixed, name, value) {
        if (outline_uses(&sketch->outline, name) &&
            hint_plain_integer(sketch, json_string_value(value), &(int64_t){0}))
            strings_add(&names, name);
    }
    AUTO_FREE char *listed = strings_join(&names, ", ");
    if (!sketch->sections[SECTION_PARAMS].length)
        buf_puts(text, "# Nothing to tune was found.\n");
    if (names.count)
        buf_printf(text, "# The source fixes %s.\n", listed);
    if (names.count || !sketch->sections[SECTION_PARAMS].length)
        buf_printf(text,
                   "# To tune a number, define it between `#ifndef %s` and `#endif`, and list its "
                   "values under `params`.\n",
                   names.count ? names.items[0] : "NAME");
}

static bool add_draft(const struct drafter *drafter, size_t index, struct drafts *drafts,
                      struct error *err) {
    const struct cfunction *function = &drafter->functions[index];
    __attribute__((cleanup(sketch_release))) struct sketch sketch = {
        .language = drafter->language, .sizes = json_object(), .counts = json_object()};
    outline_init(&sketch.outline, drafter->text, drafter->functions, drafter->count, function);
    size_t start = 0;
    const char *reference = NULL;
    for (size_t i = 0; i < drafter->count; i++) {
        if (i < index && drafter->functions[i].is_kernel)
            start = drafter->functions[i].end;
        if (is_reference_of(&drafter->functions[i], function))
            reference = drafter->functions[i].name;
    }
    if (!sketch_pragmas(&sketch, start, drafter->path, err))
        return false;
    sketch_params(&sketch);
    sketch_call(&sketch, reference);
    struct buf text = {0};
    buf_puts(&text, "# Drafted by `tunectl init`. Check each line that is marked as a guess.\n");
    mention_constants(&sketch, &text);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        buf_puts(&text, buf_text(&sketch.sections[i]));
    *APPEND(drafts->items, drafts->count) =
        (struct draft){xstrdup(function->name), buf_take(&text), sketch.guesses,
                       has_comment(drafter, function->name)};
    return true;
}

static bool check_count(const struct drafter *drafter, const bool *chosen, struct error *err) {
    size_t count = 0;
    for (size_t i = 0; i < drafter->count; i++)
        count += chosen[i];
    if (count <= MAX_SPECS_OF_A_FILE)
        return true;
    error_set(err, ERROR_SPEC, "%s: there are more than the limit of %d kernels to draft",
              drafter->path, MAX_SPECS_OF_A_FILE);
    return error_hint(err, "choose one with --kernel");
}

static bool add_drafts(const struct drafter *drafter, const char *only, struct drafts *drafts,
                       struct error *err) {
    AUTO_STRINGS struct strings names = {0};
    AUTO_FREE bool *unasked = choose_unasked(drafter);
    if (!only && !check_count(drafter, unasked, err))
        return false;
    for (size_t i = 0; i < drafter->count; i++) {
        const struct cfunction *function = &drafter->functions[i];
        bool wanted = only ? !drafts->count && can_be_tuned(drafter, function) &&
                                 kernel_names_match(function->name, only)
                           : unasked[i];
        drafts->kernels_in_file += unasked[i] || wanted;
        if (can_be_tuned(drafter, function))
            strings_add(&names, function->name);
        if (wanted && !add_draft(drafter, i, drafts, err))
            return false;
    }
    if (drafts->count)
        return true;
    AUTO_FREE char *known = strings_join(&names, ", ");
    if (only && names.count) {
        error_set(err, ERROR_SPEC, "%s: there is no kernel '%s'", drafter->path, only);
        return error_hint(err, "--kernel takes one of: %s", known);
    }
    error_set(err, ERROR_SPEC, "%s: the file defines no %s", drafter->path,
              drafter->language == LANGUAGE_C ? "function to tune" : "__global__ function");
    return error_hint(err, "give the file that holds the kernel's body; if a macro makes it, write "
                           "the spec from docs/spec.md");
}

bool drafts_make(const char *path, const char *only, struct drafts *out, struct error *err) {
    AUTO_BUF struct buf text = {0};
    struct drafter drafter = {.path = path};
    if (!spec_language_of(path, &drafter.language)) {
        error_set(err, ERROR_USAGE, "cannot draft a spec for '%s'", path);
        return error_hint(
            err,
            "give a CUDA (.cu) or C (.c) source; T1 problems and Python programs need no spec");
    }
    if (!source_text_read(path, &text, err) ||
        !source_text_check(buf_text(&text), path, drafter.language, err))
        return false;
    drafter.text = buf_text(&text);
    drafter.functions = ctext_functions(drafter.text, &drafter.count);
    bool ok = add_drafts(&drafter, only, out, err);
    cfunctions_free(drafter.functions, drafter.count);
    return ok;
}

void drafts_release(struct drafts *drafts) {
    for (size_t i = 0; i < drafts->count; i++) {
        free(drafts->items[i].kernel);
        free(drafts->items[i].text);
    }
    free(drafts->items);
    *drafts = (struct drafts){0};
}

char *drafts_path(const struct drafts *drafts, size_t index, const char *source_path) {
    const char *kernel = cname_unqualified(drafts->items[index].kernel);
    return sidecar_path_for(source_path, drafts->kernels_in_file == 1 ? NULL : kernel);
}

bool draft_save(const struct draft *draft, const char *path, struct error *err) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EEXIST) {
        error_set(err, ERROR_USAGE, "'%s' exists already, and is left as it is", path);
        return error_hint(err, "see a fresh draft with --stdout, or remove the file");
    }
    if (fd >= 0 && fs_write_all(fd, draft->text, strlen(draft->text)))
        return true;
    error_format_errno(err, "cannot write '%s'", path);
    if (fd >= 0)
        unlink(path);
    return error_hint(err, "save the output of --stdout elsewhere, and name it with --spec");
}
