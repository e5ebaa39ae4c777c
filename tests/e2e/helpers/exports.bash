# One cache of fixtures/export/ramp.c for all the tests of a file, which must leave it as it is.

tune_ramp_once() (
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR isolate
    cp "$ROOT/tests/fixtures/export/ramp.c" .
    tunectl run -q ramp.c --cache "$BATS_FILE_TMPDIR/cache"
)

use_tuned_ramp() {
    isolate
    cp "$ROOT/tests/fixtures/export/ramp.c" .
    export TUNECTL_CACHE=$BATS_FILE_TMPDIR/cache
}
