/* The payloads built into this program. */
#pragma once

#include "base/error.h"

struct payload {
    const char *machine; /* as uname -m prints it */
    const char *bytes;
    size_t size_bytes;
    const char *sha256;
};

/* Fails, with the remedy, if this build has none for `machine`. NULL is this machine. */
MUST_USE bool payload_find(const char *machine, struct payload *out, struct error *err);
