#include "spec/file_kind.h"

#include "base/fs.h"
#include "base/text.h"
#include "model/python/program_text.h"
#include "spec/layer.h"
#include "spec/spec.h"

#include <string.h>

enum { MAX_SCANNED_BYTES = 4 << 20 };

const struct kind *kind_of_file(const char *path) {
    return path_has_ending(path, ".py") ? &program_kind : &spec_kind;
}

bool spec_language_of(const char *path, enum language *out) {
    static const char *const cuda[] = {".cu", ".cuh", ".cpp", ".cc", ".cxx", ".h", ".hpp", ".cuda"};
    *out = text_ends(path, ".c") ? LANGUAGE_C : LANGUAGE_CUDA;
    for (size_t i = 0; i < ARRAY_LEN(cuda); i++)
        if (path_has_ending(path, cuda[i]))
            return true;
    return *out == LANGUAGE_C;
}

bool file_is_source(const char *path) {
    enum language language;
    return !kind_of_file(path)->has_spec || spec_language_of(path, &language);
}

bool file_may_define_kernels(const char *path) {
    if (text_ends(path, ".tune.yml") || text_ends(path, ".tune.yaml"))
        return true;
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    if (!file_is_source(path) || !fs_is_file(path) ||
        !fs_read_text(path, MAX_SCANNED_BYTES, &text, &ignored))
        return false;
    return kind_of_file(path)->has_spec ? strstr(buf_text(&text), "tunectl") != NULL
                                        : program_text_may_tune(buf_text(&text));
}
