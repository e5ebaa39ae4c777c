#include "export/export.h"

#include "base/text.h"
#include "export/format.h"
#include "spec/file_kind.h"

static const struct export_format *const formats[] = {
    &export_format_header, &export_format_json,   &export_format_flags,
    &export_format_csv,    &export_format_t4,     &export_format_kernel_tuner,
    &export_format_triton, &export_format_helion, &export_format_dejavu,
};

static const struct export_format *find_format(const char *name) {
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (text_equal(formats[i]->name, name))
            return formats[i];
    return NULL;
}

void export_list_formats(struct strings *names) {
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        strings_add(names, formats[i]->name);
}

bool export_check_format(const char *name, struct error *err) {
    AUTO_STRINGS struct strings names = {0};
    export_list_formats(&names);
    if (find_format(name))
        return true;
    AUTO_FREE char *listed = strings_join(&names, ", ");
    if (name)
        error_set(err, ERROR_USAGE, "unknown format '%s'", name);
    else
        error_set(err, ERROR_USAGE, "no format was given");
    return error_hint(err, "the formats are %s", listed);
}

bool export_holds_hashes(const struct export_request *request) {
    const struct export_format *format = find_format(request->format);
    return format && format->holds_hashes &&
           !kind_of_file(request->select.spec.path)->discovers_kernels;
}

bool export_make(struct cache *cache, const struct export_request *request, struct export *into,
                 struct error *err) {
    if (!export_check_format(request->format, err))
        return false;
    const struct export_format *format = find_format(request->format);
    struct selection_request widened = request->select;
    const struct selection_request *select = &widened;
    widened.for_any_shape = format == &export_format_header;
    AUTO_SELECTION struct selection selection = {0};
    struct export_input input = {format,     cache,           select,
                                 &selection, request->prefix, request->output};
    if (!format->takes_programs && !format->of_framework &&
        kind_of_file(select->spec.path)->discovers_kernels) {
        error_set(err, ERROR_USAGE, "the format '%s' cannot hold a Python program", format->name);
        return error_hint(err, "use triton, helion, dejavu or json, or `tunectl exec`");
    }
    AUTO_STRINGS struct strings ignored = {0};
    struct strings *notices = format->of_framework ? &ignored : &into->notices;
    if (!selection_make(cache, select, &selection, notices, err))
        return false;
    export_note_sources(into, &select->spec, &selection.specs);
    if (!format->of_trials)
        selection_note_doubts(&selection, &into->warnings, &into->notices);
    if (format->of_framework)
        return format->write(&input, into, err) &&
               selection_need_final(cache, select, &selection, notices, err);
    return (format->of_trials ? selection_check(cache, select, &selection, notices, err)
                              : selection_need_final(cache, select, &selection, notices, err)) &&
           format->write(&input, into, err);
}
