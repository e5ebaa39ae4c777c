#include "support/loading.h"

#include "base/fs.h"
#include "model/problem/identity.h"
#include "spec/bundle/source_text.h"
#include "spec/bundle/sources.h"

#include <stdio.h>
#include <unistd.h>

#define SPEC "kernel: k\nparams: {B: [32]}\nblock: B\ngrid: 1\n"
#define ARGS "args: {y: 'out f32[B]'}\n"
#define KERNEL "__global__ void k(float *y) {}\n"

static void assert_files(json_t *document, const char *expected) {
    AUTO_STRINGS struct strings paths = {0};
    const char *path;
    json_t *entry;
    json_object_foreach (json_object_get(document, "files"), path, entry)
        strings_add(&paths, path);
    strings_sort(&paths);
    AUTO_FREE char *joined = strings_join(&paths, " ");
    assert_string_equal(joined, expected);
}

static struct digest hash_of(const char *dir, struct spec_request request) {
    AUTO_SPECS struct spec_list specs = load_specs(dir, request);
    AUTO_JSON json_t *identity = identity_problem(specs.items[0].problem);
    return json_digest(identity);
}

static void move(const char *dir, const char *from, const char *to) {
    AUTO_FREE char *old_path = path_join(dir, from), *new_path = path_join(dir, to);
    assert_int_equal(rename(old_path, new_path), 0);
}

static void link_to(const char *dir, const char *target, const char *name) {
    AUTO_FREE char *path = path_join(dir, name);
    assert_int_equal(symlink(target, path), 0);
}

TEST(headers_are_found_as_a_compiler_would) {
    put_file(dir, ".git", "");
    put_file(
        dir, "src/k.cu",
        "#include \"a.h\"\n#include <lib.h>\n#include <beside.h>\n#include <cuda_fp16.h>\n" KERNEL);
    put_file(dir, "src/k.tune.yml",
             SPEC ARGS "include: [../inc]\nflags: -O3 -I more -I/no/such\n"
                       "prelude: '#include \"pre.h\"'\nverify: {kernel: r, source: ref/r.cu, "
                       "block: 1, grid: 1}\n");
    put_file(dir, "src/a.h", "#include \"sub/b.h\"\n");
    put_file(dir, "src/sub/b.h", "#include \"../a.h\"\n#include \"flag.h\"\n");
    put_file(dir, "src/ref/r.cu", "#include \"r.h\"\n#define B 1\n");
    const char *empty[] = {"inc/lib.h",   "src/more/flag.h", "src/pre.h",
                           "src/ref/r.h", "src/beside.h",    "src/unused.h"};
    for (size_t i = 0; i < ARRAY_LEN(empty); i++)
        put_file(dir, empty[i], "");
    AUTO_JSON json_t *document = load_document(dir, REQUEST("src/k.cu"));
    assert_files(document, "inc/lib.h src/a.h src/k.cu src/more/flag.h src/pre.h src/ref/r.cu "
                           "src/ref/r.h src/sub/b.h");
    assert_key(document, "source", "'src/k.cu'");
    assert_key(json_object_get(json_object_get(document, "files"), "src/sub/b.h"), "includes",
               "['src/a.h', 'src/more/flag.h']");
    assert_key(document, "signatures", "{'k': ['float *y']}");
    assert_key(document, "include", "['inc']");
    assert_key(document, "flags", "'-O3 -I src/more -I/no/such'");
    assert_key(document, "external", "['beside.h', 'cuda_fp16.h']");
}

#define VARIANTS(one, two) "variants: {one: {flags: " one "}, two: {flags: " two "}}\n"

TEST(each_variant_gets_the_header_of_its_own_folder) {
    put_file(dir, "k.cu", "#include <cfg.h>\n#include <all.h>\n" KERNEL);
    put_file(dir, "k.tune.yml", SPEC ARGS VARIANTS("-Ia", "-I b") "flags: -Ishared\n");
    put_file(dir, "a/cfg.h", "int a;");
    put_file(dir, "b/cfg.h", "int b;");
    put_file(dir, "a/all.h", "");
    put_file(dir, "shared/all.h", "");
    AUTO_JSON json_t *document = load_document(dir, REQUEST("k.cu"));
    assert_files(document, "a/cfg.h b/cfg.h k.cu shared/all.h");

    struct digest first = hash_of(dir, REQUEST("k.cu"));
    put_file(dir, "k.tune.yml", SPEC ARGS VARIANTS("-Ib", "-I a") "flags: -Ishared\n");
    struct digest folders_swapped = hash_of(dir, REQUEST("k.cu"));
    assert_string_not_equal(first.hex, folders_swapped.hex);
    put_file(dir, "a/cfg.h", "int b;");
    put_file(dir, "b/cfg.h", "int a;");
    assert_string_not_equal(folders_swapped.hex, hash_of(dir, REQUEST("k.cu")).hex);
}

