/* What --param and --shape change in the merged specs of a file. */
#pragma once

#include "spec/origins.h"
#include "spec/spec.h"

MUST_USE bool request_apply(const struct spec_request *request, json_t *documents,
                            struct origins *origins, struct error *err);

/* Adds the trimmed parts of `text` between the commas that no bracket or quote encloses. */
void list_split(struct strings *parts, const char *text);
