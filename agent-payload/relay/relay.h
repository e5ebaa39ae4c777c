/* The host's end of a link. It holds no state of its own: everything is in the job folders, so it
 * may be killed at any time. relay.c runs the loop; relay_facts.c and relay_requests.c speak. */
#pragma once

#include "jobdir/blobs.h"
#include "relay/follower.h"
#include "relay/probes.h"

struct following {
    struct follower *follower;
    json_t *request;
};

struct relay {
    /* Given by the caller. */
    const char *payload;       /* this program's path */
    struct strings candidates; /* for the workdir, the best first */
    struct strings workdirs;   /* all that may hold jobs */
    const json_t *greeting;    /* see docs/protocol.md */

    const char *workdir; /* NULL if none is usable, for the reason in `no_workdir` */
    struct error no_workdir;
    json_t *facts; /* until they are sent */
    int facts_awaited;
    struct blob_intake intake;
    struct probes probes;
    struct following *followings;
    size_t following_count;
    int inotify_fd;
    int tie[2]; /* a pipe whose end tells tied jobs that this process is gone, however it went */
    struct buf outgoing;
};

/* Serves until the controller hangs up or falls silent. `outgoing` may hold what goes first. */
MUST_USE bool relay_serve(struct relay *relay, int input_fd, int output_fd, struct error *err);

/* Between those files. */
const json_t *relay_limits(const struct relay *relay);
void relay_gather_facts(struct relay *relay);
void relay_answer(struct relay *relay, json_t *request);
/* Takes the reference to `news`. `request` is NULL for news that answers none. */
void relay_tell(struct relay *relay, const json_t *request, json_t *news);
void relay_unfollow(struct relay *relay, const char *stream);
