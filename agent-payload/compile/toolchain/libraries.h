/* The libraries that a problem's `flags` link on this host, as the linker and the dynamic loader
 * find them. Those that the compiler links by itself count as part of the compiler. */
#pragma once

#include "base/strings.h"
#include "model/problem/problem.h"

/* Adds their paths. It costs nothing unless the flags name one. `dir` takes a scratch folder. */
void libraries_find(const struct problem *problem, const char *dir, struct strings *paths);
/* Of a library's bytes. That of a large one is remembered in `dir` until the file changes. */
struct digest library_digest(const char *path, const char *dir);
