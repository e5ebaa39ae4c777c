/* A target gives any bytes to one of tunectl's readers, and uses what was read as the product
 * would. It asserts what must hold for every input; the sanitizers watch for the rest. */
#pragma once

#include "spec/spec.h"
#include "support/test.h"

struct input {
    const char *bytes; /* followed by a NUL */
    size_t length;
    const char *dir; /* the target's own; it keeps its files from one input to the next */
};

typedef void fuzz_target(struct input input);
fuzz_target fuzz_expr, fuzz_spec, fuzz_t1, fuzz_inventory, fuzz_known_hosts, fuzz_wire,
    fuzz_segment, fuzz_npy;

/* libFuzzer's entry point, which runs the target that $FUZZ_TARGET names. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* Takes the bytes up to the next form feed, so that one input can be several files. Unlike the
 * last part, the others are not followed by a NUL. */
struct input input_next_part(struct input *input);
/* Writes DIR/NAME, never executable, or removes it if the input is empty. Gives the path to free.
 */
char *input_save(struct input input, const char *name);

void check_refusal(const struct error *err); /* it has a kind and a cause */
/* Loads the file, and takes each of its problems through a space to plans. */
void exercise_specs(const char *path);
