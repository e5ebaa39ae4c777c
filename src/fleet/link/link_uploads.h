/* The content that a link may send, and the queue of what its host has asked for. Files are read a
 * chunk at a time. {0} is an empty one. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/map.h"
#include "base/sha256.h"

struct uploads {
    struct upload_offer *offers;
    size_t offer_count;
    struct map by_digest;
    size_t *queue; /* indexes of offers; those from `next` on are not sent yet */
    size_t queued, next;
    size_t sent_bytes; /* of queue[next] */
};

void uploads_release(struct uploads *uploads);

/* Replaces an earlier offer of that content, whose file may have been edited or removed since. */
void uploads_offer_file(struct uploads *uploads, const char *sha256, const char *path);

/* Queues a blob unless it is queued. Fails if it was never offered, or cannot be read. */
MUST_USE bool uploads_queue(struct uploads *uploads, const char *sha256, struct error *err);
bool uploads_are_pending(const struct uploads *uploads);
/* Appends frames until `outgoing` holds enough for now. A file that can no longer be read is ended
 * early, which the host notices by its hash. */
void uploads_send(struct uploads *uploads, struct buf *outgoing);
void uploads_forget_queue(struct uploads *uploads); /* when the connection is lost */
