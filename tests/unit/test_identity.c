#include "support/specs.h"

#include "base/text.h"
#include "model/problem/identity.h"

static const char base[] = "kernel: k<BM>\n"
                           "params: {BM: [64, 32], U: [1, 2]}\n"
                           "let: {threads: BM * 2}\n"
                           "defines: {W: 4}\n"
                           "require: [threads <= 1024]\n"
                           "shapes: [{N: 8}]\n"
                           "flags: -O3 -I/opt/include\n"
                           "block: threads\n"
                           "grid: cdiv(N, BM)\n"
                           "args:\n"
                           "  c: out f32[N]\n"
                           "  a: in f32[N] = uniform(0, 1)\n"
                           "  t: in f32[4] = file('data/table.npy')\n"
                           "  w: in f32[N] = file('data/w_${N}.npy')\n"
                           "  n: i32 = N\n"
                           "verify: {kernel: slow, source: ref.cu, rtol: 1e-3}\n"
                           "metrics: {rate: N / time_ms}\n"
                           "files:\n"
                           "  k.cu: {sha256: k_bytes, code: k_code, includes: [both.h]}\n"
                           "  both.h: {code: both_code}\n"
                           "  ref.cu: {code: ref_code, includes: [both.h, only.h]}\n"
                           "  only.h: {code: only_code}\n"
                           "  data/table.npy: {sha256: table_bytes}\n"
                           "  data/w_8.npy: {sha256: w_bytes}\n";

enum { PROBLEM = 1, SPACE = 2, VERDICT = 4 };

struct digests {
    struct digest of[3];
};

static struct digests digests_of(const char *spec) {
    SCOPED(problem) *problem = problem_of_spec(spec);
    AUTO_JSON json_t *identity = identity_problem(problem);
    struct point point = point_in(problem, NULL);
    return (struct digests){
        {json_digest(identity), identity_space(problem), identity_verdict(&point)}};
}

static char *replaced(const char *text, const char *old, const char *new) {
    struct buf out = {0};
    assert_contains(text, old);
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        buf_printf(&out, "%.*s%s", (int)(at - text), text, new);
    buf_puts(&out, text);
    return buf_take(&out);
}

static unsigned changes(const char *before, const char *old, const char *new) {
    AUTO_FREE char *after = replaced(before, old, new);
    struct digests a = digests_of(before), b = digests_of(after);
    unsigned changed = 0;
    for (unsigned i = 0; i < ARRAY_LEN(a.of); i++)
        changed |= !text_equal(a.of[i].hex, b.of[i].hex) << i;
    return changed;
}

/* Caches in the field are keyed by these. If this fails, they would all miss. */
TEST(golden_vectors) {
    SCOPED(problem) *problem = problem_of_spec(base);
    AUTO_JSON json_t *identity = identity_problem(problem);
    assert_json(identity,
                "{'version': 1, 'fill_version': 1, 'timing_version': 1, 'language': 'cuda',"
                " 'kernel': 'k', 'source': 'k_code', 'headers': ['both.h both_code'],"
                " 'prelude': '', 'l2': 'cold', 'variants': {'': {"
                "  'params': {'BM': 'template', 'U': 'macro'}, 'flags': ['-O3'],"
                "  'buffers': ['c: out f32[N]', 'a: in f32[N] = uniform(0,1)',"
                "   't: in f32[4] = file table_bytes', 'w: in f32[N] = file w_${N}.npy'],"
                "  'steps': [{'kernel': 'k<${BM}>', 'source': 'k_code', 'defines': {'W': '4'},"
                "   'args': ['&c', '&a', '&t', '&w', 'i32=N'], 'timed': true,"
                "   'block': '*(BM,2)', 'grid': 'cdiv(N,BM)'}]}}}");
    struct digests digests = digests_of(base);
    assert_string_equal(digests.of[0].hex,
                        "5b955d25cebd5dbe6414cf435341b5f15753836d60158093864981520f0eee39");
    assert_string_equal(digests.of[1].hex,
                        "411a80f4229484fbbfefe5b8589c90131a1ccf4d97161c6bb9ea5656a21a8110");
    assert_string_equal(digests.of[2].hex,
                        "5e5dbf7b9dc880f96b2aa750819af5ac11026dcd0a2bcd65abad9941878e15bf");
}

