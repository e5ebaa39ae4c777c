#include "support/test.h"

#include "base/fs.h"
#include "base/text.h"
#include "inventory/inventory.h"
#include "inventory/password.h"
#include "inventory/words.h"

#include <sys/stat.h>
#include <unistd.h>

static const char FLEET[] = "[lab]\na\nb\n[cloud]\nc\n[sm80]\nd\n[drain]\n";

static struct error err;
static bool by_arch;

/* With NULL `text` there is no inventory. */
static bool load(const char *dir, const char *name, const char *text, struct inventory **out) {
    setenv("XDG_CONFIG_HOME", dir, 1);
    AUTO_FREE char *path = text ? test_file(dir, name, text) : NULL;
    if (text && text_starts(text, "#!"))
        chmod(path, 0755);
    return inventory_load(path, out, &err);
}

static bool select_hosts(const char *dir, const char *text, const char *pattern,
                         struct host_list *hosts) {
    SCOPED(inventory) *inventory = NULL;
    return load(dir, "hosts", text, &inventory) &&
           inventory_select(inventory, pattern, hosts, &by_arch, &err);
}

static void assert_selects(const char *dir, const char *text, const char *pattern,
                           const char *expected) {
    AUTO_HOSTS struct host_list hosts = {0};
    AUTO_BUF struct buf names = {0};
    assert_ok(select_hosts(dir, text, pattern, &hosts), err);
    for (size_t i = 0; i < hosts.count; i++)
        buf_printf(&names, "%s%s", i ? " " : "", hosts.items[i].name);
    assert_string_equal(buf_text(&names), expected);
}

static void assert_vars(const char *dir, const char *text, const char *pattern,
                        const char *expected) {
    AUTO_HOSTS struct host_list hosts = {0};
    assert_ok(select_hosts(dir, text, pattern, &hosts), err);
    assert_json(hosts.items[0].vars, expected);
}

static void assert_refuses(const char *dir, const char *text, const char *pattern,
                           const char *words) {
    AUTO_HOSTS struct host_list hosts = {0};
    assert_false(select_hosts(dir, text, pattern, &hosts));
    assert_int_equal(err.kind, ERROR_USAGE);
    AUTO_FREE char *said = xprintf("%s\n%s", err.message, err.hint);
    assert_contains(said, words);
}

TEST(destinations_need_no_inventory) {
    assert_vars(dir, NULL, "localhost", "{'ansible_connection': 'local'}");
    assert_vars(dir, NULL, "gpubox", "{}");
    assert_vars(dir, NULL, "me@gpubox", "{'ansible_host': 'gpubox', 'ansible_user': 'me'}");
    assert_vars(dir, NULL, "ssh://gpubox:2222",
                "{'ansible_host': 'gpubox', 'ansible_port': '2222'}");
    assert_vars(dir, NULL, "ssh://me@[::1]:22/",
                "{'ansible_host': '::1', 'ansible_user': 'me', 'ansible_port': '22'}");
    assert_selects(dir, NULL, "a,b:2222,a,me@c,!me@c,fe80::1", "a b:2222 fe80::1");
    assert_refuses(dir, NULL, "ssh://gpubox:99999", "not an SSH destination");
    assert_refuses(dir, NULL, "-oProxyCommand=true", "not an SSH destination");
    assert_refuses(dir, NULL, "all", "there is no inventory");
    assert_refuses(dir, NULL, "gpu*", "there is none");
    assert_refuses(dir, NULL, "sm90", "ssh://sm90");
}

TEST(unlisted_hosts_take_the_variables_of_all_but_not_its_route) {
    static const char text[] = "a\n[all:vars]\nansible_host=elsewhere\nansible_ssh_user=x\nn=1\n";
    assert_vars(dir, text, "me@b", "{'n': '1', 'ansible_host': 'b', 'ansible_user': 'me'}");
    assert_vars(dir, text, "localhost",
                "{'n': '1', 'ansible_ssh_user': 'x', 'ansible_connection': 'local'}");
    assert_vars(dir, "localhost tunectl_cpus=2 tunectl_transport=openssh\n", NULL,
                "{'tunectl_cpus': '2', 'ansible_connection': 'local'}");
}

