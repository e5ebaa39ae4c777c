/* The table of docs/limits.md: what just reaches a limit is read, and what passes it is refused
 * with the table's figure. */
#include "support/specs.h"

#include "base/compress.h"
#include "base/fs.h"
#include "base/text.h"
#include "cache/catalog/winners_file.h"
#include "cache/remote/store.h"
#include "cache/store/segment.h"
#include "executor/native/fill.h"
#include "inventory/inventory.h"
#include "model/problem/problem_files.h"
#include "playbook/playbook.h"
#include "protocol/window.h"
#include "protocol/wire.h"
#include "search/recording.h"
#include "spec/draft/draft.h"
#include "spec/spec.h"
#include "spec/t1/pylist.h"
#include "transport/ssh/known_hosts.h"

#include <unistd.h>

/* The figure of the row that starts with `row`: "65535" or "4 MiB". */
static char *figure_of(const char *row) {
    AUTO_BUF struct buf page = {0};
    struct error err = {0};
    assert_ok(fs_read("docs/limits.md", 1 << 20, &page, &err), err);
    AUTO_FREE char *cell = xprintf("| | %s", row), *first_cell = xprintf(" | %s", row);
    const char *at = strstr(page.data, cell);
    at = at ? at : strstr(page.data, first_cell);
    if (!at) {
        fail_msg("no row '%s'", row);
        abort();
    }
    struct buf figure = {0};
    for (at = strchr(strstr(at, row), '|') + 2; !text_starts(at, " |"); at++)
        buf_append(&figure, at, *at != ',');
    return buf_take(&figure);
}

static size_t limit_of(const char *row) {
    AUTO_FREE char *figure = figure_of(row);
    char *unit = NULL;
    size_t number = strtoul(figure, &unit, 10);
    return *unit ? number << 10 * strcspn(" KMGT", (char[]){unit[1], 0}) : number;
}

static void assert_names_limit(const char *row, bool was_read, const struct error *err) {
    AUTO_FREE char *figure = figure_of(row);
    AUTO_FREE char *words = xprintf(
        "limit of %s", strchr(figure, ' ') ? text_of_bytes((double)limit_of(row)).text : figure);
    const char *found = was_read ? NULL : strstr(err->message, words);
    if (!found || text_is_word_char(found[strlen(words)]))
        fail_msg("%s: expected the %s, not: %s", row, words, was_read ? "success" : err->message);
}

typedef bool reader(const char *dir, const char *text, struct error *err);

static bool as_spec(const char *dir, const char *text, struct error *err) {
    (void)dir;
    SCOPED(yaml) *yaml = yaml_of_spec(text);
    SCOPED(problem) *problem = NULL;
    SCOPED(plan) *plan = NULL;
    AUTO_STRINGS struct strings files = {0};
    if (!problem_new(yaml->root, &problem, NULL, err) || !problem_data_files(problem, &files, err))
        return false;
    struct point point = point_in(problem, NULL);
    return plan_new(&point, PLAN_KERNEL, &plan, err);
}

static bool as_yaml(const char *dir, const char *text, struct error *err) {
    SCOPED(yaml) *yaml = NULL;
    return yaml_read(text, dir, 1, YAML_STRICT, &yaml, err);
}

static bool as_t1_list(const char *dir, const char *text, struct error *err) {
    (void)dir;
    AUTO_JSON json_t *items = json_array();
    return pylist_read(text, items, err);
}

static bool as_window(const char *dir, const char *text, struct error *err) {
    (void)dir;
    return window_parse(text, &(struct window){0}, err);
}

/* A Python kernel's configs, as its host reports them. */
static bool as_python_kernel(const char *dir, const char *text, struct error *err) {
    (void)dir;
    AUTO_JSON json_t *document = test_json("{'language': 'python', 'kernel': 'k', 'shape': {},"
                                           " 'toolchain': {}, 'columns': ['A', 'B']}");
    json_t *rows = json_array();
    json_object_set_new(document, "rows", rows);
    for (int i = 0; text[i]; i++)
        json_array_append_new(rows, json_pack("[ii]", i / 100, i % 100));
    SCOPED(problem) *problem = NULL;
    return problem_new(document, &problem, NULL, err);
}

