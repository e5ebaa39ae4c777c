# Lets a benchmark use the end-to-end tests' sshds, in a folder that is removed at its exit.
bats_require_minimum_version() { :; }
BATS_TEST_TMPDIR=$(mktemp -d)
# shellcheck source=../e2e/helpers/common.bash
. "$(dirname "${BASH_SOURCE[0]}")/../e2e/helpers/common.bash"
# shellcheck source=../e2e/helpers/sshd.bash
. "$(dirname "${BASH_SOURCE[0]}")/../e2e/helpers/sshd.bash"
trap 'stop_sshds; rm -rf "$BATS_TEST_TMPDIR"' EXIT
export TUNECTL_BIN
isolate