TEST(an_unknown_term_names_the_nearest) {
    assert_refuses(dir, FLEET, "all:!drian", "did you mean 'drain'?");
    assert_refuses(dir, "gpu7.lab.example.com\n", "gpu7", "did you mean 'gpu7.lab.example.com'?");
    assert_refuses(dir, FLEET, "somewhere", "ssh://HOST");
    assert_refuses(dir, FLEET, "lab[5]", "picks none of its 2 hosts");
    assert_refuses(dir, FLEET, " , ", "empty");
    assert_refuses(dir, FLEET, "lab,!", "nothing follows");
    assert_refuses(dir, FLEET, "arch=hopper", "not a GPU architecture");
    assert_selects(dir, FLEET, "lab:!drain", "a b");
}

TEST(regular_expressions_are_pythons) {
    static const char text[] = "n-1\nn_2\nN3\nn.x\n";
    assert_selects(dir, text, "~n[\\-_]\\d$", "n-1 n_2");
    assert_selects(dir, text, "~(?i)n\\d+?", "N3");
    assert_selects(dir, text, "~(?:n\\.|N)[^\\d],", "n.x");
    assert_selects(dir, text, "~(?!n)\\w\\d", "N3");
    assert_selects(dir, text, "~n[^\\W]", "n_2");
    assert_refuses(dir, text, "~n(", "not a regular expression");
}

static void assert_admits(const char *dir, const char *pattern, const char *expected) {
    static const char *const archs[] = {"sm_90", "sm_121", ""};
    SCOPED(inventory) *inventory = NULL;
    AUTO_HOSTS struct host_list hosts = {0};
    AUTO_BUF struct buf admitted = {0};
    assert_ok(load(dir, "hosts", FLEET, &inventory), err);
    assert_ok(inventory_select(inventory, pattern, &hosts, &by_arch, &err), err);
    assert_true(by_arch);
    for (size_t i = 0; i < hosts.count; i++)
        for (size_t a = 0; a < ARRAY_LEN(archs); a++)
            if (inventory_admits(inventory, pattern, hosts.items[i].name, archs[a]))
                buf_printf(&admitted, "%s/%s ", hosts.items[i].name, archs[a]);
    assert_string_equal(buf_text(&admitted), expected);
}

TEST(architectures_add_intersect_and_exclude) {
    assert_admits(dir, "sm90", "a/sm_90 b/sm_90 c/sm_90 d/sm_90 ");
    assert_admits(dir, "lab:&sm_121a", "a/sm_121 b/sm_121 ");
    assert_admits(dir, "cloud:!sm90", "c/sm_121 c/ ");
    assert_admits(dir, "sm90,c,!lab,!d", "c/sm_90 c/sm_121 c/ ");
    assert_admits(dir, "me@x,localhost,&arch=sm90", "me@x/sm_90 localhost/sm_90 ");
}

TEST(a_group_hides_an_architecture_of_its_name) {
    assert_selects(dir, FLEET, "sm80", "d");
    assert_false(by_arch);
    assert_selects(dir, FLEET, "arch=sm80", "a b c d");
    SCOPED(inventory) *inventory = NULL;
    AUTO_STRINGS struct strings archs = {0};
    assert_ok(load(dir, "hosts", FLEET, &inventory), err);
    inventory_pattern_archs(inventory, "sm80,sm100,sm_100f,sm120,!sm90", &archs);
    AUTO_FREE char *joined = strings_join(&archs, " ");
    assert_string_equal(joined, "sm_100 sm_120");
}

