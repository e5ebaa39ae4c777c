# What a kernel is compiled for, with the real compilers and a stand-in driver.
load helpers/common
load helpers/stand_in

setup() {
    isolate
    use_stand_in_gpus
}

# kernel FLAGS CONDITION [COMPILER]: a t.cu that compiles only where the condition holds.
kernel() {
    cat >t.cu <<K
/* tunectl:
params: {BLOCK: [64]}
block: BLOCK
grid: 1
args: {y: "out f32[512]"}
verify: off
compiler: ${3:-nvrtc}
flags: '$1'
*/
#ifndef __CUDA_ARCH_SPECIFIC__
#define __CUDA_ARCH_SPECIFIC__ 0
#endif
#ifndef __CUDA_ARCH_FAMILY_SPECIFIC__
#define __CUDA_ARCH_FAMILY_SPECIFIC__ 0
#endif
#if defined(__CUDA_ARCH__) && !($2)
#error another target
#endif
__global__ void k(float *y) { y[threadIdx.x] = 1; }
K
}

is() { echo "__CUDA_ARCH__ == $1 && __CUDA_ARCH_FAMILY_SPECIFIC__ == $2 && __CUDA_ARCH_SPECIFIC__ == $3"; }

# The architecture that ptxas noted in the only cubin of `check`.
built_for() { find "$HOME/.cache/tunectl/builds" -name '*.cubin' -exec cat {} + | grep -aoP -e '-arch \Ksm_\w+'; }

@test "both compilers build for the target of flags that the device would load" {
    local compiler
    builds() { # FLAGS DEVICE CODE ARCH FAMILY SPECIFIC
        rm -rf "$HOME/.cache/tunectl/builds"
        kernel "$1" "$(is "${@:4}")" "$compiler"
        tunectl check -q t.cu --arch "$2"
        assert_equal "$(built_for)" "$3"
    }
    for compiler in nvrtc nvcc; do
        builds -O3 sm_90 sm_90a 900 900 900
        builds -arch=sm_90 sm_90 sm_90 900 0 0
        builds '--gpu-architecture sm_80' sm_90 sm_90 800 0 0
        builds '-gencode arch=compute_90a,code=sm_90a -gencode arch=compute_100f,code=sm_100f' \
            sm_103 sm_100f 1000 1000 0
    done
}

@test "run times the target of flags, and a config that does not fit it cannot win" {
    cat >big.cu <<'K'
/* tunectl:
params: {BLOCK: [64, 128]}
block: BLOCK
grid: 1
args: {y: "out f32[512]"}
verify: off
flags: -arch=sm_90
*/
__global__ void k(float *y) {
    __shared__ float tile[BLOCK * 97];
    tile[threadIdx.x] = y[0];
    __syncthreads();
    y[1] = tile[threadIdx.x * 3];
}
K
    run -0 --separate-stderr tunectl run --json big.cu
    assert_equal "$(events best .config.BLOCK) $(events trial 'select(.config.BLOCK == 128).status')" '64 compile_error'
}

@test "a target that the device cannot run is an error that names both" {
    kernel -arch=sm_100f 1
    run -2 tunectl run t.cu
    assert_contains "$output" 'code for sm_100f cannot run on an sm_90 device'
    [ ! -e launches ]
    run -2 tunectl check t.cu --arch sm_120
    assert_contains "$output" 'code for sm_100f cannot run on an sm_120 device'
    STAND_IN_ARCH=103 tunectl run -q t.cu
}

@test "check takes its architectures from flags, and names a target that is not the device's" {
    kernel '-gencode arch=compute_80,code=sm_80 -gencode arch=compute_120f,code=sm_120f' 1
    run -0 --separate-stderr tunectl check t.cu --json
    assert_equal "$(events check .arch | xargs)" 'sm_80 sm_120f'
    run -0 tunectl check t.cu --arch sm_121
    assert_contains "$output" 'the default compiles as sm_120f'
}

@test "a parameter may choose the target" {
    kernel "-arch=compute_\${ARCH}" '__CUDA_ARCH__ == ARCH * 10'
    sed -i 's/BLOCK: \[64\]/&, ARCH: [80, 86, 90, 100]/' t.cu
    run -0 --separate-stderr tunectl run --json --strategy exhaustive t.cu
    assert_equal "$(events trial '"\(.config.ARCH):\(.status)"' | sort -n | xargs)" '80:ok 86:ok 90:ok 100:launch_error'
}

# The hashes are those that 0.1.0 gave these specs.
@test "results from before targets were obeyed are found only where their target is today's" {
    hash_with() {
        kernel "$1" 1
        tunectl run -q t.cu --cache "cache$1" >/dev/null
        find "cache$1" -name 'k-*' -printf '%f' | cut -c3-18
    }
    assert_equal "$(hash_with -O3)" cdfd5dee8faeed33
    assert_equal "$(hash_with -arch=sm_90a)" f7e8d0f4e41d10c5
    [ "$(hash_with -arch=sm_90)" != 401867aa1929ab01 ]
}
