# A push or a report takes the project at hand, and none of the others that share the cache.
# shellcheck disable=SC2154 # `run` sets $stderr
load helpers/common

kernel() { # FILE NAME
    mkdir -p "$(dirname "$1")"
    printf '%s\n' '/* tunectl:' 'args: {y: "out i32[1]"}' '*/' "void $2(int *y) { *y = 1; }" >"$1"
}

setup() {
    isolate
    unset TUNECTL_REMOTE
    REMOTE=$PWD/remote STATE=$HOME/.local/state/tunectl
    mkdir -p team/.git team/vendor/.git
    kernel team/a/first.c first
    kernel team/b/second.c second
    kernel team/vendor/theirs.c theirs
    kernel team-private/secret.c secret
    tunectl run -q team/*/*.c team-private/secret.c
}

# The kernels on the remote, which is then emptied.
pushed() {
    jq -r .kernel "$REMOTE"/v1/*/*/*/*/problem.json | sort | xargs
    rm -r "$REMOTE"
}

reported() { tunectl report -o - "$@" | sed -n 's/.*"kernel":"\([a-z]*\)".*/\1/p' | sort | xargs; }

@test "push and report take the checkout, say what they left out, and take all when asked" {
    cd team/a
    run -0 --separate-stderr tunectl cache push "$REMOTE"
    assert_contains "$stderr" 'left out 2 cached problems'
    assert_contains "$stderr" --all
    { cat "$REMOTE"/v1/*/*/*/*/problem.json && zstdcat "$REMOTE"/v1/*/*/*/*/trials/*; } >sent
    run -1 grep -F "$BATS_TEST_TMPDIR" sent
    assert_equal "$(pushed)" 'first second'
    assert_equal "$(reported)" 'first second'

    tunectl cache push "$REMOTE" --all
    assert_equal "$(pushed)" 'first second secret theirs'
    assert_equal "$(reported --all)" 'first second secret theirs'
    cd ../../team-private
    assert_equal "$(reported)" secret
}

@test "files and folders that are named narrow a push, and a misspelt one is no remote" {
    tunectl cache push "$REMOTE" team/a team-private/secret.c
    assert_equal "$(pushed)" 'first secret'
    TUNECTL_REMOTE=$REMOTE tunectl cache push team/b/second.c
    assert_equal "$(pushed)" second
    run -2 tunectl cache push --remote "$REMOTE" secnod.c
    run -2 tunectl cache push "$REMOTE" https://me:hidden@127.0.0.1/x
    refute_contains "$output" hidden
    run -2 tunectl cache push "$REMOTE" team --all
    test ! -e secnod.c
    test ! -e "$REMOTE"
}

@test "the home, where cron starts, is no project, even if it is a checkout" {
    mv team-private "$HOME"
    mkdir "$HOME/.git" "$HOME/empty"
    tunectl run -q "$HOME/team-private/secret.c"
    for folder in "$HOME" "$HOME/empty" "$HOME/.."; do
        cd "$folder"
        run -4 tunectl cache push "$REMOTE" -q
        assert_contains "$output" --all
        run -4 tunectl report -q
    done
    test ! -e "$REMOTE"
}

@test "earlier versions outlast their job's record, and today's need no record" {
    cd team
    sed -i 's/= 1/= 2/' a/first.c
    mkdir "$STATE"/jobs/3000-{1..200}
    for job in "$STATE"/jobs/3000-*; do echo '{}' >"$job/job.json" && : >"$job/closed"; done
    tunectl run -q a/first.c
    assert_equal "$(grep -l second.c "$STATE"/jobs/*/job.json)" ''
    assert_equal "$(reported)" 'first first second'

    rm -r "$STATE"
    mv ../team ../moved
    assert_equal "$(reported)" 'first second'
}

@test "a playbook pushes the kernels of the tasks before, as they tuned them" {
    cat >team/play.yml <<END
tasks:
  - {tune: a/first.c, flags: -DOWN}
  - push: $REMOTE
  - tune: b/second.c
  - {push: ../everything, all: true}
END
    for _ in first again; do
        run -0 --separate-stderr tunectl play team/play.yml
        assert_contains "$stderr" 'all: true'
        grep -rq DOWN "$REMOTE"
        assert_equal "$(pushed)" first
    done
    assert_equal "$(REMOTE=everything pushed)" 'first first second secret theirs'

    echo "tasks: [{push: $REMOTE}]" >team-private/play.yml
    tunectl play team-private/play.yml
    assert_equal "$(pushed)" secret
}