static bool load_inventory(const char *path, struct error *err) {
    SCOPED(inventory) *inventory = NULL;
    return inventory_load(path, &inventory, err);
}

static bool as_inventory(const char *dir, const char *text, struct error *err) {
    AUTO_FREE char *path = test_file(dir, "hosts", text);
    return load_inventory(path, err);
}

static bool as_inventory_folders(const char *dir, const char *text, struct error *err) {
    AUTO_FREE char *root = path_join(dir, "site");
    put_file(root, text, "a\n");
    return load_inventory(root, err);
}

static bool select_hosts(const char *path, const char *pattern, struct error *err) {
    SCOPED(inventory) *inventory = NULL;
    AUTO_HOSTS struct host_list hosts = {0};
    return inventory_load(path, &inventory, err) &&
           inventory_select(inventory, pattern, &hosts, &(bool){false}, err);
}

static bool as_pattern(const char *dir, const char *text, struct error *err) {
    AUTO_FREE char *path = test_file(dir, "hosts", "a\n");
    return select_hosts(path, text, err);
}

static bool load_playbook(const char *path, struct error *err) {
    SCOPED(playbook) *book = NULL;
    return playbook_read(path, &book, err);
}

static bool as_playbook(const char *dir, const char *text, struct error *err) {
    AUTO_FREE char *path = test_file(dir, "play.yml", text);
    return load_playbook(path, err);
}

static bool load_spec(const char *path, struct error *err) {
    AUTO_SPECS struct spec_list specs = {0};
    return spec_load(&(struct spec_request){.path = path}, &specs, err);
}

static bool as_source(const char *dir, const char *text, struct error *err) {
    AUTO_FREE char *path = test_file(dir, "k.c", text);
    return load_spec(path, err);
}

static bool as_source_to_draft(const char *dir, const char *text, struct error *err) {
    AUTO_FREE char *path = test_file(dir, "k.c", text);
    AUTO_DRAFTS struct drafts drafts = {0};
    return drafts_make(path, NULL, &drafts, err);
}

static bool as_t1(const char *dir, const char *text, struct error *err) {
    AUTO_FREE char *path = test_file(dir, "k.json", text);
    put_file(dir, "k.c", "void k(void) {}");
    return load_spec(path, err);
}

static bool as_all_hosts(const char *dir, const char *text, struct error *err) {
    AUTO_FREE char *path = test_file(dir, "hosts", text);
    return select_hosts(path, "all", err);
}

static bool as_package(const char *dir, const char *text, struct error *err) {
    AUTO_FREE char *path = test_file(dir, "main.py", "import package\n");
    put_file(dir, "package/__init__.py", "");
    put_file(dir, text, "");
    return load_spec(path, err);
}

/* A text that grows. In its parts, $ is the number of the repeat and ^ the next; in the others, $
 * is the count of repeats. */
struct growth {
    const char *row;
    reader *read;
    const char *head, *repeated, *middle, *closing, *tail;
    size_t besides, each; /* what the rest adds to the count, and each repeat if not 1 */
};

static void append_part(struct buf *into, const char *part, size_t number) {
    for (; part && *part; part++) {
        if ((*part == '$' && part[1] != '{') || *part == '^')
            buf_printf(into, "%zu", number + (*part == '^'));
        else
            buf_putc(into, *part);
    }
}

static bool read_grown(const char *dir, const struct growth *growth, size_t count,
                       struct error *err) {
    AUTO_BUF struct buf text = {0};
    append_part(&text, growth->head, count);
    for (size_t i = 0; growth->repeated && i < count; i++)
        append_part(&text, growth->repeated, i);
    append_part(&text, growth->middle, count);
    for (size_t i = 0; growth->closing && i < count; i++)
        append_part(&text, growth->closing, i);
    append_part(&text, growth->tail, count);
    return growth->read(dir, text.data, err);
}

