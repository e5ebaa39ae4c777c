#include "fleet/link_uploads.h"

#include "common/wire.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Content that compresses well must not keep the other links waiting either. */
enum { ENOUGH_BYTES = 128 << 10, MAX_CHUNKS_AT_ONCE = 32 };

struct offer {
    struct digest digest;
    char *path;        /* NULL for bytes */
    struct buf frames; /* of bytes: ready to send, and so compressed while they wait */
    bool queued;
};

void uploads_release(struct uploads *uploads) {
    for (size_t i = 0; i < uploads->offer_count; i++) {
        free(uploads->offers[i].path);
        buf_release(&uploads->offers[i].frames);
    }
    free(uploads->offers);
    free(uploads->queue);
    map_release(&uploads->by_digest);
    *uploads = (struct uploads){0};
}

/* NULL if that content is on offer already. */
static struct offer *add_offer(struct uploads *uploads, const char *sha256) {
    if (!digest_is_valid(sha256) || map_get_text(&uploads->by_digest, sha256, NULL))
        return NULL;
    map_put_text(&uploads->by_digest, sha256, uploads->offer_count);
    struct offer *offer = APPEND(uploads->offers, uploads->offer_count);
    memcpy(offer->digest.hex, sha256, sizeof offer->digest.hex);
    return offer;
}

void uploads_offer_file(struct uploads *uploads, const char *sha256, const char *path) {
    struct offer *offer = add_offer(uploads, sha256);
    if (offer)
        offer->path = xstrdup(path);
}

struct digest uploads_offer_bytes(struct uploads *uploads, const void *bytes, size_t length) {
    struct digest digest = sha256_of(bytes, length);
    struct offer *offer = add_offer(uploads, digest.hex);
    if (!offer)
        return digest;
    AUTO_BUF struct buf frames = {0};
    for (size_t at = 0; at < length; at += WIRE_CHUNK_BYTES)
        wire_put_chunk(&frames, digest.hex, (const char *)bytes + at,
                       MIN(length - at, WIRE_CHUNK_BYTES));
    buf_append(&offer->frames, frames.data,
               frames.length); /* without the compressor's spare room */
    return digest;
}

bool uploads_queue(struct uploads *uploads, const char *sha256, struct error *err) {
    size_t index = 0;
    if (!map_get_text(&uploads->by_digest, sha256, &index))
        return error_set(err, ERROR_HOST, "the host lacks '%.64s', which is not on offer", sha256);
    struct offer *offer = &uploads->offers[index];
    if (offer->path && access(offer->path, R_OK) < 0)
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
static bool send_from_file(struct uploads *uploads, const struct offer *offer,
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
        struct offer *offer = &uploads->offers[uploads->queue[uploads->next]];
        if (offer->path && send_from_file(uploads, offer, outgoing))
            continue;
        buf_append(outgoing, offer->frames.data, offer->frames.length);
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