TEST(a_misspelt_variable_is_an_error_and_a_strange_one_a_warning) {
    assert_refuses(dir, "a tunectl_gpu=0\n", "a", "did you mean 'tunectl_gpus'?");
    assert_refuses(dir, "a tunectl_work_dir=/x\n", "a", "did you mean 'tunectl_workdir'?");
    AUTO_HOSTS struct host_list hosts = {0};
    assert_ok(select_hosts(dir, "n[1:3] tunectl_colour=red\n", "all", &hosts), err);
    assert_int_equal(hosts.warnings.count, 1);
    assert_contains(hosts.warnings.items[0], "tunectl_colour");
}

static void assert_warns(const char *dir, const char *text, const char *words) {
    AUTO_HOSTS struct host_list hosts = {0};
    assert_ok(select_hosts(dir, text, "localhost", &hosts), err);
    assert_int_equal(hosts.warnings.count, 1);
    assert_contains(hosts.warnings.items[0], words);
}

TEST(what_ansible_would_misread_in_silence_is_a_warning) {
    assert_warns(dir, "localhost ANSIBLE_USER=me\n", "did you mean 'ansible_user'?");
    assert_warns(dir, "localhost ansible_prot=22\n", "did you mean 'ansible_port'?");
    assert_warns(dir, "a\n[all:vars]\ntunectl_workdir = /scratch # big\n", "hosts:3: ");
    assert_warns(dir, "gpu:\n  hosts: a\n  var: {}\n", "'var' in the group 'gpu' is ignored");
    assert_warns(dir, "", "has no hosts");
}

TEST(text_from_a_web_page_is_read_or_refused_by_name) {
    assert_refuses(dir, "a\u00a0x=1\n", "all", "hosts:1: this line holds a no-break space");
    assert_refuses(dir, "a x=\u201cone\u201d\n", "all", "hosts:1: this line holds a curly quote");
    assert_refuses(dir, "g:\n\u00a0 hosts:\n    a:\n", "all",
                   "hosts:2: this line holds a no-break");
    assert_vars(dir, "a x='1\u00a0GB' # \u00a0\n", "a", "{'x': '1\u00a0GB'}");
    assert_vars(dir, "g:\n  hosts:\n    a:\n      x: 1\u00a0GB\n", "a", "{'x': '1\u00a0GB'}");
    AUTO_STRINGS struct strings words = {0};
    assert_false(words_split("kubectl\u00a0exec", false, &words, &err));
    assert_contains(err.message, "a no-break space");
}

TEST(json_keeps_its_digits_and_its_emoji) {
    assert_vars(dir,
                "{\"g\": {\"hosts\": {\"a\": {\"x\": \"\\\\ud83d \\uD83D\\ude00ab\", \"y\": 12.10, "
                "\"z\": NaN}}}}",
                "a", "{'x': '\\\\ud83d \U0001f600ab', 'y': '12.10', 'z': 'NaN'}");
}

TEST(the_inventory_is_looked_for_in_order) {
    AUTO_FREE char *ansible = test_file(dir, "ansible", "from-ansible\n");
    AUTO_FREE char *own = test_file(dir, "own", "from-variable\n");
    setenv("ANSIBLE_INVENTORY", ansible, 1);
    assert_selects(dir, NULL, "all", "from-ansible");
    put_file(dir, "tunectl/inventory", "from-config\n");
    assert_selects(dir, NULL, "all", "from-config");
    setenv("TUNECTL_INVENTORY", own, 1);
    assert_selects(dir, NULL, "all", "from-variable");
    assert_selects(dir, "from-flag\n", "all", "from-flag");
    AUTO_FREE char *both = xprintf("%s,%s", own, ansible);
    setenv("TUNECTL_INVENTORY", both, 1);
    assert_selects(dir, NULL, "all", "from-variable from-ansible");
    setenv("TUNECTL_INVENTORY", "host-a:2222,host-b", 1);
    assert_vars(dir, NULL, "all", "{'ansible_port': '2222'}");
    setenv("TUNECTL_INVENTORY", "/no/such/file", 1);
    assert_refuses(dir, NULL, "all", "does not exist");
    unsetenv("TUNECTL_INVENTORY");
    unsetenv("ANSIBLE_INVENTORY");
}

