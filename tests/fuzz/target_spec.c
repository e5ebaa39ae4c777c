/* The parts are a source, its sidecar and a header. */
#include "fuzz.h"

#include "spec/draft/draft.h"

void fuzz_spec(struct input input) {
    struct input source = input_next_part(&input), none = {.dir = input.dir};
    bool is_cuda = memmem(source.bytes, source.length, "__global__", strlen("__global__"));
    free(input_save(none, is_cuda ? "k.c" : "k.cu"));
    AUTO_FREE char *path = input_save(source, is_cuda ? "k.cu" : "k.c");
    free(input_save(input_next_part(&input), "k.tune.yml"));
    free(input_save(input, "k.h"));
    exercise_specs(path);

    AUTO_DRAFTS struct drafts drafts = {0};
    struct error err = {0};
    if (!drafts_make(path, NULL, &drafts, &err))
        check_refusal(&err);
}
