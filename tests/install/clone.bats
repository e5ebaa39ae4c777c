# `make install` in a fresh clone of what is committed.
# shellcheck disable=SC2088 # make is given the ~ as zsh and dash would give it
load ../e2e/helpers/common
load installed

setup_file() {
    git -C "$ROOT" rev-parse -q HEAD || skip 'this is not a git checkout'
    git clone -q "$ROOT" "$BATS_FILE_TMPDIR/clone"
    make -C "$BATS_FILE_TMPDIR/clone" install PREFIX="$BATS_FILE_TMPDIR/first"
}

setup() {
    isolate
    unset DESTDIR PREFIX
    CLONE=$BATS_FILE_TMPDIR/clone
}

teardown() { [ ! -e "$CLONE.away" ] || mv "$CLONE.away" "$CLONE"; }

in_clone() { make -C "$CLONE" "$@"; }

@test "what a clone installs tunes without the clone, and the clone stays clean" {
    assert_equal "$(git -C "$CLONE" status --porcelain)" ''
    mv "$CLONE" "$CLONE.away"
    tunes_elsewhere "$BATS_FILE_TMPDIR/first"
}

@test "DESTDIR takes every file, readable by all whatever the umask" {
    umask 077
    local stage="$PWD/it's a stage"
    in_clone install DESTDIR="$stage" PREFIX="$PWD/prefix"
    [ ! -e prefix ]
    assert_equal "$(files_under "$stage$PWD/prefix")" "$(files_under "$BATS_FILE_TMPDIR/first")"
    assert_equal "$(find "$stage" ! -perm -444 -o -perm /022)" ''
    in_clone install DESTDIR="$PWD/usual"
    [ -x usual/usr/local/bin/tunectl ]
}

@test "uninstall removes what install added, and spares its neighbours and the cache" {
    mkdir -p "$HOME"/.local/{bin,share/tunectl/cache}
    touch "$HOME"/.local/{bin/other,share/tunectl/cache/results}
    local before
    before=$(files_under "$HOME/.local")
    run -0 in_clone install PREFIX='~/.local'
    assert_contains "$output" "$HOME/.local/bin is not on your PATH"
    in_clone install PREFIX='~/.local'
    [ -x "$HOME/.local/bin/tunectl" ]
    in_clone uninstall PREFIX='~/.local'
    assert_equal "$(files_under "$HOME/.local")" "$before"
    run -0 in_clone uninstall PREFIX='~/.local'
    assert_contains "$output" 'Give the PREFIX'
}

@test "a prefix that is relative, or cannot be written, is refused with the remedy" {
    run -2 in_clone install PREFIX=here
    assert_contains "$output" 'PREFIX must be an absolute path'
    touch file
    run -2 in_clone install PREFIX="$PWD/file"
    assert_contains "$output" 'Use sudo'
}
