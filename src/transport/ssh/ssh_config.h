/* ssh_config files. `Host` blocks and `Include` are read here, which saves a process for each host
 * and works without ssh. Anything else marks the options incomplete, and `ssh -G` then decides. */
#pragma once

#include "transport/ssh/ssh_options.h"

/* `file` is -F, or NULL for the user's and the system's. */
void ssh_config_read(const char *file, const char *host, struct ssh_options *options);
void ssh_config_read_resolved(const char *ssh_g_output, struct ssh_options *options);

/* A leading "~" as OpenSSH reads it: by the password file, not $HOME. The caller frees it. */
char *ssh_expand_home(const char *path);
char *ssh_local_user(void); /* NULL if the password file lacks this user; the caller frees it */
