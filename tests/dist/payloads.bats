#!/usr/bin/env bats
# The payloads of `make dist`. The foreign machine is a real sshd whose uname and cc are that
# machine's, and whose payload runs under qemu-user.
# shellcheck disable=SC2016 # the host expands what is quoted

load ../e2e/helpers/common
load ../e2e/helpers/sshd
load ../e2e/helpers/link

setup() {
    isolate
    FOREIGN=$([ "$(uname -m)" = aarch64 ] && echo x86_64 || echo aarch64)
    mkdir foreign
    printf '%s\n' '#!/bin/sh' "echo Linux $FOREIGN" >foreign/uname
    printf '%s\n' '#!/bin/sh' 'for word; do shift; case $word in *=native) ;; *) set -- "$@" "$word" ;; esac; done' \
        "exec $FOREIGN-linux-gnu-gcc \"\$@\"" >foreign/cc
    chmod +x foreign/*
    start_sshd native "tunectl_workdir=$PWD/shared"
    start_sshd foreign "tunectl_workdir=$PWD/shared" --rc "PATH='$PWD/foreign':\$PATH" \
        "tunectl_env=TUNECTL_LOADER='qemu-$FOREIGN -L /usr/$FOREIGN-linux-gnu'"
}

teardown() {
    stop_payloads
    stop_sshds
}

@test "hosts of both architectures tune a C kernel from one shared folder" {
    run -0 --separate-stderr on_hosts hosts --json
    assert_equal "$(events host .machine | sort | xargs)" "aarch64 x86_64"
    run -0 --separate-stderr on_hosts run --json --hosts all "$NAP"
    assert_equal "$(events best .config.X | xargs)" "3 3"
    assert_equal "$(count_events trial '.host == "foreign" and .status == "ok"')" 6
    assert_equal "$(find shared/*/bin -type f | wc -l)" 2
}

@test "the check of symbol versions can fail" {
    run -1 "$ROOT/scripts/check-glibc" 2.2 "$ROOT/build/dist/aarch64/tunectl-payload"
    assert_contains "$output" "needs glibc 2."
}