TEST(priority_orders_groups_of_one_depth) {
    assert_vars(dir, "[a]\nh\n[b]\nh\n[a:vars]\nv=a\nansible_group_priority=2\n[b:vars]\nv=b\n",
                "h", "{'v': 'a'}");
}

TEST(a_later_inventorys_group_vars_win_but_for_all) {
    AUTO_FREE char *first =
        test_file(dir, "common/hosts", "[child]\nh\n[parent:children]\nchild\n");
    AUTO_FREE char *second = test_file(dir, "site/hosts", "h\n"),
                   *both = xprintf("%s,%s", first, second);
    put_file(dir, "common/group_vars/child", "{x: common, y: common}");
    put_file(dir, "site/group_vars/parent", "{x: site}");
    put_file(dir, "site/group_vars/all", "{y: site}");
    SCOPED(inventory) *inventory = NULL;
    AUTO_HOSTS struct host_list hosts = {0};
    assert_ok(inventory_load(both, &inventory, &err), err);
    assert_ok(inventory_select(inventory, "h", &hosts, &by_arch, &err), err);
    assert_json(hosts.items[0].vars, "{'x': 'site', 'y': 'common'}");
}

TEST(this_machine_gets_its_host_vars_without_being_listed) {
    put_file(dir, "host_vars/localhost.yml", "tunectl_gpus: 1\n");
    assert_vars(dir, "a\n", "localhost", "{'tunectl_gpus': '1', 'ansible_connection': 'local'}");
    assert_vars(dir, "a\n", NULL, "{'tunectl_gpus': '1', 'ansible_connection': 'local'}");
    assert_vars(dir, "a\n", "me@b", "{'ansible_host': 'b', 'ansible_user': 'me'}");
}

TEST(missing_files_are_not_taken_for_hosts) {
    SCOPED(inventory) *inventory = NULL;
    assert_false(inventory_load("no-such.ini,no-such.yml", &inventory, &err));
    assert_contains(err.message, "'no-such.ini' does not exist");
}

TEST(a_plugins_names_may_be_marked_unsafe) {
    assert_selects(
        dir,
        "{\"_meta\": {\"hostvars\": {}}, \"top\": {\"children\": [{\"__ansible_unsafe\": \"g\"}]},"
        " \"g\": {\"hosts\": [{\"__ansible_unsafe\": \"a\"}]}}",
        "top", "a");
}

TEST(no_message_shows_a_password) {
    AUTO_HOSTS struct host_list hosts = {0};
    assert_ok(select_hosts(dir, "a\n[all:vars]\nansible_password=hunter{%2 # old\n", "a", &hosts),
              err);
    assert_int_equal(hosts.warnings.count, 1);
    assert_null(strstr(hosts.warnings.items[0], "hunter"));
    AUTO_FREE char *password = NULL;
    assert_false(password_find(&hosts.items[0], &password, &err));
    assert_contains(err.message, "ansible_password of 'a': only Ansible can evaluate");
    assert_null(strstr(err.message, "hunter"));
}

TEST(only_a_comment_is_warned_of_as_one) {
    assert_warns(dir, "a\n[all:vars]\nansible_user=me\t# why\n",
                 "the comment is part of ansible_user");
    AUTO_HOSTS struct host_list hosts = {0};
    assert_ok(select_hosts(dir, "a\n[all:vars]\ntunectl_workdir='/run #2' # why\n", "a", &hosts),
              err);
    assert_json(hosts.items[0].vars, "{'tunectl_workdir': '/run #2'}");
    assert_int_equal(hosts.warnings.count, 0);
}

TEST(a_format_is_told_without_an_extension) {
    assert_selects(dir, "# note\ngpu:\n  hosts:\n    a:\n", "gpu", "a");
    assert_selects(dir, "{\"gpu\": {\"hosts\": {\"a\": {\"x\": \"\\ud83d\\ude00\"}}}}", "gpu", "a");
    assert_selects(dir, "a note=\"x: y\"\n", "all", "a");
    assert_vars(dir,
                "{\"g\": {\"hosts\": [\"a\"]}, \"_meta\": {\"hostvars\": {\"a\": {\"n\": 1}}}}",
                "g", "{'n': '1'}");
    assert_refuses(dir, "plugin: amazon.aws.aws_ec2\n", "all", "only Ansible can run the plugin");
}

