# What is exported builds the code that was timed: with the real nvcc and cc, and a stand-in driver.
load helpers/common
load helpers/stand_in

setup() { isolate; }

need_nvcc() {
    use_stand_in_gpus
    command -v nvcc >/dev/null || skip 'nvcc is not on PATH'
}

need_avx2() { grep -qw avx2 /proc/cpuinfo || skip 'this processor has no AVX2'; }

# spec FILE KEY...: writes a CUDA kernel's spec, which the file's text on stdin follows.
spec() {
    printf '%s\n' '/* tunectl:' 'block: 128' 'grid: 1' 'args: {y: "out f32[512]"}' 'verify: off' "${@:2}" '*/' >"$1"
    cat >>"$1"
}

machine_code() { readelf -x .text._Z1kPf "$1" 2>/dev/null | grep '^  0x'; }

assert_was_timed() { # CUBIN
    local ours cubin
    ours=$(machine_code "$1")
    [ -n "$ours" ]
    while read -r cubin; do
        [ "$(machine_code "$cubin")" != "$ours" ] || return 0
    done < <(find "$HOME" -path '*tunectl*' -name '*.cubin')
    echo "tunectl built no such machine code as $1" >&2
    return 1
}

@test "flags and a header give the timed machine code, however a parameter is passed" {
    need_nvcc
    mkdir -p src include
    echo '#define GAIN 3' >include/gain.h
    git init -q
    spec src/t.cu 'include: ../include' 'prelude: "#define BIAS (DEPTH + 1)"' 'flags: --use_fast_math' \
        'params: {DEPTH: {values: [4], as: constexpr}, T: [double], PAIR: ["Pair<3, 5>"], STEP: [2]}' <<'K'
#include "gain.h"
template <int A, int B> struct Pair { static constexpr int sum = A + B; };
__global__ void k(float *y) {
#pragma unroll DEPTH
    for (int i = 0; i < (int)y[511]; i += STEP) y[i] = T(y[i + 1] / y[0]) * GAIN + BIAS + PAIR::sum;
}
K
    tunectl run -q src/t.cu
    # shellcheck disable=SC2046
    nvcc -cubin $(tunectl export src/t.cu -f flags) src/t.cu -o printed.cubin
    assert_was_timed printed.cubin
    tunectl export src/t.cu -f flags -o out/flags
    assert_equal "$(<out/flags)" '-DSTEP=2 -arch=sm_90a -Iinclude --use_fast_math -include out/flags.tunectl.h'
    assert_contains "$(<out/flags.tunectl.h)" 'constexpr auto DEPTH = 4;'

    cd src
    tunectl export t.cu -f header -o t.h
    run -0 cc -E -P -xc++ -include t.h -DK_TUNED_BUILD=0 - <<<K_TUNED_ALL_FLAGS
    assert_equal "${lines[-1]}" '"-arch=sm_90a -I../include --use_fast_math"'
    nvcc -cubin -arch=sm_90 -I../include --use_fast_math -include t.h -DK_TUNED_BUILD=0 t.cu -o header.cubin
    assert_was_timed header.cubin
}

@test "a winner with over 48 KB of static shared memory says that it needs sm_90a" {
    need_nvcc
    spec t.cu 'params: {ROWS: [97]}' <<'K'
__global__ void k(float *y) {
    __shared__ float tile[128 * ROWS];
    tile[threadIdx.x] = y[0];
    __syncthreads();
    y[1] = tile[threadIdx.x * 3];
}
K
    tunectl run -q t.cu
    run -0 --separate-stderr tunectl export t.cu -f flags
    assert_equal "$output" '-DROWS=97 -gencode=arch=compute_90a,code=sm_90a'
    assert_equal "$(tunectl export t.cu -f json | jq -r '.winners[0] | .target, .needs[], .steps[0].flags[]' | xargs)" \
        "sm_90a sm_90a $output"
    tunectl export t.cu -f header -o t.h
    build() { nvcc -fatbin -include t.h -DK_TUNED_BUILD=0 t.cu "$@"; }
    run ! build -arch=sm_90
    assert_contains "$output" 'the_tuned_kernel_needs_sm_90a'
    run ! build -arch=sm_80
    assert_contains "$output" 'k was tuned for sm_90a: compile it with -gencode=arch=compute_90a,code=sm_90a'
    build -arch=sm_90a
    echo '#include "t.h"' >lookup.cu
    nvcc -fatbin -arch=sm_90 lookup.cu
    nvcc -c -x c++ -DK_TUNED_BUILD=0 lookup.cu
    cc -fsyntax-only -xc -std=c99 -pedantic -Wall -Wundef -Werror -DK_TUNED_BUILD=0 lookup.cu
}

@test "a winner with an instruction of sm_90a alone is stopped with the option that builds it" {
    need_nvcc
    spec t.cu 'params: {A: [1]}' <<<'__global__ void k(float *y) { asm volatile("wgmma.fence.sync.aligned;"); }'
    tunectl run -q t.cu
    tunectl export t.cu -f header -o t.h
    run ! nvcc -fatbin -arch=sm_90 -include t.h -DK_TUNED_BUILD=0 t.cu
    assert_contains "$output" "compile it with $(tunectl export t.cu -f flags | cut -d' ' -f2)"
    nvcc -fatbin -gencode=arch=compute_90a,code=sm_90a -include t.h -DK_TUNED_BUILD=0 t.cu
}

