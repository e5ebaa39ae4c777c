#include "offline/search_replay.h"

#include "base/text.h"
#include "fleet/link/local_payload.h"

enum { MAX_PARALLEL = 4096 };

struct replay_hearer {
    const struct replay_request *request;
    const struct listener *listener;
    json_t **best, **finish;
};

static void hear(const json_t *line, void *context) {
    const struct replay_hearer *hearer = context;
    const char *event = json_get_text(line, "event", "");
    if (text_equal(event, "start"))
        hearer->listener->event(json_pack("{ss ss}", "event", "job", "job", REPLAY_JOB));
    else if (text_equal(event, "unrelated"))
        hearer->listener->warning("'%s' has none of this space's parameters, so it guides nothing",
                                  json_get_text(line, "path", ""));
    else if (text_equal(event, "trial"))
        hearer->request->hear_trial(line);
    else if (text_equal(event, "best"))
        *hearer->best = json_share(line);
    else if (text_equal(event, "finish"))
        *hearer->finish = json_share(line);
}

bool search_replay(const struct replay_request *request, const struct listener *listener,
                   json_t **best, json_t **finish, struct error *err) {
    if (request->parallel > MAX_PARALLEL)
        return error_set(err, ERROR_USAGE, "--parallel is limited to %d", MAX_PARALLEL);
    AUTO_JSON json_t *sent = json_pack(
        "{so so sI so}", "path", json_text(request->path), "warm", strings_to_json(&request->warm),
        "parallel", (json_int_t)request->parallel, "options", options_to_json(&request->options));
    struct replay_hearer hearer = {request, listener, best, finish};
    return local_payload_run("replay", sent, hear, &hearer, err);
}