static void check_growths(const char *dir, const struct growth *growths, size_t count) {
    for (const struct growth *growth = growths; growth < growths + count; growth++) {
        size_t most = (limit_of(growth->row) - growth->besides) / MAX(growth->each, 1U);
        struct error err = {0};
        if (!read_grown(dir, growth, most, &err))
            fail_msg("%s: refused within the limit: %s", growth->row, err.message);
        assert_names_limit(growth->row, read_grown(dir, growth, most + 1, &err), &err);
    }
}

TEST(specs) {
    static const struct growth growths[] = {
        {"Spec comments", as_source, "", "/* tunectl: {kernel: k$} */ void k$(void) {}\n"},
        {"Spec comments", as_source_to_draft, "", "void k$(void) {}\n"},
        {"Paths that a spec", as_source, "/* tunectl:\nkernel: k\ninclude: [", "., ",
         "] */ void k(void) {}"},
        {"Bytes of `kernel`", as_spec, "kernel: ", "k"},
        {"Parameters", as_spec, "params:\n", " P$: [1]\n"},
        {"Values of a parameter", as_spec, "params:\n A: range($)"},
        {"Shapes", as_spec, "shapes:\n N: range($)"},
        {"Shape variables", as_spec, "shapes:\n", " N$: 1\n"},
        {"Arguments", as_spec, "args:\n", " a$: i32 = 1\n"},
        {"Arguments", as_spec, "steps:\n- args: [", "1, ", "]"},
        {"Buffers and constants", as_spec, "args:\n", " a$: in f32[1]\n"},
        {"A buffer", as_spec, "args:\n a: in u8[$]"},
        {"Members of a struct", as_spec, "args:\n a: struct(u8[8000] = 0", ", u8 = 0", ")",
         .besides = 8001},
        {"Nested structs", as_spec, "args:\n a: ", "struct(", "i32 = 1", ")"},
        {"Variants", as_spec, "variants:\n", " v$: {}\n"},
        {"Steps |", as_spec, "steps:\n", "- {}\n"},
        {"Names in a `let`", as_spec, "let:\n", " a$: 1\n"},
        {"Names in a `let`", as_spec, "defines:\n", " a$: 1\n"},
        {"Names in a `let`", as_spec, "metrics:\n", " a$: 1\n"},
        {"Names in a chain", as_spec, "let:\n", " a$: a^\n", " a$: 1", .besides = 1},
        {"Files that parameters select", as_spec,
         "params:\n A: range($)\nargs:\n a: in u8[1] = file(${A})"},
        {"Values and terms", as_spec, "params:\n A: [", "range(65535), ", "]", .each = 65536},
        {"Levels, with each", as_spec, "let:\n a: ", "(", "1", ")", .besides = 1},
        {"Levels, with each", as_spec, "let:\n a0: 1\n", " a^: a$ + 1\n", .besides = 1},
        {"Terms, likewise", as_spec, "let:\n a: max(", "1, ", ")", .besides = 1},
        {"Steps to make a list", as_t1_list,
         "[0 for a in range(50000) if 0] + [0 for a in range(50000) if 0] + range($)",
         .besides = 200003},
        {"Nested lists", as_t1_list, "", "list(", "[1]", ")", .besides = 1},
        {"Clauses", as_t1_list, "[1 for a in [1]", " if 1", "]", .besides = 1},
        {"Folders nested in a package", as_package, "package/", "d/", "a.py"},
        {"Configs of a kernel", as_python_kernel, "", "."},
        {"Spans", as_window, "", "Mon;"},
    };
    check_growths(dir, growths, ARRAY_LEN(growths));
}

