#include "fleet/link/fleet.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "fleet/link/links.h"

struct fleet {
    struct link_options options;
    struct links *links;
    struct connection **remotes;
    size_t count;
    struct map by_identity;
    int64_t next_id;
};

struct fleet *fleet_new(const struct link_options *options) {
    struct fleet *fleet = xcalloc(1, sizeof *fleet);
    fleet->options = *options;
    fleet->links = links_new();
    return fleet;
}

void fleet_free(struct fleet *fleet) {
    if (!fleet)
        return;
    links_free(fleet->links);
    for (size_t i = 0; i < fleet->count; i++) {
        host_release(&fleet->remotes[i]->host);
        json_decref(fleet->remotes[i]->facts);
        free(fleet->remotes[i]);
    }
    free(fleet->remotes);
    map_release(&fleet->by_identity);
    free(fleet);
}

struct digest fleet_identify(const struct host *host) {
    AUTO_JSON json_t *recorded = host_to_json(host);
    AUTO_JSON json_t *json =
        json_pack("[OO]", json_object_get(recorded, "name"), json_object_get(recorded, "vars"));
    return json_digest(json);
}

struct connection *fleet_find(const struct fleet *fleet, const struct host *host) {
    size_t index = 0;
    bool found = map_get_text(&fleet->by_identity, fleet_identify(host).hex, &index);
    return found ? fleet->remotes[index] : NULL;
}

struct connection *fleet_reach(struct fleet *fleet, const struct host *host) {
    struct connection *remote = fleet_find(fleet, host);
    if (remote)
        return remote;
    remote = xcalloc(1, sizeof *remote);
    remote->host = host_copy(host);
    remote->added_at_ms = clock_ms();
    remote->link = links_add(fleet->links, &remote->host, &fleet->options, remote);
    map_put_text(&fleet->by_identity, fleet_identify(host).hex, fleet->count);
    *APPEND(fleet->remotes, fleet->count) = remote;
    return remote;
}

void fleet_hang_up(struct fleet *fleet, struct connection *remote, const struct error *cause) {
    if (!remote->link)
        return;
    remote->failure = *cause;
    links_remove(fleet->links, TAKE(remote->link));
}

int64_t fleet_claim_ids(struct fleet *fleet, size_t count) {
    int64_t first = fleet->next_id;
    fleet->next_id += (int64_t)count;
    return first;
}

void fleet_poll(struct fleet *fleet, int wake_fd, double deadline_ms) {
    struct pollfd wake = {.fd = wake_fd, .events = POLLIN};
    links_poll(fleet->links, &wake, 1, deadline_ms);
}

json_t *fleet_take_news(struct fleet *fleet, struct connection **from) {
    void *owner = NULL;
    json_t *news = links_take_news(fleet->links, &owner);
    if (!news)
        return NULL;
    struct connection *remote = owner;
    const char *kind = json_get_text(news, "news", "");
    if (text_equal(kind, "facts") && !remote->facts) {
        remote->facts = json_share(json_object_get(news, "facts"));
        remote->connect_ms = clock_ms() - remote->added_at_ms;
    } else if (text_equal(kind, "failed")) {
        struct error cause;
        json_get_error(news, &cause);
        fleet_hang_up(fleet, remote, &cause);
    }
    *from = remote;
    return news;
}
