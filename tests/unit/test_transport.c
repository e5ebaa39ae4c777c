/* The transports that need no sshd, and the choices made before connecting. */
#include "support/test.h"

#include "base/clock.h"
#include "base/process/process.h"
#include "transport/route.h"
#include "transport/ssh/ssh_target.h"
#include "transport/transport.h"

#include <netinet/in.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error err;

static enum transport_state run_script(const char *vars_text, const char *script,
                                       struct buf *outgoing, struct buf *incoming) {
    AUTO_JSON json_t *vars = test_json(vars_text);
    SCOPED(transport) *transport = NULL;
    if (!transport_new(&(struct host){.name = "localhost", .vars = vars}, script, false, &transport,
                       &err))
        return TRANSPORT_FAILED;
    for (;;) {
        enum transport_state state = transport_step(transport, outgoing, incoming, &err);
        if (state == TRANSPORT_CLOSED || state == TRANSPORT_FAILED) {
            assert_in_range(strlen(transport_stderr(transport)), 0, 4096);
            return state;
        }
        struct pollfd fds[TRANSPORT_MAX_FDS];
        size_t count = transport_watch(transport, outgoing->length > 0, fds);
        poll(fds, count, clock_timeout_until(transport_deadline_ms(transport)));
    }
}

TEST(the_local_pipe_carries_megabytes_both_ways_beside_noise) {
    AUTO_BUF struct buf outgoing = {0};
    AUTO_BUF struct buf incoming = {0};
    for (int i = 0; i < 400000; i++)
        buf_printf(&outgoing, "%09d\n", i);
    AUTO_FREE char *sent = xstrdup(outgoing.data);
    assert_int_equal(
        run_script("{}", "echo; yes | head -c 300000 >&2; head -c 4000000", &outgoing, &incoming),
        TRANSPORT_CLOSED);
    assert_true(text_equal(buf_text(&incoming) + 1, sent));
}

TEST(the_command_is_outside_our_process_group) {
    AUTO_BUF struct buf incoming = {0};
    run_script("{}", "ps -o pgid= -p $$", &(struct buf){0}, &incoming);
    int64_t group = 0;
    assert_true(incoming.length && text_to_int(text_trim(incoming.data), &group));
    assert_int_not_equal(group, getpgrp());
}

TEST(a_local_host_sees_no_credentials) {
    AUTO_BUF struct buf incoming = {0};
    setenv("TUNECTL_REMOTE_TOKEN", "a", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "b", 1);
    run_script("{}", "echo \"[$TUNECTL_REMOTE_TOKEN$AWS_SECRET_ACCESS_KEY]\"", &(struct buf){0},
               &incoming);
    assert_string_equal(buf_text(&incoming), "[]\n");
}

TEST(exec_runs_the_shell_behind_its_prefix) {
    AUTO_BUF struct buf incoming = {0};
    assert_int_equal(run_script("{'tunectl_exec': 'env \\'WORD=a;  b\\''}", "echo \"$WORD\"",
                                &(struct buf){0}, &incoming),
                     TRANSPORT_CLOSED);
    assert_string_equal(buf_text(&incoming), "a;  b\n");
    run_script("{'tunectl_exec': ['sh', '-c', 'echo no such pod >&2; exit 7']}", "echo",
               &(struct buf){0}, &incoming);
    assert_contains(err.message, "(exit status 7): no such pod");
    run_script("{'tunectl_exec': 'no-such-program'}", "echo", &(struct buf){0}, &incoming);
    assert_contains(err.message, "cannot find the program 'no-such-program'");
}

static void step_until_resolved(struct transport *transport) {
    struct buf none = {0};
    for (;;) {
        assert_int_equal(transport_step(transport, &none, &none, &err), TRANSPORT_CONNECTING);
        if (!text_equal(transport_endpoint(transport), "ssh -G"))
            return;
        struct pollfd fds[TRANSPORT_MAX_FDS];
        size_t count = transport_watch(transport, false, fds);
        poll(fds, count, clock_timeout_until(transport_deadline_ms(transport)));
    }
}

TEST(a_silent_server_blocks_no_step_and_freeing_hangs_up_on_it) {
    static const char *const kinds[] = {"libssh2", "openssh"};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        int port;
        AUTO_CLOSE int listener = listen_on_loopback(&port);
        AUTO_FREE char *text =
            xprintf("{'ansible_port': '%d', 'tunectl_transport': '%s', 'ansible_timeout': '1h', "
                    "'ansible_ssh_args': '-F none -i none -o IdentityAgent=none -o "
                    "UserKnownHostsFile=none'}",
                    port, kinds[i]);
        AUTO_JSON json_t *vars = test_json(text);
        struct transport *transport = NULL;
        AUTO_BUF struct buf bytes = {0};
        assert_ok(transport_new(&(struct host){.name = "127.0.0.1", .vars = vars}, "true", false,
                                &transport, &err),
                  err);
        step_until_resolved(transport);
        assert_int_equal(poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0), 0);
        assert_int_equal(transport_step(transport, &bytes, &bytes, &err), TRANSPORT_CONNECTING);
        AUTO_CLOSE int connection = accept(listener, NULL, NULL);
        assert_true(buf_read(&bytes, connection) > 0);
        assert_contains(buf_text(&bytes), "SSH-2.0");
        assert_int_equal(transport_step(transport, &bytes, &bytes, &err), TRANSPORT_CONNECTING);
        transport_free(transport);
        assert_true(buf_read(&bytes, connection) <= 0);
    }
}

