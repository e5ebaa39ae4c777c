/* The part of a link that outlives its connections: the requests not yet answered, the journals
 * being followed, and the news not yet taken. It does no I/O, and lets through only what was asked
 * for, because hosts are not trusted. */
#pragma once

#include "base/json.h"
#include "fleet/link/link_uploads.h"

struct talk {
    struct uploads uploads;
    struct open_request *asks; /* in the order they were made */
    size_t ask_count;
    int64_t last_tag;
    json_t *news;  /* to be taken */
    json_t *held;  /* answers that came before the facts */
    json_t *facts; /* NULL until they come */
    int notes;     /* from the host, on this connection */
    bool toolkit_offered, logout_told;
    bool advanced; /* something new came or went; for the caller to clear */
};

void talk_init(struct talk *talk);
void talk_release(struct talk *talk);

void talk_ask(struct talk *talk, json_t *request); /* takes the reference */
bool talk_is_waiting(const struct talk *talk);     /* for an answer */

/* Appends the frames that can go now. */
void talk_send(struct talk *talk, struct buf *outgoing);
/* Fails if the host had no reason to say that. */
MUST_USE bool talk_hear(struct talk *talk, json_t *message, struct error *err);
void talk_restart(struct talk *talk); /* the connection is lost: all is to be asked again */

void talk_note(struct talk *talk, const char *level, const char *format, ...) PRINTF_LIKE(3);
void talk_fail(struct talk *talk, const struct error *err); /* drops the requests */
json_t *talk_take_news(struct talk *talk);
