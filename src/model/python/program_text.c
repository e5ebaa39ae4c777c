#include "model/python/program_text.h"

#include "model/python/python_problem.h"

#include <string.h>

bool program_text_may_tune(const char *source) {
    return strstr(source, "autotune") || strstr(source, "helion");
}

bool program_text_defines(const struct problem *program, const json_t *identity) {
    const char *kernel = json_get_text(identity, "text", "");
    return *kernel && strstr(buf_text(&program->program_text->squeezed), kernel);
}
