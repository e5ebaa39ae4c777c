# Sharing a real GPU: the queue, the limits, and the objectives for a GPU that is shared.
load ../e2e/helpers/common
load ../e2e/helpers/sshd
load ../e2e/helpers/jobs

setup() {
    isolate
    cp "$ROOT/kernels/sgemm.cu" "$ROOT/tests/fixtures/queue/selfish.cu" .
    SMALL=(--json --strategy exhaustive --shape 'M=512,N=512,K=4096' --param BK=16
        --param WARP_COLS=8 --param BUFFERS=2 --param MIN_BLOCKS=1)
}

teardown() { teardown_jobs; }

tune_for() { # SPEC [FLAG]...
    echo "$1" >sgemm.tune.yml
    run -0 --separate-stderr tunectl run sgemm.cu "${SMALL[@]}" "${@:2}"
    assert_equal "$(count_events trial '.status | IN("wrong_result", "crash", "host_fault")')" 0
    events best '"# '"$1"': \({device, config, time_ms, p99_ms, energy_j, throughput, default_figures})"' >&3
}

best() { events best "$1"; }
holds() { assert_equal "$(jq -n "$1")" true || ! echo "$1"; }
on_box() { echo "box ansible_connection=local tunectl_gpus=0 $*" >inventory && export TUNECTL_INVENTORY=inventory TUNECTL_HOSTS=box; }
memory_used() { nvidia-smi -i 0 --query-gpu=memory.used --format=csv,noheader,nounits; }
memory_is_under() { (($(memory_used) < $1)); }

@test "small tiles win alone, and large ones among 8 streams or on a share of the SMs" {
    tune_for 'timing: {streams: 8}'
    local tile time_ms throughput
    tile=$(best '.config.BM * .config.BN') time_ms=$(best .time_ms) throughput=$(best .throughput)
    local winner=(--param "BM=$(best .config.BM)" --param "BN=$(best .config.BN)"
        --param "TM=$(best .config.TM)" --param "TN=$(best .config.TN)")

    tune_for '{objective: throughput, timing: {streams: 8}}'
    holds "$(best '.config.BM * .config.BN') > $tile and $(best .throughput) > $throughput"
    holds "$(best .time_ms) > $time_ms"

    tune_for 'timing: {sm_share: 12}' "${winner[@]}"
    holds "$(best .time_ms) > 2 * $time_ms"
    tune_for 'timing: {sm_share: 12}'
    holds "$(best '.config.BM * .config.BN') > $tile"
    tune_for '{objective: throughput, timing: {streams: 8, sm_share: 12}}' "${winner[@]}"
    holds "$(best .throughput) < $throughput / 3"
}

@test "p99 is at least the time, and energy is a power that a GPU can draw times the time" {
    tune_for 'objective: p99' --param TM=8 --param TN=8
    holds "$(best '.p99_ms / .time_ms | . > 0.99 and . < 2')"
    tune_for 'objective: energy' --param BM=64 --param BN=64 --param TM=4,8 --param TN=4
    events trial '"#   \({time_ms, energy_j})"' >&3
    holds "$(best '.energy_j / .time_ms * 1000 | . > 20 and . < 1500')"
}

@test "a config that is wrong only beside itself loses only there" {
    echo 'objective: throughput' >selfish.tune.yml
    run -0 --separate-stderr tunectl run --json selfish.cu
    assert_contains "$(events trial 'select(.status == "wrong_result").message')" 'when several launches ran at once'
    holds "$(best '.config.SHARES_STATE == 0 and .throughput * .time_ms / 1000 > 3.5')"
    rm selfish.tune.yml
    run -0 --separate-stderr tunectl run --json selfish.cu
    assert_equal "$(best .config.SHARES_STATE)" 1
}

