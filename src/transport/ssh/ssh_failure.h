/* The failures that both SSH transports report in the same words. Each gives false. */
#pragma once

#include "transport/ssh/ssh_target.h"

bool ssh_fail_to_resolve(const struct ssh_target *target, const char *cause, struct error *err);
bool ssh_fail_to_connect(const struct ssh_target *target, const char *cause, struct error *err);
/* `key` is its type and fingerprint, and `record` is "FILE:LINE". */
bool ssh_fail_unknown_key(const struct ssh_target *target, const char *key, struct error *err);
bool ssh_fail_changed_key(const struct ssh_target *target, const char *key, const char *record,
                          struct error *err);
bool ssh_fail_revoked_key(const struct ssh_target *target, const char *key, struct error *err);
bool ssh_fail_login(const struct ssh_target *target, const char *cause, struct error *err);
