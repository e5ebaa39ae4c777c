/* SHA-256 (FIPS 180-4). The payload links no crypto library, so it lives here. */
#pragma once

#include "base/base.h"

struct digest {
    char hex[65];
};

struct sha256 {
    uint32_t state[8];
    uint64_t length;
    unsigned char block[64];
};

void sha256_init(struct sha256 *hash);
void sha256_add(struct sha256 *hash, const void *bytes, size_t length);
void sha256_add_text(struct sha256 *hash, const char *text); /* with its NUL, as a separator */
struct digest sha256_finish(struct sha256 *hash);

struct digest sha256_of(const void *bytes, size_t length);
bool digest_is_valid(const char *text); /* 64 lower-case hex digits, so safe as a file name */
