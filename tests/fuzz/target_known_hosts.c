/* A known_hosts file. Whatever it holds, a key that is appended to it must then be recognised. */
#include "fuzz.h"

#include "base/fs.h"
#include "base/text.h"
#include "transport/ssh/keys.h"
#include "transport/ssh/known_hosts.h"

static const char key[] =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g";

static enum key_verdict judge(const struct strings *files, int port, const struct buf *blob) {
    SCOPED(known_hosts) *known = NULL;
    AUTO_STRINGS struct strings types = {0};
    struct error err = {0};
    assert_ok(known_hosts_load(files, "gpu1.example.com", port, &known, &err), err);
    known_hosts_types(known, &types);
    known_hosts_has_authority(known);
    struct key_judgement judgement = known_hosts_judge(known, blob->data, blob->length);
    assert_true(judgement.verdict == KEY_UNKNOWN || (judgement.file && judgement.line));
    return judgement.verdict;
}

void fuzz_known_hosts(struct input input) {
    AUTO_STRINGS struct strings files = {0};
    AUTO_BUF struct buf blob = {0}, text = {0};
    struct error err = {0};
    strings_adopt(&files, input_save(input, "known_hosts"));
    if (!fs_read_text(files.items[0], SIZE_MAX, &text, &err))
        return; /* it claims to be UTF-16, and is not */
    assert_true(key_parse(key, &blob));
    judge(&files, 2222, &blob);
    enum key_verdict before = judge(&files, 22, &blob);

    if (text_starts(input.bytes, "\xff\xfe") || text_starts(input.bytes, "\xfe\xff"))
        return; /* UTF-16 is read, but lines are added as OpenSSH adds them */
    assert_ok(
        known_hosts_append(files.items[0], "gpu1.example.com", false, blob.data, blob.length, &err),
        err);
    assert_int_equal(judge(&files, 22, &blob), before == KEY_REVOKED ? KEY_REVOKED : KEY_KNOWN);
}
