#include "support/specs.h"

#include "base/fs.h"
#include "base/text.h"
#include "executor/native/fill.h"

#include <math.h>

struct filled {
    struct problem *problem;
    struct plan *plan;
    void *contents[MAX_BUFFERS];
    struct error err;
};

static void filled_free(struct filled *filled) {
    for (size_t i = 0; i < MAX_BUFFERS; i++)
        free(filled->contents[i]);
    plan_free(filled->plan);
    problem_free(filled->problem);
    free(filled);
}
DEFINE_SCOPED(filled);

/* `lines` follow "args:". A failure is left in `err`. */
static struct filled *try_fill(const char *root, const char *lines) {
    struct filled *filled = xcalloc(1, sizeof *filled);
    AUTO_FREE char *spec = xprintf("args:\n  %s", lines);
    filled->problem = problem_of_spec(spec);
    filled->plan = plan_in(filled->problem, NULL, PLAN_KERNEL);
    for (size_t i = 0; i < filled->plan->buffer_count; i++) {
        filled->contents[i] = xmalloc(filled->plan->buffers[i].size_bytes);
        if (!fill_buffer(filled->plan, i, INPUT_GIVEN, filled->contents, root, &filled->err))
            break;
    }
    return filled;
}

static struct filled *fill(const char *root, const char *lines) {
    struct filled *filled = try_fill(root, lines);
    assert_string_equal(filled->err.message, "");
    return filled;
}

static double element(const struct filled *filled, size_t buffer, size_t index) {
    enum scalar_type type = filled->plan->buffers[buffer].type.scalar;
    return scalar_load(type, (const char *)filled->contents[buffer] + index * scalar_bytes(type));
}

static void assert_elements(const struct filled *filled, size_t buffer, const char *expected) {
    const struct plan_buffer *of = &filled->plan->buffers[buffer];
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < of->count * of->type.lanes; i++)
        buf_printf(&text, "%s%g", i ? " " : "", element(filled, buffer, i));
    assert_string_equal(buf_text(&text), expected);
}

TEST(expressions_see_the_index_and_earlier_buffers) {
    SCOPED(filled) *filled = fill("", "a: in i32[4] = 3 - i\n"
                                      "  b: in f16[4] = a[a[i]] / 2\n"
                                      "  c: in char2[2] = -1.9 * i\n"
                                      "  d: in u8[3] = 255 + i\n"
                                      "  e: inout f32[3] = -inf\n"
                                      "  f: scratch f32[2]\n"
                                      "  n: f64 = 2.5\n"
                                      "constants: {copy: b, one: n, own: 'i16[2] = i + 1'}");
    static const char *const expected[] = {
        "3 2 1 0", "0 0.5 1 1.5", "0 -1 -3 -5", "255 0 1", "-inf -inf -inf",
        "0 0",     "0 0.5 1 1.5", "2.5",        "1 2"};
    for (size_t i = 0; i < ARRAY_LEN(expected); i++)
        assert_elements(filled, i, expected[i]);
    assert_int_equal(fill_needs(filled->plan, 1), 1);
    assert_int_equal(fill_needs(filled->plan, 6), 2);
}

/* Hosts compare results that were made from these bytes. A change needs a new FILL_VERSION. */
TEST(random_fills_are_pinned) {
    SCOPED(filled) *filled = fill("", "a: in f64[5000]\n"
                                      "  b: in f64[5000] = normal(0, 1)\n"
                                      "  c: in i64[5000] = randint(-5, 2 ** 40) + randint(0, 2)\n"
                                      "  d: in bf16[5000] = uniform(2, 3)\n"
                                      "  e: in u8[5000]");
    struct sha256 hash;
    sha256_init(&hash);
    for (size_t i = 0; i < filled->plan->buffer_count; i++)
        sha256_add(&hash, filled->contents[i], filled->plan->buffers[i].size_bytes);
    assert_string_equal(sha256_finish(&hash).hex,
                        "d8fab2bd434cf85300201a3bf6199724c8560cb80315b18ae7e09ed371d53928");
}

