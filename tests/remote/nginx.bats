#!/usr/bin/env bats
# The remote cache on nginx: WebDAV, plain PUT with index pages, tokens, logins and TLS.
load ../e2e/helpers/common
load servers

TOKEN=t0ken-of-the-test

launch_nginx() {
    cat >"$SERVER_DIR/nginx.conf" <<END
load_module /usr/lib/nginx/modules/ngx_http_dav_ext_module.so;
daemon off;
master_process off;
pid $SERVER_DIR/pid;
events {}
http {
    $(printf "%s_temp_path $SERVER_DIR/temp;\n" client_body proxy fastcgi uwsgi scgi)
    log_format short '\$request_method \$uri \$status';
    access_log $SERVER_DIR/requests short;
    limit_req_zone \$server_port zone=busy:1m rate=20r/s;
    server {
        listen 127.0.0.1:$PORT;
        listen 127.0.0.1:$((PORT + 1)) ssl;
        ssl_certificate $SERVER_DIR/cert.pem;
        ssl_certificate_key $SERVER_DIR/key.pem;
        root $SERVER_DIR/www;
        client_max_body_size 64m;
        dav_methods PUT MKCOL;
        location /dav/ { dav_ext_methods PROPFIND; }
        location /busy/ { dav_ext_methods PROPFIND; limit_req zone=busy burst=4 nodelay; }
        location /readonly/ { dav_ext_methods PROPFIND; dav_methods off; }
        location /html/ { dav_methods PUT; create_full_put_path on; autoindex on; }
        location /json/ { autoindex on; autoindex_format json; }
        location /blind/ {}
        location /moved/ { return 307 /dav/; }
        location /token/ {
            dav_ext_methods PROPFIND;
            if (\$http_authorization != "Bearer $TOKEN") { return 401; }
        }
        location /login/ {
            dav_ext_methods PROPFIND;
            auth_basic team;
            auth_basic_user_file $SERVER_DIR/users;
        }
    }
}
END
    mkdir -p "$SERVER_DIR"/www/{dav,busy,readonly,html,json,blind,token,login}
    echo "me:{PLAIN}pass@word" >"$SERVER_DIR/users"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$SERVER_DIR/key.pem" -out "$SERVER_DIR/cert.pem"
    PATH=$PATH:/usr/sbin exec nginx -p "$SERVER_DIR" -c nginx.conf -e stderr
}

setup_file() { start_server launch_nginx nginx_is_up; }
nginx_is_up() { [ -s "$SERVER_DIR/pid" ]; }
teardown_file() { stop_server; }

setup() {
    isolate_from_remotes
    HTTP=http://127.0.0.1:$PORT HTTPS=https://127.0.0.1:$((PORT + 1))
    : >"$SERVER_DIR/requests"
}

teardown() { kill -CONT "$SERVER_PID"; }

round_trip() { # URL
    rm -rf ours theirs
    fill ours 0 1 2
    tunectl cache push "$1" --all --cache ours -q
    tunectl cache pull "$1" --cache theirs -q
    assert_equal "$(files_of theirs)" "$(files_of ours)"
}

@test "two writers at once leave over 1,000 objects that all come back" {
    check_two_writers "$HTTP/dav/new/team cache"
    : >"$SERVER_DIR/requests"
    tunectl cache push "$HTTP/dav/new/team cache" --all --cache carol -q
    tunectl cache pull "$HTTP/dav/new/team cache" --cache carol -q
    assert_equal "$(cut -d' ' -f1 "$SERVER_DIR/requests" | sort -u)" PROPFIND
}

@test "a server without PROPFIND is listed by its index pages" {
    round_trip "$HTTP/html/cache"
    round_trip "$HTTP/json/cache"
    run -1 tunectl cache pull "$HTTP/blind"
    assert_contains "$output" "PROPFIND, or index pages"
}

