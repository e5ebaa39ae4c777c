/* What `best`, `export` and `report` share: where their text goes. */
#pragma once

#include "cli/command.h"
#include "export/export.h"

/* Saves to `path`, or without one prints, and emits the `export` event. */
enum exit_status export_deliver(const struct export *export, const char *format, const char *path);
/* Prints the cache's warnings, the error unless it is NULL, and the notices. */
enum exit_status export_explain(struct cache *cache, const struct strings *notices,
                                const char *file, const struct error *err);
/* export_make(), then both of those. */
enum exit_status export_and_deliver(struct cache *cache, const struct export_request *request);
