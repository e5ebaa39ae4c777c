/* This machine's NVRTC and CUDA headers, for hosts that have only the driver. */
#pragma once

#include "base/json.h"
#include "fleet/link/link_uploads.h"

/* Offers its files, and gives the `toolkit` of a `describe` request, which is borrowed. Fails if
 * there is none here, or none that a host of that `machine` could load. The first call reads all
 * of the toolkit. */
MUST_USE bool toolkit_offer(const char *machine, struct uploads *uploads, const json_t **out,
                            struct error *err);
