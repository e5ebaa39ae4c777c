/* Files that lie on a host and that builds read, as an object of {absolute path: digest}. Records
 * and stored builds keep one as `read`, and count only while the host's files are still those. */
#pragma once

#include "base/json.h"

enum { MAX_HOST_FILES = 2000 }; /* in one object, so that a record stays within its limit */

/* Notes what the file holds on this machine today. One that cannot be read has the digest "". */
void host_files_add(json_t *files, const char *path);
/* When it, or the link to it, last changed in any way. */
double host_file_changed_s(const char *path);
/* host_files_add() for each path of `named`, which may be NULL. */
void host_files_add_all(json_t *files, const json_t *named);
/* Adds the files of `more`, which may be NULL, and makes `*files` if it is NULL. */
void host_files_merge(json_t **files, const json_t *more);
/* Whether no path has one digest in `a` and another in `b`. NULL agrees with all. */
bool host_files_agree(const json_t *a, const json_t *b);
