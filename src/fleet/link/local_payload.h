/* Runs this build's payload on this machine, from memory, for commands that need no host. */
#pragma once

#include "base/json.h"

/* Starts the payload in `role` with `request` as a JSON line on its stdin, and calls `heard` with
 * each JSON line of its stdout as it comes. Fails unless the payload exits with status 0, or if it
 * prints {"event": "error"}, whose other fields are those of json_set_error(). The payload shares
 * our stderr and our Ctrl-C, and dies with us. */
MUST_USE bool local_payload_run(const char *role, const json_t *request,
                                void (*heard)(const json_t *line, void *context), void *context,
                                struct error *err);