@test "a job gives way to a higher priority, and frees its memory meanwhile" {
    on_box
    local idle
    idle=$(memory_used)
    sed -i 's/^args:$/&\n  ballast: scratch u8[2 ** 32]/; s/(int \*y)/(char *, int *y)/' selfish.cu
    echo '{params: {N: {values: "range(1, 2001)", as: launch}}, shared: N}' >selfish.tune.yml
    tunectl run --json selfish.cu --strategy exhaustive --name low --cancel-on-exit >low.out 3>&- &
    eventually grep -q '"event":"trial"' low.out
    echo 'objective: p99' >sgemm.tune.yml
    tunectl run --json sgemm.cu "${SMALL[@]}" --priority 1 >high.out 3>&- &
    local high=$!
    eventually grep -q '"event":"trial"' high.out
    memory_is_under $((idle + 4096))
    wait "$high"
    eventually grep -q '"event":"resumed"' low.out
    tunectl cancel low
    output=$(<high.out)
    local from to
    from=$(events trial .at | head -1) to=$(events trial .at | tail -1)
    output=$(<low.out)
    assert_equal "$(count_events trial ".at > $from and .at < $to")" 0
}

@test "a job keeps to tunectl_max_load, and holds no memory once its window has closed" {
    on_box tunectl_max_load=20% "tunectl_window=$(date -d '1 min ago' +%T)-$(date -d '5 sec' +%T)"
    local idle
    idle=$(memory_used)
    echo '{params: {N: {values: "range(1, 2001)", as: launch}}, shared: N}' >selfish.tune.yml
    tunectl run --json selfish.cu --strategy exhaustive --cancel-on-exit >out 3>&- &
    eventually grep -q '"for":"window"' out
    eventually memory_is_under $((idle + 50))
    output=$(<out)
    local load
    load=$(events trial | jq -s '(.[1:] | map(.time_ms * .samples) | add) / (last.at - first.at) / 1000')
    echo "# timed launches filled $load of the time" >&3
    holds "$load > 0.02 and $load < 0.21"
}

# Another process, which holds a context for a minute and works while the file `work` exists.
start_hog() {
    cat >hog.cu <<'K'
#include <cstdio>
#include <unistd.h>
__global__ void spin() { for (long long start = clock64(); clock64() - start < 20000000;) {} }
int main() {
    cudaFree(0);
    fclose(fopen("holding", "w"));
    for (int turn = 0; turn < 6000; turn++)
        access("work", F_OK) ? usleep(10000) : (spin<<<1, 1>>>(), cudaDeviceSynchronize());
}
K
    nvcc -arch=native -o hog hog.cu
    ./hog 3>&- &
    eventually test -e holding
}

@test "a program tells its own process from another's work" {
    start_hog
    local hog=$!
    cp "$ROOT/tests/fixtures/python/hazards.py" .
    on_box tunectl_patience=500ms
    run -0 --separate-stderr tunectl run --json --tag idle hazards.py -- hooked
    assert_equal "$(count_events waiting) $(best .disturbed)" '0 null'
    touch work
    run -0 --separate-stderr tunectl run --json hazards.py -- hooked
    kill "$hog"
    assert_equal "$(events waiting .for | sort -u) $(best .disturbed)" 'foreign_work true'
}

@test "a job steps aside for another process's work, but not for ever" {
    start_hog
    on_box tunectl_patience=500ms
    run -0 --separate-stderr tunectl run --json --tag idle selfish.cu
    assert_equal "$(count_events waiting) $(best .disturbed)" '0 null'

    touch work
    run -0 --separate-stderr tunectl run --json selfish.cu
    assert_contains "${stderr?}" 'another process is using the GPU'
    assert_equal "$(best .disturbed)" true

    on_box tunectl_patience=1m
    tunectl run --json selfish.cu >out 3>&- &
    eventually grep -q '"for":"foreign_work"' out
    rm work
    wait $!
    output=$(<out)
    assert_equal "$(events 'done' .evaluated) $(best .disturbed)" '2 null'
}
