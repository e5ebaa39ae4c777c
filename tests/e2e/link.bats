#!/usr/bin/env bats
# A job on a host, while its connection, its processes or its disk fail; and `clean`.
# shellcheck disable=SC2016,SC2154 # the hosts expand what is quoted; `run` sets $stderr

load helpers/common
load helpers/sshd
load helpers/link

setup() { isolate; }

teardown() {
    stop_payloads
    stop_sshds
}

supervisor_of() { jq .pid "$(workdir_of "$1")"/jobs/*/heartbeat; }

has_reconnected() { (($(grep -c reconnected err) >= $1)); }

@test "a run survives a cut connection, a frozen sshd and a killed relay" {
    start_sshd alpha "$(gated)" tunectl_link_timeout=3s
    start_run alpha -v # or a reconnection that took as long as an earlier one is not told
    await_gate
    restart_sshd alpha
    eventually has_reconnected 1
    mapfile -t connections < <(sshd_connections alpha)
    kill -STOP "${connections[@]}"
    eventually has_reconnected 2
    kill -KILL "${connections[@]}" || true
    mapfile -t relays < <(payload_pids relay)
    kill -KILL "${relays[@]}" || true
    eventually has_reconnected 3
    open_gate
    finish_run
    assert_equal "$status" 0
    assert_contains "$stderr" "the host was silent for 3"
    assert_nap_tuned
    assert_equal "$(ls -A "$(workdir_of alpha)/jobs")" ""
    eventually has_no ''
}

@test "a first relay that falls silent before its facts is replaced" {
    printf '%s\n' '#!/bin/sh' '[ "$3" != --install ] && mkdir "$HOME/once" || exec "$@"' \
        'echo "$3 ready"; exec cat 4>&1 >/dev/null' >loader
    chmod +x loader
    start_sshd alpha "tunectl_env=TUNECTL_LOADER=$PWD/loader" tunectl_link_timeout=5s
    run -0 on_hosts hosts -v
    assert_contains "$output" "trying again: the host was silent"
}

@test "a supervisor that dies is reported with the end of its log" {
    start_sshd alpha "$(gated)"
    start_run alpha
    await_gate
    job=$(echo "$(workdir_of alpha)"/jobs/*)
    assert_equal "$(stat -c %a "$job")" 700
    echo "its last words" >>"$job/log"
    kill -KILL "$(supervisor_of alpha)"
    eventually grep -q "died, or was killed.*its last words" err
    open_gate
    finish_run
    eventually has_no ''
}

@test "a frozen supervisor is found by its heartbeat, and ended" {
    start_sshd alpha "$(gated)" tunectl_lost_after=3s
    start_run alpha
    await_gate
    supervisor=$(supervisor_of alpha)
    kill -STOP "$supervisor"
    eventually grep -q "supervisor was frozen" err
    eventually has_exited "$supervisor"
}

@test "a job waits out a full disk and loses nothing" {
    need_namespaces
    start_sshd alpha "$(gated)" "tunectl_workdir=$PWD/disk" \
        --shell "$(shell_after "mkdir -p '$PWD/disk'; mount -t tmpfs -o size=96m none '$PWD/disk'")"
    cp "${NAP%.c}".[ch] .
    sed -i 's/X: \[4, 1, 2, 3, 5, 6\]/&\n  Y: {values: "range(1, 9)", as: launch}\nrequire: [Y > 0]/' nap.c
    NAP=$PWD/nap.c start_run alpha
    await_gate
    disk=/proc/$(payload_pids relay | head -n 1)/root$PWD/disk
    run ! dd if=/dev/zero of="$disk/filler" bs=1M
    open_gate
    eventually grep -q "is full" err
    rm "$disk/filler"
    finish_run
    assert_equal "$status" 0
    assert_equal "$(events best .config.X)" 3
    assert_equal "$(events trial 'select(.status == "ok").config' | sort -u | wc -l)" 48
}

@test "a compiler that fails on a full disk is no error of the config, whatever it says" {
    need_namespaces
    local room=$(($(stat -c %s "$TUNECTL_BIN-payload.stripped") + (2 << 20)))
    start_sshd alpha "tunectl_workdir=$PWD/disk" \
        --shell "$(shell_after "mkdir -p '$PWD/disk'; mount -t tmpfs -o size=$room none '$PWD/disk'")"
    cp "${NAP%.c}".[ch] .
    printf '%s\n' '#if X == 1' '#error anything' '#endif' >>nap.c
    run -0 --separate-stderr on_hosts run --json -q --hosts alpha nap.c --param X=3,1
    assert_contains "${stderr?}" '1 host_fault'
    assert_equal "$(events trial 'select(.config.X == 1).status')" host_fault
}

@test "two machines share one home that has no flock, and whose path holds spaces and quotes" {
    need_namespaces
    home="$PWD/it's a \"shared\" \$home"
    mkdir "$home"
    cc -shared -fPIC -o no_flock.so -x c - <<<'#include <errno.h>
        int flock(int fd, int how) { return errno = ENOLCK, -1; }'
    for name in n1 n2; do
        start_sshd $name tunectl_workdir= "tunectl_env=LD_PRELOAD=$PWD/no_flock.so ASAN_OPTIONS=verify_asan_link_order=0" \
            --shell "$(shell_after "hostname $name; HOME=${home@Q}")"
    done
    run -0 --separate-stderr on_hosts run --json --hosts all "$NAP"
    assert_nap_tuned
    assert_equal "$(find "$home/.local/state/tunectl/host/bin" -type f | wc -l)" 1
}

@test "a large data file travels once, and tunectl_env arrives as written" {
    start_sshd alpha "tunectl_workdir=$PWD/a b'c" 'tunectl_env=WORDS="$(two) `words`"'
    head -c 3000000 /dev/urandom >data.bin
    cat >copy.c <<'EOF'
/* tunectl:
params: {X: [1]}
args:
  y: out u8[3000000]
  x: in u8[3000000] = file("data.bin")
verify:
  files: {y: data.bin}
*/
#include <stdlib.h>
#include <string.h>
void copy(unsigned char *y, const unsigned char *x) {
    if (strcmp(getenv("WORDS"), "$(two) `words`") == 0)
        memcpy(y, x, 3000000 * X);
}
EOF
    run -0 on_hosts run --hosts alpha copy.c
    blob="$PWD/a b'c/tunectl-$UID/blobs/$(sha256sum <data.bin | head -c 64)"
    inode=$(stat -c %i "$blob")
    run -0 on_hosts run --hosts alpha --retune copy.c
    assert_equal "$(stat -c %i "$blob")" "$inode"
}

