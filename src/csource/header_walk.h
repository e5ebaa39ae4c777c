/* Follows #include lines through headers that lie on the host, whatever #if they stand under. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "base/strings.h"

struct header_walk {
    struct strings dirs; /* searched in order */
    /* Headers that are passed over without being looked for; may be NULL. */
    bool (*skips)(const char *name, void *context);
    /* Called once for each file, with the name by which it was first included. */
    void (*visit)(const char *name, const struct buf *text, void *context);
    void *context;
    struct strings seen; /* the header_identity() of those files */
    struct map seen_set;
    double changed_s; /* when the last of them changed */
};

#define AUTO_WALK __attribute__((cleanup(header_walk_release)))

/* Equal for all paths to one file; NULL if there is none. The caller frees it. */
char *header_identity(const char *path);
void header_walk_from(struct header_walk *walk, const char *name);
void header_walk_release(struct header_walk *walk);

/* Adds the folders that -I and -isystem name among compiler options. */
void header_dirs_of_flags(const struct strings *flags, struct strings *dirs);
void header_dirs_of_environment(struct strings *dirs); /* those of CPATH and the like */
/* Adds the headers that options such as -include force on the source. */
void header_names_of_flags(const struct strings *flags, struct strings *names);
