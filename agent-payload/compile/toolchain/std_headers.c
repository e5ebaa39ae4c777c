#include "compile/toolchain/std_headers.h"

#include "base/embed.h"
#include "base/fs.h"

#include <string.h>

EMBED_FILE(std_headers, "agent-payload/compile/toolchain/std_headers.txt");

#define HEADING "\n=== "

const char *std_headers_text(void) {
    return std_headers;
}

bool std_headers_write(const char *dir, struct error *err) {
    if (!fs_make_dirs(dir, 0700, err))
        return false;
    for (const char *at = strstr(std_headers, HEADING), *next; at; at = next) {
        const char *heading = at + strlen(HEADING), *body = strchr(heading, '\n');
        next = strstr(body, HEADING);
        AUTO_FREE char *line = xstrndup(heading, body - heading);
        AUTO_FREE char *text =
            xprintf("#pragma once%.*s\n", (int)(next ? (size_t)(next - body) : strlen(body)), body);
        AUTO_STRINGS struct strings names = strings_of_parts(line, " ");
        for (size_t i = 0; i < names.count; i++) {
            AUTO_FREE char *path = path_join(dir, names.items[i]);
            if (!fs_replace(path, text, strlen(text), 0600, err))
                return false;
        }
    }
    return true;
}
