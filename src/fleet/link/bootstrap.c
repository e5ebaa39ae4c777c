#include "fleet/link/bootstrap.h"

#include "base/embed.h"
#include "base/rng.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_HEARD_BYTES = 1 << 20,
    KEPT_NOISE_BYTES = 300,
    MAX_PUSHES = 8,
    SLICE_BYTES = 128 << 10, /* so that many links do not each hold a copy of the payload */
};

EMBED_FILE(bootstrap_script, "src/fleet/link/bootstrap.sh");

char *bootstrap_command(struct bootstrap *bootstrap) {
    snprintf(bootstrap->mark, sizeof bootstrap->mark, "%016" PRIx64, rng_entropy());
    /* The mark is split, so that a shell which echoes its command does not seem to answer. */
    return xprintf("echo %.8s\"\"%s hello $(uname -sm); exec /bin/sh", bootstrap->mark,
                   bootstrap->mark + 8);
}

static void put_assignment(struct buf *script, const char *name, const char *value) {
    buf_printf(script, "%s=", name);
    text_quote_shell(script, value);
    buf_putc(script, '\n');
}

static void put_env_function(const struct bootstrap *bootstrap, struct buf *script) {
    buf_puts(script, "set_env() {\n");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)bootstrap->env, name, value) {
        buf_puts(script, "export ");
        put_assignment(script, name, json_string_value(value));
    }
    AUTO_FREE char *greeting = json_canonical(bootstrap->greeting);
    buf_puts(script, "export ");
    put_assignment(script, "TUNECTL_RELAY", greeting);
    buf_puts(script, "}\n");
}

/* Nothing runs before the last line, so the shell has read it all by the time it asks for data. */
static void put_script(const struct bootstrap *bootstrap, struct buf *script) {
    buf_printf(script, "mark=%s sha256=%s bytes=%zu push=%s\n", bootstrap->mark,
               bootstrap->payload.sha256, bootstrap->payload.size_bytes,
               bootstrap->push ? "yes" : "");
    const char *workdir = bootstrap->workdir ? bootstrap->workdir : "";
    put_assignment(script, "workdir", text_equal(workdir, "~") ? "." : workdir);
    put_env_function(bootstrap, script);
    buf_puts(script, bootstrap_script);
    buf_puts(script, "main; exit\n");
}

static bool answer_hello(struct bootstrap *bootstrap, const char *system, struct buf *outgoing,
                         struct error *err) {
    if (!text_starts(system, "Linux ")) {
        error_set(err, ERROR_HOST, "`uname -sm` says '%.100s', which is not Linux", system);
        return error_hint(err, "a host needs Linux on x86_64 or aarch64, with the POSIX utilities");
    }
    if (!payload_find(system + strlen("Linux "), &bootstrap->payload, err))
        return false;
    put_script(bootstrap, outgoing);
    bootstrap->stage = BOOTSTRAP_SHELL;
    return true;
}

static bool fail_for_faults(const struct bootstrap *bootstrap, struct error *err) {
    const char *faults = buf_text(&bootstrap->faults);
    const char *old_libc = strstr(faults, "version `GLIBC_");
    if (old_libc) {
        error_set(err, ERROR_HOST, "its C library is too old for this build of tunectl: %.*s",
                  (int)strcspn(old_libc, "(\n"), old_libc);
        return error_hint(err, "`make dist` builds a tunectl whose payloads need only glibc 2.28");
    }
    error_set(err, ERROR_HOST, "no folder can hold and run the payload:%s", faults);
    return error_hint(err, "set tunectl_workdir to a folder that is writable, has room and is not "
                           "mounted noexec");
}

