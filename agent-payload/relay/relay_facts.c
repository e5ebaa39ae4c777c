#include "relay/relay_state.h"

#include "base/clock.h"
#include "compile/toolchain/toolchain.h"
#include "host/facts.h"
#include "jobdir/node.h"
#include "relay/shipped.h"

static void tell_facts_if_whole(struct relay *relay) {
    if (!relay->facts_awaited)
        relay_tell(relay, NULL, json_pack("{ss so}", "news", "facts", "facts", TAKE(relay->facts)));
}

static void tell_note(struct relay *relay, const char *level, const char *message) {
    relay_tell(relay, NULL,
               json_pack("{ss ss ss}", "news", "note", "level", level, "message", message));
}

static void hear_part(struct relay *relay, const json_t *question, json_t *part) {
    AUTO_FREE char *took = xprintf("found the %s in %.0f ms", json_get_text(question, "what", ""),
                                   clock_ms() - json_get_real(question, "asked_ms", 0));
    tell_note(relay, "detail", took);
    json_object_update(relay->facts, part);
    relay->facts_awaited--;
    tell_facts_if_whole(relay);
}

static json_t *ask_gpus(void *context, const json_t *question) {
    const struct relay *relay = context;
    (void)question;
    return facts_gpus(relay->limits.gpus, relay->workdir);
}

static void hear_gpus(void *context, const json_t *question, json_t *answer,
                      const struct error *err) {
    if (answer)
        return hear_part(context, question, answer);
    struct error cause = *err;
    error_wrap(&cause, "cannot ask the GPU driver");
    error_hint(&cause, "see whether nvidia-smi works on the host");
    AUTO_JSON json_t *failure = facts_without_gpus(&cause);
    hear_part(context, question, failure);
}

static json_t *ask_toolchains(void *context, const json_t *question) {
    const struct relay *relay = context;
    (void)question;
    if (relay->workdir)
        shipped_use(relay->workdir);
    return json_pack("{so}", "toolchains", toolchains_found(relay->limits.cuda_home));
}

static void hear_toolchains(void *context, const json_t *question, json_t *answer,
                            const struct error *err) {
    (void)err; /* none is listed; a `describe` would tell why */
    hear_part(context, question, answer);
}

static json_t *ask_node(void *context, const json_t *question) {
    const struct relay *relay = context;
    (void)question;
    json_t *node = NULL;
    struct error err = relay->no_workdir;
    if (relay->workdir &&
        node_survey(relay->workdir, &relay->limits, relay->setup->payload, &node, &err))
        return node;
    json_t *failure = json_object();
    json_set_error(failure, &err);
    return json_pack("{sn sO so}", "cpu", "no_gpu", failure, "no_node", failure);
}

static void start_probe(struct relay *relay, const char *what, const struct probe_kind *kind) {
    AUTO_JSON json_t *question = json_pack("{ss sf}", "what", what, "asked_ms", clock_ms());
    probes_add(&relay->probes, kind, relay, question);
    relay->facts_awaited++;
}

/* The login node's own devices would mislead, and a batch job does not end with a login. */
static void gather_from_node(struct relay *relay) {
    static const struct probe_kind survey = {ask_node, hear_gpus, .queues = true};
    json_object_del(relay->facts, "cpu");
    json_set_bool(relay->facts, "logout_kills", false);
    AUTO_JSON json_t *node = node_recall(relay->workdir, &relay->limits);
    if (node) {
        json_object_update(relay->facts, node);
    } else if (relay->setup->greeting.survey) {
        tell_note(relay, "notice", "asking Slurm for a node, once, to learn its devices");
        start_probe(relay, "survey", &survey);
    }
}

void relay_gather_facts(struct relay *relay) {
    static const struct probe_kind gpus = {ask_gpus, hear_gpus};
    static const struct probe_kind toolchains = {ask_toolchains, hear_toolchains};
    if (!relay->setup->greeting.facts)
        return;
    relay->facts = facts_basic(&relay->limits);
    json_set_text(relay->facts, "workdir", relay->workdir);
    if (!relay->workdir) {
        json_object_set_new(relay->facts, "no_workdir", json_object());
        json_set_error(json_object_get(relay->facts, "no_workdir"), &relay->no_workdir);
    }
    if (relay->limits.uses_slurm)
        gather_from_node(relay);
    else if (relay->setup->greeting.gpus)
        start_probe(relay, "gpus", &gpus);
    if (relay->setup->greeting.toolchains)
        start_probe(relay, "toolchains", &toolchains);
    tell_facts_if_whole(relay);
}