TEST(a_script_without_meta_is_asked_about_each_host) {
    assert_vars(dir,
                "#!/bin/sh\ncase $1 in --list) echo '{\"g\": [\"a\"]}';;\n"
                "*) echo \"{\\\"asked\\\": \\\"$1 $2\\\"}\";; esac\n",
                "g", "{'asked': '--host a'}");
    assert_refuses(dir, "#!/bin/sh\necho no credentials >&2; exit 3\n", "all",
                   "exit status 3): no credentials");
    assert_refuses(dir, "#!/bin/sh\r\necho {}\r\n", "all", "Windows line ends");
    assert_refuses(dir, "#!/bin/sh\necho Loading...\n", "all", "no JSON object, but 'Loading");
}

TEST(an_encrypted_file_of_variables_is_skipped_with_a_warning) {
    put_file(dir, "group_vars/all/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n3063\n");
    put_file(dir, "group_vars/all/vars.yml", "n: 1\n");
    AUTO_HOSTS struct host_list hosts = {0};
    assert_ok(select_hosts(dir, "a\n", "a", &hosts), err);
    assert_json(hosts.items[0].vars, "{'n': '1'}");
    assert_contains(hosts.warnings.items[0], "vault.yml is skipped");
}

TEST(sizes_have_limits) {
    AUTO_HOSTS struct host_list hosts = {0};
    assert_ok(select_hosts(dir, "[g]\nr[001:100]n[001:100] x=1\n", "g:!r001*", &hosts), err);
    assert_int_equal(hosts.count, 9900);
    assert_refuses(dir, "n[0:9999]m[0:9999]\n", "all", "more hosts than the limit of 100000");
    assert_refuses(dir, "n[1:999999999999]\n", "all", "more hosts than the limit of 100000");
    assert_refuses(dir, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-b\n", "~(a*)*\\1\\1b",
                   "match limit");
    assert_refuses(dir, "a\n", "~a+++++", "not a regular expression");
    assert_refuses(dir, "a\n", "~(((a){99}){99}){99}", "too large");
    assert_refuses(dir, "n[1:5:0]\n", "all", "FIRST:LAST:STEP");
    AUTO_FREE char *loop = xprintf("%s/group_vars/all/again", dir);
    put_file(dir, "group_vars/all/a.yml", "n: 1\n");
    assert_int_equal(symlink(".", loop), 0);
    assert_refuses(dir, "a\n", "all", "limit of 16");
}

TEST(too_many_variables_are_refused_before_any_is_copied) {
    AUTO_BUF struct buf text = {0};
    AUTO_HOSTS struct host_list hosts = {0};
    buf_puts(&text, "n[1:5001]\n[all:vars]\n");
    for (int i = 0; i < 1000; i++)
        buf_printf(&text, "v%d=1\n", i);
    assert_false(select_hosts(dir, text.data, "all", &hosts));
    assert_contains(err.message, "limit of 5000000");
    assert_int_equal(hosts.count, 0);
    assert_selects(dir, text.data, "n7", "n7");
}

TEST(too_many_variables_are_refused_before_any_line_is_read) {
    static const struct {
        const char *head, *repeated, *error;
    } cases[] = {{"a", " v='x y'", "limit of 2000000"},
                 {"[all:vars]\n", "v = 1\n", "limit of 2000000"},
                 {"a #", " v=1", "hosts:1: "},
                 {"a v=\"\\\"", " v=1", "hosts:1: "},
                 {"[all:vars]\nv =", " v=1", "hosts:1: "},
                 {";", " v=1", "hosts:1: "}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_BUF struct buf text = {0};
        buf_printf(&text, "[g:broken]\n%s", cases[i].head);
        for (int k = 0; k <= 2000000; k++)
            buf_puts(&text, cases[i].repeated);
        assert_refuses(dir, text.data, "all", cases[i].error);
    }
}

