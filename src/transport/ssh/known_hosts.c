#include "transport/ssh/known_hosts.h"

#include "base/fs.h"
#include "base/text.h"
#include "transport/ssh/keys.h"
#include "transport/wildcard.h"

#include <fcntl.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 256 << 20, DEFAULT_PORT = 22 };
enum marker { MARKER_NONE, MARKER_REVOKED, MARKER_AUTHORITY };

static const char BLANKS[] = " \t", HASH_PREFIX[] = "|1|";

struct host_key_record {
    enum marker marker;
    bool portless; /* it names the bare host, and we ask about another port than 22 */
    struct buf blob;
    const char *file;
    size_t line;
};

struct known_hosts {
    char *name, *bare_name; /* the second is NULL on port 22 */
    struct host_key_record *records;
    size_t count;
};

static void hash_name(const char *name, const void *salt, struct buf *into) {
    unsigned char digest[SHA_DIGEST_LENGTH] = {0};
    HMAC(EVP_sha1(), salt, SHA_DIGEST_LENGTH, (const unsigned char *)name, strlen(name), digest,
         NULL);
    buf_puts(into, HASH_PREFIX);
    base64_encode(salt, SHA_DIGEST_LENGTH, into);
    buf_putc(into, '|');
    base64_encode(digest, sizeof digest, into);
}

static bool field_names(const char *field, const char *name) {
    if (!text_starts(field, HASH_PREFIX)) {
        AUTO_FREE char *patterns = wildcard_lower(xstrdup(field));
        return wildcard_list_matches(patterns, name);
    }
    const char *encoded_salt = field + strlen(HASH_PREFIX);
    AUTO_BUF struct buf salt = {0};
    AUTO_BUF struct buf hashed = {0};
    if (!base64_decode(encoded_salt, strcspn(encoded_salt, "|"), &salt) ||
        salt.length != SHA_DIGEST_LENGTH)
        return false;
    hash_name(name, salt.data, &hashed);
    return text_equal(hashed.data, field);
}

static char *take_word(char **rest) {
    char *word = *rest + strspn(*rest, BLANKS), *end = word + strcspn(word, BLANKS);
    *rest = end + strspn(end, BLANKS);
    *end = '\0';
    return word;
}

static void add_record(struct known_hosts *known, struct host_key_record record, const char *key) {
    if (key_parse(key, &record.blob))
        *APPEND(known->records, known->count) = record;
    else
        buf_release(&record.blob);
}

/* A line that is not understood is skipped, and costs the others nothing. */
static void read_line(struct known_hosts *known, char *line, struct host_key_record record) {
    const char *field = take_word(&line);
    if (text_equal(field, "@revoked") || text_equal(field, "@cert-authority")) {
        record.marker = field[1] == 'r' ? MARKER_REVOKED : MARKER_AUTHORITY;
        field = take_word(&line);
    }
    if (!*field || *field == '#' || *field == '@')
        return;
    if (field_names(field, known->name))
        add_record(known, record, line);
    record.portless = true;
    if (known->bare_name && field_names(field, known->bare_name))
        add_record(known, record, line);
}

static bool read_file(struct known_hosts *known, const char *file, struct error *err) {
    AUTO_BUF struct buf text = {0};
    if (access(file, R_OK) != 0)
        return true;
    if (!fs_read_text(file, MAX_FILE_BYTES, &text, err))
        return false;
    buf_putc(&text, '\n');
    size_t number = 0;
    for (char *line; (line = buf_next_line(&text));)
        read_line(known, line, (struct host_key_record){.file = file, .line = ++number});
    return true;
}

bool known_hosts_load(const struct strings *files, const char *host, int port,
                      struct known_hosts **out, struct error *err) {
    SCOPED(known_hosts) *known = xcalloc(1, sizeof *known);
    known->name = port == DEFAULT_PORT ? xstrdup(host) : xprintf("[%s]:%d", host, port);
    known->bare_name = port == DEFAULT_PORT ? NULL : xstrdup(host);
    for (size_t i = 0; i < files->count; i++)
        if (!read_file(known, files->items[i], err))
            return false;
    *out = TAKE(known);
    return true;
}

void known_hosts_free(struct known_hosts *known) {
    if (!known)
        return;
    for (size_t i = 0; i < known->count; i++)
        buf_release(&known->records[i].blob);
    free(known->records);
    free(known->name);
    free(known->bare_name);
    free(known);
}

const char *known_hosts_name(const struct known_hosts *known) {
    return known->name;
}

void known_hosts_types(const struct known_hosts *known, struct strings *types) {
    for (size_t i = 0; i < known->count; i++) {
        const struct host_key_record *record = &known->records[i];
        struct key_text type = key_type(record->blob.data, record->blob.length);
        if (record->marker == MARKER_NONE && !record->portless)
            strings_add_once(types, type.text);
    }
}

bool known_hosts_has_authority(const struct known_hosts *known) {
    for (size_t i = 0; i < known->count; i++)
        if (known->records[i].marker == MARKER_AUTHORITY)
            return true;
    return false;
}

static struct key_judgement judge(const struct known_hosts *known, bool portless, const void *blob,
                                  size_t length) {
    struct key_judgement judgement = {.verdict = KEY_UNKNOWN};
    for (size_t i = 0; i < known->count; i++) {
        const struct host_key_record *record = &known->records[i];
        if (record->portless != portless)
            continue;
        bool equal = key_equals(&record->blob, blob, length);
        if (record->marker == MARKER_REVOKED && equal)
            return (struct key_judgement){KEY_REVOKED, record->file, record->line};
        if (record->marker == MARKER_NONE && judgement.verdict != KEY_KNOWN)
            judgement =
                (struct key_judgement){equal ? KEY_KNOWN : KEY_CHANGED, record->file, record->line};
    }
    return judgement;
}

struct key_judgement known_hosts_judge(const struct known_hosts *known, const void *blob,
                                       size_t length) {
    struct key_judgement exact = judge(known, false, blob, length);
    if (exact.verdict != KEY_UNKNOWN)
        return exact;
    /* The bare name vouches for a port that has no record, but another key there is no change:
     * each port may have its own server. */
    struct key_judgement portless = judge(known, true, blob, length);
    return portless.verdict == KEY_CHANGED ? exact : portless;
}

static bool lacks_final_newline(int fd) {
    char last = '\n';
    off_t size = lseek(fd, 0, SEEK_END);
    return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

bool known_hosts_append(const char *file, const char *name, bool hashed, const void *blob,
                        size_t length, struct error *err) {
    AUTO_FREE char *dir = path_parent(file);
    if (!fs_make_dirs(dir, 0700, err))
        return false;
    AUTO_CLOSE int fd = open(file, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_errno(err, "cannot write '%s'", file);
    AUTO_BUF struct buf line = {0};
    if (lacks_final_newline(fd))
        buf_putc(&line, '\n');
    unsigned char salt[SHA_DIGEST_LENGTH];
    if (hashed && RAND_bytes(salt, sizeof salt) == 1)
        hash_name(name, salt, &line);
    else
        buf_puts(&line, name);
    buf_printf(&line, " %s ", key_type(blob, length).text);
    base64_encode(blob, length, &line);
    buf_putc(&line, '\n');
    return fs_write_all(fd, line.data, line.length) || error_errno(err, "cannot write '%s'", file);
}
