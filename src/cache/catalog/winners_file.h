/* Winners kept outside the cache, as `export --format json` writes them. */
#pragma once

#include "base/json.h"

#define WINNERS_FORMAT "tunectl-winners"
enum { WINNERS_VERSION = 1 };

/* Appends each winner's kernel, device, sm_count, shape, config, times and `answer` to the array
 * `into`. It also reads the `best` events that --json prints. Errors are ERROR_USAGE. */
MUST_USE bool winners_file_read(const char *path, json_t *into, struct error *err);
