/* The parts of the compile pool that need no compiler. */
#include "base/fs.h"
#include "base/text.h"
#include "compile/build_store.h"
#include "compile/object/elf_file.h"
#include "compile/pool/compile_cost.h"
#include "compile/toolchain/diagnostics.h"
#include "compile/toolchain/toolchain.h"
#include "compile/toolchain/toolkit.h"
#include "compile/worker/source_set.h"
#include "csource/header_walk.h"
#include "support/loading.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

TEST(a_message_keeps_the_first_errors_and_no_folders) {
    AUTO_FREE char *message = diagnostics_message(
        "k.cu(1): warning #177-D: variable \"error: x\" was never used\n  int x;\n\n"
        "/opt/my cuda/include/crt/mma.h(7): error: no such type\n  a /b/ c;\n    ^\n"
        "          detected during instantiation of \"f\" at line 3 of /home/me/lib.h\n\n"
        "k.cu(8): error: second\nk.cu(9): error: third\nk.cu(10): error: fourth\n\n"
        "4 errors detected in the compilation of \"/tmp/unit.cu\".\n");
    assert_string_equal(message,
                        "crt/mma.h(7): error: no such type\n  a /b/ c;\n    ^\n"
                        "          detected during instantiation of \"f\" at line 3 of lib.h\n"
                        "k.cu(8): error: second\nk.cu(9): error: third\n(and 1 more)");
    AUTO_FREE char *linker = diagnostics_message(
        "/usr/bin/ld: /tmp/cc1.o: in function `k':\nunit.c:(.text.k+0x5): undefined reference to "
        "`f'\ncollect2: error: ld returned 1 exit status\n");
    assert_string_equal(linker, "undefined reference to `f'");
}

TEST(a_full_disk_is_told_from_a_source_that_speaks_of_one) {
    AUTO_FREE char *fault = diagnostics_host_fault(
        "k.c:3:1: fatal error: error writing to /tmp/cc1.s: No space left on device\n");
    assert_contains(fault, "No space left on device");
    AUTO_FREE char *killed =
        diagnostics_host_fault("collect2: fatal error: ld terminated with signal 9 [Killed]\n");
    assert_non_null(killed);
    AUTO_FREE char *cut_short = diagnostics_host_fault(
        "k.c:14: fatal error: when writing output to unit.out: Invalid argument\n");
    assert_non_null(cut_short);
    AUTO_FREE char *over_limit = diagnostics_host_fault(
        "cc: internal compiler error: File size limit exceeded signal terminated program cc1\n");
    assert_non_null(over_limit);
    assert_null(diagnostics_host_fault("k.c:3:2: error: #error out of memory\n"
                                       "    4 | puts(\"No space left on device\");\n"));
}

TEST(batches_shrink_toward_the_end) {
    struct batch_facts facts = {30, 20, .workers = 16, .idle = 1};
    size_t previous = MAX_BATCH, batches = 0;
    for (facts.remaining = 2000; facts.remaining; batches++) {
        facts.queued = facts.remaining;
        size_t size = batch_size(facts);
        assert_in_range(size, 1, previous + 1);
        facts.remaining -= previous = size;
    }
    assert_int_equal(previous, 1);
    assert_in_range(batches, 2000 / MAX_BATCH, 2000 / 10);
    assert_int_equal(batch_size((struct batch_facts){30, 2000, 500, 500, 16, 1}), 1);
    assert_int_equal(batch_size((struct batch_facts){0, 0, 500, 500, 16, 1}), 1);
    assert_int_equal(batch_size((struct batch_facts){30, 5, 8, 500, 16, 4}), 2);
}

