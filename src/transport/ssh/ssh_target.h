/* A request with its options checked and expanded: where to connect, as whom, and what to trust.
 * It never changes, so a thread may share it. */
#pragma once

#include "transport/ssh/ssh_request.h"

#include <stdatomic.h>

enum key_policy { KEYS_STRICT, KEYS_ACCEPT_NEW, KEYS_UNCHECKED };
enum algorithm_kind { ALGORITHMS_KEX, ALGORITHMS_HOST_KEY, ALGORITHMS_CIPHER, ALGORITHMS_MAC };

struct ssh_target {
    atomic_int owners;
    char *label, *hostname, *user;
    int port, family;
    double timeout_s; /* for the TCP connection, and again for the handshake */

    char *key_host; /* with `key_port`, its name in known_hosts */
    int key_port;
    enum key_policy key_policy;
    bool hash_names;
    struct strings known_hosts; /* the user's files first */
    size_t user_known_hosts;

    struct strings identities;
    bool identities_only, batch_mode;
    char *agent, *password;               /* may be NULL */
    char *algorithms[ALGORITHMS_MAC + 1]; /* as the options give them; may be NULL */
};

/* May find a reason why `options` need OpenSSH. */
MUST_USE bool ssh_target_new(const struct ssh_request *request, struct ssh_options *options,
                             struct ssh_target **out, struct error *err);
struct ssh_target *ssh_target_share(struct ssh_target *target);
void ssh_target_free(struct ssh_target *target); /* once for each owner; NULL is fine */
DEFINE_SCOPED(ssh_target);

bool ssh_target_allows(const struct ssh_target *target, enum algorithm_kind kind, const char *name);
