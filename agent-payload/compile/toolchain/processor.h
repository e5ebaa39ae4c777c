/* What a C kernel's build owes to this machine's processor, so that an export can build the same
 * code on another. */
#pragma once

#include "compile/toolchain/compilation.h"

#ifdef __x86_64__
#define THIS_PROCESSOR "-march=native"
#else
#define THIS_PROCESSOR "-mcpu=native"
#endif

/* Sets the result's `native_flags` to what THIS_PROCESSOR stands for here, and its `needs` to the
 * macros of the instruction sets without which the kernel's code would differ. `sources` is the
 * text of all the problem's code. */
enum trial_status processor_survey(struct compilation *compilation, const char *sources,
                                   struct unit_result *result);
