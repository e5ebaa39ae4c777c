#include "fleet/link/link_uploads.h"

#include "protocol/wire.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Content that compresses well must not keep the other links waiting either. */
enum { ENOUGH_BYTES = 128 << 10, MAX_CHUNKS_AT_ONCE = 32 };

struct upload_offer {
    struct digest digest;
    char *path;
    bool queued;
};

void uploads_release(struct uploads *uploads) {
    for (size_t i = 0; i < uploads->offer_count; i++)
        free(uploads->offers[i].path);
    free(uploads->offers);
    free(uploads->queue);
    map_release(&uploads->by_digest);
    *uploads = (struct uploads){0};
}

void uploads_offer_file(struct uploads *uploads, const char *sha256, const char *path) {
    size_t index = uploads->offer_count;
    if (!digest_is_valid(sha256))
        return;
    if (!map_get_text(&uploads->by_digest, sha256, &index)) {
        map_put_text(&uploads->by_digest, sha256, index);
        struct upload_offer *added = APPEND(uploads->offers, uploads->offer_count);
        memcpy(added->digest.hex, sha256, sizeof added->digest.hex);
    }
    free(uploads->offers[index].path);
    uploads->offers[index].path = xstrdup(path);
}

bool uploads_queue(struct uploads *uploads, const char *sha256, struct error *err) {
    size_t index = 0;
    if (!map_get_text(&uploads->by_digest, sha256, &index))
        return error_set(err, ERROR_HOST, "the host lacks '%.64s', which is not on offer", sha256);
    struct upload_offer *offer = &uploads->offers[index];
    if (access(offer->path, R_OK) < 0)
        return error_errno(err, "cannot read '%s'", offer->path);
    if (!offer->queued)
        *APPEND(uploads->queue, uploads->queued) = index;
    offer->queued = true;
    return true;
}

bool uploads_are_pending(const struct uploads *uploads) {
    return uploads->next < uploads->queued;
}

/* Gives false once the file has no more. */
static bool send_from_file(struct uploads *uploads, const struct upload_offer *offer,
                           struct buf *outgoing) {
    AUTO_CLOSE int fd = open(offer->path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *chunk = xmalloc(WIRE_CHUNK_BYTES);
    ssize_t count = fd < 0 ? -1 : pread(fd, chunk, WIRE_CHUNK_BYTES, (off_t)uploads->sent_bytes);
    if (count <= 0)
        return false;
    wire_put_chunk(outgoing, offer->digest.hex, chunk, count);
    uploads->sent_bytes += count;
    return true;
}

void uploads_send(struct uploads *uploads, struct buf *outgoing) {
    for (int chunks = 0; chunks < MAX_CHUNKS_AT_ONCE; chunks++) {
        if (!uploads_are_pending(uploads) || outgoing->length >= ENOUGH_BYTES)
            return;
        struct upload_offer *offer = &uploads->offers[uploads->queue[uploads->next]];
        if (send_from_file(uploads, offer, outgoing))
            continue;
        wire_put_chunk(outgoing, offer->digest.hex, NULL, 0);
        offer->queued = false;
        uploads->next++;
        uploads->sent_bytes = 0;
    }
}

void uploads_forget_queue(struct uploads *uploads) {
    for (size_t i = uploads->next; i < uploads->queued; i++)
        uploads->offers[uploads->queue[i]].queued = false;
    uploads->queued = uploads->next = uploads->sent_bytes = 0;
}
