/* What is sent to remotes and made of their answers. tests/remote/ has real servers. */
#include "base/fs.h"
#include "base/text.h"
#include "cache/remote/aws.h"
#include "cache/remote/listing.h"
#include "cache/remote/remote.h"
#include "support/cache_rig.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct buf view(const char *text) {
    return (struct buf){(char *)text, strlen(text)};
}

static void expect_listed(struct stored_list *list, const char *expected) {
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < list->count; i++)
        buf_printf(&text, "%s:%d ", list->items[i].path, (int)list->items[i].size_bytes);
    stored_list_release(list);
    assert_string_equal(buf_text(&text), expected);
}

TEST(labels_show_no_secret) {
    static const char *const cases[][2] = {
        {"https://me:secret@host/a", "https://host/a"},
        {"https://me:se/cr@et@host/a", "https://host/a"},
        {"https://host/a?token=secret", "https://host/a"},
        {"https://host/a?token=x@secret", "https://..."},
        {"s3://key:secret@bucket/a", "s3://bucket/a"},
        {"me:secret@host/a", "host/a"},
        {"/home/me@work/cache", "/home/me@work/cache"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *label = remote_label(cases[i][0]);
        assert_string_equal(label, cases[i][1]);
    }
}

TEST(urls_are_taken_apart_or_refused) {
    AUTO_URL struct url url = {0}, plain = {0};
    struct error err = {0};
    assert_ok(url_parse("HTTPS://me:p%40ss@host:8443/a b//", &url, &err), err);
    assert_string_equal(url.origin, "https://host:8443");
    assert_string_equal(url.path, "/a%20b");
    assert_string_equal(url.login, "me:p@ss");
    assert_ok(url_parse("http://127.0.0.1.example.com", &plain, &err), err);
    assert_true(url.is_private && !plain.is_private);
    AUTO_URL struct url local = {0};
    assert_ok(url_parse("http://me@lab:a b@[::1]:80", &local, &err), err);
    assert_string_equal(local.origin, "http://[::1]:80");
    assert_string_equal(local.path, "");
    assert_string_equal(local.login, "me@lab:a b");
    assert_true(local.is_private);
    static const char *const bad[] = {"http://h:port", "http://",         "http://a b/",
                                      "http://h/?x",   "http://u:a/b@h/", "h"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(url_parse(bad[i], &url, &err));
}

static void forget_environment(const char *home) {
    clearenv();
    setenv("HOME", home, 1);
}

TEST(aws_settings_come_from_variables_and_then_from_the_profile) {
    forget_environment(dir);
    put_file(dir, ".aws/credentials",
             "\xef\xbb\xbf[default]\r\naws_access_key_id=no\r\n[ci]\r\naws_access_key_id = id\r\n"
             "aws_secret_access_key = a=b\r\naws_session_token = session");
    put_file(dir, ".aws/config", "[profile ci]\nregion = eu-west-1\n");
    struct aws aws = {0};
    struct error err = {0};
    assert_false(aws_load(&aws, &err));
    assert_contains(err.message, "half");
    aws_release(&aws);

    setenv("AWS_PROFILE", "ci", 1);
    aws = (struct aws){0};
    assert_ok(aws_load(&aws, &err), err);
    assert_string_equal(aws.secret, "a=b");
    assert_string_equal(aws.region, "eu-west-1");
    aws_release(&aws);

    setenv("AWS_ACCESS_KEY_ID", "own", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "secret\n", 1);
    aws = (struct aws){0};
    assert_ok(aws_load(&aws, &err), err);
    assert_string_equal(aws.secret, "secret");
    assert_null(aws.session_token);
    aws_release(&aws);
}

TEST(listings_are_read_as_servers_write_them) {
    struct stored_list list = {0};
    struct error err = {0};
    struct buf dav =
        view("<d:multistatus xmlns:d='DAV:'><d:response><d:href>/a%20b/v1/</d:href></d:response>"
             "<d:response><d:href>https://h/a%20b/v1/x</d:href><d:propstat><d:prop><d:resourcetype>"
             "<d:collection/></d:resourcetype></d:prop></d:propstat></d:response>"
             "<d:response><d:href>/behind/proxy/v1/y&amp;</d:href>"
             "<d:getcontentlength>7</d:getcontentlength></d:response></d:multistatus>");
    assert_ok(listing_read_dav(&dav, "v1/", "/a%20b/v1/", &list, &err), err);
    expect_listed(&list, "v1/x/:-1 v1/y&:7 ");

    struct buf html = view("<a href=\"?C=N\"></a><a href=\"../\"></a><a href=\"/c/\"></a>"
                           "<A HREF='./x/'></a><a href=\"/c/v1/y\"></a><a href=\"");
    assert_ok(listing_read_index(&html, "v1/", "/c/v1/", &list, &err), err);
    expect_listed(&list, "v1/x/:-1 v1/y:-1 ");

    struct buf s3 = view("<ListBucketResult><Prefix>p/</Prefix><IsTruncated>true</IsTruncated>"
                         "<Contents><Key>p/a</Key><Size>3</Size></Contents>"
                         "<Contents><Key>other</Key></Contents>"
                         "<CommonPrefixes><Prefix>p/v1/</Prefix></CommonPrefixes>"
                         "<NextContinuationToken>t</NextContinuationToken></ListBucketResult>");
    AUTO_FREE char *next = NULL;
    assert_ok(listing_read_s3(&s3, "p/", &list, &next, &err), err);
    expect_listed(&list, "a:3 v1/:-1 ");
    assert_string_equal(next, "t");
}

TEST(a_listing_that_is_not_one_is_refused) {
    static const char *const bad[] = {
        "",
        "<html>Please log in</html>",
        "<ListBucketResult><Contents>",
        "<!DOCTYPE a [<!ENTITY b 'c'>]><ListBucketResult/>",
        "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
    };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        struct buf reply = view(bad[i]);
        struct stored_list list = {0};
        char *next = NULL;
        struct error err = {0};
        assert_false(listing_read_s3(&reply, "", &list, &next, &err));
    }
}

/* Gives its replies to one connection each, and then refuses connections. "" hangs up. */
struct scripted_server {
    pid_t pid;
    char url[64];
};

static void server_stop(struct scripted_server *server) {
    kill(server->pid, SIGKILL);
    waitpid(server->pid, NULL, 0);
}

static void serve(int listener, const char *const *replies) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (; *replies; replies++) {
        AUTO_CLOSE int fd = accept(listener, NULL, NULL);
        AUTO_BUF struct buf request = {0};
        while (!strstr(buf_text(&request), "\r\n\r\n") && buf_read(&request, fd) > 0) {
        }
        if (**replies)
            dprintf(fd, "HTTP/1.0 %.3s X\r\n\r\n%s", *replies, *replies + 3);
        shutdown(fd, SHUT_WR);
        while (buf_read(&request, fd) > 0) {
        }
    }
    _exit(0);
}

