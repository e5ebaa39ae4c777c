load helpers/common
load helpers/sshd
load helpers/jobs

setup() { setup_jobs; }
teardown() { teardown_jobs; }

@test "a sweep over SSH tries each config once and crowns the fastest" {
    start_host alpha
    run -0 --separate-stderr tune alpha
    assert_equal "$(jq -r .event <<<"$output" | sed -n '1p;$p' | xargs)" 'job done'
    assert_equal "$(tried)" '1 2 3 4 5 6'
    assert_equal "$(events trial '[.host, .kernel, .shape, .status]' | sort -u)" '["alpha","nap",{"N":4},"ok"]'
    assert_equal "$(count_events trial '.time_ms > 0 and .samples > 0 and .at > 1e9')" 6
    assert_nap_won
    assert_equal "$(events best '[.verified, .cached, .default_ms > .time_ms]')" '["default",false,true]'
    assert_equal "$(events 'done' '[.evaluated, .reused, .failed_hosts]')" '[6,0,0]'
    assert_equal "$(events 'done' .job)" "$(events job .job)"
    assert_equal "$(job_folders alpha)" ''
}

@test "without a terminal the winners go to stdout and a few plain lines to stderr" {
    run -0 --separate-stderr tunectl run nap.c --param X=3,4
    assert_contains "${lines[0]}" SPEED-UP
    assert_contains "${lines[1]}" X=3
    assert_contains "${stderr?}" 'nap N=4 on '
    assert_contains "$stderr" '2 evaluated'
    refute_contains "$output$stderr" $'\e'
}

@test "-q prints nothing, and -v says where the time went" {
    run -0 tunectl run -q nap.c --param X=4
    assert_equal "$output" ''
    run -0 --separate-stderr tunectl run -v --json nap.c --param X=3,4
    assert_contains "$stderr" 'where the time went'
    assert_equal "$(count_events profile '.wall_ms > 0 and .connect_ms > 0')" 1
}

@test "an unreachable host and a bad file cost the others nothing" {
    start_host alpha
    add_stopped_host beta
    printf '/* tunectl:\nparamz: {X: [1]}\n*/\nvoid bad(void) {}\n' >bad.c
    run -3 --separate-stderr tune all bad.c --param X=3,4
    assert_equal "$(events host_error .host)" beta
    assert_equal "$(events spec_error .file)" bad.c
    assert_contains "$stderr" 'bad.c:2: '
    assert_nap_won
    assert_equal "$(events 'done' .failed_hosts)" 1
}

@test "with no host to reach there is no result" {
    add_stopped_host beta
    run -1 --separate-stderr tune beta -q
    assert_equal "$(jq -r .event <<<"$output" | xargs)" 'job host_error done'
    assert_contains "$stderr" beta
}

@test "bad usage is status 2, between job and done" {
    run -2 --separate-stderr tunectl run missing.c --json
    assert_equal "$(jq -r .event <<<"$output" | xargs)" 'job spec_error done'
    run -2 --separate-stderr tunectl run nap.c --json --detach --cancel-on-exit
    assert_equal "$(jq -r .event <<<"$output" | xargs)" 'job done'
}

@test "args that do not fit the kernel are a spec error with file and line" {
    sed -i '/n: i32 = N/d' nap.c
    run -2 --separate-stderr tunectl run nap.c --json --shape N=4 --shape N=8
    assert_equal "$(count_events spec_error)" 1
    assert_contains "$stderr" 'nap.c:6: '
}

@test "when every config fails, the cause is said once" {
    sed -i 's/y\[i\] = i + 1/y[i] = no_such_name/' nap.c
    run -1 --separate-stderr tunectl run nap.c --param X=3,4 --shape N=4 --shape N=8
    assert_equal "$(grep -c '^tunectl: .*no_such_name\|error.*no_such_name' <<<"$stderr")" 1
    assert_equal "$output" ''
}

@test "failed configs are summed up by status, and the run succeeds" {
    printf '#if X == 1 || X == 2\n#error too small\n#endif\n' >>nap.c
    run -0 --separate-stderr tunectl run nap.c --param X=1,2,3,4
    assert_contains "$stderr" '2 compile_error, such as X='
    assert_contains "$stderr" 'too small'
}

@test "a shape that allows no config is a notice" {
    sed -i 's/^shapes:/require: [N < 8]\nshapes:/' nap.c
    run -0 --separate-stderr tunectl run nap.c --json --param X=3,4 --shape N=4 --shape N=8
    assert_equal "$(events best .shape.N)" 4
    assert_contains "$stderr" 'nap N=8 on '
    assert_contains "$stderr" 'skipped'
}

@test "a host without a GPU says why it cannot tune a CUDA kernel" {
    start_host alpha --rc 'export CUDA_VISIBLE_DEVICES='
    printf '/* tunectl:\nparams: {B: [32]}\nblock: B\ngrid: 1\nargs: {y: "out f32[32]"}\n*/\n%s\n' \
        '__global__ void k(float *y) { y[threadIdx.x] = 1; }' >k.cu
    run -1 --separate-stderr tunectl run k.cu -i "$INVENTORY" --hosts alpha --json
    assert_equal "$(count_events host_error '.message | test("GPU|driver")')" 1
}

@test "--dry-run says what is left and changes nothing" {
    run -0 --separate-stderr tunectl run nap.c --dry-run --json
    assert_equal "$(events plan '[.configs, .reused, .hosts]')" '[6,0,["localhost"]]'
    assert_equal "$(count_events trial) $(events 'done' .unfinished)" '0 false'
    [ ! -e "$HOME/.local/share/tunectl" ]
    [ ! -e "$HOME/.local/state/tunectl/jobs" ]
}

@test "the table of winners is in the order of the shapes' sizes, whichever ended first" {
    run -0 --separate-stderr tunectl run nap.c --param X=3 --shape N=100,20,3
    assert_equal "$(grep -o 'N=[0-9]*' <<<"$output" | xargs)" 'N=3 N=20 N=100'
}

@test "the flags for Python programs are not ignored in silence" {
    run -0 tunectl run nap.c --dry-run -I . --verify off
    assert_contains "$output" '--include is only for Python programs'
    assert_contains "$output" '--verify is only for Python programs'
}

@test "settings come from flags, then variables, then the config file" {
    mkdir -p "$HOME/.config/tunectl"
    echo 'trials: 1' >"$HOME/.config/tunectl/config.yml"
    run -0 --separate-stderr tunectl run nap.c --json
    assert_equal "$(events 'done' '.evaluated + .reused')" 1
    TUNECTL_TRIALS=2 run -0 --separate-stderr tunectl run nap.c --json
    assert_equal "$(events 'done' '.evaluated + .reused')" 2
    TUNECTL_TRIALS=2 run -0 --separate-stderr tunectl run nap.c --json --trials 3
    assert_equal "$(events 'done' '.evaluated + .reused')" 3
}
