# Which GPUs get which search. The driver is a stand-in that launches nothing; NVRTC is real.
load helpers/common

add_host() { # NAME MAJOR
    mkdir -p "$1"
    sed "s/\"90\"/\"${2}0\"/; s/\"Stand-in\"/\"Model $2\"/" \
        "$ROOT/tests/fixtures/stand_in_driver/libcuda.c" | cc -w -shared -fPIC -o "$1/libcuda.so.1" -x c -
    echo "$1 ansible_connection=local tunectl_workdir=$PWD/$1 tunectl_queue_dir=$PWD/$1/queue" \
        "tunectl_env='LD_LIBRARY_PATH=$PWD/$1 STAND_IN_LOG=/dev/null'" >>inventory
}

setup() {
    isolate
    tunectl hosts localhost --json | grep -q '"nvrtc"' || skip 'NVRTC is not installed'
    add_host older 8
    add_host newer 9
    cat >k.cu <<'K'
/* tunectl:
params: {BLOCK: {values: [64, 128, 256], as: launch}}
block: BLOCK
grid: 1
args: {y: "out f32[256]"}
verify: off
*/
__global__ void k(float *y) { y[threadIdx.x] = 1; }
K
}

@test "each GPU model gets its own search and winner" {
    run -0 --separate-stderr tunectl run k.cu -i inventory --hosts sm80,sm90 --json
    assert_equal "$(events trial '"\(.host) \(.device)"' | sort | uniq -c | xargs)" \
        '3 newer Model 9 3 older Model 8'
    assert_equal "$(events best '"\(.device) \(.config.BLOCK)"' | sort | xargs)" 'Model 8 128 Model 9 128'
    run -0 --separate-stderr tunectl run k.cu -i inventory --hosts all --json
    assert_equal "$(events best .cached | xargs)" 'true true'
}

@test "an architecture selects by facts, and one that matches nothing costs only itself" {
    run -3 --separate-stderr tunectl run k.cu -i inventory --hosts sm80,sm120 --json
    assert_equal "$(events trial .host | sort -u)" older
    assert_equal "$(events host_error .host)" sm_120
    assert_equal "$(count_events best)" 1
}
