/* One poll loop over many links:
 *
 *     while (work is left) {
 *         links_poll(links, NULL, 0, INFINITY);
 *         for (json_t *news; (news = links_take_news(links, &owner)); json_decref(news))
 *             ...
 *     }
 */
#pragma once

#include "fleet/link/link.h"

struct links;

struct links *links_new(void);
void links_free(struct links *links); /* with the links in it; NULL is fine */
DEFINE_SCOPED(links);

/* A new link, as from link_new(), that `links` owns. `owner` comes back with its news. */
struct link *links_add(struct links *links, const struct host *host,
                       const struct link_options *options, void *owner);
void links_remove(struct links *links, struct link *link); /* frees it, with any news not taken */

/* Waits for a link, one of the caller's `extra` descriptors, a signal or the deadline, whichever
 * comes first. Then steps the links that are due, and sets the `revents` of `extra`. */
void links_poll(struct links *links, struct pollfd *extra, size_t extra_count, double deadline_ms);
/* The next news of any link, which is the caller's, or NULL. Take it all before the next poll. */
json_t *links_take_news(struct links *links, void **owner);
