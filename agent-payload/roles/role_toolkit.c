#include "base/fs.h"
#include "relay/shipped.h"
#include "roles/roles.h"

#include <unistd.h>

int role_toolkit(int argc, char **argv) {
    (void)argc, (void)argv;
    AUTO_JSON json_t *answer = NULL;
    struct error err;
    bool listed = shipped_list(&answer, &err);
    if (!listed) {
        answer = json_pack("{ss}", "event", "error");
        json_set_error(answer, &err);
    }
    AUTO_BUF struct buf line = {0};
    json_append_line(&line, answer);
    return fs_write_all(STDOUT_FILENO, line.data, line.length) && listed ? 0 : 1;
}