static struct scripted_server server_start(const char *const *replies) {
    int port = 0;
    AUTO_CLOSE int listener = listen_on_loopback(&port);
    struct scripted_server server = {fork()};
    if (!server.pid)
        serve(listener, replies);
    snprintf(server.url, sizeof server.url, "http://127.0.0.1:%d", port);
    return server;
}

/* Pulls from a scripted bucket, and gives the error, or else the warnings. */
static char *pull_from_script(const char *dir, const char *const *replies, bool succeeds) {
    forget_environment(dir);
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    __attribute__((cleanup(server_stop))) struct scripted_server server = server_start(replies);
    setenv("AWS_ENDPOINT_URL", server.url, 1);
    struct remote_tally tally = {0};
    struct error err = {0};
    assert_int_equal(
        remote_sync(rig.cache, REMOTE_PULL, &(struct remote_request){"s3://bucket"}, &tally, &err),
        succeeds);
    assert_int_equal(tally.copied, 0);
    assert_false(fs_exists(cache_dir(rig.cache)));
    return succeeds ? rig_warnings(&rig) : xstrdup(err.message);
}

#define LISTING(content) "200<ListBucketResult>" content "</ListBucketResult>"
#define FORMATS(name) LISTING("<CommonPrefixes><Prefix>" name "/</Prefix></CommonPrefixes>")
#define ZEROS "0000000000000000000000000000000000000000000000000000000000000000"
#define TRIALS "v1/d/t/k-" ZEROS "/default/trials/"

