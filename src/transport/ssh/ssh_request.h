/* What a host's Ansible variables ask of SSH, as the command line that Ansible would give ssh. */
#pragma once

#include "inventory/host.h"
#include "transport/ssh/ssh_options.h"

struct ssh_request {
    char *label;   /* the host's name in the inventory */
    char *address; /* what ssh would be given as the destination, without a user */
    char *program; /* ansible_ssh_executable, or NULL */
    char *password, *dir;
    struct strings arguments;
};

MUST_USE bool ssh_request_init(struct ssh_request *request, const struct host *host,
                               struct error *err);
void ssh_request_release(struct ssh_request *request); /* also after a failure */

/* Sets the options of its arguments. Gives the file of -F, or NULL. */
const char *ssh_request_read_arguments(const struct ssh_request *request,
                                       struct ssh_options *options);
/* A path of its arguments, whatever the working folder is by now. The caller frees it. */
char *ssh_request_path(const struct ssh_request *request, const char *path);

/* A leading "~" as OpenSSH reads it: by the password file, not $HOME. The caller frees it. */
char *ssh_expand_home(const char *path);
char *ssh_local_user(void); /* NULL if the password file lacks this user; the caller frees it */