TEST(a_parameter_may_select_only_a_folder_of_the_hosts) {
    put_file(dir, "k.cu", "#include <cfg.h>\n" KERNEL);
    put_file(dir, "d32/cfg.h", "");
    put_file(dir, "k.tune.yml", SPEC ARGS "flags: -I d${B}\n");
    assert_refused(dir, REQUEST("k.cu"), "k.tune.yml:6: the headers in 'd${B}' cannot travel",
                   "variant");
    put_file(dir, "k.tune.yml", SPEC ARGS "flags: -I /no/such${B}\n");
    AUTO_JSON json_t *document = load_document(dir, REQUEST("k.cu"));
    assert_key(document, "flags", "'-I /no/such${B}'");
}

TEST(data_is_relative_to_the_file_that_names_it) {
    put_file(dir, ".git", "");
    put_file(dir, "src/k.cu", KERNEL);
    put_file(dir, "specs/k.yml",
             SPEC "shapes: [{N: [1, 2]}]\nargs:\n  y: inout u8[N] = file(\"data/w${N}.bin\")\n");
    put_file(dir, "specs/data/w1.bin", "a");
    assert_refused(dir, REQUEST("src/k.cu", .spec_path = "specs/k.yml"),
                   "k.yml:7: cannot find the data file 'w2.bin'", "relative");
    put_file(dir, "specs/data/w2.bin", "ab");
    AUTO_SPECS struct spec_list specs =
        load_specs(dir, REQUEST("src/k.cu", .spec_path = "specs/k.yml"));
    json_t *document = specs.items[0].problem->document;
    assert_files(document, "specs/data/w1.bin specs/data/w2.bin src/k.cu");
    assert_key(json_object_get(document, "files"), "specs/data/w2.bin",
               "{'bytes': 2, 'sha256': "
               "'fb8e20fc2e4c3f248c60c39bd652f3c1347298bb977b8b4d5903b85055620603'}");
    assert_contains(json_get_text(specs.items[0].local_paths, "specs/data/w2.bin", ""),
                    "/specs/data/w2.bin");
}

TEST(nothing_outside_the_root_travels_unless_allowed) {
    put_file(dir, "project/.git", "");
    put_file(dir, "project/k.tune.yml", SPEC ARGS);
    put_file(dir, "project-lib/x.h", "#include \"y.h\"\n");
    put_file(dir, "project-lib/y.h", "");
    AUTO_FREE char *lib = path_join(dir, "project-lib");
    put_file(dir, "project/k.cu", "\n#include \"../project-lib/x.h\"\n" KERNEL);
    assert_refused(dir, REQUEST("project/k.cu"), "k.cu:2: the header '../project-lib/x.h'",
                   "--allow-path");
    AUTO_JSON json_t *document =
        load_document(dir, REQUEST("project/k.cu", .allow_paths = LIST(lib)));
    assert_files(document, "project-lib/x.h project-lib/y.h project/k.cu");

    link_to(dir, "../project-lib", "project/linked");
    put_file(dir, "project/k.cu", "#include \"linked/y.h\"\n" KERNEL);
    assert_refused(dir, REQUEST("project/k.cu"), "outside the project's root", "--allow-path");
    put_file(dir, "project/k.cu", KERNEL);
    put_file(dir, "project/k.tune.yml", SPEC "args:\n  y: inout u8[1] = file(\"linked/x.h\")\n");
    assert_refused(dir, REQUEST("project/k.cu"), "k.tune.yml:6: the data file", "--allow-path");
    assert_refused(dir, REQUEST("project/k.cu", .allow_paths = LIST("/no/such")),
                   "--allow-path '/no/such'", "");
}

