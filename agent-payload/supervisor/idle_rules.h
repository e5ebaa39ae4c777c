/* Finds the rules of --verify that name no tensor of any kernel that a program has called. */
#pragma once

#include "tuning/tuning.h"

/* `tensors` has a list of names under each kernel's name. With `only`, the rules of other kernels
 * are left alone. Each idle rule is a warning of `program`. */
void idle_rules_report(struct tuning *program, const json_t *verify, const json_t *tensors,
                       const char *only);