static bool obey(struct bootstrap *bootstrap, const char *line, struct buf *outgoing,
                 struct error *err) {
    enum bootstrap_stage stage = bootstrap->stage;
    if (stage == BOOTSTRAP_LOGIN && text_starts(line, "hello"))
        return answer_hello(bootstrap, line + strlen("hello") + !!strchr(line, ' '), outgoing, err);
    if (stage == BOOTSTRAP_SHELL && text_equal(line, "fail"))
        return fail_for_faults(bootstrap, err);
    if (stage == BOOTSTRAP_SHELL && text_starts(line, "unfit "))
        buf_printf(&bootstrap->faults, "\n  %s", line + strlen("unfit "));
    else if (stage == BOOTSTRAP_SHELL && text_equal(line, "send") &&
             bootstrap->pushes++ < MAX_PUSHES)
        bootstrap->unsent_bytes = bootstrap->payload.size_bytes;
    else if (stage == BOOTSTRAP_SHELL && text_equal(line, "start"))
        bootstrap->stage = BOOTSTRAP_STARTING;
    else if (stage == BOOTSTRAP_STARTING && text_equal(line, "ready"))
        bootstrap->stage = BOOTSTRAP_DONE;
    else
        return error_set(err, ERROR_HOST, "the host's shell said '%.100s' out of turn", line);
    return true;
}

/* Without the payload's whole length, the shell would take it for commands. */
static bool check_push_ended(const struct bootstrap *bootstrap, const char *line,
                             struct error *err) {
    if (!bootstrap->unsent_bytes)
        return true;
    error_set(err, ERROR_HOST, "the host stopped taking the payload: %.300s", line);
    return error_hint(err, "a host needs head, cat, wc, chmod and mkdir on its PATH");
}

static void keep_noise(struct buf *noise, const char *text, size_t length) {
    buf_append(noise, text, length);
    if (noise->length > KEPT_NOISE_BYTES)
        buf_consume(noise, noise->length - KEPT_NOISE_BYTES);
}

static void push_slice(struct bootstrap *bootstrap, struct buf *outgoing) {
    const struct payload *payload = &bootstrap->payload;
    size_t length = MIN(bootstrap->unsent_bytes, SLICE_BYTES);
    if (!length || outgoing->length >= SLICE_BYTES)
        return;
    buf_append(outgoing, payload->bytes + payload->size_bytes - bootstrap->unsent_bytes, length);
    bootstrap->unsent_bytes -= length;
}

bool bootstrap_step(struct bootstrap *bootstrap, struct buf *incoming, struct buf *outgoing,
                    struct error *err) {
    size_t mark_length = strlen(bootstrap->mark);
    while (bootstrap->stage != BOOTSTRAP_DONE) {
        size_t before = incoming->length;
        char *line = buf_next_line(incoming);
        if (!line)
            break;
        size_t length = before - incoming->length;
        bootstrap->heard_bytes += length;
        char *mark = memmem(line, length, bootstrap->mark, mark_length);
        if (!mark || mark[mark_length] != ' ') {
            keep_noise(&bootstrap->noise, line, strlen(line));
            keep_noise(&bootstrap->noise, " ", 1);
            continue;
        }
        const char *said = mark + mark_length + 1;
        if (text_ends(said, "\r")) {
            error_set(err, ERROR_HOST, "the connection has a terminal, which changes bytes");
            return error_hint(err, "take -t and RequestTTY out of this host's settings");
        }
        if (!check_push_ended(bootstrap, said, err) || !obey(bootstrap, said, outgoing, err))
            return false;
    }
    if (bootstrap->stage != BOOTSTRAP_DONE &&
        bootstrap->heard_bytes + incoming->length > MAX_HEARD_BYTES) {
        error_set(err, ERROR_HOST, "its login printed more than the limit of %s",
                  text_of_bytes(MAX_HEARD_BYTES).text);
        return error_hint(err, "keep the shell's start-up files quiet when there is no terminal");
    }
    push_slice(bootstrap, outgoing);
    return true;
}

void bootstrap_release(struct bootstrap *bootstrap) {
    buf_release(&bootstrap->noise);
    buf_release(&bootstrap->faults);
    *bootstrap = (struct bootstrap){0};
}
