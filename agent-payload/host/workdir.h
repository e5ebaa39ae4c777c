/* tunectl's private folder on a host. docs/hosts.md shows what is in it. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#define WORKDIR_BIN "bin"
#define WORKDIR_BLOBS "blobs"
#define WORKDIR_BUILD "build"
#define WORKDIR_FACTS "facts"
#define WORKDIR_JOBS "jobs"
#define WORKDIR_RELEASED "released"
#define WORKDIR_TOOLKITS "toolkits"

/* Whether `path` is a folder of this user's, and no link. If so, it is closed to others. */
bool workdir_is_private(const char *path);

/* The first of `candidates` that is private, takes a write and can hold programs, preferring one
 * with room to work in. Creates it if need be. The result is one of the candidates. */
MUST_USE bool workdir_choose(const struct strings *candidates, const char **out, struct error *err);

/* A path in `dir` that is free, for something to be renamed when whole. The caller frees it. */
char *workdir_staging_path(const char *dir);
/* Removes a file or folder so that nobody sees a part of it under its name. */
bool workdir_discard(const char *path);
/* Marks a file or folder as used today, so that it is kept. False if it is not there. */
bool workdir_touch(const char *path);
