#include "relay/relay.h"

#include "base/clock.h"
#include "base/fs.h"
#include "host/workdir.h"
#include "protocol/wire.h"
#include "relay/relay_state.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

enum {
    ENOUGH_OUTGOING_BYTES = 256 << 10,
    /* A controller that waits at a prompt or was suspended is slower to give up on than a host. */
    PATIENCE = 4,
};

/* Events wait for the facts, and for a slow line. */
static bool can_tell_events(const struct relay *relay) {
    return !relay->facts && relay->outgoing.length < ENOUGH_OUTGOING_BYTES;
}

/* Gives when to look again. */
static double tell_events(struct relay *relay) {
    double deadline_ms = INFINITY;
    for (size_t i = relay->following_count; i-- > 0;) {
        const struct following *following = &relay->followings[i];
        for (json_t *news; can_tell_events(relay) && (news = follower_next(following->follower));)
            relay_tell(relay, following->request, news);
        if (follower_is_done(following->follower))
            relay_drop_following(relay, i);
        else if (can_tell_events(relay))
            deadline_ms = fmin(deadline_ms, follower_deadline_ms(following->follower));
    }
    return deadline_ms;
}

static bool hear_frame(struct relay *relay, const struct wire_frame *frame, struct error *err) {
    if (frame->type == WIRE_MESSAGE) {
        AUTO_JSON json_t *request = NULL;
        if (!wire_read_message(frame, &request, err))
            return false;
        relay_answer(relay, request);
    } else if (frame->type == WIRE_CHUNK && relay->workdir) {
        AUTO_BUF struct buf bytes = {0};
        struct digest name;
        if (!wire_read_chunk(frame, &name, &bytes, err))
            return false;
        blob_intake_add(&relay->intake, &name, bytes.data, bytes.length);
    }
    return true;
}

static bool hear_frames(struct relay *relay, struct buf *incoming, struct error *err) {
    struct wire_frame frame;
    enum wire_result result;
    while ((result = wire_take(incoming, WIRE_MAX_REQUEST_BYTES, &frame, err)) == WIRE_TAKEN)
        if (!hear_frame(relay, &frame, err))
            return false;
    return result == WIRE_INCOMPLETE;
}

static void drain(int fd) {
    char ignored[4096];
    while (read(fd, ignored, sizeof ignored) > 0)
        continue;
}

static bool run_loop(struct relay *relay, int input_fd, int output_fd, struct error *err) {
    enum { INPUT, OUTPUT, INOTIFY, PROBES };
    AUTO_BUF struct buf incoming = {0};
    double timeout_ms = relay->setup->greeting.timeout_s * 1e3;
    double heard_ms = clock_ms(), beat_due_ms = heard_ms + timeout_ms / WIRE_BEATS_PER_TIMEOUT;
    for (;;) {
        probes_step(&relay->probes);
        double events_due_ms = tell_events(relay);
        if (clock_ms() >= beat_due_ms) {
            wire_put_beat(&relay->outgoing);
            beat_due_ms = clock_ms() + timeout_ms / WIRE_BEATS_PER_TIMEOUT;
        }
        struct pollfd fds[PROBES + PROBES_AT_ONCE] = {
            [INPUT] = {input_fd, POLLIN, 0},
            [OUTPUT] = {relay->outgoing.length ? output_fd : -1, POLLOUT, 0},
            [INOTIFY] = {relay->inotify_fd, POLLIN, 0},
        };
        size_t count = PROBES + probes_watch(&relay->probes, fds + PROBES);
        poll(fds, count, clock_timeout_until(fmin(events_due_ms, beat_due_ms)));

        if (fds[OUTPUT].revents && buf_write(&relay->outgoing, output_fd) < 0 && errno != EAGAIN)
            return true;
        if (fds[INOTIFY].revents)
            drain(relay->inotify_fd);
        if (fds[INPUT].revents) {
            ssize_t got = buf_read(&incoming, input_fd);
            if (got == 0 || (got < 0 && errno != EAGAIN))
                return true;
            if (!hear_frames(relay, &incoming, err))
                return error_wrap(err, "the controller sent garbage");
            heard_ms = clock_ms();
        } else if (clock_ms() > heard_ms + PATIENCE * timeout_ms) {
            return error_set(err, ERROR_TRANSIENT, "the controller fell silent");
        }
    }
}

bool relay_serve(const struct relay_setup *setup, int input_fd, int output_fd, struct error *err) {
    struct relay *relay = &(struct relay){setup, limits_from_json(setup->greeting.limits)};
    buf_printf(&relay->outgoing, "%s ready\n", setup->mark);
    AUTO_FREE char *blob_dir = NULL;
    if (workdir_choose(&setup->candidates, &relay->workdir, &relay->no_workdir))
        blob_dir = path_join(relay->workdir, WORKDIR_BLOBS);
    relay->intake.dir = blob_dir;
    relay->inotify_fd = relay->tie[0] = relay->tie[1] = -1;
    fcntl(output_fd, F_SETFL, fcntl(output_fd, F_GETFL) | O_NONBLOCK);
    relay_gather_facts(relay);

    bool served = run_loop(relay, input_fd, output_fd, err);

    while (relay->following_count)
        relay_drop_following(relay, 0);
    free(relay->followings);
    probes_release(&relay->probes);
    blob_intake_release(&relay->intake);
    json_decref(relay->facts);
    fd_close(&relay->tie[0]);
    fd_close(&relay->tie[1]);
    fd_close(&relay->inotify_fd);
    buf_release(&relay->outgoing);
    return served;
}
