/* A conversation with the relay on one host. A link connects, pushes the payload if the host lacks
 * it, keeps the line alive, and reconnects by itself; requests made meanwhile wait, and following
 * resumes where it stopped. Nothing blocks: poll what link_watch() gives, until link_deadline_ms()
 * at the latest, call link_step(), then take its news. Requests and news: docs/protocol.md. */
#pragma once

#include "transport/transport.h"

/* For a host whose facts have `logout_kills`. The link gives it with a job that is not tied. */
#define LINK_LOGOUT_WARNING                                                                        \
    "systemd kills detached processes here at logout, so a job will not outlive its connection; "  \
    "add the user to KillExcludeUsers in /etc/systemd/logind.conf"

struct link;

struct link_options {
    bool interactive;
    double reconnect_s; /* how long to keep trying once a working connection is lost */
    /* Facts that take time to learn. Leaving one out makes its list in `facts` empty. */
    bool skip_gpus, skip_toolchains;
    bool skip_survey; /* do not queue under a scheduler to learn what its nodes have */
};

/* Borrows `host`. Its first news, `note`s aside, is `facts` or `failed`. Requests made before then
 * are served while the host is still probed. Handshakes to one endpoint take turns. */
struct link *link_new(const struct host *host, const struct link_options *options);
void link_free(struct link *link);
DEFINE_SCOPED(link);

size_t link_watch(const struct link *link, struct pollfd fds[TRANSPORT_MAX_FDS]);
double link_deadline_ms(const struct link *link);
void link_step(struct link *link);
json_t *link_take_news(struct link *link); /* the caller's; NULL when there is none */

/* Makes content available to the orders that name it; it travels only if the host lacks it. */
void link_offer_file(struct link *link, const char *sha256, const char *local_path);

/* Sends a request, and takes the reference. Each is safe to repeat, and is after a reconnection. */
void link_request(struct link *link, json_t *request);
bool link_is_idle(const struct link *link); /* every request was answered, or the link failed */
bool link_is_up(const struct link *link);   /* false while it connects or reconnects */
