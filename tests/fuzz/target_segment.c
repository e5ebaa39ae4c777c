/* A segment from someone else's cache. An input that starts as zstd does is the file itself; any
 * other is its lines, in which $S, $V and $P stand for what no fuzzer could guess: the folder's
 * setting, and the digests of the verdict and the space. The first $F is enough records for an
 * index; more would only slow the fuzzer. */
#include "fuzz.h"

#include "base/compress.h"
#include "base/fs.h"
#include "base/text.h"
#include "cache/store/ledger.h"
#include "cache/store/record.h"
#include "cache/store/segment.h"
#include "cache/upkeep/upkeep.h"
#include "support/cache_rig.h"

#include <unistd.h>

static struct rig rig;
static char *folder, *setting;
static json_t *sample;
static struct buf filler;

static void open_cache(const char *dir) {
    rig = rig_open(dir, "cache");
    folder = folder_of(rig.problem, rig.device, rig.toolchain, NULL);
    sample = rig_result(&rig, 1, 1, 1, NULL);
    AUTO_JSON json_t *fields = record_setting(problem_name_hash(name_of_problem(rig.problem).text),
                                              "gemm", rig.device, rig.toolchain, rig.shape);
    setting = json_dumps(fields, JSON_COMPACT | JSON_EMBED);
    for (int i = 0; i < 100; i++) {
        AUTO_JSON json_t *trial = rig_trial(&rig, 8, 2, 9, NULL);
        AUTO_FREE char *line = rig_line(&rig, trial);
        buf_puts(&filler, line);
    }
    AUTO_FREE char *first = rig_put_lines(&rig, "\n"); /* makes the folder and its problem.json */
    unlink(first);
}

static const char *expansion_of(const char *text, bool *is_filled) {
    if (text_starts(text, "$V") || text_starts(text, "$P"))
        return json_get_text(sample, text[1] == 'V' ? "verdict" : "space", NULL);
    if (text_starts(text, "$F") && !*is_filled) {
        *is_filled = true;
        return filler.data;
    }
    return text_starts(text, "$S") ? setting : NULL;
}

static void pack(struct input input, struct buf *packed) {
    if (text_starts(input.bytes, "\x28\xb5\x2f\xfd")) {
        buf_append(packed, input.bytes, input.length);
        return;
    }
    AUTO_BUF struct buf lines = {0};
    bool is_filled = false;
    for (size_t i = 0; i < input.length; i++) {
        const char *expansion = expansion_of(input.bytes + i, &is_filled);
        if (expansion)
            buf_puts(&lines, expansion);
        else
            buf_putc(&lines, input.bytes[i]);
        i += expansion != NULL;
    }
    compress_bytes(buf_text(&lines), lines.length, packed);
}

static bool count_trial(void *count, json_t *trial) {
    assert_true(json_is_object(trial));
    ++*(size_t *)count;
    return true;
}

/* The best event's text, from a cache that is opened anew. */
static char *read_history(void) {
    rig_reopen(&rig);
    SCOPED(history) *history = rig_history(&rig, &(struct goal){.trials = 3, .timeout_s = 5});
    struct error err = {0};
    size_t visited = 0;
    assert_int_equal(history_is_complete(history), !history_why_incomplete(history));
    assert_ok(history_visit_trials(history, count_trial, &visited, &err), err);
    json_decref(history_result_ids(history));
    AUTO_JSON json_t *best = history_best_event(history, true);
    return best ? json_canonical(best) : xstrdup("");
}

static void look_after_cache(void) {
    AUTO_JSON json_t *rows = json_array(), *other_shape = test_json("{'N': 32}");
    AUTO_BUF struct buf warm = {0};
    struct cache_key key = rig_key(&rig);
    struct audit audit = {0};
    struct error err = {0};
    history_write_warm(rig.cache, &key, other_shape, &warm);
    if (!cache_list(rig.cache, NULL, rows, &err) || !cache_verify(rig.cache, NULL, &audit, &err) ||
        !cache_gc(rig.cache, &(struct gc_request){0}, rows, &err))
        check_refusal(&err);
    strings_release(&audit.damage);
}

void fuzz_segment(struct input input) {
    if (!rig.cache)
        open_cache(input.dir);
    AUTO_BUF struct buf packed = {0};
    pack(input, &packed);
    AUTO_FREE char *name = xprintf("%s" SEGMENT_SUFFIX, sha256_of(packed.data, packed.length).hex);
    AUTO_FREE char *path = segment_path(cache_dir(rig.cache), folder, name);
    struct error err = {0};
    if (!segment_check(folder, name, &packed, &err))
        check_refusal(&err);
    assert_ok(fs_replace(path, packed.data, packed.length, 0666, &err), err);

    AUTO_FREE char *first = read_history();
    AUTO_FREE char *second = read_history();
    assert_string_equal(first, second);
    look_after_cache();
    unlink(path);
}
