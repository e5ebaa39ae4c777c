/* Which files may travel to a host, and where each lies in the tree that the host gets.
 *
 * The tree copies the files' layout, so that their #includes resolve as they do here, but starts at
 * the deepest folder that holds them all. So no path in it tells where the project is, or whether
 * it has a repository. Call tree_cover() for everything before the first tree_place(). */
#pragma once

#include "base/json.h"

struct tree {
    char *root;             /* symlinks resolved, as in `allowed` */
    struct strings allowed; /* --allow-path */
    struct strings tops;    /* folders that are copied apart; the first holds the kernel */
};

/* `folder` is the kernel's, with symlinks resolved. */
MUST_USE bool tree_init(struct tree *tree, const char *folder, const struct strings *allow_paths,
                        struct error *err);
void tree_release(struct tree *tree);

bool tree_root_holds(const struct tree *tree, const char *real_path);
/* Whether the file or folder exists and, symlinks resolved, may travel. */
bool tree_permits(const struct tree *tree, const char *local_path);
/* The same with an error, in which the file is called `what` ("the header 'a.h'"). */
MUST_USE bool tree_check(const struct tree *tree, const char *local_path, const char *what,
                         struct error *err);

/* Paths from here on are absolute and without "." or "..", as path_normalise() gives them. */
char *path_normalise(const char *folder, const char *name);

/* Makes room for `folder`. It is reached by a relative path from the covered folder `from`, or, if
 * that is NULL, by an absolute one. */
void tree_cover(struct tree *tree, const char *folder, const char *from);

char *tree_place(const struct tree *tree, const char *path); /* relative; "." for the top */
/* Adds the file to a document's "files" (problem.h), and to a spec's `local_paths`. */
MUST_USE bool tree_list_file(const char *path, const char *placed, json_t *files,
                             json_t *local_paths, struct error *err);