TEST(an_unseen_config_is_predicted_from_its_values) {
    struct param params[] = {{.total = 3}, {.total = 3}};
    struct compile_cost cost = {&(struct problem){.params = params, .param_count = 2}};
    static const double factors[] = {1, 3, 9};
    for (uint16_t i = 0; i < 8; i++)
        compile_cost_learn(&cost, &(struct config){{i / 3, i % 3}},
                           100 * factors[i / 3] * factors[i % 3]);
    double longest_ms = compile_cost_ms(&cost, &(struct config){{2, 2}});
    assert_true(longest_ms > 1.5 * compile_cost_ms(&cost, &(struct config){{1, 1}}));
    assert_true(longest_ms > 10 * compile_cost_ms(&cost, &(struct config){{0, 0}}));
    compile_cost_release(&cost);
}

TEST(a_result_is_read_as_it_was_written) {
    struct unit_entry entry = {
        "_Z1kPi",           {"c0de"},
        (size_t[]){8, 4},   2,
        .registers = 40,    .constants = &(struct unit_constant){"w", "_ZN1n1wE", 16},
        .constant_count = 1};
    struct unit_result built = {TRIAL_OK, .mode = MODE_SHARED, .copies = 7, .entries = &entry,
                                .entry_count = 1};
    AUTO_JSON json_t *record = unit_result_write(&built);
    SCOPED(unit_result) *result = unit_result_read(record);
    assert_true(unit_results_have_same_code(result, &built));
    assert_int_equal(result->mode, MODE_SHARED);
    assert_int_equal(result->copies, 7);
    assert_int_equal(result->entries->param_bytes[1], 4);
    assert_int_equal(result->entries->registers, 40);
    assert_string_equal(result->entries->constants->symbol, "_ZN1n1wE");
    assert_int_equal(result->entries->constants->bytes, 16);
    entry.code.hex[0] = 'd';
    assert_false(unit_results_have_same_code(result, &built));
    SCOPED(unit_result) *failure = unit_result_failure(TRIAL_COMPILE_ERROR, "no", NULL);
    assert_false(unit_results_have_same_code(failure, failure));
}

static char *trimmed(const char *text) {
    AUTO_SOURCE_SET struct source_set set = {0};
    AUTO_STRINGS struct strings kept = {0};
    strings_add(&set.texts, text);
    strings_add(&kept, "k");
    source_set_trim(&set, &kept);
    return xstrdup(set.texts.items[0]);
}

TEST(trimming_keeps_lines_directives_and_kernels_that_may_be_meant) {
    static const char *const cases[][2] = {
        {"__global__ void a() {\n#define X\n#pragma unroll\nx;}\n__global__ void k() {y;}",
         "__global__ void a() ;\n#define X\n              \n   \n__global__ void k() {y;}"},
        {"__global__ void a() {x;} __global__ void k() {} auto p = a;",
         "__global__ void a() {  } __global__ void k() {} auto p = a;"},
        {"#define a k\n__global__ void a() {x;} __global__ void k() {}"},
        {"#define k a\n__global__ void a() {x;}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *text = trimmed(cases[i][0]);
        assert_string_equal(text, cases[i][cases[i][1] ? 1 : 0]);
    }
}

static char *add_object(struct build_store *store, const char *record, size_t bytes, char filler) {
    AUTO_BUF struct buf object = {0};
    while (object.length < bytes)
        buf_putc(&object, filler);
    char *name = NULL;
    struct error err;
    assert_ok(build_store_add_object(store, &object, ".so", &name, &err), err);
    AUTO_JSON json_t *result = json_pack("{ss}", "object", name);
    build_store_put(store, record, result, true);
    return name;
}

static struct build_store *open_store(const char *dir) {
    struct build_store *store = NULL;
    struct error err;
    assert_ok(build_store_new(dir, 1 << 20, &store, &err), err);
    return store;
}

static size_t bytes_in(const char *dir, const char *name) {
    AUTO_FREE char *folder = path_join(dir, name);
    AUTO_STRINGS struct strings names = {0};
    struct error err;
    assert_ok(fs_list(folder, &names, &err), err);
    size_t total = 0;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        struct stat status;
        assert_int_equal(stat(path, &status), 0);
        total += status.st_size;
    }
    return total;
}