TEST(yaml) {
    enum { TEXT_BYTES = 1 << 16 };
    AUTO_FREE char *long_text = xprintf("- &a %0*d\n", TEXT_BYTES, 0);
    const struct growth growths[] = {
        {"Levels, with aliases", as_yaml, "", "[", "1", "]"},
        {"Levels, with aliases", as_yaml, "- &a0 1\n", "- &a^ [*a$]\n", .besides = 1},
        {"Levels, with aliases", as_inventory, "{\"all\": {\"vars\": {\"a\": ", "[", "1", "]",
         "}}}", .besides = 3},
        {"Values that aliases", as_yaml, "- &a [1, 2, 3, 4, 5, 6, 7, 8, 9]\n", "- *a\n",
         .each = 10},
        {"Text that aliases", as_yaml, long_text, "- *a\n", .each = TEXT_BYTES},
        {"Tasks", as_playbook, "tasks:\n", "- tune: k.c\n"},
    };
    check_growths(dir, growths, ARRAY_LEN(growths));
}

TEST(inventories) {
    static const struct growth growths[] = {
        {"Hosts |", as_inventory, "a\nn[1:$]\n", .besides = 1},
        {"Hosts of one name", as_inventory, "n[1:$]\n"},
        {"Bytes of a name", as_inventory, "", "n"},
        {"Mentions of hosts", as_inventory, "", "n[1:1000] a=1 b=1 c=1 d=1 e=1 f=1 g=1 h=1 i=1\n",
         .each = 10000},
        {"Nested groups", as_inventory, "", "[g$:children]\ng^\n", "[g$]\n", .besides = 1},
        {"Nested folders", as_inventory_folders, "", "d/", "hosts", .besides = 1},
        {"Terms of a pattern", as_pattern, "", "a,"},
    };
    check_growths(dir, growths, ARRAY_LEN(growths));

    /* PCRE2 counts the steps, so no input is known to take exactly the most. */
    AUTO_FREE char *path = test_file(dir, "hosts", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab\n");
    struct error err = {0};
    assert_ok(select_hosts(path, "~a+b$", &err), err);
    assert_names_limit("Steps of a regular", select_hosts(path, "~(a+)+$", &err), &err);
    /* A repeat that would be written out to more than PCRE2 holds. */
    assert_false(select_hosts(path, "~a|((bcdefghi){1000}){1000}", &err));
    assert_non_null(strstr(err.message, "too large"));
}

/* Each of these repeats something that is within its own limit. */
TEST(products) {
    static const struct {
        struct growth growth;
        size_t count;
    } cases[] = {
        {{"A comprehension", as_t1_list, "[max(", "1, ", "a) for a in range(60000)]"}, 1000},
        {{"What `ProblemSize`", as_t1,
          "{\"KernelSpecification\": {\"Language\": \"C\", \"KernelName\": \"k\", \"KernelFile\": "
          "\"k.c\"},"
          "\"ConfigurationSpace\": {\"TuningParameters\": [{\"Name\": \"A\", \"Values\": "
          "\"range(60000)\"}],"
          "\"Conditions\": [{\"Expression\": \"",
          "max(A) and ", "1\"}]}}"},
         50},
        {{"Terms, likewise", as_spec, "let:\n a0: max(a1, a1, a1, a1, a1, a1, a1)\n a1: \"'", "x",
          "'\""},
         1000000},
        {{"Variables of all", as_all_hosts, "n[1:50000]\n[all:vars]\n", "a$=1\n"}, 5000},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err = {0};
        assert_names_limit(cases[i].growth.row,
                           read_grown(dir, &cases[i].growth, cases[i].count, &err), &err);
    }
}

/* Work in the square of the size would take minutes on these. */
TEST(long_inputs_within_the_limits_are_read) {
    static const struct growth growths[] = {
        {"", as_source, "/* tunectl: {kernel: k} */ void k(void) {}\n", "#include <a$.h>\n"},
        {"", as_spec, "shapes: {N: range(10000)}\nrequire:\n", "- N\n"},
        {"", as_yaml, "{a: 1", ", $", "}"},
        {"", as_inventory, "", "n[1:99999]m[1:0]\n"},
    };
    for (size_t i = 0; i < ARRAY_LEN(growths); i++) {
        struct error err = {0};
        assert_ok(read_grown(dir, &growths[i], 100000, &err), err);
    }
}

/* Each name is within the limit on levels by itself, and parsing it waits for the next. */
TEST(nesting_within_nesting_keeps_to_the_stack) {
    size_t names = limit_of("Names in a chain"), levels = limit_of("Levels, with each") - 1;
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, "let:\n");
    for (size_t name = 1; name < names; name++) {
        buf_printf(&text, " a%zu: ", name);
        for (size_t i = 0; i < levels; i++)
            buf_puts(&text, "abs(");
        buf_printf(&text, "a%zu", name + 1);
        for (size_t i = 0; i < levels; i++)
            buf_putc(&text, ')');
        buf_putc(&text, '\n');
    }
    buf_printf(&text, " a%zu: 1\n", names);
    struct error err = {0};
    assert_false(as_spec(dir, text.data, &err));
    assert_contains(err.message, "let.a1");
    assert_names_limit("Levels, with each", false, &err);
}

