#include "fleet/link/links.h"

#include "base/clock.h"

#include <string.h>

struct polled_link {
    struct link *link;
    void *owner;
    size_t first_fd, fd_count; /* its slots in the current poll */
};

struct links {
    struct polled_link *items;
    size_t count;
    size_t turn; /* whose news is taken next */
};

struct links *links_new(void) {
    return xcalloc(1, sizeof(struct links));
}

void links_free(struct links *links) {
    if (!links)
        return;
    for (size_t i = 0; i < links->count; i++)
        link_free(links->items[i].link);
    free(links->items);
    free(links);
}

struct link *links_add(struct links *links, const struct host *host,
                       const struct link_options *options, void *owner) {
    struct link *link = link_new(host, options);
    *APPEND(links->items, links->count) = (struct polled_link){.link = link, .owner = owner};
    return link;
}

void links_remove(struct links *links, struct link *link) {
    for (size_t i = 0; i < links->count; i++) {
        struct polled_link *polled = &links->items[i];
        if (polled->link != link)
            continue;
        memmove(polled, polled + 1, (--links->count - i) * sizeof *polled);
        link_free(link);
        return;
    }
}

static bool is_due(const struct polled_link *polled, const struct pollfd *fds, double now_ms) {
    for (size_t i = 0; i < polled->fd_count; i++)
        if (fds[polled->first_fd + i].revents)
            return true;
    return link_deadline_ms(polled->link) <= now_ms;
}

void links_poll(struct links *links, struct pollfd *extra, size_t extra_count, double deadline_ms) {
    AUTO_FREE struct pollfd *fds =
        xcalloc(extra_count + links->count * TRANSPORT_MAX_FDS + 1, sizeof *fds);
    size_t used = 0;
    for (; used < extra_count; used++)
        fds[used] = (struct pollfd){extra[used].fd, extra[used].events, 0};
    for (size_t i = 0; i < links->count; i++) {
        struct polled_link *polled = &links->items[i];
        polled->first_fd = used;
        polled->fd_count = link_watch(polled->link, fds + used);
        used += polled->fd_count;
        double due_ms = link_deadline_ms(polled->link);
        deadline_ms = MIN(deadline_ms, due_ms);
    }
    poll(fds, used, clock_timeout_until(deadline_ms));

    for (size_t i = 0; i < extra_count; i++)
        extra[i].revents = fds[i].revents;
    double now_ms = clock_ms();
    for (size_t i = 0; i < links->count; i++)
        if (is_due(&links->items[i], fds, now_ms))
            link_step(links->items[i].link);
}

json_t *links_take_news(struct links *links, void **owner) {
    for (size_t asked = 0; asked < links->count; asked++, links->turn++) {
        const struct polled_link *polled = &links->items[links->turn % links->count];
        json_t *news = link_take_news(polled->link);
        if (news) {
            *owner = polled->owner;
            return news;
        }
    }
    return NULL;
}
