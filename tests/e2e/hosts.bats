#!/usr/bin/env bats
# Reaching hosts as they are: `hosts`, and the bootstrap behind every command.
# shellcheck disable=SC2016,SC2154 # the hosts expand what is quoted; `run` sets $stderr

load helpers/common
load helpers/sshd
load helpers/link

setup() { isolate; }
teardown() { stop_sshds; }

reached() { events host 'select(.reached).host' | sort | xargs; }

@test "without an inventory, hosts shows this machine" {
    run -0 tunectl hosts
    [[ ${lines[0]} == HOST*GPUS*COMPILERS*CORES*LOAD* ]]
    [[ ${lines[1]} == localhost*"cc "* ]]
}

@test "hosts gives the facts of each host, and why another is out of reach" {
    start_sshd alpha --group gpu tunectl_cpus=1 rack=7
    add_stopped_host beta
    run -3 --separate-stderr on_hosts hosts --json
    assert_equal "$(events host 'select(.reached) | [.host, .groups, .vars.rack, .cores, .machine]')" \
        "[\"alpha\",[\"gpu\"],\"7\",1,\"$(uname -m)\"]"
    assert_equal "$(events host_error .host)" beta
    run -1 --separate-stderr on_hosts hosts beta
    [[ ${lines[1]} == beta*refused* ]]
}

@test "a way in that exits some time after closing its output fails, and does not hang" {
    printf '%s\n' '#!/bin/sh' 'exec >&- 2>&-' 'sleep 0.2' 'exit 1' >lingers
    chmod +x lingers
    echo "box tunectl_exec=$PWD/lingers" >lingering
    run -1 timeout 30 "$TUNECTL_BIN" hosts -i lingering
}

@test "--list reaches no host" {
    add_stopped_host beta
    run -0 on_hosts hosts --list --json
    assert_equal "$(events host '[.host, .reached]')" '["beta",false]'
}

@test "one host's mistyped variable is an error without a pattern too" {
    add_stopped_host beta tunectl_wrkdir=/scratch
    run -2 on_hosts hosts --list
    assert_contains "$output" "did you mean 'tunectl_workdir'?"
}

@test "an inventory past a limit is an error without a pattern too" {
    { printf 'n[1:5001]\n[all:vars]\n' && seq -f 'v%g=1' 1000; } >"$BATS_TEST_TMPDIR/large"
    run -2 tunectl hosts --list -i "$BATS_TEST_TMPDIR/large"
    assert_contains "$output" "limit of 5000000"
}

@test "an architecture that no host has is an error" {
    start_sshd alpha tunectl_env=CUDA_VISIBLE_DEVICES=-1
    run -2 on_hosts hosts sm100
    assert_contains "$output" "no host has a GPU that 'sm100' selects"
}

@test "a bad host variable is named" {
    add_stopped_host cpus tunectl_cpus=many
    add_stopped_host env 'tunectl_env=A;B=1'
    run -2 on_hosts hosts
    assert_contains "$output" "tunectl_cpus is 'many'"
    assert_contains "$output" "'A;B' cannot name a variable"
}

@test "the payload is pushed once, and again if it is damaged" {
    start_sshd alpha
    run -0 on_hosts hosts -v
    assert_contains "$output" "pushed the payload"
    run -0 on_hosts hosts -v
    refute_contains "$output" "pushed the payload"
    payload=$(echo "$(workdir_of alpha)"/bin/*)
    assert_equal "$(stat -c %a "$(workdir_of alpha)")" 700
    for size in 5000 0; do
        truncate -s $size "$payload"
        run -0 on_hosts hosts
        assert_equal "$(sha256sum <"$payload" | head -c 64)" "${payload##*/}"
    done
}

@test "chatty and non-POSIX login shells work" {
    for shell in bash zsh tcsh fish; do
        start_sshd "$shell" --shell "$shell" --rc 'echo Welcome; echo noise >&2; printf "no newline"'
    done
    start_sshd echoing --rc 'echo "$SSH_ORIGINAL_COMMAND"; head -c 5000 /dev/zero'
    run -0 --separate-stderr on_hosts hosts --json
    assert_equal "$(reached)" "bash echoing fish tcsh zsh"
}

@test "/bin/sh may be bash or BusyBox" {
    need_namespaces
    mkdir applets && busybox --install -s applets
    start_sshd bash --shell "$(shell_after 'mount --bind /bin/bash /bin/sh')"
    start_sshd busybox --shell "$(shell_after "mount --bind $(command -v busybox) /bin/sh; PATH='$PWD/applets'")"
    run -0 --separate-stderr on_hosts hosts --json
    assert_equal "$(reached)" "bash busybox"
}

@test "a home that is noexec, read-only or full is passed over" {
    need_namespaces
    for option in noexec ro size=64k; do
        start_sshd "${option%=*}" tunectl_workdir= --shell "$(shell_after "mount -t tmpfs -o $option none \$HOME")"
    done
    run -0 --separate-stderr on_hosts hosts --json -v
    for host in noexec ro size; do
        assert_equal "$(events host "select(.host == \"$host\").workdir")" "$SSHD_DIR/$host/tmp/tunectl-0"
    done
    for cause in "mounted noexec" "Read-only file system" "No space left"; do
        assert_contains "$stderr" "$cause"
    done
}

