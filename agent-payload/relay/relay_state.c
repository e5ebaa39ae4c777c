#include "relay/relay_state.h"

#include "protocol/wire.h"

void relay_tell(struct relay *relay, const json_t *request, json_t *news) {
    json_set_shared(news, "tag", json_object_get(request, "tag"));
    if (!wire_put_message(&relay->outgoing, news, WIRE_MAX_NEWS_BYTES))
        relay_tell(relay, request,
                   json_pack("{ss ss}", "news", "refused", "message", "the answer is too large"));
    json_decref(news);
}

void relay_drop_following(struct relay *relay, size_t index) {
    struct following *following = &relay->followings[index];
    follower_free(following->follower);
    json_decref(following->request);
    *following = relay->followings[--relay->following_count];
}