static void assert_route(const char *name, const char *vars_text, enum route_kind expected,
                         const char *expected_prefix) {
    AUTO_JSON json_t *vars = test_json(vars_text);
    AUTO_STRINGS struct strings prefix = {0};
    enum route_kind kind;
    assert_ok(
        route_choose(&(struct host){.name = (char *)name, .vars = vars}, &kind, &prefix, &err),
        err);
    assert_int_equal(kind, expected);
    AUTO_FREE char *joined = strings_join(&prefix, " ");
    assert_string_equal(joined, expected_prefix);
}

TEST(variables_choose_the_route) {
    assert_route("localhost", "{'ansible_port': '2222'}", ROUTE_ANY_SSH, "");
    assert_route("a", "{'ansible_connection': 'ansible.builtin.local'}", ROUTE_LOCAL, "");
    assert_route("a", "{'ansible_connection': 'local', 'tunectl_transport': 'libssh2'}",
                 ROUTE_LIBSSH2, "");
    assert_route("a", "{'ansible_connection': 'community.docker.docker', 'ansible_user': 'me'}",
                 ROUTE_EXEC, "docker exec -i --user=me a");
    assert_route("a", "{'ansible_connection': 'kubectl', 'ansible_kubectl_namespace': 'ml'}",
                 ROUTE_EXEC, "kubectl exec -i --namespace=ml a --");
}

TEST(bad_variables_are_refused_before_anything_runs) {
    static const char *const cases[][2] = {
        {"{'tunectl_transport': 'telnet'}", "cannot be 'telnet'"},
        {"{'tunectl_transport': 'exec'}", "no command"},
        {"{'ansible_connection': 'winrm'}", "ansible_connection 'winrm'"},
        {"{'ansible_host': '-oProxyCommand=true'}", "cannot be an SSH host"},
        {"{'ansible_host': 'a;b'}", "cannot be an SSH host"},
        {"{'ansible_host': '$(true)'}", "cannot be an SSH host"},
        {"{'ansible_host': '127.0.0.1', 'ansible_user': '`true`'}", "cannot be an SSH user"},
        {"{'ansible_host': '{{ name }}'}", "only Ansible can evaluate"},
        {"{'ansible_port': 'ssh', 'ansible_ssh_args': '-F none'}", "port of 'localhost'"},
        {"{'ansible_port': '1', 'ansible_ssh_args': '-o \\'x'}", "quote is not closed"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_JSON json_t *vars = test_json(cases[i][0]);
        struct transport *transport = NULL;
        assert_false(transport_new(&(struct host){.name = "localhost", .vars = vars}, "true", false,
                                   &transport, &err));
        assert_int_equal(err.kind, ERROR_USAGE);
        assert_contains(err.message, cases[i][1]);
    }
}

static char *write_config(const char *dir) {
    return test_file(
        dir, "config",
        "Host gpu? !gpu9\n  HostName %h.Example.com\n  User=tuner\n  IdentitiesOnly yes\n"
        "  IdentityFile \"/keys/my %h-%r\"\n  UserKnownHostsFile \"/a b/hosts\" /more\n"
        "Host near\n  ProxyJump none\n  HostKeyAlias Alias\n  ConnectTimeout 1m\n"
        "  Ciphers -*-ctr\n"
        "Host far near\n  ProxyJump bastion,inner\n  StrictHostKeyChecking accept-new\n"
        "Host *\n  User everyone\n  Port 2022\n  IdentityFile /shared\n"
        "  UserKnownHostsFile none\n  GlobalKnownHostsFile none\n");
}

/* `ssh -G` does not connect. */
static char *summarise(const char *name, const char *arguments) {
    AUTO_JSON json_t *vars = json_pack("{s:s}", "ansible_ssh_args", arguments);
    struct ssh_request request;
    struct ssh_options options = {0};
    assert_ok(ssh_request_init(&request, &(struct host){.name = (char *)name, .vars = vars}, &err),
              err);
    AUTO_FREE char *line = xprintf("ssh -G -T %s %s", arguments, name);
    AUTO_PROCESS struct process ssh = {.argv = (const char *[]){"sh", "-c", line, NULL},
                                       .timeout_s = 60};
    assert_ok(process_run(&ssh, &err), err);
    assert_int_equal(ssh.status, 0);
    ssh_request_read_arguments(&request, &options);
    ssh_options_read_resolved(buf_text(&ssh.out), &options);
    SCOPED(ssh_target) *target = NULL;
    assert_ok(ssh_target_new(&request, &options, &target, &err), err);
    AUTO_FREE char *identities = strings_join(&target->identities, "|");
    AUTO_FREE char *known = strings_join(&target->known_hosts, "|");
    char *summary =
        xprintf("%s@%s:%d as %s:%d policy %d only %d timeout %g keys %s known [%s] ctr %d needs %s",
                target->user, target->hostname, target->port, target->key_host, target->key_port,
                target->key_policy, target->identities_only, target->timeout_s, identities, known,
                ssh_target_allows(target, ALGORITHMS_CIPHER, "aes128-ctr"),
                options.needs_openssh ? options.needs_openssh : "nothing");
    ssh_options_release(&options);
    ssh_request_release(&request);
    return summary;
}

TEST(the_target_is_what_ssh_makes_of_arguments_and_config) {
    static const char *const cases[][3] = {
        {"gpu1", "",
         "tuner@gpu1.example.com:2022 as gpu1.example.com:2022 policy 0 only 1 timeout 15 keys "
         "/keys/my gpu1.example.com-tuner|/shared known [/a b/hosts|/more] ctr 1 needs nothing"},
        {"gpu9", "-p 7 -lme -o Port=8",
         "me@gpu9:7 as gpu9:7 policy 0 only 0 timeout 15 keys /shared known [] ctr 1 needs "
         "nothing"},
        {"near", "-4Co 'User = x'",
         "x@near:2022 as alias:22 policy 1 only 0 timeout 60 keys /shared known [] ctr 0 needs "
         "nothing"},
        {"far", "",
         "everyone@far:2022 as far:2022 policy 1 only 0 timeout 15 keys /shared known [] ctr 1 "
         "needs ProxyJump is set"},
    };
    AUTO_FREE char *config = write_config(dir);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *arguments = xprintf("-F %s %s", config, cases[i][1]);
        AUTO_FREE char *summary = summarise(cases[i][0], arguments);
        assert_string_equal(summary, cases[i][2]);
    }
}

