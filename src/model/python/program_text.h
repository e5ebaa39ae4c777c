/* What a program's text tells of its kernels, without running it. */
#pragma once

#include "model/problem/problem.h"

bool program_text_may_tune(const char *source); /* it has the words of a framework's autotuner */
/* Whether the program's files hold the source of the kernel with this cached identity. */
bool program_text_defines(const struct problem *program, const json_t *identity);
