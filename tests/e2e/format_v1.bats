# What format 1 left on users' disks must open whole in every later version (docs/compatibility.md).
# Nothing here needs CUDA.
load helpers/common

V1=$ROOT/tests/fixtures/v1

setup() {
    isolate
    HOST_JOBS=$HOME/.cache/tunectl/host/jobs
    mkdir -p "$HOME"/.local/{share,state}/tunectl "${HOST_JOBS%/*}"
    chmod 700 "${HOST_JOBS%/*}"
    cp -r "$V1/project" "$HOME"
    cp -r "$V1/cache" "$HOME/.local/share/tunectl/cache"
    cp -r "$V1/records" "$HOME/.local/state/tunectl/jobs"
    cp -r "$V1/host" "$HOST_JOBS"
    sed -i "s,/home/user,$HOME,g" "$HOME"/.local/state/tunectl/jobs/*/job.json
    cd "$HOME/project" || return
}

# Runs a command with --json, which must succeed without a warning.
cleanly() {
    run -0 --separate-stderr tunectl "$@" --json -q
    assert_equal "${stderr?}" ''
}

winners() { events best '[.shape.N, .config[], .time_ms, .default_ms, .verified, .provisional]' | xargs; }
job_states() { cleanly jobs && events job '"\(.name) \(.state) \(.evaluated)"' | xargs; }

@test "the cache verifies, and gc finds nothing in it to remove" {
    cleanly cache verify
    assert_equal "$(events cache_verified '[.segments, .records, .damaged]')" '[4,22,0]'
    cleanly cache gc --yes
    diff -r "$V1/cache" "$HOME/.local/share/tunectl/cache"
}

@test "today's hashes of the same sources find the same final winners" {
    cleanly best scale.cu
    assert_equal "$(winners)" '[512,128,2,plain,1,2,off,false] [2048,128,2,plain,1,2,off,false]'
    cleanly best scale.cu --tag other --param STEP=2 --param BLOCK=64
    assert_equal "$(winners)" '[512,64,2,plain,2,2,off,false]'
    cleanly best count.c
    assert_equal "$(events best '[.config[], .verified, .provisional]')" '["at_once",1,"reference",false]'
}

@test "every trial is exported, also from a cache that it was merged into" {
    cleanly cache merge "$V1/cache" --cache merged
    run -0 --separate-stderr tunectl export scale.cu --format csv --cache merged
    assert_equal "${lines[0]%%,message*}" BLOCK,STEP,MODE,status,time_ms,compile_ms,samples,pruned,kernel,device,toolchain,shape
    assert_equal "$(tail -n +2 <<<"$output" | cut -d, -f4 | sort | uniq -c | xargs)" '2 compile_error 4 crash 8 ok'
}

@test "the other formats keep their shape" {
    exported() { tunectl export scale.cu -q --shape N=512,T=f32 --format "$1"; }
    assert_equal "$(exported flags)" '-DMODE=plain -DWIDTH=128 -gencode=arch=compute_90a,code=sm_90a --use_fast_math'
    exported json | jq -e 'contains({format: "tunectl-winners", version: 1, winners: [{
        kernel: "scale", device: "Stand-in", arch: "sm_90", sm_count: 4, toolchain: "nvrtc 13.0",
        shape: {N: 512}, config: {BLOCK: 128}, time_ms: 1, error_ms: 1e-6, default_ms: 2, objective: "time",
        metrics: {per_ms: 512}, verified: "off", provisional: false,
        steps: [{kernel: "scale<float, 2>", grid: [2], block: [128], shared_bytes: 512}]}]})'
    assert_equal "$(exported t4 | jq '.results | length') $(exported kernel-tuner | jq '.cache | length')" '7 7'
    tunectl report -q -o report.html
    grep -q 'Stand-in CPU' report.html
}

@test "an application of that time builds against today's header, as C and as C++" {
    tunectl export scale.cu -q --format header -o scale_tuned.h
    tunectl export count.c -q --format header -o count_tuned.h
    for compiler in 'cc -std=c99' 'c++ -std=c++11 -x c++'; do
        $compiler -Wall -Werror -I. -o application "$V1/application.c"
        assert_equal "$(./application)" 'exact nearest default none'
    done
    run -0 cc -E -P -include scale_tuned.h -DSCALE_TUNED_BUILD=0 - <<<'MODE SCALE_TUNED_FLAGS'
    assert_equal "${lines[-1]}" 'plain "--use_fast_math"'
}

@test "finished jobs are listed, and wait repeats their winners" {
    assert_equal "$(job_states)" 'finished done 17 tagged done 1 detached ready 7'
    cleanly wait finished
    assert_equal "$(events best .kernel | sort | xargs) $(events 'done' .evaluated)" 'count scale scale 17'
}

brings_home() { # COMMAND
    run -4 tunectl best scale.cu --shape N=4096,T=f64
    cleanly "$1" detached
    assert_equal "$(count_events trial)" 7
    cleanly best scale.cu --shape N=4096,T=f64
    assert_equal "$(events best '[.config.BLOCK, .time_ms, .provisional]')" '[128,1,false]'
    assert_contains "$(job_states)" 'detached done 7'
    assert_equal "$(ls "$HOST_JOBS")" ''
}

@test "wait brings home the detached job" { brings_home wait; }

@test "fetch brings home the detached job" { brings_home fetch; }

@test "a job whose host stopped half way is lost, and fetch saves its trials" {
    sed -i '/"event":"result"/,$d' "$HOST_JOBS"/*/journal.jsonl
    sed -i 's/"vars":{/&"tunectl_lost_after":"1s",/' "$HOME"/.local/state/tunectl/jobs/*/job.json
    touch -d '1 hour ago' "$HOST_JOBS"/*/heartbeat
    assert_contains "$(job_states)" 'detached lost 7'
    run --separate-stderr tunectl fetch detached --json
    assert_equal "$(count_events trial)" 7
    cleanly best scale.cu --shape N=4096,T=f64
    assert_equal "$(events best '[.config.BLOCK, .provisional]')" '[128,true]'
}