TEST(hosts_behind_one_hop_of_the_config_share_an_endpoint) {
    AUTO_FREE char *config =
        test_file(dir, "config", "HostName 127.0.0.1\nProxyJump 127.0.0.1:1,127.0.0.1:2\n");
    AUTO_JSON json_t *vars = json_pack("{s:s+}", "ansible_ssh_args", "-F ", config);
    SCOPED(transport) *transport = NULL;
    assert_ok(transport_new(&(struct host){.name = "127.0.0.1", .vars = vars}, "true", false,
                            &transport, &err),
              err);
    step_until_resolved(transport);
    assert_string_equal(transport_endpoint(transport), "127.0.0.1:1");
}

TEST(the_older_variable_names_win_as_in_ansible) {
    AUTO_JSON json_t *vars = test_json(
        "{'ansible_host': 'new', 'ansible_ssh_host': 'x@old', 'ansible_user': 'new',"
        " 'ansible_ssh_user': 'old', 'ansible_port': '1', 'ansible_host_key_checking': 'False',"
        " 'ansible_ssh_common_args': '-C', 'ansible_ssh_extra_args': '-4'}");
    struct ssh_request request;
    assert_ok(ssh_request_init(&request, &(struct host){.name = "a", .vars = vars}, &err), err);
    AUTO_FREE char *joined = strings_join(&request.arguments, " ");
    assert_string_equal(request.address, "old");
    assert_string_equal(joined, "-l old -p 1 -o StrictHostKeyChecking=no -C -4");
    ssh_request_release(&request);
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(the_local_pipe_carries_megabytes_both_ways_beside_noise),
        IN_TEMP_DIR(the_command_is_outside_our_process_group),
        IN_TEMP_DIR(a_local_host_sees_no_credentials),
        IN_TEMP_DIR(exec_runs_the_shell_behind_its_prefix),
        IN_TEMP_DIR(a_silent_server_blocks_no_step_and_freeing_hangs_up_on_it),
        IN_TEMP_DIR(variables_choose_the_route),
        IN_TEMP_DIR(bad_variables_are_refused_before_anything_runs),
        IN_TEMP_DIR(the_target_is_what_ssh_makes_of_arguments_and_config),
        IN_TEMP_DIR(hosts_behind_one_hop_of_the_config_share_an_endpoint),
        IN_TEMP_DIR(the_older_variable_names_win_as_in_ansible),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
