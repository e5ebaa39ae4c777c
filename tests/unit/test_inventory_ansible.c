/* The inventories of tests/fixtures/inventories, against what Ansible 2.14 makes of them. */
#include "support/test.h"

#include "base/fs.h"
#include "base/text.h"
#include "inventory/inventory.h"

#define FIXTURES "tests/fixtures/inventories/"

/* Where Ansible gives a value a type and so loses its text, the text that we keep. */
static const char KEPT_TEXTS[] =
    "{'08-quotes-types': {'f': '12.10', 'gf': '12.10', 'hex': '0x10', 'under': '1_000', "
    "  't': 'True', 'gt': 'True', 'none': 'None', 'devs': '0,1', 'gdevs': '0,1', 'lst': '[0, 1]',"
    "  'gdict': '{\\'sm\\': 90}'},"
    " '15-scalars': {'a': 'yes', 'b': 'No', 'c': 'on', 'd': 'OFF', 'cuda': '12.10', "
    "  'octal': '022', 'base60': '1:30', 'under': '1_000'}}";

static bool select_from(const char *path, const char *pattern, struct host_list *hosts,
                        struct error *err) {
    SCOPED(inventory) *inventory = NULL;
    return inventory_load(path, &inventory, err) &&
           inventory_select(inventory, pattern, hosts, &(bool){false}, err);
}

static bool is_same_value(const json_t *ours, const json_t *theirs) {
    if (json_is_integer(theirs)) {
        AUTO_FREE char *text = json_dumps(theirs, JSON_ENCODE_ANY);
        return text_equal(json_string_value(ours), text);
    }
    if (!json_is_array(theirs) && !json_is_object(theirs))
        return json_equal(ours, theirs);
    bool same = json_array_size(ours) == json_array_size(theirs) &&
                json_object_size(ours) == json_object_size(theirs);
    for (size_t i = 0; i < json_array_size(theirs); i++)
        same = same && is_same_value(json_array_get(ours, i), json_array_get(theirs, i));
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)theirs, key, value) {
        same = same && is_same_value(json_object_get(ours, key), value);
    }
    return same;
}

static void check_vars(const struct host *host, const json_t *listing, const json_t *kept) {
    const json_t *hostvars = json_object_get(json_object_get(listing, "_meta"), "hostvars");
    AUTO_JSON json_t *expected = json_object();
    json_object_update(expected, json_object_get(hostvars, host->name));
    json_object_update_existing(expected, (json_t *)kept);
    if (!is_same_value(host->vars, expected))
        fail_msg("%s has %s, not %s", host->name, json_canonical(host->vars),
                 json_canonical(expected));
}

static void add_members(const json_t *listing, const char *group, struct strings *names) {
    const json_t *hosts = json_object_get(json_object_get(listing, group), "hosts");
    const json_t *children = json_object_get(json_object_get(listing, group), "children");
    for (size_t i = 0; i < json_array_size(hosts); i++)
        if (!strings_contain(names, json_string_value(json_array_get(hosts, i))))
            strings_add(names, json_string_value(json_array_get(hosts, i)));
    for (size_t i = 0; i < json_array_size(children); i++)
        add_members(listing, json_string_value(json_array_get(children, i)), names);
}

static void check_group(const struct host_list *hosts, const json_t *listing, const char *group) {
    AUTO_STRINGS struct strings members = {0};
    add_members(listing, group, &members);
    size_t found = 0;
    for (const struct host *host = hosts->items; host < hosts->items + hosts->count; host++) {
        bool is_member = text_equal(group, "all") || strings_contain(&host->groups, group);
        if (is_member != strings_contain(&members, host->name))
            fail_msg("%s is wrongly %s %s", host->name, is_member ? "in" : "outside", group);
        found += is_member;
    }
    assert_int_equal(found, members.count);
}

static void check_fixture(const char *name) {
    AUTO_FREE char *stem = xstrndup(name, strcspn(name, "."));
    AUTO_FREE char *path = xprintf(FIXTURES "%s", name);
    AUTO_FREE char *answer = xprintf(FIXTURES "%s.expected.json", stem);
    AUTO_JSON json_t *listing = NULL;
    AUTO_JSON json_t *kept = test_json(KEPT_TEXTS);
    AUTO_HOSTS struct host_list hosts = {0};
    struct error err;
    assert_ok(json_read_file(answer, 1 << 20, &listing, &err), err);
    assert_ok(select_from(path, "all", &hosts, &err), err);
    for (size_t i = 0; i < hosts.count; i++)
        check_vars(&hosts.items[i], listing, json_object_get(kept, stem));
    const char *group;
    json_t *body;
    json_object_foreach (listing, group, body) {
        check_group(&hosts, listing, group);
    }
}