TEST(an_absolute_folder_leaves_no_trace_of_its_place) {
    put_file(dir, "project/.git", "");
    put_file(dir, "project/k.cu", "#include <lib/x.h>\n" KERNEL);
    put_file(dir, "opt/include/lib/x.h", "#include \"../../detail/y.h\"\n");
    put_file(dir, "opt/detail/y.h", "");
    AUTO_FREE char *opt = path_join(dir, "opt"),
                   *spec = xprintf(SPEC ARGS "include: [%s/include]\n", opt);
    put_file(dir, "project/k.tune.yml", spec);
    assert_refused(dir, REQUEST("project/k.cu"), "the header 'lib/x.h'", "--allow-path");
    AUTO_JSON json_t *document =
        load_document(dir, REQUEST("project/k.cu", .allow_paths = LIST(opt)));
    assert_files(document, "_outside/1/detail/y.h _outside/1/include/lib/x.h k.cu");
    assert_key(document, "include", "['_outside/1/include']");
}

TEST(the_hash_survives_a_move_and_a_new_repository) {
    put_file(dir, "one/kernels/k.cu", "#include \"a.h\"\n" KERNEL);
    put_file(dir, "one/kernels/k.tune.yml", SPEC ARGS);
    put_file(dir, "one/kernels/a.h", "int a;\n");
    struct digest before = hash_of(dir, REQUEST("one/kernels/k.cu"));
    move(dir, "one", "two");
    put_file(dir, "two/.git", "");
    put_file(dir, "two/kernels/a.h", "// a remark\r\n\r\nint  a; /* more */\r\n");
    assert_string_equal(hash_of(dir, REQUEST("two/kernels/k.cu")).hex, before.hex);
    put_file(dir, "two/kernels/a.h", "int b;\n");
    assert_string_not_equal(hash_of(dir, REQUEST("two/kernels/k.cu")).hex, before.hex);
}

TEST(line_numbers_count_once_any_file_uses_them) {
    put_file(dir, "k.tune.yml", SPEC ARGS);
    put_file(dir, "a.h", "#define HERE __LINE__\n");
    put_file(dir, "k.cu", "#include \"a.h\"\n" KERNEL);
    struct digest before = hash_of(dir, REQUEST("k.cu"));
    put_file(dir, "k.cu", "#include \"a.h\"\n\n" KERNEL);
    assert_string_not_equal(hash_of(dir, REQUEST("k.cu")).hex, before.hex);
}

TEST(layout_counts_only_where_it_changes_the_meaning) {
    static const char *const same[][2] = {
        {"f(a,b);", "f( a, /* c */ b ) ;\n"},
        {"#define A 1 + \\\n 2\nx", "\n#define A 1 + 2 // two\nx"},
        {"/* tunectl:\na: 1 */ x", "x"},
    };
    static const char *const different[][2] = {
        {"a + +b", "a ++b"},     {"#define F(x)", "#define F (x)"}, {"#define A\nb", "#define A b"},
        {"\"a  b\"", "\"a b\""}, {"\"// a\"", "\"// b\""},          {"int a", "inta"},
    };
    for (size_t i = 0; i < ARRAY_LEN(same); i++)
        assert_string_equal(source_code_digest(same[i][0], false).hex,
                            source_code_digest(same[i][1], false).hex);
    for (size_t i = 0; i < ARRAY_LEN(different); i++)
        assert_string_not_equal(source_code_digest(different[i][0], false).hex,
                                source_code_digest(different[i][1], false).hex);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(headers_are_found_as_a_compiler_would),
        IN_TEMP_DIR(each_variant_gets_the_header_of_its_own_folder),
        IN_TEMP_DIR(a_parameter_may_select_only_a_folder_of_the_hosts),
        IN_TEMP_DIR(data_is_relative_to_the_file_that_names_it),
        IN_TEMP_DIR(nothing_outside_the_root_travels_unless_allowed),
        IN_TEMP_DIR(an_absolute_folder_leaves_no_trace_of_its_place),
        IN_TEMP_DIR(the_hash_survives_a_move_and_a_new_repository),
        IN_TEMP_DIR(line_numbers_count_once_any_file_uses_them),
        IN_TEMP_DIR(layout_counts_only_where_it_changes_the_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