TEST(templates_and_vault_values_fail_only_when_used) {
    AUTO_JSON json_t *vars = test_json("{'t': '{{ x }}', 'v': {'__ansible_vault': '1'}, 'l': ['0'],"
                                       " 'u': {'__ansible_unsafe': '{{ x }}'}}");
    const struct host host = {.name = "a", .vars = vars};
    const char *text = NULL;
    assert_false(host_var(&host, "t", &text, &err));
    assert_contains(err.message, "t of 'a': only Ansible can evaluate");
    assert_false(host_var(&host, "v", &text, &err));
    assert_false(host_var(&host, "l", &text, &err));
    assert_ok(host_var(&host, "u", &text, &err), err);
    assert_string_equal(text, "{{ x }}");
}

TEST(lists_and_mappings_may_be_written_as_text) {
    AUTO_JSON json_t *vars =
        test_json("{'l1': ['0', '1'], 'l2': '0,1', 'l3': '[0, 1]',"
                  " 'm1': {'A': '1'}, 'm2': 'B=\\'x y\\' C=', 'm3': '{D: 4}'}");
    const struct host host = {.name = "a", .vars = vars};
    AUTO_STRINGS struct strings items = {0};
    AUTO_JSON json_t *mapping = json_object();
    for (int digit = '1'; digit <= '3'; digit++) {
        assert_ok(host_var_list(&host, (char[]){'l', (char)digit, 0}, &items, &err), err);
        assert_ok(host_var_mapping(&host, (char[]){'m', (char)digit, 0}, mapping, &err), err);
    }
    AUTO_FREE char *joined = strings_join(&items, "");
    assert_string_equal(joined, "010101");
    assert_json(mapping, "{'A': '1', 'B': 'x y', 'C': '', 'D': '4'}");
}

TEST(a_secret_is_masked_in_any_form) {
    AUTO_HOSTS struct host_list hosts = {0};
    assert_ok(select_hosts(dir,
                           "g:\n  hosts:\n    a:\n      ansible_password: !unsafe '{{x'\n"
                           "      api_tokens: [x, y]\n      db_password:\n",
                           "a", &hosts),
              err);
    AUTO_JSON json_t *shown = host_shown_vars(&hosts.items[0]);
    assert_json(shown,
                "{'ansible_password': '********', 'api_tokens': '********', 'db_password': null}");
}

TEST(a_record_keeps_the_way_to_a_host_and_no_secret) {
    AUTO_HOSTS struct host_list hosts = {0};
    assert_ok(select_hosts(dir, "[g]\na ansible_port=1 ansible_ssh_pass=x db=y\n", "a", &hosts),
              err);
    AUTO_JSON json_t *shown = host_shown_vars(&hosts.items[0]);
    assert_json(shown, "{'ansible_port': '1', 'ansible_ssh_pass': '********', 'db': 'y'}");
    AUTO_JSON json_t *record = host_to_json(&hosts.items[0]);
    AUTO_FREE char *working_dir = getcwd(NULL, 0);
    struct host copy;
    assert_ok(host_from_json(record, &copy, &err), err);
    assert_json(copy.vars, "{'ansible_port': '1'}");
    assert_string_equal(copy.groups.items[0], "g");
    assert_string_equal(copy.dir, working_dir);

    AUTO_FREE char *password = NULL;
    assert_ok(password_find(&copy, &password, &err), err);
    assert_string_equal(password, "x");
    AUTO_FREE char *of_another_machine = NULL;
    json_set_text(copy.vars, "ansible_host", "elsewhere");
    assert_ok(password_find(&copy, &of_another_machine, &err), err);
    assert_null(of_another_machine);
    host_release(&copy);
}

