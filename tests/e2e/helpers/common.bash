# Loaded by every end-to-end test. Each test gets a folder and a home of its own.
bats_require_minimum_version 1.5.0

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
TUNECTL_BIN=${TUNECTL_BIN:-$ROOT/build/tunectl}

tunectl() { "$TUNECTL_BIN" "$@"; }

isolate() {
    export HOME=$BATS_TEST_TMPDIR/home
    export TMPDIR=$BATS_TEST_TMPDIR/tmp
    export TUNECTL_QUEUE_DIR=$BATS_TEST_TMPDIR/queue # or tests would wait for each other
    unset "${!XDG_@}" "${!ANSIBLE_@}" SSH_AUTH_SOCK TUNECTL_CACHE TUNECTL_INVENTORY
    # A sanitizer's report must not pass for one of tunectl's own exit statuses.
    export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
    mkdir -p "$HOME" "$TMPDIR" "$BATS_TEST_TMPDIR/work"
    cd "$BATS_TEST_TMPDIR/work" || return
}

# events NAME [FILTER]: applies a jq filter to each such event in $output.
events() { jq -rc "select(.event == \"$1\") | ${2:-.}" <<<"${output?}"; }

count_events() { events "$1" "select(${2:-true})" | wc -l; }

assert_equal() {
    [ "$1" = "$2" ] && return
    printf 'expected: %s\n  actual: %s\n' "$2" "$1" >&2
    return 1
}

assert_contains() {
    [[ $1 == *"$2"* ]] && return
    printf 'expected to find: %s\nin: %s\n' "$2" "$1" >&2
    return 1
}

refute_contains() {
    [[ $1 != *"$2"* ]] && return
    printf 'did not expect: %s\nin: %s\n' "$2" "$1" >&2
    return 1
}

# eventually COMMAND...: retries for up to a minute.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "never came true: $*" >&2 && return 1; }
        sleep 0.05
    done
}

listed_commands() { tunectl --help | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p'; }
