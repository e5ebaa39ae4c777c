#include "transport/ssh/keys.h"

#include "base/fs.h"
#include "base/text.h"

#include <libssh2.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

enum { MAX_KEY_FILE_BYTES = 1 << 20 };

bool base64_decode(const char *text, size_t length, struct buf *into) {
    if (length == 0 || length % 4 || length > MAX_KEY_FILE_BYTES)
        return false;
    size_t padding = (text[length - 1] == '=') + (text[length - 2] == '=');
    int count = EVP_DecodeBlock((unsigned char *)buf_reserve(into, length),
                                (const unsigned char *)text, (int)length);
    if (count < 3 || memchr(text, '=', length - padding))
        return false;
    buf_commit(into, count - padding);
    return true;
}

void base64_encode(const void *bytes, size_t length, struct buf *into) {
    unsigned char *room = (unsigned char *)buf_reserve(into, 2 * length + 4);
    buf_commit(into, EVP_EncodeBlock(room, bytes, (int)length));
}

/* Keys are made of fields that each start with their length. */
struct key_span {
    const unsigned char *at;
    size_t length;
};

static bool skip(struct key_span *span, size_t length) {
    if (span->length < length)
        return false;
    span->at += length;
    span->length -= length;
    return true;
}

static bool take_field(struct key_span *rest, struct key_span *field) {
    const unsigned char *size = rest->at;
    if (!skip(rest, 4))
        return false;
    *field =
        (struct key_span){rest->at, (size_t)size[0] << 24 | size[1] << 16 | size[2] << 8 | size[3]};
    return skip(rest, field->length);
}

struct key_text key_type(const void *blob, size_t length) {
    struct key_text type = {""};
    struct key_span rest = {blob, length}, name;
    if (take_field(&rest, &name) && name.length < sizeof type.text)
        memcpy(type.text, name.at, name.length);
    return type;
}

struct key_text key_fingerprint(const void *blob, size_t length) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    AUTO_BUF struct buf text = {0};
    base64_encode(SHA256(blob, length, digest), sizeof digest, &text);
    struct key_text fingerprint;
    snprintf(fingerprint.text, sizeof fingerprint.text, "SHA256:%.43s", text.data);
    return fingerprint;
}

bool key_equals(const struct buf *key, const void *blob, size_t length) {
    return length && key->length == length && memcmp(key->data, blob, length) == 0;
}

static bool is_whole(const struct buf *blob) {
    struct key_span rest = {(const unsigned char *)blob->data, blob->length}, field;
    size_t fields = 0;
    for (; rest.length; fields++)
        if (!take_field(&rest, &field))
            return false;
    return fields >= 2;
}

bool key_parse(const char *line, struct buf *blob) {
    size_t type_length = strcspn(line, " \t");
    const char *encoded = line + type_length + strspn(line + type_length, " \t");
    if (!base64_decode(encoded, strcspn(encoded, " \t\r\n"), blob))
        return false;
    AUTO_FREE char *written = xstrndup(line, type_length);
    const char *type = text_starts(written, "rsa-sha2-") ? "ssh-rsa" : written;
    return text_equal(key_type(blob->data, blob->length).text, type) && is_whole(blob);
}

bool key_type_suits_libssh2(const char *type) {
    if (strstr(type, "-cert-"))
        return false;
    /* Before 1.11 it knows RSA only with SHA-1, which servers refuse. */
    if (text_equal(type, "ssh-rsa"))
        return libssh2_version(0x010b00) != NULL;
    return text_equal(type, "ssh-ed25519") || text_starts(type, "ecdsa-sha2-");
}

/* OpenSSH's own format keeps the cipher's name and the public key in the clear. */
static void read_clear_part(const char *armour, struct key_file *file) {
    AUTO_BUF struct buf encoded = {0};
    AUTO_BUF struct buf body = {0};
    for (const char *at = armour; *at && *at != '-'; at++)
        if (*at > ' ')
            buf_putc(&encoded, *at);
    if (!base64_decode(buf_text(&encoded), encoded.length, &body))
        return;
    struct key_span rest = {(const unsigned char *)body.data, body.length}, cipher, unused, blob;
    if (skip(&rest, sizeof "openssh-key-v1") && take_field(&rest, &cipher) &&
        take_field(&rest, &unused) && take_field(&rest, &unused) && skip(&rest, 4) &&
        take_field(&rest, &blob)) {
        file->encrypted = cipher.length != 4 || memcmp(cipher.at, "none", 4) != 0;
        buf_append(&file->blob, blob.at, blob.length);
    }
    explicit_bzero(encoded.data, encoded.length);
    explicit_bzero(body.data, body.length);
}

static void read_public_file(const char *path, struct buf *blob) {
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    if (!fs_read_text(path, MAX_KEY_FILE_BYTES, &text, &ignored) ||
        !key_parse(buf_text(&text), blob))
        buf_release(blob);
}

bool key_file_read(const char *path, struct key_file *out) {
    static const char OPENSSH_HEADER[] = "-----BEGIN OPENSSH PRIVATE KEY-----";
    AUTO_FREE char *public_path = xprintf("%s.pub", path);
    AUTO_FREE char *certificate_path = xprintf("%s-cert.pub", path);
    *out = (struct key_file){.path = xstrdup(path), .has_certificate = fs_exists(certificate_path)};
    struct error ignored;
    if (!fs_read_text(path, MAX_KEY_FILE_BYTES, &out->secret, &ignored) ||
        !strstr(buf_text(&out->secret), "PRIVATE KEY-----")) {
        buf_release(&out->secret);
        read_public_file(path, &out->blob);
    }
    const char *secret = buf_text(&out->secret), *header = strstr(secret, OPENSSH_HEADER);
    if (header)
        read_clear_part(header + strlen(OPENSSH_HEADER), out);
    else
        out->encrypted = strstr(secret, "ENCRYPTED") != NULL;
    if (!out->blob.length)
        read_public_file(public_path, &out->blob);
    out->type = strstr(secret, "BEGIN RSA ") ? (struct key_text){"ssh-rsa"}
                                             : key_type(out->blob.data, out->blob.length);
    return out->secret.length || out->blob.length;
}

void key_file_release(struct key_file *file) {
    if (file->secret.length)
        explicit_bzero(file->secret.data, file->secret.length);
    buf_release(&file->secret);
    buf_release(&file->blob);
    free(file->path);
}
