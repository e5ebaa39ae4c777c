#include "transport/ssh/ssh_failure.h"

/* Transient, because a laptop that has just woken knows no names yet. */
bool ssh_fail_to_resolve(const struct ssh_target *target, const char *cause, struct error *err) {
    error_set(err, ERROR_TRANSIENT, "cannot connect to '%s': %s", target->label, cause);
    return error_hint(err, "check the spelling; if it is a host or a group of an inventory, name "
                           "that with -i or TUNECTL_INVENTORY, and set ansible_host there");
}

bool ssh_fail_to_connect(const struct ssh_target *target, const char *cause, struct error *err) {
    error_set(err, ERROR_TRANSIENT, "cannot connect to '%s' (%s port %d): %s", target->label,
              target->hostname, target->port, cause);
    return error_hint(err, "check that the host is up, and that sshd listens on that port");
}

bool ssh_fail_unknown_key(const struct ssh_target *target, const char *key, struct error *err) {
    error_set(err, ERROR_HOST, "unknown host key for '%s': %s", target->label, key);
    return error_hint(err,
                      "if that fingerprint is right, record the key in %s by logging in once with "
                      "ssh, or set -o StrictHostKeyChecking=accept-new in ansible_ssh_common_args",
                      target->user_known_hosts ? target->known_hosts.items[0] : "known_hosts");
}

bool ssh_fail_changed_key(const struct ssh_target *target, const char *key, const char *record,
                          struct error *err) {
    error_set(err, ERROR_HOST, "the host key of '%s' has changed: it shows %s, not the key in %s",
              target->label, key, record);
    return error_hint(err, "someone may be intercepting the connection; if the host was "
                           "reinstalled, remove that line (ssh-keygen -R) and record the new key");
}

bool ssh_fail_revoked_key(const struct ssh_target *target, const char *key, struct error *err) {
    error_set(err, ERROR_HOST, "the host key of '%s' is revoked: %s", target->label, key);
    return error_hint(err, "someone may be using a stolen key; tell the host's administrator");
}

bool ssh_fail_login(const struct ssh_target *target, const char *cause, struct error *err) {
    error_set(err, ERROR_HOST, "authentication failed for '%s' on '%s': %s", target->user,
              target->label, cause);
    if (target->password)
        return error_hint(err, "check ansible_user and ansible_password; the system's ssh can use "
                               "a password only if sshpass is installed");
    return error_hint(err, "check ansible_user and ansible_ssh_private_key_file; a key with a "
                           "passphrase needs an agent (ssh-add) or a terminal");
}
