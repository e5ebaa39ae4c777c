/* The copy of the controller's NVRTC on a host that has only the driver. A `toolkit` is
 * {version, bytes, files: {path: {sha256}}}. */
#pragma once

#include "base/json.h"

/* On the controller: {toolkit, sources}, where `sources` has the local paths by SHA-256. */
MUST_USE bool shipped_list(json_t **out, struct error *err);

/* Fails if a driver of that series (580; 0 is unknown) could not load what `toolkit` builds. */
MUST_USE bool shipped_check_driver(const json_t *toolkit, int driver, struct error *err);
/* Lays `toolkit` out from the blobs in `workdir`, unless it is there already. */
MUST_USE bool shipped_install(const char *workdir, const json_t *toolkit, struct error *err);
/* If `workdir` has a copy, lets this process and its children find it. */
void shipped_use(const char *workdir);
