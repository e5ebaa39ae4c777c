/* A `baseline` event in words. */
#pragma once

#include "base/json.h"

/* `subject` names its kernel, shape and device. One that fails the gate is shown even with -q. */
void baseline_report_print(const json_t *event, const char *subject);
