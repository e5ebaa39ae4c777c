#include "cache/catalog/winners_file.h"

#include "base/fs.h"
#include "base/text.h"

#include <string.h>

enum { MAX_FILE_BYTES = 64 << 20 };

static const char *flaw_of(const json_t *winner) {
    if (!json_get_text(winner, "kernel", NULL) || !json_get_text(winner, "device", NULL))
        return "has no 'kernel' or no 'device'";
    if (!json_is_object(json_object_get(winner, "shape")) ||
        !json_is_object(json_object_get(winner, "config")))
        return "has no 'shape' or no 'config'";
    return json_get_real(winner, "time_ms", 0) > 0 ? NULL : "has no 'time_ms' above 0";
}

static bool take_winner(const json_t *winner, json_t *into, struct error *err) {
    static const char *const keys[] = {"kernel",  "device",   "sm_count",   "shape",     "config",
                                       "time_ms", "error_ms", "fastest_ms", "disturbed", "answer"};
    if (flaw_of(winner))
        return error_set(err, ERROR_USAGE, "winner %zu %s", json_array_size(into) + 1,
                         flaw_of(winner));
    json_t *kept = json_object();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_set_shared(kept, keys[i], json_object_get(winner, keys[i]));
    json_array_append_new(into, kept);
    return true;
}

static bool take_value(const json_t *value, json_t *into, struct error *err) {
    if (text_equal(json_get_text(value, "event", ""), "best"))
        return take_winner(value, into, err);
    if (!text_equal(json_get_text(value, "format", ""), WINNERS_FORMAT))
        return true;
    int64_t version = json_get_int(value, "version", 0);
    if (version > WINNERS_VERSION) {
        error_set(err, ERROR_USAGE, "it has version %lld, and this tunectl reads up to %d",
                  (long long)version, WINNERS_VERSION);
        return error_hint(err, "upgrade tunectl");
    }
    const json_t *winners = json_object_get(value, "winners");
    for (size_t i = 0; i < json_array_size(winners); i++)
        if (!take_winner(json_array_get(winners, i), into, err))
            return false;
    return true;
}

static int lines_before(const char *text, const char *end) {
    int count = 0;
    while (text < end)
        count += *text++ == '\n';
    return count;
}

static bool take_text(const struct buf *text, json_t *into, struct error *err) {
    const char *start = buf_text(text), *end = start + text->length;
    for (const char *at = start; (at += strspn(at, " \t\n")) < end;) {
        json_error_t cause;
        AUTO_JSON json_t *value = json_loadb(at, end - at, JSON_DISABLE_EOF_CHECK, &cause);
        if (!value)
            return error_set(err, ERROR_USAGE, "line %d is not valid JSON: %s",
                             lines_before(start, at) + cause.line, cause.text);
        if (!take_value(value, into, err))
            return false;
        at += cause.position;
    }
    return json_array_size(into) || error_set(err, ERROR_USAGE, "it holds no winners");
}

bool winners_file_read(const char *path, json_t *into, struct error *err) {
    AUTO_BUF struct buf text = {0};
    AUTO_JSON json_t *winners = json_array();
    bool read = fs_read_text(path, MAX_FILE_BYTES, &text, err);
    if (read && take_text(&text, winners, err)) {
        json_array_extend(into, winners);
        return true;
    }
    err->kind = ERROR_USAGE;
    if (!err->hint[0])
        error_format_hint(err, "write it with `tunectl export FILE --format json -o PATH`");
    return read && error_wrap(err, "%s", path);
}