@test "a template that tests for a target's features is stopped without them, but not in a fat binary" {
    need_nvcc
    spec t.cu 'kernel: k<float, WIDTH>' 'params: {WIDTH: [7]}' <<'K'
template <class Type, int Width> __global__ void k(Type *y) {
#ifdef __CUDA_ARCH_FAMILY_SPECIFIC__
    y[threadIdx.x] = Width;
#endif
}
K
    STAND_IN_ARCH=100 tunectl run -q t.cu
    assert_equal "$(tunectl export t.cu -f json | jq -c '.winners[0] | [.target, .needs]')" '["sm_100a",["sm_100f"]]'
    tunectl export t.cu -f header -o t.h
    printf '%s\n' '#include "t.h"' '#include "t.cu"' '#define ADDRESS(i, ...) (const void *)__VA_ARGS__,' \
        'const void *kernels[] = {K_TUNED_KERNELS(ADDRESS)};' >main.cu
    run ! nvcc -fatbin main.cu -arch=sm_100
    assert_contains "$output" 'needs_sm_100f'
    run ! nvcc -fatbin main.cu -arch=sm_80
    assert_contains "$output" 'k was tuned for sm_100f'
    nvcc -c main.cu -arch=sm_100f -gencode arch=compute_80,code=sm_80
    nvcc -fatbin main.cu -arch=sm_100 -DTUNECTL_ANY_TARGET

    STAND_IN_ARCH=80 STAND_IN_NAME=Older tunectl run -q t.cu
    tunectl export t.cu -f header -o t.h
    nvcc -fatbin main.cu -arch=sm_80
}

@test "the spec's target is exported, with native spelled out" {
    need_nvcc
    spec t.cu 'params: {A: [1]}' 'flags: -arch=native' <<<'__global__ void k(float *y) { *y = A; }'
    tunectl run -q t.cu
    assert_equal "$(tunectl export t.cu -f flags)" '-DA=1 -arch=sm_90'
    tunectl export t.cu -f header -o t.h
    run ! nvcc -cubin -arch=sm_80 -include t.h -DK_TUNED_BUILD=0 t.cu
    assert_contains "$output" 'k was tuned for sm_90'
    nvcc -cubin -arch=sm_90 -include t.h -DK_TUNED_BUILD=0 t.cu
    assert_was_timed t.cubin
}

c_spec() { # FILE KEY...
    printf '%s\n' '/* tunectl:' 'args: {y: "inout f32[4096]"}' 'verify: off' "${@:2}" '*/' >"$1"
    cat >>"$1"
}

instructions() { objdump -d --no-show-raw-insn --disassemble=k "$1" | awk -F'\t' '/^ +[0-9a-f]+:/ { sub(/ .*/, "", $2); print $2 }'; }

@test "a C winner that the compiler vectorised names its processor, and stops a build without it" {
    need_avx2
    c_spec t.c 'params: {DEPTH: {values: [2], as: constexpr}, TWICE: [true]}' <<'K'
void k(float *restrict y) {
#pragma GCC unroll DEPTH
    for (int i = 0; i < 4096; i++) y[i] = y[i] * y[i] + (TWICE ? y[i] : 0);
}
K
    tunectl run -q t.c
    run -0 --separate-stderr tunectl export t.c -f flags
    assert_contains "$output" '-DTWICE=1 -O2 -march='
    refute_contains "$output" native
    # shellcheck disable=SC2086
    cc -c $output t.c
    assert_contains "$(instructions t.o)" vfmadd
    assert_equal "$(instructions t.o)" "$(instructions "$(find "$HOME" -name '*.so')")"

    tunectl export t.c -f header -o t.h
    run ! cc -O2 -c -include t.h -DK_TUNED_BUILD=0 t.c
    assert_contains "$output" '__AVX'
    assert_contains "$output" 'compile it with -march='
    cc -O2 -march=native -c -include t.h -DK_TUNED_BUILD=0 t.c -o header.o
    assert_equal "$(instructions header.o)" "$(instructions t.o)"
    cc -fsyntax-only t.h
}

@test "a C winner needs the instruction sets that its source tests, or that its spec names" {
    need_avx2
    needs() { tunectl run -q t.c && tunectl export t.c -f json | jq -r '.winners[0].needs | join(" ")'; }
    c_spec t.c 'params: {A: [1]}' <<<$'void k(float *y) {\n#ifdef __BMI2__\n*y = A;\n#endif\n}'
    assert_equal "$(needs)" __BMI2__
    c_spec t.c 'params: {A: [1]}' <<<'static void k(float *y) { *y += A; }'
    assert_equal "$(needs)" ''
    c_spec t.c 'params: {A: [1]}' 'flags: -march=haswell' <<<'void k(float *y) { *y += A; }'
    assert_equal "$(needs)" '__AVX2__ __AVX__ __FMA__ __SSE4_2__'
    assert_equal "$(tunectl export t.c -f flags)" '-DA=1 -O2 -march=haswell'
}

@test "a parameter whose name breaks a system header follows that header in exports too" {
    c_spec t.c 'params: {quot: [3]}' <<<$'#include <stdlib.h>\nvoid k(float *y) { *y = quot; }'
    tunectl run -q t.c
    # shellcheck disable=SC2046
    cc -c $(tunectl export t.c -f flags) t.c
    tunectl export t.c -f header -o t.h
    cc -c -include t.h -DK_TUNED_BUILD=0 t.c
}