@test "a tunectl_workdir that will not do is an error with the cause" {
    touch file
    start_sshd alpha "tunectl_workdir=$PWD/file"
    run -1 on_hosts hosts
    assert_contains "$output" "Not a directory"
    assert_contains "$output" "hint: set tunectl_workdir"
}

@test "a link in the place of tunectl's folder is not followed" {
    start_sshd alpha
    mkdir elsewhere "$SSHD_DIR/alpha/work"
    ln -s "$PWD/elsewhere" "$(workdir_of alpha)"
    run -1 on_hosts hosts
    assert_contains "$output" "is a link, or belongs to another user"
    assert_equal "$(ls -A elsewhere)" ""
}

@test "two users without homes share /tmp" {
    [ "$EUID" = 0 ] && unshare --mount true || skip "needs root"
    mkdir -m 1777 shared
    for uid in 60001 60002; do
        printf '%s\n' "mount --bind '$PWD/shared' /var/tmp; cd /; unset TMPDIR; HOME=/nonexistent" \
            "exec setpriv --reuid $uid --regid $uid --clear-groups /bin/sh \"\$@\"" >"as$uid"
        start_sshd "u$uid" tunectl_workdir= --shell "unshare --mount /bin/sh '$PWD/as$uid'"
    done
    run -0 --separate-stderr on_hosts hosts --json
    assert_equal "$(stat -c '%n %u %a' shared/* | xargs)" \
        "shared/tunectl-60001 60001 700 shared/tunectl-60002 60002 700"
}

@test "many hosts behind one sshd with a low MaxStartups are all reached, and cleaned" {
    start_sshd h0 --config 'MaxStartups 2'
    line=$(<"$INVENTORY")
    for n in {1..11}; do echo "h$n ${line#h0 }"; done >>"$INVENTORY"
    run -0 --separate-stderr on_hosts hosts --json
    assert_equal "$(count_events host .reached)" 12
    grep -q MaxStartups "$SSHD_DIR/h0/log"
    run -0 on_hosts clean --hosts all
    assert_equal "$(ls -A "$SSHD_DIR/h0/work")" ""
}

@test "hosts that babble, hang or refuse commands fail alone" {
    start_sshd good
    start_sshd endless --rc 'exec yes'
    start_sshd mute --rc 'PATH=$HOME:$PATH' tunectl_link_timeout=1s
    printf '%s\n' '#!/bin/sh' 'exec cat >/dev/null' >"$SSHD_DIR/mute/home/id"
    start_sshd garbled "tunectl_env=TUNECTL_LOADER=$PWD/garble"
    printf '%s\n' '#!/bin/sh' '[ "$3" != --install ] || exec "$@"' 'echo "$3 ready"; exec yes' >garble
    chmod +x garble "$SSHD_DIR/mute/home/id"
    start_sshd locked --rc 'echo This account is not available.; exit 1'
    run -3 --separate-stderr on_hosts hosts --json
    assert_equal "$(reached)" good
    assert_contains "$stderr" "endless: its login printed more than the limit of 1"
    assert_contains "$stderr" "mute: the host was silent"
    assert_contains "$stderr" "garbled: the host sent garbage"
    assert_contains "$stderr" "This account is not available."
}

@test "a host for which the build has no payload names the remedy" {
    start_sshd other --rc 'PATH=$HOME:$PATH'
    foreign=$([ "$(uname -m)" = aarch64 ] && echo x86_64 || echo aarch64)
    printf '%s\n' '#!/bin/sh' "echo Linux $foreign" >"$SSHD_DIR/other/home/uname"
    chmod +x "$SSHD_DIR/other/home/uname"
    run -1 on_hosts hosts
    assert_contains "$output" "no payload for $foreign hosts"
    assert_contains "$output" "make dist"
}

@test "a repeated -i merges the inventories, and a missing one is never taken for a host" {
    echo 'one ansible_connection=local' >first
    echo 'two ansible_connection=local' >second
    echo 'three ansible_connection=local' >third
    run -0 --separate-stderr tunectl hosts --list --json -i first -i second --inventory=third
    assert_equal "$(events host .host | xargs)" 'one two three'
    run -0 --separate-stderr tunectl hosts --list --json -i one, -i two,three
    assert_equal "$(events host .host | xargs)" 'one two three'
    run -2 tunectl hosts --list -i prod -i staging
    assert_contains "$output" "prod' does not exist"
}

@test "a secret in tunectl_env is masked, however that is written" {
    printf '%s\n' 'all:' '  hosts:' '    a: {tunectl_env: {HF_TOKEN: hunter2, TZ: UTC}}' \
        '    b: {tunectl_env: TZ=UTC HF_TOKEN=hunter2}' '    c: {tunectl_env: TZ=UTC}' >hosts.yml
    run -0 --separate-stderr tunectl hosts --list --json -i hosts.yml
    assert_equal "$(events host '.vars.tunectl_env' | jq -RcS 'fromjson? // .' | LC_ALL=C sort -u)" '"TZ=UTC"
{"HF_TOKEN":"********","TZ":"UTC"}'
}
