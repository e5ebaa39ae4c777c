# Loaded by every benchmark. It gets the end-to-end tests' helpers and sshds, and a folder and a home
# that are removed at its exit.
bats_require_minimum_version() { :; }
BATS_TEST_TMPDIR=$(mktemp -d)
# shellcheck source=../e2e/helpers/common.bash
. "$(dirname "${BASH_SOURCE[0]}")/../e2e/helpers/common.bash"
# shellcheck source=../e2e/helpers/sshd.bash
. "$(dirname "${BASH_SOURCE[0]}")/../e2e/helpers/sshd.bash"

clean_up() {
    stop_sshds
    rm -rf "$BATS_TEST_TMPDIR"
}

# Of the numbers on stdin.
median() { sort -n | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

trap clean_up EXIT
export TUNECTL_BIN
isolate
