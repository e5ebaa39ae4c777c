/* What the readers of all formats share. */
#include "inventory/readers.h"

#include "base/fs.h"
#include "base/text.h"
#include "base/yaml.h"

#include <string.h>

static const char HEX_DIGITS[] = "0123456789abcdefABCDEF";

bool inventory_file_read(const char *path, struct buf *bytes, struct error *err) {
    enum { MAX_FILE_BYTES = 64 << 20 };
    return fs_read(path, MAX_FILE_BYTES, bytes, err);
}

bool inventory_folder_list(const char *path, int depth, struct strings *names, struct error *err) {
    if (depth == MAX_FOLDER_DEPTH)
        return error_set(err, ERROR_USAGE, "'%s' is nested deeper than the limit of %d", path,
                         MAX_FOLDER_DEPTH);
    return fs_list(path, names, err);
}

/* JSON escapes a character past U+FFFF, such as an emoji, as a pair, and YAML in one piece. */
static void join_escapes(struct buf *into, const struct buf *json) {
    for (const char *at = json->data, *end = at + json->length; at < end;) {
        size_t length = *at == '\\' && at + 1 < end ? 2 : 1;
        if (text_starts_any_case(at, "\\ud") && strspn(at + 2, HEX_DIGITS) == 4 &&
            text_starts_any_case(at + 6, "\\ud") && strspn(at + 8, HEX_DIGITS) >= 4) {
            AUTO_FREE char *second = xstrndup(at + 8, 4);
            unsigned long high = strtoul(at + 2, NULL, 16), low = strtoul(second, NULL, 16);
            buf_printf(into, "\\U%08lx", 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)));
            length = strlen("\\ud83d\\ude00");
        } else {
            buf_append(into, at, length);
        }
        at += length;
    }
}

bool document_read(const char *path, const struct buf *bytes, struct yaml **out,
                   struct error *err) {
    AUTO_BUF struct buf joined = {0};
    const char *text = text_after_mark(buf_text(bytes));
    if (text[strspn(text, " \t\r\n")] == '{' && strcasestr(text, "\\ud")) {
        join_escapes(&joined, bytes);
        bytes = &joined;
    }
    return yaml_read_bytes(buf_text(bytes), bytes->length, path, 1, YAML_ANSIBLE, out, err);
}
