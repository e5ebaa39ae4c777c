#include "support/cache_rig.h"

#include "base/clock.h"
#include "base/fs.h"
#include "cache/store/record.h"
#include "cache/store/segment.h"
#include "cache/writer.h"
#include "model/problem/identity.h"
#include "model/space/space.h"
#include "protocol/trial.h"

static const char document[] =
    "{'language': 'c', 'source': 'gemm.c', 'kernel': 'gemm', 'external': [],"
    " 'files': {'gemm.c': {'sha256': '1', 'code': '1', 'bytes': 1}},"
    " 'params': {'A': 'range(1, 9)', 'B': ['1', '2']}, 'shapes': [{'N': '64'}],"
    " 'args': {'y': 'out f32[N]'}, 'metrics': {'rate': 'A / time_ms'}}";

void rig_change(json_t **object, const char *changed_keys) {
    AUTO_JSON json_t *old = *object, *changes = test_json(changed_keys);
    *object = json_deep_copy(old);
    json_object_update(*object, changes);
}

void rig_set_spec(struct rig *rig, const char *changed_keys) {
    AUTO_JSON json_t *spec = test_json(document);
    rig_change(&spec, changed_keys);
    problem_free(TAKE(rig->problem));
    struct error err = {0};
    assert_ok(problem_new(spec, &rig->problem, NULL, &err), err);
}

struct rig rig_open(const char *dir, const char *name) {
    static const char *const homes[] = {"XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME",
                                        "HOME"};
    for (size_t i = 0; i < ARRAY_LEN(homes); i++) {
        AUTO_FREE char *home = path_join(dir, homes[i]);
        setenv(homes[i], home, 1);
    }
    struct rig rig = {
        .device = test_json("{'kind': 'gpu', 'name': 'NVIDIA H100 80GB HBM3', 'arch': 'sm_90',"
                            " 'sm_count': 132, 'memory_mb': 81920, 'max_shared': 232448}"),
        .toolchain =
            test_json("{'name': 'nvrtc', 'version': '13.0', 'build': '88', 'headers': ''}"),
        .shape = test_json("{'N': 64}"),
        .stream = name,
        .at = (double)(int64_t)clock_unix_s() - 100000,
    };
    rig_set_spec(&rig, "{}");
    AUTO_FREE char *place = path_join(dir, name);
    struct error err = {0};
    assert_ok(cache_open(place, &rig.cache, &err), err);
    return rig;
}

void rig_release(struct rig *rig) {
    cache_free(rig->cache);
    problem_free(rig->problem);
    json_decref(rig->device);
    json_decref(rig->toolchain);
    json_decref(rig->shape);
}

void rig_reopen(struct rig *rig) {
    SCOPED(cache) *old = TAKE(rig->cache);
    struct error err = {0};
    assert_ok(cache_open(cache_dir(old), &rig->cache, &err), err);
}

struct cache_key rig_key(const struct rig *rig) {
    return (struct cache_key){rig->problem, rig->device, rig->toolchain, rig->tag};
}

static json_t *finish_record(struct rig *rig, json_t *record, const char *fields) {
    SCOPED(space) *space = NULL;
    struct error err = {0};
    assert_ok(space_new(rig->problem, rig->shape, device_of(rig->device).traits, &space, &err),
              err);
    struct config standard;
    assert_true(space_default(space, &standard));
    struct point point = space_point(space, &standard);
    json_set_text(record, "verdict", identity_verdict(&point).hex);
    json_set_text(record, "stream", rig->stream);
    json_set_int(record, "seq", ++rig->seq);
    json_set_real(record, "at", ++rig->at);
    rig_change(&record, fields ? fields : "{}");
    return record;
}

json_t *rig_trial(struct rig *rig, int a, int b, double time_ms, const char *fields) {
    return finish_record(rig,
                         json_pack("{ss s{sisi} ss sf si sb si}", "event", "trial", "config", "A",
                                   a, "B", b, "status", "ok", "time_ms", time_ms, "samples", 5,
                                   "pruned", false, "judged", JUDGE_VERSION),
                         fields);
}

