#!/usr/bin/env bats
# What the fuzzers have learnt (docs/limits.md), given to today's readers.
load helpers/common

setup() {
    isolate
}

replay() {
    local inputs=$BATS_TEST_DIRNAME/../fuzz
    mkdir corpus
    tar -C corpus -xf "$inputs/corpus/$1.tar.zst"
    [ ! -d "$inputs/findings/$1" ] || cp "$inputs/findings/$1"/* corpus
    FUZZ_TARGET=$1 TMPDIR=$PWD "${TUNECTL_BIN%/*}/tests/fuzz-replay" corpus/* 2>log && return
    grep '^corpus/' log | tail -n 1
    grep -v '^corpus/' log
    return 1
}

@test "expressions" { replay expr; }
@test "specs" { replay spec; }
@test "T1 problems" { replay t1; }
@test "inventories" { replay inventory; }
@test "known_hosts" { replay known_hosts; }
@test "frames" { replay wire; }
@test "segments" { replay segment; }
@test ".npy files" { replay npy; }