TEST(a_long_quotation_does_not_crowd_out_the_cause) {
    AUTO_FREE char *text = xprintf("params:\n ? A%0*d\n : range(10 ** 6)", 5000, 0);
    struct error err = {0};
    assert_names_limit("Values of a parameter", as_spec(dir, text, &err), &err);
    assert_contains(err.message, "params.A000");
}

static bool load_known_hosts(const char *path, struct error *err) {
    AUTO_STRINGS struct strings files = {0};
    SCOPED(known_hosts) *known = NULL;
    strings_add(&files, path);
    return known_hosts_load(&files, "a", 22, &known, err);
}

static bool load_winners(const char *path, struct error *err) {
    AUTO_JSON json_t *winners = json_array();
    return winners_file_read(path, winners, err);
}

static bool load_recording(const char *path, struct error *err) {
    SCOPED(recording) *recording = NULL;
    return recording_read(path, &recording, err);
}

static bool skip_line(void *context, uint32_t number, const char *line, size_t length) {
    (void)context, (void)number, (void)line, (void)length;
    return true;
}

static bool load_segment(const char *path, struct error *err) {
    return segment_read(path, skip_line, NULL, err);
}

static bool load_problem_file(const char *path, struct error *err) {
    AUTO_FREE char *folder = path_parent(path);
    return problem_file_verify(folder, ".", err);
}

TEST(files) {
    static const struct {
        const char *row, *name;
        bool (*load)(const char *path, struct error *err);
    } files[] = {
        {"A sidecar or T1", "k.tune.yml", load_spec},
        {"A sidecar or T1", "k.json", load_spec},
        {"A source or header", "k.cu", load_spec},
        {"An inventory's file", "hosts", load_inventory},
        {"A playbook's file", "play.yml", load_playbook},
        {"A file of winners", "winners.json", load_winners},
        {"A recorded space", "space.csv", load_recording},
        {"A `known_hosts`", "known_hosts", load_known_hosts},
        {"A segment |", "0" SEGMENT_SUFFIX, load_segment},
        {"A `problem.json`", PROBLEM_FILE, load_problem_file},
    };
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        AUTO_FREE char *path = test_file(dir, files[i].name, "");
        struct error err = {0};
        assert_int_equal(truncate(path, (off_t)limit_of(files[i].row) + 1), 0); /* sparse */
        assert_names_limit(files[i].row, files[i].load(path, &err), &err);
    }
}

/* Links, which are quicker to make than files. */
static void put_many(const char *dir, const char *ending, size_t count, struct buf *includes) {
    put_file(dir, "empty", "");
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *path = xprintf("%s/f%zu%s", dir, i, ending);
        assert_int_equal(symlink("empty", path), 0);
        buf_printf(includes, "#include \"%s\"\n", path_name(path));
    }
}

TEST(files_that_travel) {
    AUTO_FREE char *package = path_join(dir, "package");
    AUTO_BUF struct buf source = {0};
    struct error err = {0};
    buf_puts(&source, "/* tunectl: {kernel: k} */ void k(void) {}\n");
    put_many(package, ".py", MAX(limit_of("Sources and headers"), limit_of("Files that travel")),
             &source);
    AUTO_FREE char *kernel = test_file(package, "k.c", source.data);
    assert_names_limit("Sources and headers", load_spec(kernel, &err), &err);
    assert_names_limit("Files that travel", as_package(dir, "other.py", &err), &err);
}

