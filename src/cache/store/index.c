#include "cache/store/index.h"

#include "base/fs.h"
#include "base/rng.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Raise INDEX_VERSION with any change to what a ledger holds, or to which records it accepts. */
enum { INDEX_VERSION = 7, SMALLEST_INDEXED = 100 };

enum section { SEGMENTS, ROWS, ASSIGNMENTS, TEXTS, SECTION_COUNT };
static const size_t item_bytes[SECTION_COUNT] = {sizeof(struct segment_note),
                                                 sizeof(struct ledger_row), sizeof(uint32_t), 1};

struct index_header {
    uint64_t checksum;
    uint64_t counts[SECTION_COUNT];
};

static char *index_path(const char *root, const char *folder) {
    AUTO_FREE char *place = path_join(root, folder);
    AUTO_FREE char *name = xprintf("index/%.32s", sha256_of(place, strlen(place)).hex);
    return path_xdg(XDG_CACHE, name);
}

/* Guards against torn and rotten files, at the speed of memory. SHA-256 would take longer than
 * all the rest of `best`. */
static uint64_t checksum_add(uint64_t sum, const char *bytes, size_t length) {
    for (size_t at = 0; at < length; at += sizeof sum) {
        uint64_t word = 0;
        if (length - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        else
            memcpy(&word, bytes + at, length - at);
        sum = (sum ^ word) * 0x9e3779b97f4a7c15;
        sum ^= sum >> 32;
    }
    return rng_mix(sum + length);
}

static uint64_t checksum_of(const struct index_header *header, void *const *sections) {
    uint64_t sum = checksum_add(INDEX_VERSION, TUNECTL_VERSION, strlen(TUNECTL_VERSION));
    for (enum section section = 0; section < SECTION_COUNT; section++)
        sum = checksum_add(sum, sections[section], header->counts[section] * item_bytes[section]);
    return sum;
}

static bool read_exactly(int fd, void *into, size_t length) {
    for (char *at = into; length;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, at, length));
        if (count <= 0)
            return false;
        at += count;
        length -= count;
    }
    return true;
}

static bool read_header(int fd, struct index_header *header) {
    struct stat info;
    if (fstat(fd, &info) < 0 || !read_exactly(fd, header, sizeof *header))
        return false;
    uint64_t size = sizeof *header;
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        if (header->counts[section] > UINT32_MAX)
            return false;
        size += header->counts[section] * item_bytes[section];
    }
    return size == (uint64_t)info.st_size;
}

/* Room for the next power of two, which APPEND() counts on. Untouched pages cost nothing. */
static void *allocate_growable(size_t count, size_t size) {
    size_t capacity = 1;
    while (capacity < count)
        capacity *= 2;
    return xrealloc(NULL, capacity, size);
}

bool index_load(struct ledger *ledger) {
    AUTO_FREE char *path = index_path(ledger->root, ledger->folder);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct index_header header;
    if (fd < 0 || !read_header(fd, &header))
        return false;
    void *sections[SECTION_COUNT];
    bool whole = true;
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        sections[section] = allocate_growable(header.counts[section], item_bytes[section]);
        whole = whole &&
                read_exactly(fd, sections[section], header.counts[section] * item_bytes[section]);
    }
    AUTO_FREE char *texts = sections[TEXTS];
    if (!whole || checksum_of(&header, sections) != header.checksum) {
        for (enum section section = 0; section < TEXTS; section++)
            free(sections[section]);
        return false;
    }
    ledger->segments = sections[SEGMENTS], ledger->segment_count = header.counts[SEGMENTS];
    ledger->rows = sections[ROWS], ledger->row_count = header.counts[ROWS];
    ledger->assignments = sections[ASSIGNMENTS];
    ledger->assignment_count = header.counts[ASSIGNMENTS];
    for (size_t at = 0; at < header.counts[TEXTS]; at += strlen(texts + at) + 1)
        strings_add(&ledger->texts, texts + at);
    return true;
}

void index_save(const struct ledger *ledger) {
    if (ledger->row_count < SMALLEST_INDEXED)
        return;
    AUTO_BUF struct buf texts = {0}, file = {0};
    for (size_t i = 0; i < ledger->texts.count; i++)
        buf_append(&texts, ledger->texts.items[i], strlen(ledger->texts.items[i]) + 1);
    void *const sections[] = {ledger->segments, ledger->rows, ledger->assignments, texts.data};
    struct index_header header = {.counts = {ledger->segment_count, ledger->row_count,
                                             ledger->assignment_count, texts.length}};
    header.checksum = checksum_of(&header, sections);
    buf_append(&file, &header, sizeof header);
    for (enum section section = 0; section < SECTION_COUNT; section++)
        if (header.counts[section])
            buf_append(&file, sections[section], header.counts[section] * item_bytes[section]);

    AUTO_FREE char *path = index_path(ledger->root, ledger->folder), *dir = path_parent(path);
    struct error ignored;
    if (!fs_make_dirs(dir, 0700, &ignored) ||
        !fs_replace(path, file.data, file.length, 0600, &ignored))
        unlink(path); /* an older one would only take up room */
}

void index_remove(const char *root, const char *folder) {
    AUTO_FREE char *path = index_path(root, folder);
    unlink(path);
}