TEST(a_busy_server_is_asked_again_and_a_refusing_one_is_not) {
    AUTO_FREE char *busy =
        pull_from_script(dir, (const char *[]){"503", "", FORMATS("v2"), NULL}, false);
    assert_contains(busy, "newer cache format 'v2'");
    static const char refusal[] =
        "403<Error><Code>AccessDenied</Code><Token>secret</Token></Error>";
    AUTO_FREE char *refused =
        pull_from_script(dir, (const char *[]){refusal, LISTING(""), NULL}, false);
    assert_contains(refused, "HTTP 403 (AccessDenied)");
    assert_null(strstr(refused, "secret"));
}

TEST(hostile_names_sizes_and_contents_never_reach_the_disk) {
    static const char *const replies[] = {
        FORMATS("v1"),
        LISTING("<Contents><Key>v1/../../t/k-" ZEROS "/default/problem.json</Key></Contents>"
                "<Contents><Key>" TRIALS "../../../../../../../x</Key></Contents>"
                "<Contents><Key>" TRIALS ZEROS ".jsonl.zst</Key><Size>99999999999</Size></Contents>"
                "<Contents><Key>v1/d/t/k-" ZEROS "/default/problem.json</Key></Contents>"),
        "200{}",
        NULL,
    };
    AUTO_FREE char *warnings = pull_from_script(dir, replies, true);
    assert_contains(warnings, "skipped 2 names");
    assert_contains(warnings, "limit of 64 MiB");
    assert_contains(warnings, "its hash is not");
}

TEST(a_listing_that_never_ends_is_given_up) {
    static const char page[] = LISTING("<IsTruncated>true</IsTruncated>"
                                       "<NextContinuationToken>t</NextContinuationToken>");
    AUTO_FREE char *message = pull_from_script(dir, (const char *[]){page, page, NULL}, false);
    assert_contains(message, "repeats itself");
}

TEST(a_run_gets_one_warning_from_a_remote_that_is_down) {
    forget_environment(dir);
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    struct scripted_server server = server_start((const char *[]){NULL});
    server_stop(&server);
    AUTO_FREE char *url = xprintf("http://me:secret@%s", server.url + strlen("http://"));
    assert_int_equal(remote_sync_briefly(rig.cache, REMOTE_PULL, &(struct remote_request){url}), 0);
    assert_int_equal(remote_sync_briefly(rig.cache, REMOTE_PUSH, &(struct remote_request){url}), 0);
    AUTO_FREE char *warning = cache_take_warning(rig.cache);
    assert_contains(warning, "cannot pull from");
    assert_null(strstr(warning, "secret"));
    assert_null(cache_take_warning(rig.cache));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(labels_show_no_secret),
        IN_TEMP_DIR(urls_are_taken_apart_or_refused),
        IN_TEMP_DIR(aws_settings_come_from_variables_and_then_from_the_profile),
        IN_TEMP_DIR(listings_are_read_as_servers_write_them),
        IN_TEMP_DIR(a_listing_that_is_not_one_is_refused),
        IN_TEMP_DIR(a_busy_server_is_asked_again_and_a_refusing_one_is_not),
        IN_TEMP_DIR(hostile_names_sizes_and_contents_never_reach_the_disk),
        IN_TEMP_DIR(a_listing_that_never_ends_is_given_up),
        IN_TEMP_DIR(a_run_gets_one_warning_from_a_remote_that_is_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
