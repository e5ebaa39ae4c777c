/* A spec being drafted: its lines by section, and the names that they have introduced. */
#pragma once

#include "spec/draft/outline.h"
#include "spec/spec.h"

/* In the order in which they are written. */
enum section {
    SECTION_KERNEL,
    SECTION_PARAMS,
    SECTION_LET,
    SECTION_DEFINES,
    SECTION_REQUIRE,
    SECTION_SHAPES,
    SECTION_LAUNCH,
    SECTION_ARGS,
    SECTION_CONSTANTS,
    SECTION_VERIFY,
    SECTION_COUNT,
};

struct sketch {
    struct outline outline;
    enum language language;
    struct buf sections[SECTION_COUNT];
    size_t guesses;
    struct strings names;                 /* the parameters and `let`s, which expressions may use */
    json_t *sizes;                        /* integer argument that is a size: its shape variable */
    json_t *counts;                       /* buffer: its count, where a pragma gives it */
    struct strings extents;               /* of the problem, x first */
    struct strings block, grid, divisors; /* each empty until it is known */
};

void sketch_release(struct sketch *sketch);

/* Adds a line. `guess`, unless NULL, says what to check, and goes in a comment beside it. */
void sketch_line(struct sketch *sketch, enum section section, const char *guess, const char *format,
                 ...) PRINTF_LIKE(4);
/* The shape variable of an integer argument, which becomes a size if it was none; else NULL. */
const char *sketch_size(struct sketch *sketch, const char *argument);

/* Converts the Kernel Launcher pragmas in [start, the kernel). Errors start with the line. */
MUST_USE bool sketch_pragmas(struct sketch *sketch, size_t start, const char *path,
                             struct error *err);
/* These two, in this order, guess all that the pragmas left open: what to tune, and how to call the
 * kernel. `reference` is a function's name, or NULL. */
void sketch_params(struct sketch *sketch);
void sketch_call(struct sketch *sketch, const char *reference);
