#include "fuzz.h"

#include "base/fs.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const struct {
    const char *name;
    fuzz_target *run;
} targets[] = {
    {"expr", fuzz_expr},
    {"spec", fuzz_spec},
    {"t1", fuzz_t1},
    {"inventory", fuzz_inventory},
    {"known_hosts", fuzz_known_hosts},
    {"wire", fuzz_wire},
    {"segment", fuzz_segment},
    {"npy", fuzz_npy},
};

static void *scratch;

static void remove_scratch(void) {
    temp_dir_remove(&scratch);
}

static fuzz_target *start(void) {
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    assert_int_equal(temp_dir_make(&scratch), 0);
    atexit(remove_scratch);
    setenv("HOME", scratch, 1);
    for (size_t i = 0; i < ARRAY_LEN(targets); i++)
        if (text_equal(targets[i].name, getenv("FUZZ_TARGET")))
            return targets[i].run;
    fputs("set FUZZ_TARGET to the NAME of one of tests/fuzz/target_NAME.c\n", stderr);
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    static fuzz_target *run;
    if (!run)
        run = start();
    /* Of the exact size, so that reading past the NUL is caught. */
    AUTO_FREE char *copy = xcalloc(length + 1, 1);
    memcpy(copy, bytes, length);
    run((struct input){copy, length, scratch});
    return 0;
}

struct input input_next_part(struct input *input) {
    const char *end = memchr(input->bytes, '\f', input->length);
    struct input part = *input;
    part.length = end ? (size_t)(end - input->bytes) : input->length;
    input->bytes += part.length + !!end;
    input->length -= part.length + !!end;
    return part;
}

char *input_save(struct input input, const char *name) {
    char *path = path_join(input.dir, name);
    unlink(path);
    if (input.length) {
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        assert_true(fs_write_all(fd, input.bytes, input.length));
    }
    return path;
}

void check_refusal(const struct error *err) {
    assert_int_not_equal(err->kind, ERROR_NONE);
    assert_true(*err->message);
}
