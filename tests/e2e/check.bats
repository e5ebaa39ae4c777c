load helpers/common

setup() { isolate; }

need_nvrtc() {
    tunectl check "$ROOT/kernels/stencil.cu" --arch sm_120 -q || skip "no NVRTC of CUDA 12.8 or later"
}

# c_kernel CODE [SPEC LINE]...
c_kernel() {
    printf '%s\n' '/* tunectl:' 'params: {A: [1, 2, 3], B: [1, 2]}' 'args: {y: "out i32[1]"}' "${@:2}" '*/' \
        "$1" 'enum { SUM = A + B };' >k.c
}

cuda_kernel() {
    printf '%s\n' '/* tunectl:' 'params: {A: [1, 2, 3]}' 'args: {y: "out i32[1]"}' 'block: 1' 'grid: 1' \
        "${@:2}" '*/' "$1" 'enum { USED = A };' >k.cu
}

@test "a C kernel's configs are counted once over all shapes, and its default is compiled" {
    c_kernel 'void k(int *y) { *y = A; }' 'shapes: [{N: [1, 2]}]' 'require: [A <= N]'
    run -0 --separate-stderr tunectl check k.c --json
    assert_equal "$(events check '[.kernel, .arch, .configs, .compiled, .failed]')" "[\"k\",\"$(uname -m)\",4,1,0]"
    run -0 tunectl check k.c -q
    assert_equal "$output" ""
}

@test "--all counts the configs that fail, and gives each cause once" {
    c_kernel '_Static_assert(A < 3, "too wide"); void k(int *y) { *y = A; }'
    run -0 --separate-stderr tunectl check k.c --all
    assert_contains "$output" "6 configs; 4 compiled, 2 failed"
    assert_contains "${stderr?}" "and 1 more failed"
    assert_contains "$stderr" "k.c:5:"
}

@test "a default or a reference that does not compile is an error in the spec" {
    c_kernel '_Static_assert(A < 3, "too wide"); void k(int *y) { *y = A; }' 'default: {A: 3, B: 1}'
    run -2 --separate-stderr tunectl check k.c --json
    assert_equal "$(events check '[.compiled, .failed]')" "[0,1]"
    assert_contains "$(events spec_error .message)" "k.c:4: the default config does not compile"
    assert_contains "$stderr" "too wide"
    c_kernel 'void k(int *y) { *y = A; } int absent(void); void r(int *y) { *y = absent(); }' \
        'kernel: k' 'verify: {host: r}'
    run -2 tunectl check k.c
    assert_contains "$output" "k.c:5: the reference does not compile"
}

@test "args that do not fit the kernel are blamed on their line" {
    c_kernel $'#define MORE , int n\nvoid k(int *y MORE) { *y = n; }'
    run -2 tunectl check k.c
    assert_contains "$output" "k.c:3: "
}

@test "a space that is empty, or too large for --all, is refused" {
    c_kernel 'void k(int *y) { *y = A; }' 'require: [A > 5]'
    run -2 tunectl check k.c
    assert_contains "$output" "k.c:4: "
    c_kernel 'void k(int *y) { *y = A; }'
    run -2 tunectl check k.c --all --param 'A=range(2000)' --param 'B=range(2000)'
    assert_contains "$output" "limit of 1000000"
}

@test "without CUDA it validates and counts, and says what it could not do" {
    cuda_kernel '__global__ void k(int *y) { *y = A; }' 'require: [A < 3 or device.arch >= 100]'
    mkdir empty
    run -0 --separate-stderr tunectl check k.cu --cuda-home empty --json
    assert_equal "$(events check '[.arch, .configs, .compiled]')" '["sm_90",2,0]'
    assert_contains "$stderr" "nothing was compiled"
    run -3 --separate-stderr tunectl check k.cu --cuda-home empty --arch sm100 --json
    assert_equal "$(events check '[.arch, .configs, .compiled]')" '["sm_100",3,0]'
    run -2 tunectl check k.cu --arch hopper
    assert_contains "$output" "'hopper' is not a CUDA architecture"
}

@test "NVRTC is found with an empty environment, and an architecture it lacks is named" {
    need_nvrtc
    [ -d /usr/local/cuda ] || skip "the toolkit is not in /usr/local/cuda"
    cuda_kernel '__global__ void k(int *y) { *y = A; }'
    run -0 env -i PATH= HOME="$HOME" "$TUNECTL_BIN" check k.cu
    assert_contains "$output" "the default compiles (nvrtc"
    run -2 tunectl check k.cu --arch sm_999
    assert_contains "$output" "cannot build for sm_999a"
}

@test "NVRTC compiles every example for sm_90, sm_100 and sm_120" {
    need_nvrtc
    local examples=("$ROOT"/kernels/*.cu)
    run -0 --separate-stderr tunectl check "${examples[@]}" --arch sm_90,sm_100,sm_120 --json
    assert_equal "$(count_events check '.compiled > 0 and .failed == 0 and .toolchain.name == "nvrtc"')" \
        $((3 * ${#examples[@]}))
}

@test "NVRTC's declarations match nvrtc.h" {
    local include=${CUDA_HOME:-/usr/local/cuda}/include
    [ -e "$include/nvrtc.h" ] || skip "no nvrtc.h in $include"
    printf '%s\n' '#include <nvrtc.h>' '#include "compile/toolchain/nvrtc_api.h"' \
        '#define FUNCTION(result, name, ...) _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);' \
        '#define RESULT(name, value) _Static_assert(NVRTC_##name == value, #name);' \
        'NVRTC_FUNCTIONS(FUNCTION) NVRTC_RESULTS(RESULT)' >agrees.c
    cc -fsyntax-only -DNVRTC_API_TYPES_GIVEN -I"$include" -I"$ROOT/agent-payload" agrees.c
}

@test "a PyTorch extension compiles without PyTorch" {
    tunectl hosts localhost --json | grep -q '"nvrtc"' || skip 'NVRTC is not installed'
    cat >k.cu <<'K'
/* tunectl:
block: 32
grid: 1
args: {y: "out f32[32]"}
*/
#include <torch/extension.h>
#include "ATen/cuda/CUDAContext.h"
__global__ void k(float *y) { y[threadIdx.x] = 1; }
torch::Tensor forward(torch::Tensor y) {
    k<<<1, 32>>>(y.data_ptr<float>());
    return y;
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", &forward); }
K
    run -0 --separate-stderr tunectl check --json k.cu
    assert_equal "$(events check '[.compiled, .failed, .toolchain.name]')" '[1,0,"nvrtc"]'
}