TEST(fast_paths_give_the_bytes_of_the_expression) {
    static const char *const types[] = {"f32", "f16", "e4m3", "i8", "u16", "i32", "i64", "bool"};
    static const char *const fills[] = {"uniform(-3, 9)", "normal(1, 2)", "randint(-7, 300)", "5"};
    for (size_t i = 0; i < ARRAY_LEN(types) * ARRAY_LEN(fills); i++) {
        const char *type = types[i / ARRAY_LEN(fills)], *text = fills[i % ARRAY_LEN(fills)];
        AUTO_FREE char *plain = xprintf("a: in %s[5001] = %s", type, text);
        AUTO_FREE char *roundabout = xprintf("%s if i >= 0 else 0", plain);
        SCOPED(filled) *fast = fill("", plain);
        SCOPED(filled) *slow = fill("", roundabout);
        assert_memory_equal(fast->contents[0], slow->contents[0],
                            fast->plan->buffers[0].size_bytes);
    }
}

TEST(content_depends_on_the_name_but_not_on_size_or_threads) {
    SCOPED(filled) *one_thread = fill("", "a: in f32[500000]\n  b: in f32[4]");
    SCOPED(filled) *threads = fill("", "z: in f32[1]\n  a: in f32[600001]");
    assert_memory_equal(one_thread->contents[0], threads->contents[1], 500000 * sizeof(float));
    assert_memory_not_equal(one_thread->contents[0], one_thread->contents[1], 4 * sizeof(float));
}

TEST(distributions_have_their_shape) {
    enum { COUNT = 400000 };
    SCOPED(filled) *filled = fill("", "n: in f64[400000] = normal(0, 1)\n"
                                      "  u: in f64[400000]\n"
                                      "  r: in i8[400000] = randint(-2, 2)");
    double moments[5] = {0}, beyond_three = 0, uniform_square = 0, tally[4] = {0};
    for (size_t i = 0; i < COUNT; i++) {
        double normal = element(filled, 0, i), uniform = element(filled, 1, i);
        int drawn = (int)element(filled, 2, i) + 2;
        for (int power = 1; power <= 4; power++)
            moments[power] += pow(normal, power) / COUNT;
        beyond_three += fabs(normal) > 3;
        assert_true(uniform >= -1 && uniform < 1);
        uniform_square += uniform * uniform / COUNT;
        assert_in_range(drawn, 0, 3);
        tally[drawn & 3] += 1.0 / COUNT;
    }
    assert_true(fabs(moments[1]) < 0.01 && fabs(moments[2] - 1) < 0.01 &&
                fabs(moments[4] - 3) < 0.06);
    assert_true(fabs(beyond_three / COUNT - 0.0027) < 0.0003);
    assert_true(fabs(uniform_square - 1.0 / 3) < 0.002);
    for (size_t i = 0; i < ARRAY_LEN(tally); i++)
        assert_true(fabs(tally[i] - 0.25) < 0.005);
}

TEST(sorted_orders_every_kind_of_number) {
    static const char *const types[] = {"f32", "f64", "bf16", "e5m2", "i8", "i64", "u16"};
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        AUTO_FREE char *lines = xprintf("a: in %s[999] = randint(-90, 90)\n"
                                        "  b: in %s[999] = sorted(a[i])",
                                        types[i], types[i]);
        SCOPED(filled) *filled = fill("", lines);
        double difference = 0;
        for (size_t k = 0; k < 999; k++) {
            assert_true(k == 0 || element(filled, 1, k - 1) <= element(filled, 1, k));
            difference += element(filled, 1, k) - element(filled, 0, k);
        }
        assert_true(difference == 0);
    }
}

TEST(a_failing_element_is_named) {
    SCOPED(filled) *outside = try_fill("", "a: in i32[4]\n  b: in i32[5] = a[i]");
    assert_contains(outside->err.message, "cannot fill 'b': at i = 4: a[4] is outside its 4");
    SCOPED(filled) *empty = try_fill("", "a: in i32[4] = randint(3, 3)");
    assert_contains(empty->err.message, "nothing to choose from");
}

static const float six[] = {1, 2, 3, 4, 5, 6};

