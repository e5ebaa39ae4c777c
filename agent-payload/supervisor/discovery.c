#include "supervisor/discovery.h"

#include "base/clock.h"
#include "base/json_fields.h"
#include "base/process/process.h"
#include "executor/process/interpreter.h"
#include "executor/process/process_executor.h"
#include "model/python/shim.h"
#include "supervisor/found_call.h"
#include "supervisor/idle_rules.h"

#include <inttypes.h>
#include <math.h>
#include <sys/socket.h>

enum { MOST_LOST_CALLS = 3 };
#define LEND_AFTER_MS 500.0 /* without work for its device, before others may have that */
#define SILENCE_MS 900e3    /* after it has gone on with a config that timed out */

struct program_copy {
    struct device_slot *slot;
    struct channel channel; /* its `fd` is -1 unless the copy runs */
    bool is_closed;         /* the channel has ended, though the program may not have */
    struct digest call;     /* that it waits in; "" while it runs its own code */
    double waiting_since_ms;
    double silent_until_ms; /* it runs a config that may never end; INFINITY otherwise */
    bool passed_over;       /* since its start, it has made a call while another was at hand */
    bool is_retired;        /* it ended in a way of its own, so the others do without it */
};

struct discovery {
    struct found_program program;
    struct tuning *own;
    struct program_launch launch;
    char *interpreter, *python_path, *scratch;
    struct program_copy *copies, *leader;
    size_t copy_count;
    struct found_call *call;
    json_t *decisions; /* the order that answers each call, by its id */
    json_t *tensors;   /* the names of each kernel's, by its name */
    int lost_calls;    /* those that it did not make again after a restart */
    bool is_over;
    struct error unfit; /* why the first call that could not become a tuning did not */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `copy` */
#define FOR_EACH_COPY(discovery, copy)                                                             \
    for (struct program_copy *copy = (discovery)->copies;                                          \
         copy < (discovery)->copies + (discovery)->copy_count; copy++)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool is_running(const struct program_copy *copy) {
    return copy->channel.fd >= 0;
}

static size_t count_running(const struct discovery *discovery) {
    size_t count = 0;
    FOR_EACH_COPY (discovery, copy)
        count += is_running(copy);
    return count;
}

static const char *document_text(const struct discovery *discovery, const char *key) {
    return json_get_text(discovery->launch.document, key, NULL);
}

struct tuning *discovery_tuning(const struct discovery *discovery) {
    return discovery->call ? found_call_tuning(discovery->call) : NULL;
}

int discovery_fd(const struct discovery *discovery, size_t slot) {
    return discovery->copies[slot].is_closed ? -1 : discovery->copies[slot].channel.fd;
}

void discovery_take_message(struct discovery *discovery, const struct message *message) {
    if (discovery->call)
        found_call_take_message(discovery->call, message);
}

/* Its tuning must have finished. */
static void close_call(struct discovery *discovery) {
    bool may_go_on = found_call_close(TAKE(discovery->call), discovery->decisions);
    discovery->leader = NULL;
    FOR_EACH_COPY (discovery, copy) {
        if (!may_go_on)
            copy->call = (struct digest){""};
        if (copy->slot->request.op || !may_go_on)
            slot_vacate(copy->slot, NULL);
        copy->slot->has_waiting_program = false;
    }
}

static void finish(struct discovery *discovery, enum search_end end, const struct error *err) {
    if (discovery->call && err)
        tuning_fail(discovery_tuning(discovery), &(struct error){err->kind, "its program failed"},
                    NULL);
    else if (discovery->call)
        tuning_finish(discovery_tuning(discovery), END_CANCELLED, "the job was cancelled");
    if (discovery->call)
        close_call(discovery);
    found_program_close(&discovery->program);
    if (err)
        tuning_fail(discovery->own, err, NULL);
    else
        tuning_finish(discovery->own, end, NULL);
    discovery->is_over = true;
}

void discovery_fail(struct discovery *discovery, const struct error *err) {
    finish(discovery, END_FAILED, err);
}

void discovery_cancel(struct discovery *discovery) {
    finish(discovery, END_CANCELLED, NULL);
}

struct discovery *discovery_new(struct supervision *shared, size_t task,
                                const struct ordered_tuning *ordered, struct tuning *own,
                                const struct tuning_start *start, struct device_slot *slots) {
    struct discovery *discovery = xmalloc(sizeof *discovery);
    *discovery = (struct discovery){
        {shared, task, ordered, *start},
        own,
        .copy_count = start->slot_count,
        .decisions = json_object(),
        .tensors = json_object(),
        .scratch = xprintf("%s/programs/%" PRId64, shared->job_dir, ordered->id)};
    discovery->copies = xcalloc(discovery->copy_count, sizeof *discovery->copies);
    for (size_t i = 0; i < discovery->copy_count; i++)
        discovery->copies[i] = (struct program_copy){&slots[i], .channel.fd = -1};
    AUTO_JSON json_t *toolchain = NULL;
    struct error err;
    if (interpreter_find(&shared->order->limits, &discovery->interpreter, &toolchain, &err) &&
        shim_install(discovery->scratch, &discovery->python_path, &err))
        tuning_emit(own, (struct event){EVENT_START, .start.toolchain = toolchain});
    else
        discovery_fail(discovery, &err);
    discovery->launch = (struct program_launch){discovery->interpreter, discovery->python_path,
                                                shared->tasks[task].problem->document,
                                                shared->tasks[task].root, discovery->scratch};
    return discovery;
}

void discovery_free(struct discovery *discovery) {
    if (!discovery)
        return;
    FOR_EACH_COPY (discovery, copy)
        channel_close(&copy->channel);
    found_program_close(&discovery->program);
    json_decref(discovery->decisions);
    json_decref(discovery->tensors);
    free(discovery->interpreter);
    free(discovery->python_path);
    free(discovery->scratch);
    free(discovery->copies);
    free(discovery);
}

static bool is_wanted(const struct discovery *discovery, const char *kernel) {
    return !document_text(discovery, "only") ||
           text_equal(document_text(discovery, "only"), kernel);
}

static void take_unfit(struct discovery *discovery, const char *kernel, const char *why) {
    struct error err;
    error_format(&err, ERROR_KERNEL, "'%s' cannot be tuned, and was left to its framework: %s",
                 kernel, why);
    if (!is_wanted(discovery, kernel))
        return;
    if (!discovery->unfit.kind)
        discovery->unfit = err;
    else if (!text_equal(discovery->unfit.message, err.message))
        tuning_note(discovery->own, NOTE_WARNING, err.message);
}

static void take_found(struct discovery *discovery, struct program_copy *copy, json_t *found,
                       double deadline_ms) {
    json_t *document = json_object_get(found, "problem");
    const char *name = json_get_text(document, "kernel", "");
    json_set_shared(document, "verify", json_object_get(discovery->launch.document, "verify"));
    struct digest id = found_call_id(&discovery->program, found);
    json_t *tensors = json_object_get(found, "tensors"); /* an optional one may be None at times */
    if (json_array_size(tensors) > json_array_size(json_object_get(discovery->tensors, name)))
        json_object_set(discovery->tensors, name, tensors);
    bool is_new = !json_object_get(discovery->decisions, id.hex) && is_wanted(discovery, name);
    struct error err;
    if (is_new && !discovery->call &&
        !found_call_open(&discovery->program, id, found, deadline_ms, &discovery->call, &err))
        take_unfit(discovery, name, err.message);
    bool is_at_hand = discovery->call && found_call_has_id(discovery->call, id);
    if (is_at_hand || json_object_get(discovery->decisions, id.hex)) {
        copy->call = id;
        copy->waiting_since_ms = clock_ms();
    } else {
        copy->passed_over |= is_new && discovery->call;
        channel_send(&copy->channel, found_call_no_decision());
    }
    if (is_at_hand && tuning_is_active(discovery_tuning(discovery))) {
        channel_send(&copy->channel, found_call_invitation(discovery->call));
        copy->slot->has_waiting_program = true;
    }
}

enum shim_news {
    NEWS_OTHER,
    NEWS_FOUND,
    NEWS_UNFIT,
    NEWS_REFUSAL,
    NEWS_ABANDONED,
    NEWS_BUILT,
    NEWS_BATCH,
    NEWS_SEARCHED
};

static void take_news(struct discovery *discovery, struct program_copy *copy, json_t *json,
                      double deadline_ms) {
    static const char *const names[] = {"",      "found", "unfit",    "refusal", "abandoned",
                                        "built", "batch", "searched", NULL};
    enum shim_news news = name_index(names, json_get_text(json, "say", ""), NEWS_OTHER);
    const char *message = json_get_text(json, "message", "");
    struct error err;
    copy->silent_until_ms = INFINITY;
    discovery->program.shared->program_compile_ms += json_get_real(json, "compile_ms", 0);
    if (news == NEWS_FOUND) {
        take_found(discovery, copy, json, deadline_ms);
    } else if (news == NEWS_UNFIT) {
        take_unfit(discovery, json_get_text(json, "kernel", ""), message);
    } else if (news == NEWS_REFUSAL) {
        error_format(&err, ERROR_HOST, "%s", message);
        error_format_hint(&err, "set tunectl_python to a Python with those versions");
        discovery_fail(discovery, &err);
    } else if (!copy->slot->has_waiting_program || !tuning_is_active(discovery_tuning(discovery))) {
        return;
    } else if (news == NEWS_ABANDONED) {
        found_call_abandon(discovery->call, message);
    } else if (news == NEWS_BUILT) {
        found_call_take_built(discovery->call, json);
    } else if (news == NEWS_BATCH) {
        found_call_take_batch(discovery->call, json_object_get(json, "configs"));
    } else if (news == NEWS_SEARCHED) {
        tuning_end_search(discovery_tuning(discovery), END_CONVERGED);
    }
}

/* True if the program is to run once more, for the calls that had to wait behind that one. */
static bool give_up_call(struct discovery *discovery, const struct program_copy *copy) {
    struct error err;
    error_format(&err, ERROR_KERNEL, "after a restart, the program did not call it on that key");
    error_format_hint(&err, "seed what decides its shapes, and let it start from scratch");
    tuning_fail(discovery_tuning(discovery), &err, NULL);
    close_call(discovery);
    return copy->passed_over && ++discovery->lost_calls < MOST_LOST_CALLS;
}

static void take_last_exit(struct discovery *discovery, const struct program_copy *copy,
                           bool has_failed) {
    const char *name = document_text(discovery, "kernel"), *only = document_text(discovery, "only");
    AUTO_BUF struct buf tail = {0};
    program_append_log_tail(&discovery->launch, copy->slot->setup.bench.device_id, &tail);
    struct error err = {0};
    if (has_failed) {
        error_format(&err, ERROR_KERNEL, "it ended with %s%s%s",
                     process_describe(copy->slot->exit_status).text,
                     tail.length ? "; the end of its output:\n" : "", buf_text(&tail));
        error_format_hint(&err, "files that it needs travel with --include; arguments go after --");
    } else if (discovery->call) {
        if (give_up_call(discovery, copy))
            return;
    } else if (discovery->unfit.kind) {
        err = discovery->unfit;
    } else if (!json_object_size(discovery->decisions)) {
        error_format(&err, ERROR_KERNEL, "it called no autotuned kernel%s%s", only ? " named " : "",
                     only ? only : "");
        error_format_hint(&err,
                          "%s must call one that has several configs, in its own process and "
                          "outside torch.compile",
                          name);
    } else if (tail.length) {
        AUTO_FREE char *message = xprintf("the end of %s's output:\n%s", name, tail.data);
        tuning_note(discovery->own, NOTE_DETAIL, message);
    }
    if (!has_failed && json_object_size(discovery->decisions))
        idle_rules_report(discovery->own, json_object_get(discovery->launch.document, "verify"),
                          discovery->tensors, only);
    finish(discovery, discovery->program.tuned ? END_EXHAUSTED : END_CACHED,
           err.kind ? &err : NULL);
}

/* Its runner is gone. Unless the program ended by itself, it is simply started again. A copy may
 * fail only for being a second one, as on a port that is taken, so the others then go on. */
static void take_stop(struct discovery *discovery, struct program_copy *copy) {
    struct device_slot *slot = copy->slot;
    bool has_failed = slot->exit_status || *copy->call.hex;
    channel_close(&copy->channel);
    copy->call = (struct digest){""};
    if (discovery->leader == copy) {
        discovery->leader = NULL;
        found_call_lose_leader(discovery->call);
    }
    if (!slot->has_exited)
        return;
    slot_vacate(slot, discovery_tuning(discovery));
    copy->is_retired =
        count_running(discovery) && (has_failed || discovery->call || copy->passed_over);
    if (!copy->is_retired) {
        take_last_exit(discovery, copy, has_failed);
        return;
    }
    AUTO_FREE char *message =
        xprintf("a second copy of the program ended early, with %s; one GPU fewer is used",
                process_describe(slot->exit_status).text);
    tuning_note(discovery->own, NOTE_NOTICE, message);
}

bool discovery_listen(struct discovery *discovery, double deadline_ms) {
    bool moved = false;
    FOR_EACH_COPY (discovery, copy) {
        while (is_running(copy) && !copy->is_closed && !discovery->is_over) {
            AUTO_JSON json_t *news = channel_receive(&copy->channel, &copy->is_closed);
            if (!news)
                break;
            /* What a killed copy has left unread is of no use: it cannot be answered. */
            if (copy->slot->runner.pid || copy->slot->has_exited)
                take_news(discovery, copy, news, deadline_ms);
            moved = true;
        }
        if (is_running(copy) && !copy->slot->runner.pid && !discovery->is_over) {
            take_stop(discovery, copy);
            moved = true;
        }
    }
    return moved;
}

bool discovery_wants_device(const struct discovery *discovery, size_t slot) {
    const struct program_copy *copy = &discovery->copies[slot];
    if (!is_running(copy))
        return !copy->is_retired && (discovery->call || !count_running(discovery));
    if (!copy->slot->has_waiting_program || copy->slot->request.op)
        return true;
    double idle_ms = clock_ms() - fmax(copy->waiting_since_ms, copy->slot->since_ms);
    return idle_ms < LEND_AFTER_MS || tuning_has_work(discovery_tuning(discovery));
}

static void start_copy(struct discovery *discovery, struct program_copy *copy) {
    int ends[2] = {-1, -1};
    struct error err;
    bool paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ||
                  error_errno(&err, "cannot start the program");
    discovery->launch.supervisor_fd = ends[1];
    *copy = (struct program_copy){copy->slot, .channel.fd = ends[0], .silent_until_ms = INFINITY};
    if (!paired || !slot_start_program(copy->slot, &discovery->launch, ends[1], &err))
        discovery_fail(discovery, &err);
    fd_close(&ends[1]);
}

/* From here on the program uses the device again, so it must have its turn. */
static bool send_decision(const struct discovery *discovery, struct program_copy *copy) {
    const json_t *decision = json_object_get(discovery->decisions, copy->call.hex);
    if (!decision || copy->slot->advice != CLAIM_GO)
        return false;
    channel_send(&copy->channel, json_share(decision));
    copy->call = (struct digest){""};
    copy->silent_until_ms = found_call_may_hang(decision) ? clock_ms() + SILENCE_MS : INFINITY;
    return true;
}

static bool act_on(struct discovery *discovery, struct program_copy *copy) {
    if (!is_running(copy)) {
        if (copy->slot->advice == CLAIM_GO &&
            discovery_wants_device(discovery, copy - discovery->copies))
            start_copy(discovery, copy);
        return false;
    }
    if (clock_ms() > copy->silent_until_ms) {
        struct error err;
        error_format(&err, ERROR_KERNEL,
                     "it has been silent for %s since it launched a config that timed out",
                     text_of_seconds(SILENCE_MS / 1e3).text);
        discovery_fail(discovery, &err);
    }
    if (!discovery->leader && copy->slot->has_waiting_program)
        discovery->leader = copy;
    return send_decision(discovery, copy);
}

bool discovery_act(struct discovery *discovery, double deadline_ms) {
    bool moved = discovery->call && !tuning_is_active(discovery_tuning(discovery));
    if (moved)
        close_call(discovery);
    if (!discovery->call && !discovery->is_over && clock_ms() > deadline_ms)
        finish(discovery, END_BUDGET, NULL);
    FOR_EACH_COPY (discovery, copy)
        moved |= !discovery->is_over && act_on(discovery, copy);
    if (discovery->call)
        moved |= found_call_step(discovery->call,
                                 discovery->leader ? &discovery->leader->channel : NULL);
    return moved;
}
