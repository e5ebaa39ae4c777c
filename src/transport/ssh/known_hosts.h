/* Host keys, judged as OpenSSH judges them. libssh2's own matcher accepts revoked keys and negated
 * hosts, and stops at the first line that it does not understand. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

enum key_verdict { KEY_KNOWN, KEY_UNKNOWN, KEY_CHANGED, KEY_REVOKED };

struct key_judgement {
    enum key_verdict verdict;
    const char *file; /* with `line`, the record behind any verdict but KEY_UNKNOWN */
    size_t line;
};

/* What some files record about one host. */
struct known_hosts;

/* Borrows `files`; a missing one records nothing. `host` is in lower case. */
MUST_USE bool known_hosts_load(const struct strings *files, const char *host, int port,
                               struct known_hosts **out, struct error *err);
void known_hosts_free(struct known_hosts *known);
DEFINE_SCOPED(known_hosts);

const char *known_hosts_name(const struct known_hosts *known); /* "host" or "[host]:port" */
void known_hosts_types(const struct known_hosts *known, struct strings *types);
bool known_hosts_has_authority(const struct known_hosts *known);
struct key_judgement known_hosts_judge(const struct known_hosts *known, const void *blob,
                                       size_t length);

MUST_USE bool known_hosts_append(const char *file, const char *name, bool hashed, const void *blob,
                                 size_t length, struct error *err);
