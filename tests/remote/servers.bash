# Real servers on loopback, and what every kind of remote must do. Load it after helpers/common.

FIXTURES=$ROOT/tests/fixtures/cache

isolate_from_remotes() {
    isolate
    unset "${!AWS_@}" "${!TUNECTL_REMOTE@}" CURL_CA_BUNDLE SSL_CERT_FILE
    export no_proxy='*'
    cp "$FIXTURES"/*.c .
}

is_up_or_gone() { ! kill -0 "$SERVER_PID" 2>/dev/null || "$@"; }

# start_server LAUNCH IS_UP: tries random ports until LAUNCH, which execs, keeps one.
start_server() {
    export PORT SERVER_PID SERVER_DIR=$BATS_FILE_TMPDIR/server
    mkdir -p "$SERVER_DIR"
    for _ in 1 2 3 4 5; do
        PORT=$((10000 + SRANDOM % 22000))
        "$1" </dev/null >>"$SERVER_DIR/output" 2>&1 3>&- &
        SERVER_PID=$!
        eventually is_up_or_gone "$2" && kill -0 "$SERVER_PID" 2>/dev/null && return
    done
    cat "$SERVER_DIR/output" >&2
    return 1
}

is_gone() { ! ps -o state= -p "$1" | grep -qv Z; }

stop_server() {
    kill -CONT "$SERVER_PID" && kill "$SERVER_PID" && eventually is_gone "$SERVER_PID"
}

# fill CACHE FIRST LAST SEGMENTS: problems FIRST to LAST, each with SEGMENTS + 1 segments.
fill() { "$FILL_CACHE" "$1" wide.c "$2" "$3" "$4" "$4" result >/dev/null; }

files_of() { (cd "$1" && find . -type f | sort | xargs sha256sum); }

tally() { events cache_copied '[.copied, .present, .skipped]'; }

# Both write the same folders at the same time, and some of the same files.
check_two_writers() { # URL
    fill shared 0 9 1
    cp -r shared alice && fill alice 0 49 10
    cp -r shared bob && fill bob 0 49 10
    tunectl cache push "$1" --all --cache alice -q 3>&- &
    local alice=$!
    tunectl cache push "$1" --all --cache bob -q
    wait "$alice"

    run -0 tunectl cache pull "$1" --cache carol --json
    assert_equal "$(tally)" "[1170,0,0]"
    tunectl cache merge bob --cache alice -q
    assert_equal "$(files_of carol)" "$(files_of alice)"
    run -0 tunectl cache push "$1" --all --cache carol --json
    assert_equal "$(tally)" "[0,1170,0]"
    run -0 tunectl cache pull "$1" --cache carol --json
    assert_equal "$(tally)" "[0,1170,0]"
}

check_runs_share_results() { # URL SECRET
    fill other 0 0 1
    tunectl cache push "$1" --all --cache other -q
    run -0 --separate-stderr tunectl run tile.c --remote "$1" --cache alice --json -v
    assert_equal "$(events "done" .evaluated)" 3
    refute_contains "${output?}${stderr?}" "$2"
    run -1 grep -rF "$2" "$HOME" "$TMPDIR" alice

    TUNECTL_REMOTE=$1 run -0 --separate-stderr tunectl run tile.c --cache bob --json
    assert_equal "$(events "done" '[.evaluated, .reused]')" "[0,3]"
    run -0 tunectl cache ls --cache bob --json
    assert_equal "$(events cache_entry .kernel)" tile
}
