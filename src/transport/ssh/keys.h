/* SSH keys as files hold them. A public key is its "blob": the bytes that the protocol sends. */
#pragma once

#include "base/buf.h"

struct key_text {
    char text[64];
};

MUST_USE bool base64_decode(const char *text, size_t length, struct buf *into);
void base64_encode(const void *bytes, size_t length, struct buf *into);

struct key_text key_type(const void *blob, size_t length); /* "ssh-ed25519"; "" if malformed */
struct key_text key_fingerprint(const void *blob, size_t length); /* "SHA256:..." */
bool key_equals(const struct buf *key, const void *blob, size_t length);
/* Reads "TYPE BASE64 [COMMENT]". Fails unless that is a whole key of that type. */
MUST_USE bool key_parse(const char *line, struct buf *blob);
bool key_type_suits_libssh2(const char *type);

/* What can be told about an IdentityFile without its passphrase. */
struct key_file {
    char *path;
    struct buf secret;    /* the private file; empty if only an agent has the key */
    struct buf blob;      /* empty for a PEM file without its .pub */
    struct key_text type; /* may be "" then */
    bool encrypted, has_certificate;
};

/* False if there is no such key. Release `out` either way. */
bool key_file_read(const char *path, struct key_file *out);
void key_file_release(struct key_file *file);
