# The oldest NVRTC of each supported major version. The driver is a stand-in that launches nothing.
load ../e2e/helpers/common
load ../e2e/helpers/stand_in

setup() { isolate; }

# examples_compile VERSION ARCH FILE...
examples_compile() {
    local file
    for file in "${@:3}"; do
        run -0 --separate-stderr tunectl check --json --cuda-home "$TOOLKITS/$1" --arch "$2" "$file"
        assert_equal "$(events check '[.compiled, .failed, .toolchain.version]')" "[1,0,\"$1\"]"
    done
}

# tunes VERSION MAJOR: on a GPU of that compute capability. The job builds its own kernel too.
tunes() {
    export CUDA_HOME=$TOOLKITS/$1
    use_stand_in_gpus
    sed "s/\"90\"/\"${2}0\"/" "$ROOT/tests/fixtures/stand_in_driver/libcuda.c" |
        cc -w -shared -fPIC -o libcuda.so.1 -x c -
    run -0 --separate-stderr tunectl run --json --param BLOCK=32,64,128,256 k.cu
    assert_equal "$(count_events trial '.status == "ok"') $(events best .config.BLOCK)" '12 128'
    assert_contains "$(tunectl export k.cu --param BLOCK=32,64,128,256 --format json)" "$1"
}

@test "NVRTC 11.7 compiles the examples that do not need sm_90" {
    examples_compile 11.7 sm_80 "$ROOT"/kernels/{attention,convolution,reduction,sgemm,softmax,stencil,transpose}.cu
}

@test "NVRTC 11.7 obeys a dialect that the spec names" {
    printf '%s\n' '/* tunectl:' 'block: 1' 'grid: 1' 'args: {y: "out f32[1]"}' 'flags: -std=c++14' '*/' \
        'static_assert(__cplusplus == 201402L, "");' '__global__ void k(float *y) { *y = 1; }' >k.cu
    examples_compile 11.7 sm_80 k.cu
}

@test "NVRTC 12.0 compiles every example" {
    examples_compile 12.0 sm_90 "$ROOT"/kernels/*.cu
}

@test "a job runs with NVRTC 11.7" { tunes 11.7 8; }

@test "a job runs with NVRTC 12.0" { tunes 12.0 9; }
