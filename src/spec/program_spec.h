/* A Python program as a spec: the file, the modules beside it that it imports, and --include. */
#pragma once

#include "spec/spec.h"

MUST_USE bool program_load(const struct spec_request *request, struct spec_list *into,
                           struct error *err);