TEST(eviction_keeps_the_limit_and_spares_what_a_job_holds) {
    SCOPED(build_store) *holder = open_store(dir);
    SCOPED(build_store) *other = open_store(dir);
    AUTO_FREE char *name = add_object(other, "first", 50000, '!');
    AUTO_JSON json_t *record = build_store_get(holder, "first");
    assert_non_null(record);
    for (int filler = 'A'; filler <= 'z'; filler++) {
        free(add_object(other, (char[]){'r', (char)filler, 0}, 50000, (char)filler));
        assert_in_range(bytes_in(dir, "v1"), 1, 1 << 20);
    }
    build_store_free(TAKE(other));
    AUTO_FREE char *held = build_store_path(holder, name);
    assert_true(fs_exists(held));
    SCOPED(build_store) *later = open_store(dir);
    assert_null(build_store_get(later, "first"));
    AUTO_JSON json_t *recent = build_store_get(later, "rz");
    assert_non_null(recent);
}

TEST(a_damaged_object_is_a_miss) {
    SCOPED(build_store) *store = open_store(dir);
    AUTO_FREE char *name = add_object(store, "record", 100, 'x');
    AUTO_FREE char *path = xprintf("%s/v1/%s", dir, name);
    assert_int_equal(truncate(path, 10), 0);
    SCOPED(build_store) *later = open_store(dir);
    assert_null(build_store_get(later, "record"));
}

TEST(a_dead_jobs_folder_is_removed_and_a_live_ones_is_not) {
    SCOPED(build_store) *live = open_store(dir);
    AUTO_FREE char *lock = build_store_path(live, "lock");
    AUTO_FREE char *own = path_parent(lock);
    AUTO_FREE char *dead = xprintf("%s-dead", own);
    put_file(dead, "lock", "");
    struct timespec long_ago[2] = {{1, 0}, {1, 0}};
    assert_int_equal(utimensat(AT_FDCWD, own, long_ago, 0), 0);
    assert_int_equal(utimensat(AT_FDCWD, dead, long_ago, 0), 0);
    build_store_free(open_store(dir));
    assert_true(fs_exists(lock));
    assert_false(fs_exists(dead));
}

TEST(a_damaged_elf_file_is_read_without_a_fault) {
    AUTO_BUF struct buf bytes = {0};
    struct error err;
    assert_ok(fs_read("/bin/sh", 1 << 26, &bytes, &err), err);
    struct elf_file file;
    assert_true(elf_file_parse(bytes.data, bytes.length, &file));
    assert_true(elf_section_named(&file, ".te", "xt").length > 0);
    size_t table = file.header.e_shoff;
    assert_false(elf_file_parse(bytes.data, table, &file));
    for (size_t at = table; at < bytes.length; at += 3) {
        bytes.data[at] = (char)~bytes.data[at];
        assert_true(elf_file_parse(bytes.data, bytes.length, &file));
        assert_int_equal(elf_symbol_find(&file, "no such symbol"), 0);
        assert_int_equal(elf_section_named(&file, "no such", " section").length, 0);
        bytes.data[at] = (char)~bytes.data[at];
    }
}

/* Discovery loads nothing, so any ELF file can stand where the library would. */
static void put_nvrtc(const char *dir, const char *lib, const char *version, const char *program) {
    AUTO_FREE char *builtins = xprintf("%s/libnvrtc-builtins.so.%s", lib, version);
    AUTO_FREE char *library = xprintf("%s/%s/libnvrtc.so.%.2s", dir, lib, version);
    put_file(dir, builtins, "");
    assert_int_equal(symlink(program, library), 0);
}

