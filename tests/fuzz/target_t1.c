/* The parts are a T1 problem and its kernel, k.cu. */
#include "fuzz.h"

void fuzz_t1(struct input input) {
    AUTO_FREE char *path = input_save(input_next_part(&input), "problem.json");
    free(input_save(input, "k.cu"));
    exercise_specs(path);
}
