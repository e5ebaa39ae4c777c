/* Gives files to a target without libFuzzer, so that any compiler will do. Each is named first:
 * the last name is the one that failed. */
#include "fuzz.h"

#include "base/fs.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_INPUT_BYTES = 1 << 20, HANG_SECONDS = 120 };

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        AUTO_BUF struct buf bytes = {0};
        struct error err = {0};
        fprintf(stderr, "%s\n", argv[i]);
        if (!fs_read(argv[i], MAX_INPUT_BYTES, &bytes, &err)) {
            fprintf(stderr, "%s\n", err.message);
            return 1;
        }
        alarm(HANG_SECONDS);
        LLVMFuzzerTestOneInput((const uint8_t *)buf_text(&bytes), bytes.length);
    }
    return argc < 2;
}
