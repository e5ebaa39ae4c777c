#include "offline/search_replay.h"

#include "base/text.h"
#include "fleet/link/local_payload.h"

enum { MAX_PARALLEL = 4096 };

static void hear(const json_t *line, void *context) {
    struct search_replay *replay = context;
    const char *event = json_get_text(line, "event", "");
    if (text_equal(event, "start"))
        replay->listener->event(json_pack("{ss ss}", "event", "job", "job", REPLAY_JOB));
    else if (text_equal(event, "unrelated"))
        replay->listener->warning("'%s' has none of this space's parameters, so it guides nothing",
                                  json_get_text(line, "path", ""));
    else if (text_equal(event, "trial"))
        replay->hear_trial(line);
    else if (text_equal(event, "best"))
        replay->best = json_share(line);
    else if (text_equal(event, "finish"))
        replay->finish = json_share(line);
}

bool search_replay_run(struct search_replay *replay, struct error *err) {
    if (replay->parallel > MAX_PARALLEL)
        return error_set(err, ERROR_USAGE, "--parallel is limited to %d", MAX_PARALLEL);
    AUTO_JSON json_t *sent = json_pack(
        "{so so sI so}", "path", json_text(replay->path), "warm", strings_to_json(&replay->warm),
        "parallel", (json_int_t)replay->parallel, "options", options_to_json(&replay->options));
    return local_payload_run("replay", sent, hear, replay, err);
}