json_t *rig_result(struct rig *rig, int a, int b, double time_ms, const char *fields) {
    json_t *result = test_json("{'event': 'result', 'conditions': {'driver': '580'},"
                               " 'supersedes': [], 'verified': 'default', 'audit': ['inputs'],"
                               " 'effort': {'end': 'exhausted', 'trials': 16},"
                               " 'default': {'config': {'A': 1, 'B': 1}, 'time_ms': 9.0}}");
    json_set_text(result, "space", identity_space(rig->problem).hex);
    json_set_text(result, "objective", rig->problem->objective);
    json_object_set_new(result, "finalists",
                        json_pack("[{s{sisi} sf sf}]", "config", "A", a, "B", b, "time_ms", time_ms,
                                  "error_ms", 0.25));
    return finish_record(rig, result, fields);
}

void rig_put(struct rig *rig, json_t *record) {
    struct cache_key key = rig_key(rig);
    SCOPED(cache_writer) *writer = NULL;
    struct error err = {0};
    assert_ok(cache_writer_new(rig->cache, &key, &writer, &err), err);
    assert_ok(cache_writer_append(writer, rig->shape, record, &err), err);
    assert_ok(cache_writer_publish(writer, &err), err);
    json_decref(record);
}

static char *folder_of_rig(const struct rig *rig) {
    return folder_of(rig->problem, rig->device, rig->toolchain, rig->tag);
}

char *rig_put_lines(struct rig *rig, const char *lines) {
    AUTO_FREE char *folder = folder_of_rig(rig);
    AUTO_JSON json_t *identity = identity_problem(rig->problem);
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, lines);
    struct name name;
    struct error err = {0};
    assert_ok(problem_file_publish(cache_dir(rig->cache), folder, identity, &err), err);
    assert_ok(segment_publish(cache_dir(rig->cache), folder, &text, &name, &err), err);
    return segment_path(cache_dir(rig->cache), folder, name.text);
}

char *rig_line(const struct rig *rig, const json_t *record) {
    struct name problem = name_of_problem(rig->problem);
    AUTO_JSON json_t *setting = record_setting(problem_name_hash(problem.text), rig->problem->name,
                                               rig->device, rig->toolchain, rig->shape);
    struct buf line = {0};
    struct error err = {0};
    assert_ok(record_compose(rig->problem, setting, record, &line, &err), err);
    return buf_take(&line);
}

struct history *rig_history(const struct rig *rig, const struct goal *goal) {
    struct cache_key key = rig_key(rig);
    struct history *history = NULL;
    struct error err = {0};
    assert_ok(history_load(rig->cache, &key, rig->shape, goal, &history, &err), err);
    return history;
}

static bool append_trial(void *lines, json_t *trial) {
    json_append_line(lines, trial);
    return true;
}

void rig_write_known(const struct history *history, struct buf *into) {
    struct error err = {0};
    assert_ok(history_visit_trials(history, append_trial, into, &err), err);
}

json_t *rig_best(const struct rig *rig) {
    SCOPED(history) *history = rig_history(rig, NULL);
    return history_best_event(history, true);
}

size_t rig_count(const struct rig *rig) {
    SCOPED(history) *history = rig_history(rig, NULL);
    return history_reusable_count(history);
}

char *rig_path(const struct rig *rig, const char *name) {
    AUTO_FREE char *folder = folder_of_rig(rig);
    return xprintf("%s/%s/%s", cache_dir(rig->cache), folder, name);
}

char *rig_segment(const struct rig *rig, size_t index) {
    AUTO_FREE char *folder = folder_of_rig(rig);
    AUTO_STRINGS struct strings names = {0};
    struct error err = {0};
    assert_ok(folder_list_segments(cache_dir(rig->cache), folder, &names, &err), err);
    return index < names.count ? segment_path(cache_dir(rig->cache), folder, names.items[index])
                               : NULL;
}

char *rig_warnings(const struct rig *rig) {
    struct buf all = {0};
    for (char *warning; (warning = cache_take_warning(rig->cache)); free(warning))
        buf_printf(&all, "%s\n", warning);
    return buf_take(&all);
}
