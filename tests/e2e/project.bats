# The checks that keep the source tree in order.
load helpers/common

setup() {
    isolate
    (cd "$ROOT" && find src agent-payload -name '*.h' -exec cp --parents -t "$OLDPWD" {} +)
}

refuses() { # FILE LINE
    mkdir -p "${1%/*}"
    echo "$2" >"$1"
    run -1 "$ROOT/scripts/check-includes" .
    assert_contains "$output" "$1:1: "
    rm "$1"
}

@test "no folder may include what lies above it" {
    run -0 "$ROOT/scripts/check-includes" .
    for folder in src/*/ agent-payload/{,*/}; do
        [ "$folder" = src/cli/ ] || refuses "${folder}new.c" '#include "cli/flags/flags.h"'
    done
    for folder in src/{,*/} agent-payload/{platform,compile,measure,search}/; do
        refuses "${folder}new.c" '#include "supervisor/supervisor.h"'
    done
    refuses src/cache/remote/new.h '#include "fleet/job/job.h"'
    refuses src/export/new.c '#include "fleet/job/job.h"'
    refuses src/inventory/new.c '#include "transport/transport.h"'
}

@test "neither another spelling nor a new folder escapes the check of includes" {
    refuses src/base/new.c '#include <cli/flags/flags.h>'
    refuses src/base/new.c ' #  include"cli/flags/flags.h"'
    refuses src/base/new.c '#include "../cli/flags.h"'
    refuses src/base/new.c '#include "base/../cli/flags.h"'
    refuses src/base/new.c '#include "roles/roles.h"'
    refuses src/novel/new.c '#include "base/base.h"'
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
