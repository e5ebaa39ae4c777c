/* Where things lie in a cache. A *folder* holds the records of one problem, device, toolchain and
 * tag. It is named by its path from the cache's root, the same here and on a remote:
 *
 *   v1/DEVICE/TOOLCHAIN/KERNEL-HASH/TAG
 *
 * Names lose information on their way into a path, so a folder only narrows a search: the records
 * in it say whose they are. */
#pragma once

#include "base/strings.h"
#include "model/problem/problem.h"

enum { CACHE_FORMAT = 1, MAX_NAME_BYTES = 200 };
#define FORMAT_DIR "v1"
#define PROBLEM_FILE "problem.json"
#define SUMMARY_FILE "cache.json"
#define SEGMENT_DIR "trials"
#define SEGMENT_SUFFIX ".jsonl.zst"

enum folder_part { PART_FORMAT, PART_DEVICE, PART_TOOLCHAIN, PART_PROBLEM, PART_TAG, PART_COUNT };

/* One part of a path. */
struct name {
    char text[MAX_NAME_BYTES + 1];
};

struct name name_of_device(const json_t *device);
struct name name_of_toolchain(const json_t *toolchain);
struct name name_of_kernel(const char *kernel); /* with the dash that the hash follows */
struct name name_of_problem(const struct problem *problem);
struct name name_of_tag(const char *tag); /* NULL is "default" */
/* Whether `text` could have come from the functions above, and so is safe in a path and a URL. */
bool name_is_valid(const char *text);
bool name_is_segment(const char *text);
int name_format(const char *text); /* 2 for "v2"; 0 if it names no format */

char *folder_of(const struct problem *problem, const json_t *device, const json_t *toolchain,
                const char *tag);
struct name folder_part(const char *folder, enum folder_part part); /* empty if it is missing */
const char *problem_name_hash(const char *name);                    /* NULL if it ends in none */
bool folder_is_valid(const char *folder);

/* Which folders a walk wants. A NULL field takes any. */
struct folder_filter {
    const char *problem; /* a name_of_problem() */
    const char *kernel;  /* a name_of_kernel() */
    const char *tag;     /* a name_of_tag() */
};

/* Adds the folders under `root`, sorted. */
MUST_USE bool folders_list(const char *root, const struct folder_filter *filter,
                           struct strings *folders, struct error *err);
/* Adds the names of a folder's segments, sorted. */
MUST_USE bool folder_list_segments(const char *root, const char *folder, struct strings *names,
                                   struct error *err);
char *segment_path(const char *root, const char *folder, const char *name);

/* Fails, naming it, if `name` is the folder of a later format within `where`. */
MUST_USE bool format_check(const char *where, const char *name, struct error *err);
/* The same for all that lies in `root`. */
MUST_USE bool formats_check(const char *root, struct error *err);
