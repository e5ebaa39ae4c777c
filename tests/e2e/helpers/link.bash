# For tests of what tunectl does on a host. Load after sshd.bash.

NAP=$ROOT/tests/fixtures/run/nap.c

on_hosts() { tunectl "$1" -i "$INVENTORY" "${@:2}"; }

workdir_of() { echo "$SSHD_DIR/$1/work/tunectl-$UID"; }

need_namespaces() {
    unshare --map-root-user --mount mount -t tmpfs none /tmp 2>/dev/null || skip "needs user namespaces"
}

# shell_after CODE: a login shell for start_sshd that first runs CODE, with mounts and a host name
# of its own.
shell_after() {
    local script
    script=$(mktemp "$BATS_TEST_TMPDIR/shell.XXXXXX")
    printf '%s\n' '#!/bin/sh' 'set -e' "$1" 'exec /bin/sh "$@"' >"$script"
    echo "unshare --map-root-user --mount --uts /bin/sh '$script'"
}

# The kernel stops in its fourth config on a host with this variable, until open_gate.
gated() {
    mkdir -p "$BATS_TEST_TMPDIR/gate"
    echo "tunectl_env=NAP_GATE='$BATS_TEST_TMPDIR/gate'"
}

await_gate() { eventually test -d "$BATS_TEST_TMPDIR/gate/reached"; }

open_gate() { mv "$BATS_TEST_TMPDIR/gate" "$BATS_TEST_TMPDIR/gate.open"; }

start_run() { # HOST [FLAG]...
    "$TUNECTL_BIN" run -i "$INVENTORY" --json --timeout 10m "$NAP" --hosts "$@" >out 2>err 3>&- &
    CONTROLLER=$!
}

# Waits for start_run, and sets $status, $output and $stderr as `run` does.
# shellcheck disable=SC2034
finish_run() {
    status=0
    wait "$CONTROLLER" || status=$?
    CONTROLLER=
    output=$(<out) stderr=$(<err)
    cat err
}

assert_nap_tuned() {
    assert_equal "$(events best .config.X)" 3
    assert_equal "$(events trial .config.X | sort | xargs)" "1 2 3 4 5 6"
}

# The processes of one role that were started from this test's folder.
payload_pids() { pgrep -f "$BATS_TEST_TMPDIR/.*/bin/[0-9a-f]{64} $1"; }

has_no() { ! payload_pids "$1" >/dev/null; }

stop_payloads() {
    local pids
    mapfile -t pids < <(payload_pids '')
    kill -KILL ${CONTROLLER:+"$CONTROLLER"} "${pids[@]}" 2>/dev/null || true
}