static void write_npy(const char *dir, int version, const char *header, size_t data_bytes) {
    AUTO_BUF struct buf file = {0};
    buf_printf(&file, "\x93NUMPY%c%c", version, 0);
    buf_append(&file, &(uint32_t){strlen(header)}, version == 1 ? 2 : 4);
    buf_puts(&file, header);
    buf_append(&file, six, data_bytes);
    AUTO_FREE char *path = path_join(dir, "a.npy");
    struct error err = {0};
    assert_ok(fs_replace(path, file.data, file.length, 0666, &err), err);
}

#define HEADER(descr, fortran, shape)                                                              \
    "{'descr': '" descr "', 'fortran_order': " fortran ", 'shape': (" shape "), }   \n"

TEST(npy_files_of_each_version) {
    static const char *const headers[] = {HEADER("<f4", "False", "2, 3"),
                                          HEADER("<f4", "True", "6, 1"),
                                          HEADER("<c8", "False", "3,")};
    for (int version = 1; version <= 3; version++) {
        write_npy(dir, version, headers[version - 1], sizeof six);
        SCOPED(filled) *filled = fill(dir, "a: in float2[3] = file('a.npy')");
        assert_elements(filled, 0, "1 2 3 4 5 6");
    }
}

TEST(wrong_npy_files_get_a_remedy) {
    static const struct {
        int version;
        const char *header;
        size_t bytes;
        const char *words;
    } cases[] = {
        {1, HEADER("<f8", "False", "3,"), 24, ".astype(numpy.float32)"},
        {1, HEADER(">f4", "False", "6,"), 24, "big-endian"},
        {1, HEADER("<f4", "True", "2, 3"), 24, "ascontiguousarray"},
        {1, HEADER("<f4", "False", "5,"), 20, "it holds 5 elements, but 'a' has 6"},
        {1, HEADER("<f4", "False", "6,"), 20, "cut short"},
        {1, "{'descr': '<f4', 'shape': (6", 24, "damaged"},
        {4, HEADER("<f4", "False", "6,"), 24, "version 4"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        write_npy(dir, cases[i].version, cases[i].header, cases[i].bytes);
        SCOPED(filled) *filled = try_fill(dir, "a: in f32[6] = file('a.npy')");
        assert_contains(error_words(&filled->err), cases[i].words);
    }
}

TEST(raw_files_must_have_the_exact_size) {
    AUTO_FREE char *path = test_file(dir, "a.bin", "CAB");
    SCOPED(filled) *filled = fill(dir, "a: in u8[3] = sorted(file(a.bin))");
    assert_elements(filled, 0, "65 66 67");
    SCOPED(filled) *longer = try_fill(dir, "a: in u8[4] = file(a.bin)");
    assert_contains(longer->err.message, "it holds 3 bytes of data, but 'a' takes 4");
    put_file(dir, "none.bin", "");
    filled_free(fill(dir, "a: in u8[0] = file(none.bin)"));
    SCOPED(filled) *missing = try_fill(dir, "a: in u8[4] = file(b.bin)");
    assert_contains(missing->err.message, "cannot use 'b.bin'");
}

TEST(expected_values_may_read_the_inputs) {
    SCOPED(filled) *filled = fill("", "y: out i32[3]\n"
                                      "  x: in i32[3] = i + 1\n"
                                      "verify:\n"
                                      "  values:\n"
                                      "    y: x[i] ** 2");
    int32_t expected[3];
    assert_int_equal(fill_expected_needs(filled->plan, 0), 2);
    assert_ok(fill_expected(filled->plan, 0, filled->contents, "", expected, &filled->err),
              filled->err);
    assert_memory_equal(expected, ((int32_t[]){1, 4, 9}), sizeof expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_see_the_index_and_earlier_buffers),
        cmocka_unit_test(random_fills_are_pinned),
        cmocka_unit_test(fast_paths_give_the_bytes_of_the_expression),
        cmocka_unit_test(content_depends_on_the_name_but_not_on_size_or_threads),
        cmocka_unit_test(distributions_have_their_shape),
        cmocka_unit_test(sorted_orders_every_kind_of_number),
        cmocka_unit_test(a_failing_element_is_named),
        IN_TEMP_DIR(npy_files_of_each_version),
        IN_TEMP_DIR(wrong_npy_files_get_a_remedy),
        IN_TEMP_DIR(raw_files_must_have_the_exact_size),
        cmocka_unit_test(expected_values_may_read_the_inputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
