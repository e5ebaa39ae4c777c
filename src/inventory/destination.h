/* Hosts that need no inventory: `localhost`, `me@gpubox`, `ssh://gpubox:2222` and SSH aliases. */
#pragma once

#include "inventory/host.h"

/* Whether `term` can only be meant as an SSH destination. */
bool destination_is_explicit(const char *term);
/* Sets the connection variables that `term` spells out. */
MUST_USE bool destination_parse(const char *term, json_t *vars, struct error *err);

/* Splits "NAME:PORT" and "[ADDRESS]:PORT". Colons within a range or a bare IPv6 address stay.
 * Gives the name, which the caller frees; `*port` points into `text`, or is NULL. */
char *destination_split_port(const char *text, const char **port);
bool destination_is_ipv6(const char *text);
bool destination_is_loopback(const char *name);
