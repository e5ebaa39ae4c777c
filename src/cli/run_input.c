#include "cli/run.h"

static json_t *rejected_of(struct run_input *input) {
    return input->rejected ? input->rejected : (input->rejected = json_array());
}

void run_input_reject(struct run_input *input, const char *file, const struct error *err) {
    json_array_append_new(rejected_of(input),
                          json_pack("{ss so so so}", "event", "spec_error", "file", json_text(file),
                                    "message", json_text(err->message), "hint",
                                    json_text(err->hint)));
}

void run_input_load(struct run_input *input, const struct spec_request *request,
                    const struct strings *files) {
    for (size_t i = 0; i < files->count; i++) {
        struct spec_request for_file = *request;
        for_file.path = files->items[i];
        for_file.to_run = true;
        struct error err;
        if (!spec_load(&for_file, &input->specs, &err))
            run_input_reject(input, for_file.path, &err);
    }
}

void run_input_absorb(struct run_input *input, struct run_input *more) {
    for (size_t i = 0; i < more->specs.count; i++)
        *APPEND(input->specs.items, input->specs.count) = more->specs.items[i];
    more->specs.count = 0;
    json_array_extend(rejected_of(input), rejected_of(more));
    json_array_clear(more->rejected);
}

void run_input_release(struct run_input *input) {
    spec_list_release(&input->specs);
    json_decref(TAKE(input->rejected));
}