TEST(toolkits_are_found_in_each_layout) {
    static const char *const layouts[][3] = {
        {"a/lib64", "a/include/cuda_fp16.h"},
        {"b/lib/x86_64-linux-gnu", "b/include/cuda_fp16.h"},
        {"c/targets/sbsa-linux/lib", "c/targets/sbsa-linux/include/cuda_fp16.h"},
        {"d/lib", "d/targets/x86_64-linux/include/cuda_fp16.h"},
        {"e/lib/python3.11/site-packages/nvidia/cu13/lib",
         "e/lib/python3.11/site-packages/nvidia/cu13/include/cuda_fp16.h"},
        {"f/lib/python3.12/dist-packages/nvidia/cuda_nvrtc/lib",
         "f/lib/python3.12/dist-packages/nvidia/cuda_runtime/include/cuda_fp16.h"}};
    AUTO_FREE char *base = path_join(dir, "odd [name] {x}");
    for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
        put_nvrtc(base, layouts[i][0], "12.8", "/bin/sh");
        put_file(base, layouts[i][1], "");
        AUTO_FREE char *home = xprintf("%s/%c", base, layouts[i][0][0]);
        SCOPED(compiler) *nvrtc = toolchain_choose(&nvrtc_toolchain, home, NULL);
        assert_string_equal(nvrtc ? nvrtc->version : "none", "12.8");
        AUTO_FREE char *include = path_parent(layouts[i][1]);
        assert_contains(nvrtc && nvrtc->include_dirs.count ? nvrtc->include_dirs.items[0] : "",
                        include);
        assert_null(toolchain_choose(&nvcc_toolchain, home, NULL));
    }
}

TEST(the_toolkit_that_knows_the_architecture_is_preferred) {
    put_nvrtc(dir, "lib64", "12.4", "/bin/sh");
    put_nvrtc(dir, "lib", "13.0", "/bin/cat");
    SCOPED(compiler) *volta = toolchain_choose(&nvrtc_toolchain, dir, "sm_70");
    SCOPED(compiler) *blackwell = toolchain_choose(&nvrtc_toolchain, dir, "sm_100");
    assert_string_equal(volta->version, "12.4");
    assert_string_equal(blackwell->version, "13.0");
    assert_false(toolkit_suits_driver("13.0", 570));
    assert_true(toolkit_suits_driver("12.9", 535));
}

TEST(an_nvrtc_that_is_too_old_is_refused_by_name) {
    put_nvrtc(dir, "lib64", "11.6", "/bin/sh");
    struct error err = {0};
    assert_null(toolchain_choose(&nvrtc_toolchain, dir, "sm_80"));
    assert_false(toolchain_report_missing(NULL, dir, &err));
    assert_contains(err.message, "NVRTC 11.6 in ");
    assert_contains(err.hint, "11.7 or later");
}

TEST(every_spelling_of_a_header_folder_is_followed) {
    AUTO_STRINGS struct strings flags = {0}, dirs = {0};
    strings_split(&flags, "-I/a -O3 -isystem /b -iquote/c --include-path=/d --system-include /e",
                  " ");
    header_dirs_of_flags(&flags, &dirs);
    AUTO_FREE char *joined = strings_join(&dirs, " ");
    assert_string_equal(joined, "/a /b /c /d /e");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_header_folder_is_followed),
        IN_TEMP_DIR(a_message_keeps_the_first_errors_and_no_folders),
        IN_TEMP_DIR(a_full_disk_is_told_from_a_source_that_speaks_of_one),
        IN_TEMP_DIR(batches_shrink_toward_the_end),
        IN_TEMP_DIR(an_unseen_config_is_predicted_from_its_values),
        IN_TEMP_DIR(a_result_is_read_as_it_was_written),
        IN_TEMP_DIR(trimming_keeps_lines_directives_and_kernels_that_may_be_meant),
        IN_TEMP_DIR(eviction_keeps_the_limit_and_spares_what_a_job_holds),
        IN_TEMP_DIR(a_damaged_object_is_a_miss),
        IN_TEMP_DIR(a_dead_jobs_folder_is_removed_and_a_live_ones_is_not),
        IN_TEMP_DIR(a_damaged_elf_file_is_read_without_a_fault),
        IN_TEMP_DIR(toolkits_are_found_in_each_layout),
        IN_TEMP_DIR(an_nvrtc_that_is_too_old_is_refused_by_name),
        IN_TEMP_DIR(the_toolkit_that_knows_the_architecture_is_preferred),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