@test "a bearer token is sent, and never shown" {
    run -1 tunectl cache pull "$HTTP/token"
    assert_contains "$output" "set TUNECTL_REMOTE_TOKEN"
    TUNECTL_REMOTE_TOKEN=wrong-token run -1 tunectl cache pull "$HTTP/token" -v
    assert_contains "$output" "HTTP 401"
    refute_contains "$output" wrong-token
    TUNECTL_REMOTE_TOKEN=$'a\r\nX-Other: b' run -2 tunectl cache pull "$HTTP/token"
    TUNECTL_REMOTE_TOKEN=$TOKEN$'\n' round_trip "$HTTP/token/cache"
}

@test "a request to this machine passes no proxy, which would see its token" {
    # This proxy is nginx's TLS port, which refuses whatever is sent to it in the clear.
    no_proxy='' NO_PROXY='' http_proxy=http://127.0.0.1:$((PORT + 1)) TUNECTL_REMOTE_TOKEN=$TOKEN \
        round_trip "$HTTP/token/direct"
}

@test "a login comes from the URL or from .netrc, and is never shown" {
    round_trip "http://me:pass%40word@127.0.0.1:$PORT/login/url"
    run -1 tunectl cache push "http://me:wrong-password@127.0.0.1:$PORT/login/url" --json -v
    refute_contains "$output" wrong-password
    echo "machine 127.0.0.1 login me password pass@word" >"$HOME/.netrc"
    round_trip "$HTTP/login/netrc"
}

@test "TLS is verified, by authority and by name" {
    run -1 tunectl cache pull "$HTTPS/dav/tls"
    assert_contains "$output" TUNECTL_REMOTE_CA
    export TUNECTL_REMOTE_CA=$SERVER_DIR/cert.pem
    run -1 tunectl cache pull "https://localhost:$((PORT + 1))/dav/tls"
    assert_equal "$(cat "$SERVER_DIR/requests")" ""
    round_trip "$HTTPS/dav/tls"
}

@test "a server that sheds load gets everything in the end" {
    round_trip "$HTTP/busy/cache"
    grep -q ' 503$' "$SERVER_DIR/requests"
}

@test "a server that will not store, or that redirects, is an error with a remedy" {
    fill ours 0 0 1
    run -1 tunectl cache push "$HTTP/readonly" --all --cache ours
    assert_contains "$output" "must allow PUT"
    run -1 tunectl cache push "$HTTP/moved" --all --cache ours
    assert_contains "$output" "redirects are not followed"
}

@test "a damaged object is named and skipped, and the next push mends it" {
    round_trip "$HTTP/dav/damage"
    segment=$(find "$SERVER_DIR/www/dav/damage" -name '*.zst' | head -1)
    truncate -s 20 "$segment"
    run -3 --separate-stderr tunectl cache pull "$HTTP/dav/damage" --cache third --json
    assert_equal "$(tally)" "[7,0,1]"
    assert_contains "${stderr?}" "${segment##*/}"
    tunectl cache push "$HTTP/dav/damage" --all --cache ours -q
    tunectl cache pull "$HTTP/dav/damage" --cache third -q
    assert_equal "$(files_of third)" "$(files_of ours)"
}

@test "an object of no stated size is cut off at the limit" {
    round_trip "$HTTP/html/large"
    truncate -s 1G "$(find "$SERVER_DIR/www/html/large" -name '*.zst' | head -1)"
    run -3 tunectl cache pull "$HTTP/html/large" --cache third
    assert_contains "$output" "larger than the limit of 64 MiB"
}

@test "no one on a team tunes the same thing twice" {
    check_runs_share_results "http://me:pass%40word@127.0.0.1:$PORT/login/runs" 40word
}

@test "a remote that hangs costs a run a warning and no result" {
    kill -STOP "$SERVER_PID"
    run -0 --separate-stderr tunectl run tile.c --remote "$HTTP/dav/hangs" --json
    assert_equal "$(count_events best)" 2
    assert_contains "${stderr?}" "warning: cannot pull from '$HTTP/dav/hangs'"

    kill -CONT "$SERVER_PID"
    tunectl run tile.c --remote "$HTTP/dav/hangs" -q
    tunectl cache pull "$HTTP/dav/hangs" --cache theirs -q
    tunectl best tile.c --cache theirs -q
}
