/* A kernel's sources and every local header that they reach, found by reading their text. */
#pragma once

#include "base/map.h"
#include "model/problem/problem.h"
#include "spec/bundle/file_tree.h"

enum { MAX_SOURCE_FILES = 20000 };

struct source_link {
    int line;
    size_t source;
};

struct source_file {
    char *path;       /* as tree_place() takes it */
    char *local_path; /* which differs where ".." follows a symlink */
    char *text;
    struct source_link *includes;
    size_t include_count;
    bool has_rival; /* another variant's folder holds a header of the same name */
};

/* Set `tree` and the folders, then add the sources. */
struct sources {
    struct tree *tree;
    struct strings folders;         /* the include path */
    struct strings variant_folders; /* each goes on that path in some variants only */
    struct strings external;        /* the names that no local file answers */
    struct strings macro_external;  /* likewise, where only a macro leads to them */
    struct source_file *items;
    size_t count, links_found;
    json_t *macros; /* while those that a macro names are followed */
    struct map by_path, is_external;
};

void sources_release(struct sources *sources);
/* Adds a file, if it is new, without looking into it. */
MUST_USE bool sources_add(struct sources *sources, const char *path, const char *local_path,
                          const char *what, size_t *index, struct error *err);
/* Adds the local headers that `text` names, as if it stood at the top of the source `index`. */
MUST_USE bool sources_add_prelude(struct sources *sources, size_t index, const char *text,
                                  struct error *err);
/* Adds the headers of all that was added. Errors start with the #include's "FILE:LINE: ". */
MUST_USE bool sources_follow_includes(struct sources *sources, struct error *err);
bool sources_have_macro_includes(const struct sources *sources);
/* Adds the headers that `#include MACRO` may name under any of the problem's configs. */
MUST_USE bool sources_follow_macro_includes(struct sources *sources, const struct problem *problem,
                                            struct error *err);

bool files_are_same(const char *a, const char *b);
bool sources_mention(const struct sources *sources, const char *name);    /* as a word of code */
bool sources_test_macro(const struct sources *sources, const char *name); /* in an #if */
/* Short, where it is under the working folder. */
char *source_shown_path(const struct source_file *source);
