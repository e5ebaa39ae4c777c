/* What can be told of a file without loading it. */
#pragma once

#include "model/problem/kind.h"

const struct kind *kind_of_file(const char *path); /* of the problems that spec_load() would give */
bool file_is_source(const char *path);          /* by its name: a kernel's source, or a program */
bool file_may_define_kernels(const char *path); /* false where spec_load() need not be tried */