TEST(hosts_groups_and_variables_are_ansibles) {
    AUTO_STRINGS struct strings names = {0};
    struct error err;
    assert_ok(fs_list(FIXTURES, &names, &err), err);
    size_t checked = 0;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!strspn(name, "0123456789") || text_ends(name, ".expected.json") ||
            text_equal(name, "05-bom.ini"))
            continue;
        check_fixture(name);
        checked++;
    }
    assert_int_equal(checked, 19);
}

TEST(a_byte_order_mark_is_accepted) {
    AUTO_HOSTS struct host_list hosts = {0};
    struct error err;
    assert_ok(select_from(FIXTURES "05-bom.ini", "gpu", &hosts, &err), err);
    assert_string_equal(hosts.items[0].name, "bom1.example.com");
}

static void check_pattern(const char *file, const char *pattern, const char *expected) {
    AUTO_FREE char *path = xprintf(FIXTURES "%s", file);
    AUTO_HOSTS struct host_list hosts = {0};
    struct error err = {0};
    bool selected = select_from(path, pattern, &hosts, &err);
    /* Ansible only warns of a term that matches nothing. */
    if (!*expected || strstr(pattern, "nosuch") || strstr(pattern, "drian")) {
        if (selected || err.kind != ERROR_USAGE)
            fail_msg("'%s' is no error", pattern);
        return;
    }
    AUTO_BUF struct buf names = {0};
    for (size_t i = 0; i < hosts.count; i++)
        buf_printf(&names, "%s%s", i ? "," : "", hosts.items[i].name);
    if (!selected || !text_equal(buf_text(&names), expected))
        fail_msg("'%s' gives '%s' %s", pattern, buf_text(&names), err.message);
}

TEST(patterns_select_ansibles_hosts_in_its_order) {
    AUTO_BUF struct buf table = {0};
    struct error err;
    assert_ok(fs_read_text(FIXTURES "patterns.tsv", 1 << 20, &table, &err), err);
    buf_next_line(&table);
    size_t rows = 0;
    for (char *row; (row = buf_next_line(&table)); rows++) {
        const char *file = strsep(&row, "\t"), *pattern = strsep(&row, "\t");
        check_pattern(file, pattern, row ? row : "");
    }
    assert_true(rows > 60);
}

TEST(a_file_that_does_not_parse_is_an_error_with_its_place) {
    static const char *const cases[][3] = {
        {"cycle.ini", "cycle.ini: the group", "contains itself"},
        {"list.yml", "list.yml:2: ", "must be a mapping, not a list"},
        {"semicolon.ini", "semicolon.ini:2: ", "expected NAME=VALUE, not ';'"},
        {"slurm-range.ini", "slurm-range.ini:2: ", "[FIRST:LAST]"},
        {"undefined-vars.ini", "undefined-vars.ini:3: ", "'gpus' is given variables"},
        {"width.ini", "width.ini:2: ", "equally long"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *path = xprintf(FIXTURES "invalid/%s", cases[i][0]);
        struct inventory *inventory = NULL;
        struct error err;
        assert_false(inventory_load(path, &inventory, &err));
        assert_int_equal(err.kind, ERROR_USAGE);
        assert_contains(err.message, cases[i][1]);
        assert_contains(err.message, cases[i][2]);
        assert_true(*err.hint);
    }
}

TEST(the_examples_load_without_warnings) {
    static const struct {
        const char *path;
        size_t hosts;
    } examples[] = {{"inventories/lab.ini", 6},
                    {"inventories/cloud.yml", 3},
                    {"inventories/site", 3},
                    {"inventories/dynamic.sh", 2}};
    unsetenv("GPU_HOSTS");
    for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
        AUTO_HOSTS struct host_list hosts = {0};
        struct error err;
        assert_ok(select_from(examples[i].path, "all", &hosts, &err), err);
        assert_int_equal(hosts.count, examples[i].hosts);
        assert_int_equal(hosts.warnings.count, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_groups_and_variables_are_ansibles),
        cmocka_unit_test(a_byte_order_mark_is_accepted),
        cmocka_unit_test(patterns_select_ansibles_hosts_in_its_order),
        cmocka_unit_test(a_file_that_does_not_parse_is_an_error_with_its_place),
        cmocka_unit_test(the_examples_load_without_warnings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
