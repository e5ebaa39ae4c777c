#!/usr/bin/env bats
# `best` and `cache`, on the results of one real run.
load helpers/common

setup_file() {
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR isolate
    cp "$ROOT/tests/fixtures/cache/tile.c" .
    tunectl run tile.c --cache tuned -q --shape N=6 --shape N=600 --shape N=64
}

setup() {
    isolate
    unset "${!TUNECTL_REMOTE@}"
    cp -r "$BATS_FILE_TMPDIR"/work/{tile.c,tuned} .
    export TUNECTL_CACHE=$PWD/tuned
}

winners() { events best '"\(.shape.N):\(.config.TILE)"' | xargs; }

@test "best shows the spec's shapes and then the others" {
    run -0 tunectl best tile.c --json
    assert_equal "$(winners)" "6:2 600:4 64:4"
    assert_equal "$(count_events best '.cached and (.provisional | not) and .error_ms >= 0')" 3
    run -0 tunectl best tile.c --shape N=64 --device "$(uname -m)" --toolchain cc
    assert_equal "${#lines[@]}" 2
    [[ ${lines[1]} == *tile*N=64*±*x*default*cached*TILE=4 ]]
}

@test "best exits 4 for what is not tuned, and lists what is" {
    run -4 tunectl best tile.c --shape N=8
    assert_contains "$output" "no winner of 'tile' for N=8"
    assert_contains "$output" "N=600"
    run -4 tunectl best tile.c --device sm_90
    assert_contains "$output" "($(uname -m))"
    run -4 tunectl best tile.c --toolchain nvrtc
    run -4 tunectl best tile.c --tag other
    run -4 --separate-stderr tunectl best tile.c --shape N=8 --shape N=6 --json
    assert_equal "$(winners)" 6:2
    run -4 tunectl best tile.c --cache absent
    [ ! -e absent ]
}

@test "--nearest answers with a winner that require allows, and says so" {
    run -0 --separate-stderr tunectl best tile.c --shape N=60 --shape N=62 --nearest --json
    assert_equal "$(winners)" "64:4 6:2"
    assert_equal "$(events best '[.nearest, .asked_shape.N]' | xargs)" "[true,60] [true,62]"
    assert_contains "${stderr?}" "N=62 is not tuned"
    run -4 tunectl best tile.c --shape N=61 --nearest
    run -0 --separate-stderr tunectl best tile.c --shape N=6 --device sm_90 --nearest --json
    assert_equal "$(events best .asked_device)" sm_90
}

@test "a narrower space has a provisional winner" {
    run -0 tunectl best tile.c --shape N=64 --param TILE=2 --json
    assert_equal "$(events best '[.config.TILE, .provisional]')" "[2,true]"
}

@test "ls counts what is there" {
    run -0 tunectl cache ls --json
    assert_equal "$(events cache_entry '[.kernel, .tag, .shapes, .results]')" '["tile","default",3,3]'
    run -0 tunectl cache ls
    [[ ${lines[1]} == tile*default*3* ]]
}

@test "damage is named by verify, mended by merge, and removed by gc when told" {
    run -0 tunectl cache verify
    cp -r tuned backup
    segment=$(find "$PWD/tuned" -name '*.zst' | head -1)
    echo x >>"$segment"
    run -3 tunectl cache verify
    assert_contains "$output" "$segment"
    run -0 tunectl cache gc
    assert_contains "$output" "$segment: damaged"
    [ -e "$segment" ]
    run -0 tunectl cache gc --yes
    [ ! -e "$segment" ]
    run -0 tunectl cache merge backup
    run -0 tunectl best tile.c --json
    assert_equal "$(winners)" "6:2 600:4 64:4"
}

@test "a newer format is refused by name" {
    mkdir -p newer/v2 tuned/v3
    run -1 tunectl cache merge newer
    assert_contains "$output" "'v2'"
    run -1 tunectl best tile.c --cache newer
    assert_contains "$output" "'v2'"
    run -1 tunectl cache gc --yes
    assert_contains "$output" "'v3'"
}

@test "a folder serves as a remote, and a run takes its results from there" {
    tunectl cache push "file://$PWD/team%20cache" -q
    run -0 --separate-stderr tunectl run tile.c --cache fresh --remote "team cache" --json
    assert_equal "$(events "done" .evaluated)" 0
    assert_equal "$(winners)" "6:2 600:4"
}

@test "bad usage is named" {
    run -2 tunectl cache verfy
    assert_contains "$output" "tunectl cache verify"
    run -2 tunectl cache push
    assert_contains "$output" TUNECTL_REMOTE
    run -2 tunectl cache merge absent
    run -2 tunectl cache ls --yes
    run -2 tunectl cache pull ftp://me:secret@127.0.0.1/x
    refute_contains "$output" secret
}