/* What `wait` finds, from the record that `run` made in the folder `dir`. */
static void assert_password_again(const char *dir, const char *source, const char *pattern,
                                  const char *expected) {
    AUTO_FREE char *working_dir = getcwd(NULL, 0);
    SCOPED(inventory) *inventory = NULL;
    AUTO_HOSTS struct host_list hosts = {0};
    assert_int_equal(chdir(dir), 0);
    assert_ok(inventory_load(source, &inventory, &err), err);
    assert_ok(inventory_select(inventory, pattern, &hosts, &by_arch, &err), err);
    AUTO_JSON json_t *record = host_to_json(&hosts.items[0]);
    assert_int_equal(chdir(working_dir), 0);
    struct host copy;
    AUTO_FREE char *password = NULL;
    assert_ok(host_from_json(record, &copy, &err), err);
    assert_ok(password_find(&copy, &password, &err), err);
    host_release(&copy);
    assert_string_equal(password ? password : "none", expected);
}

TEST(a_password_is_found_again_in_several_inventories) {
    put_file(dir, "one", "a\n");
    put_file(dir, "two", "b ansible_password=x\n");
    assert_password_again(dir, "one,two", "b", "x");
}

TEST(a_password_is_found_again_for_an_unlisted_host) {
    put_file(dir, "hosts", "a\n[all:vars]\nansible_password=x\n");
    assert_password_again(dir, "hosts", "me@b", "x");
}

int main(void) {
    unsetenv("TUNECTL_INVENTORY");
    unsetenv("ANSIBLE_INVENTORY");
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(destinations_need_no_inventory),
        IN_TEMP_DIR(unlisted_hosts_take_the_variables_of_all_but_not_its_route),
        IN_TEMP_DIR(an_unknown_term_names_the_nearest),
        IN_TEMP_DIR(regular_expressions_are_pythons),
        IN_TEMP_DIR(architectures_add_intersect_and_exclude),
        IN_TEMP_DIR(a_group_hides_an_architecture_of_its_name),
        IN_TEMP_DIR(a_misspelt_variable_is_an_error_and_a_strange_one_a_warning),
        IN_TEMP_DIR(what_ansible_would_misread_in_silence_is_a_warning),
        IN_TEMP_DIR(json_keeps_its_digits_and_its_emoji),
        IN_TEMP_DIR(text_from_a_web_page_is_read_or_refused_by_name),
        IN_TEMP_DIR(the_inventory_is_looked_for_in_order),
        IN_TEMP_DIR(priority_orders_groups_of_one_depth),
        IN_TEMP_DIR(a_later_inventorys_group_vars_win_but_for_all),
        IN_TEMP_DIR(this_machine_gets_its_host_vars_without_being_listed),
        IN_TEMP_DIR(missing_files_are_not_taken_for_hosts),
        IN_TEMP_DIR(a_plugins_names_may_be_marked_unsafe),
        IN_TEMP_DIR(no_message_shows_a_password),
        IN_TEMP_DIR(only_a_comment_is_warned_of_as_one),
        IN_TEMP_DIR(a_format_is_told_without_an_extension),
        IN_TEMP_DIR(a_script_without_meta_is_asked_about_each_host),
        IN_TEMP_DIR(an_encrypted_file_of_variables_is_skipped_with_a_warning),
        IN_TEMP_DIR(sizes_have_limits),
        IN_TEMP_DIR(too_many_variables_are_refused_before_any_is_copied),
        IN_TEMP_DIR(too_many_variables_are_refused_before_any_line_is_read),
        IN_TEMP_DIR(templates_and_vault_values_fail_only_when_used),
        IN_TEMP_DIR(lists_and_mappings_may_be_written_as_text),
        IN_TEMP_DIR(a_secret_is_masked_in_any_form),
        IN_TEMP_DIR(a_record_keeps_the_way_to_a_host_and_no_secret),
        IN_TEMP_DIR(a_password_is_found_again_in_several_inventories),
        IN_TEMP_DIR(a_password_is_found_again_for_an_unlisted_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
