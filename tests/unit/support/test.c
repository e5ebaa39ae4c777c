#include "support/test.h"

#include "base/fs.h"
#include "base/text.h"

#include <netinet/in.h>

int temp_dir_make(void **state) {
    const char *root = getenv("TMPDIR");
    *state = xprintf("%s/tunectl-test-XXXXXX", root ? root : "/tmp");
    return mkdtemp(*state) ? 0 : -1;
}

int temp_dir_remove(void **state) {
    AUTO_FREE char *dir = *state;
    return fs_remove_tree(dir) ? 0 : -1;
}

char *test_file(const char *dir, const char *name, const char *text) {
    struct error err = {0};
    char *path = path_join(dir, name);
    AUTO_FREE char *parent = path_parent(path);
    assert_ok(fs_make_dirs(parent, 0777, &err), err);
    assert_ok(fs_replace(path, text, strlen(text), 0666, &err), err);
    return path;
}

void put_file(const char *dir, const char *name, const char *text) {
    free(test_file(dir, name, text));
}

int listen_on_loopback(int *port) {
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 16), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    return listener;
}

json_t *test_json(const char *text) {
    AUTO_FREE char *quoted = xstrdup(text);
    for (char *at = quoted; (at = strchr(at, '\''));)
        *at = '"';
    json_error_t cause;
    json_t *value = json_loads(quoted, JSON_DECODE_ANY, &cause);
    if (!value)
        fail_msg("%s in %s", cause.text, quoted);
    return value;
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (!text || !strstr(text, part))
        _assert_string_equal(text ? text : "(null)", part, file, line);
}

void check_json(const json_t *actual, const char *expected, const char *file, int line) {
    AUTO_JSON json_t *wanted = test_json(expected);
    AUTO_FREE char *actual_text = json_canonical(actual);
    AUTO_FREE char *wanted_text = json_canonical(wanted);
    _assert_string_equal(actual_text, wanted_text, file, line);
}
