# Jobs on the kernel of fixtures/run, which can be held at a gate. Load after sshd.bash.

setup_jobs() {
    isolate
    cp "$ROOT"/tests/fixtures/run/nap.[ch] .
}

teardown_jobs() {
    local pid job
    for pid in $(jobs -rp); do
        kill -KILL "$pid" 2>/dev/null || true
    done
    rm -rf "$BATS_TEST_TMPDIR"/gate-*
    for job in $(open_jobs); do
        tunectl cancel -q "$job" || true
    done
    stop_sshds
    eventually no_process_is_left
}

open_jobs() {
    local folder
    for folder in "$HOME"/.local/state/tunectl/jobs/*/; do
        [ ! -e "$folder/job.json" ] || [ -e "$folder/closed" ] || basename "$folder"
    done
}

no_process_is_left() { ! pgrep -f "^$BATS_TEST_TMPDIR/.*/bin/" >/dev/null; }

start_host() { start_sshd "$1" --rc "export NAP_GATE='$BATS_TEST_TMPDIR/gate-$1'" "${@:2}"; }

close_gate() { mkdir "$BATS_TEST_TMPDIR/gate-$1"; }
open_gate() { rm -r "$BATS_TEST_TMPDIR/gate-$1"; }
await_gate() { eventually test -d "$BATS_TEST_TMPDIR/gate-$1/reached"; }

# tune HOSTS [FLAG]...: a run that a closed gate cannot time out.
tune_arguments() {
    TUNE=(run nap.c -i "$INVENTORY" --hosts "$1" --strategy exhaustive --timeout 10m --json "${@:2}")
}
tune() { tune_arguments "$@" && tunectl "${TUNE[@]}"; }

# in_background NAME ARGUMENT...: runs tunectl into NAME.out and NAME.err, and sets $PID.
in_background() {
    "$TUNECTL_BIN" "${@:2}" >"$1.out" 2>"$1.err" 3>&- &
    export PID=$!
}
tune_in_background() { tune_arguments "${@:2}" && in_background "$1" "${TUNE[@]}"; }

# finish NAME PID STATUS: waits for it, checks its exit status, and loads its stdout into $output.
finish() {
    local status=0
    wait "$2" || status=$?
    output=$(<"$1.out")
    echo "$output" | cat - "$1.err"
    assert_equal "$status" "$3"
}

has_trials() { (($(grep -c '"event":"trial"' "$1.out") >= $2)); }

tried() { events trial .config.X | sort -n | xargs; }

job_state() { tunectl jobs --json | jq -r "select(.job == \"$1\").state"; }
job_is() { [ "$(job_state "$1")" = "$2" ]; }

job_folders() { find "$SSHD_DIR/$1/work" -name heartbeat -printf '%h\n'; }
supervisor_of() { pgrep -f "^$SSHD_DIR/$1/work/.* supervise " | head -1; }

# The trials in the cache's files, one for each record, so that one stored twice shows.
stored_trials() {
    find "$HOME/.local/share/tunectl/cache" -name '*.jsonl.zst' -exec zstdcat {} + |
        jq -r 'select(.event == "trial" and (.revised | not)).config.X' | sort -n | xargs
}

assert_nap_won() { assert_equal "$(events best '[.config.X, .provisional]')" '[3,false]'; }
