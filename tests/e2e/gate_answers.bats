# The gate on a kernel without a reference: its answer is held to the baseline's fingerprint.
load helpers/common

setup() {
    isolate
    cp "$ROOT/tests/fixtures/export/twice.c" .
}

record() {
    tunectl run -q twice.c
    tunectl export -q twice.c --format json -o winners.json
}

# The margin is so wide that times decide nothing.
gate() { run "$1" --separate-stderr tunectl run twice.c --json --baseline winners.json --fail-slower 100000% "${@:2}"; }
verdict() { events baseline '"\(.status) \(.answer_status)"'; }

compute() { sed -i "s/y\[i\] = .*;/y[i] = $1;/" twice.c; }
add_to_spec() { sed -i "s/^args:/$1\n&/" twice.c; }

# Makes the cache's results what 0.1.0 wrote.
strip_fingerprints() {
    local segment
    while read -r segment; do
        zstdcat "$segment" | jq -c 'del(.answer)' | zstd -q >stripped
        rm "$segment"
        mv stripped "${segment%/*}/$(sha256sum <stripped | cut -c-64).jsonl.zst"
    done < <(find "$HOME/.local/share/tunectl/cache" -name '*.jsonl.zst')
}

@test "another answer does not pass, now or from the cache" {
    record
    compute '3 * x[i]'
    gate -5
    assert_equal "$(verdict)" 'changed changed'
    gate -5 -q
    assert_contains "${stderr?}" 'gives another answer than it did: y[0] is'
}

@test "a permuted or partly wrong output does not pass, also against best's events" {
    record
    tunectl best twice.c --json >winners.json
    compute '2 * x[i ^ 1]'
    gate -5
    compute 'i == 1001 ? 0 : 2 * x[i]'
    gate -5
    assert_contains "$stderr" 'between y[960] and y[1023]'
}

@test "other rounding and another winner pass, and the spec's tolerance is obeyed" {
    record
    compute '(x[i] + 3) + (x[i] - 3)'
    sed -i 's/P == 2/P == 1/' twice.c
    gate -0
    assert_equal "$(verdict) $(events best .config.P)" 'ok same 1'
    compute '2.01f * x[i]'
    gate -5
    add_to_spec 'verify: {rtol: 0.01}'
    gate -0
}

@test "a parameter that changes the answer is compared at the baseline's value" {
    add_to_spec 'verify: {per: [P]}'
    compute 'P * x[i]'
    record
    sed -i 's/P == 2/P == 1/' twice.c
    gate -0
    assert_equal "$(verdict) $(events best .config.P)" 'ok same 1'
}

@test "changed inputs are named as the reason why answers cannot be compared" {
    record
    sed -i 's/x: in f32\[N\]/& = i/' twice.c
    gate -3 -q
    assert_equal "$(verdict)" 'incomparable incomparable'
    assert_contains "$stderr" 'its inputs have changed'
}

@test "a reference decides for itself, and the fingerprint once it is removed" {
    add_to_spec 'verify: {values: {y: 2 * x[i]}}'
    record
    sed -i 's/2 \* x/3 * x/' twice.c
    gate -0
    sed -i '/^verify/d' twice.c
    gate -5
    assert_equal "$(verdict)" 'changed changed'
}

@test "with verify: off, an output is compared only if it was repeatable" {
    add_to_spec 'verify: off'
    record
    compute '3 * x[i]'
    gate -5
    compute '({ static int calls; ++calls; })'
    record
    gate -0
}

@test "a baseline without a fingerprint gates times, and says so" {
    record
    jq 'del(.winners[0] | .answer, .fastest_ms) | .winners[0].error_ms = 0' winners.json >old.json
    mv old.json winners.json
    gate -0
    assert_equal "$(verdict)" 'ok unknown'
    assert_contains "$stderr" 'only times were compared'
    sed -i 's/? 1000/? 200000/' twice.c
    gate -5 --fail-slower 400%
}

@test "a cached winner without a fingerprint gets one at the next run, and stays as it was" {
    record
    local before
    before=$(tunectl best twice.c --json | jq -c 'del(.answer, .at)')
    strip_fingerprints
    assert_equal "$(tunectl best twice.c --json | jq -c 'del(.at)')" "$before"
    run -0 --separate-stderr tunectl run twice.c --json --dry-run
    assert_equal "$(count_events plan)" 0
    run -0 --separate-stderr tunectl run twice.c --json
    assert_equal "$(events best '[.cached, has("answer")]') $(events 'done' .evaluated)" '[true,true] 0'
    assert_equal "$(tunectl best twice.c --json | jq -c 'del(.answer, .at)')" "$before"
    run -0 --separate-stderr tunectl run twice.c --json
    assert_equal "$(count_events profile)" 0
    tunectl export -q twice.c --format json -o again.json
    cmp winners.json again.json
}
