/* What the relay's files share. */
#pragma once

#include "jobdir/blobs.h"
#include "protocol/order.h"
#include "relay/follower.h"
#include "relay/probes.h"
#include "relay/relay.h"

struct following {
    struct follower *follower;
    json_t *request;
};

struct relay {
    const struct relay_setup *setup;
    struct limits limits;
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

/* Takes the reference to `news`. `request` is NULL for news that answers none. */
void relay_tell(struct relay *relay, const json_t *request, json_t *news);
void relay_drop_following(struct relay *relay, size_t index);

void relay_gather_facts(struct relay *relay);            /* in relay_facts.c */
void relay_answer(struct relay *relay, json_t *request); /* in relay_requests.c */
