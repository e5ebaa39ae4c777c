/* The files that Triton, Helion and triton-dejavu load by themselves. Only the host could compute
 * their names, so each result carries them; here they are checked, merged and laid out. */
#include "export/format.h"

#include "base/clock.h"
#include "base/text.h"
#include "cache/store/layout.h"

#include <string.h>

struct native_files {
    const struct export_format *format;
    json_t *files; /* by path: {content, device, at} */
    struct strings *notices;
};

static bool is_safe_path(const char *path, const char *ending) {
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, path, "/");
    AUTO_FREE char *joined = strings_join(&parts, "/");
    for (size_t i = 0; i < parts.count; i++)
        if (!name_is_valid(parts.items[i]))
            return false;
    return text_equal(joined, path) && text_ends(path, ending);
}

static const char *refusal_of(const struct export_format *format, const struct winner *winner,
                              const json_t *file) {
    if (winner->provisional)
        return "its search has not finished";
    if (!file)
        return "it is a kernel of another framework";
    if (json_get_text(file, "refusal", NULL))
        return json_get_text(file, "refusal", "");
    if (!is_safe_path(json_get_text(file, "path", ""), format->ending) ||
        !json_is_object(json_object_get(file, "content")))
        return "the name of its file is not safe as a path";
    return NULL;
}

/* Shapes may share a file. Where they also share an entry, the later result stands. */
static bool merge(struct native_files *gathering, const struct catalog_item *item,
                  const json_t *file, double at, struct error *err) {
    const char *path = json_get_text(file, "path", "");
    json_t *held = json_object_get(gathering->files, path);
    AUTO_JSON json_t *entry =
        json_pack("{so sO sf}", "content", json_deep_copy(json_object_get(file, "content")),
                  "device", item->device, "at", at);
    if (held && !json_equal(json_object_get(held, "device"), item->device)) {
        error_set(err, ERROR_USAGE, "%s cannot tell '%s' from '%s'", gathering->format->name,
                  device_of(item->device).name, device_of(json_object_get(held, "device")).name);
        return error_hint(err, "export a folder for each, with --device");
    }
    if (held && clock_compare(json_get_real(held, "at", 0), at) <= 0) {
        json_object_update_recursive(held, entry);
        return true;
    }
    if (held)
        json_object_update_recursive(entry, held);
    json_object_set(gathering->files, path, entry);
    return true;
}

static bool gather(void *context, const struct catalog_item *item, struct error *err) {
    struct native_files *gathering = context;
    struct winner winner;
    if (!history_winner(item->history, &winner))
        return true;
    const json_t *file =
        json_object_get(json_object_get(winner.result, "native"), gathering->format->name);
    const char *refusal = refusal_of(gathering->format, &winner, file);
    if (!refusal)
        return merge(gathering, item, file, winner.at, err);
    AUTO_FREE char *notice = xprintf("'%s' is left out: %s", item->kernel, refusal);
    strings_add_once(gathering->notices, notice);
    return true;
}

static bool write_native(const struct export_input *input, struct export *into, struct error *err) {
    const struct export_format *format = input->format;
    const struct selection_request *request = input->request;
    const struct problem *program = input->selection->specs.items->problem;
    if (!program->kind->discovers_kernels) {
        error_set(err, ERROR_USAGE, "the format '%s' is for Python programs", format->name);
        return error_hint(err, "for a CUDA or C kernel, use header, flags or json");
    }
    AUTO_JSON json_t *files = json_object();
    struct catalog_query query = {program, request->device, request->toolchain, request->tag};
    if (!catalog_visit(input->cache, &query, gather,
                       &(struct native_files){format, files, &into->notices}, err))
        return false;
    if (!json_object_size(files)) {
        error_set(err, ERROR_MISSING, "the cache has no winner of '%s' that the format '%s' holds",
                  request->spec.path, format->name);
        return error_hint(err, "tune it with `tunectl run`; `tunectl exec` serves every kernel");
    }
    const char *path = NULL;
    json_t *file = NULL;
    json_object_foreach (files, path, file)
        export_append_json(export_add_file(into, path), json_object_get(file, "content"));
    strings_add(&into->notices, format->advice);
    return true;
}

const struct export_format export_format_triton = {
    "triton", .of_framework = true, .ending = ".autotune.json",
    .advice = "to use it, set TRITON_CACHE_DIR to the folder and TRITON_CACHE_AUTOTUNING=1",
    .write = write_native};
const struct export_format export_format_helion = {
    "helion", .of_framework = true, .ending = ".best_config",
    .advice = "to use it, set HELION_CACHE_DIR to the folder", .write = write_native};
const struct export_format export_format_dejavu = {
    "dejavu", .of_framework = true, .ending = "/cache.json",
    .advice = "to use it, set TRITON_DEJAVU_STORAGE to the folder and decorate with "
              "triton_dejavu.autotune",
    .write = write_native};