TEST(a_remote_listing) {
    struct stored_list full = {.count = limit_of("Files in a listing")};
    struct error err = {0};
    assert_names_limit("Files in a listing", stored_list_add(&full, "v1/", "a", 1, &err), &err);
}

TEST(a_npy_header) {
    const struct plan_buffer buffer = {"a", .type = {TYPE_U8, 1}, .count = 1, .size_bytes = 1};
    AUTO_FREE char *path = test_file(dir, "a.npy", "\x93NUMPY\2\1\xff\xff\xff\xff");
    struct error err = {0};
    assert_names_limit("A `.npy`", fill_from_file(&buffer, path, &(char){0}, &err), &err);
}

TEST(frames) {
    static const struct {
        const char *row;
        size_t limit_bytes;
    } ways[] = {{"A message to", WIRE_MAX_REQUEST_BYTES}, {"A message from", WIRE_MAX_NEWS_BYTES}};
    struct wire_frame frame;
    struct error err = {0};
    for (size_t i = 0; i < ARRAY_LEN(ways); i++) {
        AUTO_BUF struct buf header = {0};
        buf_putc(&header, WIRE_MESSAGE);
        buf_append(&header, &(uint32_t){htobe32(limit_of(ways[i].row) + 1)}, sizeof(uint32_t));
        enum wire_result result = wire_take(&header, ways[i].limit_bytes, &frame, &err);
        assert_names_limit(ways[i].row, result != WIRE_BROKEN, &err);
    }
    size_t length = limit_of("A chunk") + 1;
    AUTO_FREE char *zeros = xcalloc(length, 1);
    AUTO_BUF struct buf sent = {0}, unpacked = {0};
    struct digest blob = sha256_of(zeros, length);
    wire_put_chunk(&sent, blob.hex, zeros, length);
    assert_int_equal(wire_take(&sent, WIRE_MAX_REQUEST_BYTES, &frame, &err), WIRE_TAKEN);
    assert_names_limit("A chunk", wire_read_chunk(&frame, &blob, &unpacked, &err), &err);
}

/* A segment that unpacks to `count` lines of `line_bytes`, from a few bytes each. */
static bool unpack_segment(const char *dir, size_t line_bytes, size_t count, struct error *err) {
    AUTO_FREE char *line = xprintf("%*s\n", (int)line_bytes - 1, "");
    AUTO_BUF struct buf frame = {0}, packed = {0};
    compress_bytes(line, line_bytes, &frame);
    for (size_t i = 0; i < count; i++)
        buf_append(&packed, frame.data, frame.length);
    AUTO_FREE char *path =
        xprintf("%s/%s" SEGMENT_SUFFIX, dir, sha256_of(packed.data, packed.length).hex);
    assert_ok(fs_replace(path, packed.data, packed.length, 0666, err), *err);
    return load_segment(path, err);
}

TEST(segments) {
    size_t line_bytes = limit_of("A record |"),
           count = limit_of("A segment, unpacked") / line_bytes;
    struct error err = {0};
    assert_ok(unpack_segment(dir, line_bytes, count, &err), err);
    assert_names_limit("A record |", unpack_segment(dir, line_bytes + 1, 1, &err), &err);
    assert_names_limit("A segment, unpacked", unpack_segment(dir, line_bytes, count + 1, &err),
                       &err);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(specs),
        IN_TEMP_DIR(yaml),
        IN_TEMP_DIR(inventories),
        IN_TEMP_DIR(products),
        IN_TEMP_DIR(long_inputs_within_the_limits_are_read),
        IN_TEMP_DIR(nesting_within_nesting_keeps_to_the_stack),
        IN_TEMP_DIR(a_long_quotation_does_not_crowd_out_the_cause),
        IN_TEMP_DIR(files),
        IN_TEMP_DIR(files_that_travel),
        IN_TEMP_DIR(a_remote_listing),
        IN_TEMP_DIR(a_npy_header),
        IN_TEMP_DIR(frames),
        IN_TEMP_DIR(segments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
