#include "support/test.h"

#include "base/compress.h"
#include "base/fs.h"
#include "base/process/process.h"
#include "base/yaml.h"

#include <iconv.h>

TEST(sha256_gives_the_standards_vectors) {
    const char *two_blocks = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
    assert_string_equal(sha256_of("abc", 3).hex,
                        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_string_equal(sha256_of(two_blocks, strlen(two_blocks)).hex,
                        "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
}

TEST(a_buffer_serves_as_a_queue_of_lines) {
    AUTO_BUF struct buf queue = {0};
    for (int i = 0; i < 5000; i++) {
        buf_printf(&queue, "%d\n%d", i, i % 10);
        AUTO_FREE char *wanted = i ? xprintf("%d%d", (i - 1) % 10, i) : xstrdup("0");
        assert_string_equal(buf_next_line(&queue), wanted);
        assert_null(buf_next_line(&queue));
    }
    assert_in_range(queue.capacity + queue.consumed, 1, 200);
}

TEST(durations_read_in_any_unit) {
    double seconds = 0;
    assert_true(text_to_seconds("1h30m", &seconds) && seconds == 5400);
    assert_true(text_to_seconds("250ms", &seconds) && seconds == 0.25);
    assert_true(text_to_seconds("2.5", &seconds) && seconds == 2.5);
    static const char *const bad[] = {"", "5x", "1h30", "-1s", "inf", "s"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(text_to_seconds(bad[i], &seconds));
}

TEST(a_terminal_obeys_nothing_in_escaped_text) {
    AUTO_BUF struct buf shown = {0};
    text_escape_terminal(&shown, "\x1b[2Jé\r\xc2\x9b\xff\n", false);
    assert_string_equal(shown.data, "\\x1b[2Jé\\x0d\\xc2\\x9b\\xff\\x0a");
}

TEST(a_quoted_word_reaches_a_shell_unchanged) {
    const char *word = "it's $(echo no) `a` \"b\" \\ *\n;";
    AUTO_BUF struct buf script = {0};
    buf_puts(&script, "printf %s ");
    text_quote_shell(&script, word);
    struct error err = {0};
    AUTO_PROCESS struct process shell = {(const char *[]){"sh", NULL}, .input = script.data,
                                         .timeout_s = 60};
    assert_ok(process_run(&shell, &err), err);
    assert_string_equal(buf_text(&shell.out), word);
}

TEST(a_program_is_stopped_at_its_limits) {
    struct error err = {0};
    AUTO_PROCESS struct process slow = {(const char *[]){"sleep", "60", NULL}, .timeout_s = 0.05};
    assert_false(process_run(&slow, &err));
    assert_contains(err.message, "did not finish");
    AUTO_PROCESS struct process loud = {(const char *[]){"yes", NULL}, .timeout_s = 60,
                                        .limit_bytes = 1024};
    assert_false(process_run(&loud, &err));
    assert_contains(err.message, "limit of 1.0 KiB");
    AUTO_PROCESS struct process absent = {(const char *[]){"/no/such", NULL}, .timeout_s = 60};
    assert_false(process_run(&absent, &err));
    assert_contains(err.message, "No such file");
}

TEST(text_files_read_alike_however_they_were_saved) {
    static const struct {
        const char *bytes;
        size_t length;
    } saved[] = {{"\xef\xbb\xbf\xc3\xa9\r\nx", 8},
                 {"\xff\xfe\xe9\0\r\0\n\0x\0", 10},
                 {"\xfe\xff\0\xe9\0\r\0x", 8}};
    AUTO_FREE char *path = path_join(dir, "saved");
    for (size_t i = 0; i < ARRAY_LEN(saved); i++) {
        struct error err = {0};
        AUTO_BUF struct buf text = {0};
        assert_ok(fs_replace(path, saved[i].bytes, saved[i].length, 0600, &err), err);
        assert_ok(fs_read_text(path, 100, &text, &err), err);
        assert_string_equal(text.data, "é\nx");
    }
}

TEST(zstd_data_that_is_cut_or_too_large_is_refused) {
    AUTO_FREE char *zeros = xcalloc(1 << 20, 1);
    AUTO_BUF struct buf packed = {0};
    AUTO_BUF struct buf unpacked = {0};
    struct error err = {0};
    compress_bytes(zeros, 1 << 20, &packed);
    assert_ok(decompress_bytes(packed.data, packed.length, 1 << 20, &unpacked, &err), err);
    assert_int_equal(unpacked.length, 1 << 20);
    assert_false(decompress_bytes(packed.data, packed.length - 1, 1 << 20, &unpacked, &err));
    assert_contains(err.message, "cut short");
    assert_false(decompress_bytes(packed.data, packed.length, 1000, &unpacked, &err));
    assert_contains(err.message, "limit");
}

TEST(yaml_keeps_what_was_typed_and_where) {
    SCOPED(yaml) *yaml = NULL;
    struct error err = {0};
    assert_ok(yaml_read("a: &x {b: off, c: 010}\nd:\n  c: 1e-4\n  <<: *x\n", "f", 10, YAML_STRICT,
                        &yaml, &err),
              err);
    assert_json(yaml->root, "{'a': {'b': 'off', 'c': '010'}, 'd': {'b': 'off', 'c': '1e-4'}}");
    assert_int_equal(yaml_line(yaml, json_object_get(json_object_get(yaml->root, "d"), "c")), 12);
}

static void put_encoded(const char *path, const char *text, const char *encoding) {
    char bytes[512], *from = (char *)text, *to = bytes;
    size_t unread = strlen(text), room = sizeof bytes;
    iconv_t encoder = iconv_open(encoding, "UTF-8");
    assert_int_equal(iconv(encoder, &from, &unread, &to, &room), 0);
    iconv_close(encoder);
    struct error err = {0};
    assert_ok(fs_replace(path, bytes, to - bytes, 0666, &err), err);
}

/* In UTF-16, the two Chinese characters hold the bytes of '[' and ']'. */
TEST(a_yaml_file_reads_alike_in_each_encoding) {
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    AUTO_FREE char *path = path_join(dir, "f.yml");
    for (size_t i = 0; i < ARRAY_LEN(encodings); i++) {
        SCOPED(yaml) *yaml = NULL;
        struct error err = {0};
        put_encoded(path, "\ufeffa: x\u5b57\u5d57\r\nb: {c: f32[N], d: 1, 2, e: ${X}}\r\n",
                    encodings[i]);
        assert_ok(yaml_read_file(path, YAML_STRICT, &yaml, &err), err);
        assert_json(yaml->root,
                    "{'a': 'x\u5b57\u5d57', 'b': {'c': 'f32[N]', 'd': '1, 2', 'e': '${X}'}}");
        put_encoded(path, "\ufeffa:\r\n\tb: 1\r\n", encodings[i]);
        assert_false(yaml_read_file(path, YAML_STRICT, &yaml, &err));
        assert_contains(err.message, "f.yml:2: a tab");
    }
}

TEST(a_nul_byte_does_not_end_a_yaml_file_in_silence) {
    static const char text[] = "a: 1\n\0b: 2\n";
    AUTO_FREE char *path = path_join(dir, "f.yml");
    struct yaml *yaml = NULL;
    struct error err = {0};
    assert_ok(fs_replace(path, text, sizeof text - 1, 0666, &err), err);
    assert_false(yaml_read_file(path, YAML_STRICT, &yaml, &err));
    assert_contains(err.message, "f.yml:2: the file holds a NUL byte");
}

TEST(typographic_characters_within_a_string_are_its_text) {
    static const char *const cases[][2] = {
        {"a: Bob\u2019s run", "Bob\u2019s run"},
        {"a: 'Bob\u2019s'", "Bob\u2019s"},
        {"a: \"\u201cx\u201d\u00a0y\"", "\u201cx\u201d\u00a0y"},
        {"a: \u201cFast\u201d sweep", "\u201cFast\u201d sweep"},
        {"a: |-\n  /* it\u2019s */", "/* it\u2019s */"},
        {"{a: x, std::y}", "x, std::y"},
        {"{a: 'x, K:128'}", "x, K:128"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        SCOPED(yaml) *yaml = NULL;
        struct error err = {0};
        assert_ok(yaml_read(cases[i][0], "f", 1, YAML_STRICT, &yaml, &err), err);
        assert_string_equal(json_get_text(yaml->root, "a", ""), cases[i][1]);
    }
}

TEST(bad_yaml_names_its_line) {
    static const char *const cases[][2] = {
        {"a: 1\na: 2", "f:2: the key 'a' is given twice"},
        {"a:\n- ! A", "f:2: YAML reads '!' as a tag"},
        {"a:\n\tb: 1", "f:2: a tab"},
        {"```yaml\na: 1\n```", "f:1: this line is a Markdown fence"},
        {"a: 1\nb: \u201cx\u201d", "f:2: \u201c is a curly quote"},
        {"b: [\u2018x, y\u2019]", "f:1: \u2018 is a curly quote"},
        {"a: 1\nb: \u201cx: y\u201d", "f:2: \u201c is a curly quote"},
        {"a:\n\u00a0\u00a0b: 1", "f:2: this line holds a no-break space"},
        {"a: 1\nb:\u00a02\nc: 3", "f:2: this line holds a no-break space"},
        {"a: 1\nb: 2 # Gr\xf6\xdf", "f:2: this line is not UTF-8"},
        {"a: {mode: fast, K:128}", "f:1: 'K:128' has no blank after its colon"},
        {"a: {K:128, mode: fast}", "f:1: 'K:128' has no blank after its colon"},
        {"a: {mode: 'fast', max-age:7d}", "f:1: 'max-age:7d' has no blank after its colon"},
        {"a: {mode: fast, K :128}", "f:1: 'K :128' has no blank after its colon"},
        {"a: \"C:\\0ne\"", "f:1: an escape in 'C:...' stands for a NUL byte"},
        {"a: &a [0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a,*a,*a,*a]\n"
         "c: &c [*b,*b,*b,*b,*b,*b,*b,*b,*b,*b]\nd: &d [*c,*c,*c,*c,*c,*c,*c,*c,*c,*c]\n"
         "e: &e [*d,*d,*d,*d,*d,*d,*d,*d,*d,*d]\nf: [*e,*e,*e,*e,*e,*e,*e,*e,*e,*e]",
         "f:6: aliases expand past the limit"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct yaml *yaml = NULL;
        struct error err = {0};
        assert_false(yaml_read(cases[i][0], "f", 1, YAML_STRICT, &yaml, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sha256_gives_the_standards_vectors),
        cmocka_unit_test(a_buffer_serves_as_a_queue_of_lines),
        cmocka_unit_test(durations_read_in_any_unit),
        cmocka_unit_test(a_terminal_obeys_nothing_in_escaped_text),
        cmocka_unit_test(a_quoted_word_reaches_a_shell_unchanged),
        cmocka_unit_test(a_program_is_stopped_at_its_limits),
        IN_TEMP_DIR(text_files_read_alike_however_they_were_saved),
        cmocka_unit_test(zstd_data_that_is_cut_or_too_large_is_refused),
        cmocka_unit_test(yaml_keeps_what_was_typed_and_where),
        IN_TEMP_DIR(a_yaml_file_reads_alike_in_each_encoding),
        IN_TEMP_DIR(a_nul_byte_does_not_end_a_yaml_file_in_silence),
        IN_TEMP_DIR(typographic_characters_within_a_string_are_its_text),
        cmocka_unit_test(bad_yaml_names_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
