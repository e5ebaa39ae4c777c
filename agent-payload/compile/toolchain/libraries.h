/* The libraries that a problem's `flags` link on this host, as the linker and the dynamic loader
 * find them. Those that the compiler links by itself count as part of the compiler. */
#pragma once

#include "model/problem/problem.h"

struct linked_libraries {
    bool is_known;
    struct digest digest; /* of their bytes, wherever they lie; "" if there are none */
    double changed_s;     /* when the last of them changed */
};

/* Costs nothing unless the flags name one. `dir` takes scratch files, and remembers the digests of
 * large libraries. */
struct linked_libraries libraries_of(const struct problem *problem, const char *dir);
