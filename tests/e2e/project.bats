# The checks that keep the source tree in order.
load helpers/common

setup() {
    isolate
    mkdir -p src/{base,cli,cache} agent-payload/roles
    touch src/cli/cli.h agent-payload/roles/roles.h
}

refuses() { # FILE LINE WHY
    mkdir -p "${1%/*}"
    echo "$2" >"$1"
    run -1 "$ROOT/scripts/check-structure"
    assert_contains "$output" "$3"
    rm "$1"
}

@test "no folder may include what lies above it, however that is spelt" {
    run -0 "$ROOT/scripts/check-structure"
    for folder in src/{base,cache/remote,export,fleet/job} agent-payload/{measure,search}; do
        refuses "$folder/new.c" '#include "cli/cli.h"' 'may not include cli/cli.h'
    done
    refuses src/base/new.c '#include <cli/cli.h>' 'may not include'
    refuses src/base/new.c ' #  include"roles/roles.h"' 'may not include'
    refuses src/base/new.c '#include "base/../cli/cli.h"' 'without ..'
    refuses src/novel/new.c '#include "base/base.h"' 'has no rule'
}

@test "names are unique, folders are small, and frameworks and JSON stay at the edges" {
    echo 'struct job {' >src/cache/one.c
    refuses src/base/two.c 'static struct job {' 'struct job is also in'
    refuses src/base/one.c '' 'the name one.c is also in'
    refuses src/cache/new.c 'if (problem->language == LANGUAGE_PYTHON)' "the problem's kind"
    refuses python/tunectl_shim/bench.py '    import triton' 'only an adapter'
    refuses agent-payload/tuning/new.c 'json_get_int(event, "at", 0);' 'at the edge'
    refuses src/fleet/schedule/new.c 'now = clock_ms();' 'given the time'
    touch src/cache/{1..33}.h
    refuses src/cache/new.c '' 'it has 35 files'
}

@test "a circle of calls must be one object, in one folder, with one public header" {
    check() {
        local file
        for file in src/*/*.c; do mkdir -p "obj/${file%/*}" && cc -w -c "$file" -o "obj/${file%c}o"; done
        "$ROOT/scripts/check-structure" obj
    }
    echo 'a() { b(); }' >src/cache/a.c
    echo 'b() { a(); }' >src/cache/b.c
    echo 'main() { a(); b(); }' >src/cli/user.c
    printf 'int a(void);\nint b(void);\n' >src/cache/a.h
    run -0 check
    echo 'int b(void);' >src/cache/b.h
    run -1 check
    assert_contains "$output" 'several public headers'
    mv src/cache/b.[ch] src/base
    run -1 check
    assert_contains "$output" 'crosses folders'
}

@test "a skip fails a run that has a list of skips, unless it is on that" {
    printf '@%s\n' 'test one { skip "no moon today"; }' 'test two { true; }' >some.bats
    export TEST_LOGS=$PWD/logs ALLOWED_SKIPS=$PWD/list
    echo 'no sun' >list
    run -1 "$ROOT/tests/run" some.bats
    assert_contains "$output" 'FAILED  one was skipped (no moon today)'
    echo 'no moon' >>list
    run -0 "$ROOT/tests/run" some.bats
    assert_contains "$output" '1 passed, 0 failed, 1 skipped'
}

@test "make help lists every target that is meant for people" {
    local targets target
    run -0 make -C "$ROOT" help
    targets=$(sed -n 's/^\.PHONY: //p' "$ROOT/Makefile" "$ROOT"/mk/*.mk)
    assert_contains "$targets" install
    for target in $targets; do
        [[ $target =~ ^(all|FORCE|lint-.*|.*-packages)$ ]] || assert_contains "$output" "make $target "
    done
}