@test "a host that kills detached processes at logout is warned of" {
    need_namespaces
    [ -d /etc/systemd ] || skip "needs /etc/systemd"
    start_sshd alpha --shell "$(shell_after 'mount -t tmpfs none /etc/systemd
        echo KillUserProcesses=yes >/etc/systemd/logind.conf; export XDG_SESSION_ID=4 USER=ann')"
    run -0 on_hosts hosts
    assert_contains "$output" "warning: alpha: systemd kills"
    run -0 on_hosts run --hosts alpha --detach "$NAP"
    assert_contains "$output" "KillExcludeUsers"
}

@test "clean spares live and unfetched jobs, then leaves nothing" {
    start_sshd alpha "$(gated)"
    run -0 on_hosts run --hosts alpha --detach --timeout 10m "$NAP"
    await_gate
    run -0 on_hosts clean --hosts alpha --unfetched
    assert_contains "$output" "spared 1 live job"
    open_gate
    eventually has_no supervise
    run -0 on_hosts clean --hosts alpha --json
    assert_equal "$(events clean '[.live_jobs, .unfetched_jobs]')" '[0,1]'
    assert_equal "$(ls "$(workdir_of alpha)")" jobs
    run -0 --separate-stderr tunectl wait --json
    assert_nap_tuned
    run -0 on_hosts clean --hosts alpha
    assert_equal "$(ls -A "$SSHD_DIR/alpha/work")" ""
}