TEST(each_edit_outdates_only_what_it_touches) {
    static const struct {
        const char *old, *new;
        unsigned changed;
    } edits[] = {
        {"k_bytes", "with_a_comment", 0},
        {"cdiv(N, BM)", "cdiv( (N),BM )", 0},
        {"threads", "renamed", 0},
        {"out f32", "out float", 0},
        {"N / time_ms", "1 / time_ms", 0},
        {"[{N: 8}]", "[{N: 8}, {N: 16}]", 0},
        {"files:\n", "files:\n  data/w_16.npy: {sha256: more}\n", 0},
        {"data/", "moved/data/", 0},
        {"/opt/include", "/usr/include", 0},
        {"[64, 32]", "[64, 32, 16]", SPACE},
        {"<= 1024", "<= 512", SPACE},
        {"let:", "default: {U: 2}\nlet:", SPACE},
        {"let:", "searched: {U: [2]}\nlet:", SPACE},
        {"rtol: 1e-3", "rtol: 1e-4", VERDICT},
        {"rtol: 1e-3", "rtol: 1e-3, reduce: {c: sum}", VERDICT},
        {"kernel: slow", "kernel: slower", VERDICT},
        {"ref_code", "edited", VERDICT},
        {"only_code", "edited", VERDICT},
        {"w_bytes", "edited", VERDICT},
        {"k_code", "edited", PROBLEM},
        {"both_code", "edited", PROBLEM},
        {"-O3", "-O2", PROBLEM},
        {"uniform(0, 1)", "uniform(0, 2)", PROBLEM},
        {"U: [1, 2]", "U: {values: [1, 2], as: constexpr}", PROBLEM},
        {"let:", "timing: {l2: warm}\nlet:", PROBLEM},
        {"let:", "prelude: int x;\nlet:", PROBLEM},
        {"let:", "constants: {s: n}\nlet:", PROBLEM},
        {"table_bytes", "edited", PROBLEM | VERDICT},
        {"W: 4", "W: 8", PROBLEM | VERDICT},
        {"i32 = N", "i64 = N", PROBLEM | VERDICT},
        {"BM * 2", "BM * 4", PROBLEM | SPACE | VERDICT},
    };
    for (size_t i = 0; i < ARRAY_LEN(edits); i++) {
        unsigned changed = changes(base, edits[i].old, edits[i].new);
        if (changed != edits[i].changed)
            fail_msg("'%s' changed %u, not %u", edits[i].new, changed, edits[i].changed);
    }
}

TEST(the_default_counts_only_where_it_is_the_reference) {
    AUTO_FREE char *by_default = replaced(base, "kernel: slow, source: ref.cu, ", "");
    assert_int_equal(changes(base, "[64, 32]", "[32, 64]"), SPACE);
    assert_int_equal(changes(by_default, "[64, 32]", "[32, 64]"), SPACE | VERDICT);
}

TEST(a_spelling_counts_where_it_changes_the_code_and_no_record_shows_it) {
    const char *spec =
        "params: {A: [1, 4294967295, 0.333333333333333]}\ndefines: {D: 2147483648}\n";
    assert_true(changes(spec, "4294967295", "0xffffffff") & PROBLEM);
    assert_true(changes(spec, "0.333333333333333", "1 / 3") & PROBLEM);
    assert_true(changes(spec, "2147483648", "0x80000000") & PROBLEM);
    assert_false(changes(spec, "[1,", "[0x1, 0x7fffffff, 0x100000000, 0.1,") & PROBLEM);
    assert_false(changes("params: {A: [0xffffffff, 0xffff0000]}", "params",
                         "searched: {A: [4294901760]}\nparams") &
                 PROBLEM);
}

TEST(a_header_folder_counts_only_where_a_parameter_selects_it) {
    SCOPED(problem) *problem = problem_of_spec(
        "params: {A: [1], B: [2]}\nflags: -I a -Ib -O2 -I/c${A} -I /d${B} /lib/e.a -I\n");
    AUTO_JSON json_t *identity = identity_problem(problem);
    assert_json(
        json_object_get(json_object_get(json_object_get(identity, "variants"), ""), "flags"),
        "['-O2', '-I/c${A}', '-I/d${B}', 'e.a']");
}

TEST(searching_one_variant_keeps_the_problem) {
    const char *spec = "variants:\n  a: {params: {X: [1]}}\n  b: {params: {Y: [1]}, block: Y}\n";
    assert_false(changes(spec, "variants:", "searched: {variant: [b]}\nvariants:") & PROBLEM);
    assert_true(changes(spec, "block: Y", "grid: Y") & PROBLEM);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(golden_vectors),
        cmocka_unit_test(each_edit_outdates_only_what_it_touches),
        cmocka_unit_test(the_default_counts_only_where_it_is_the_reference),
        cmocka_unit_test(a_spelling_counts_where_it_changes_the_code_and_no_record_shows_it),
        cmocka_unit_test(a_header_folder_counts_only_where_a_parameter_selects_it),
        cmocka_unit_test(searching_one_variant_keeps_the_problem),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
