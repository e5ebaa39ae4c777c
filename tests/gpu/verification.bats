# The verdict and the audit, where only a GPU can show them.
# shellcheck disable=SC2154 # bats sets $stderr
load ../e2e/helpers/common

setup() {
    isolate
    cp "$ROOT"/tests/fixtures/verification/*.cu .
}

tune() { run "$1" --separate-stderr tunectl run --json --strategy exhaustive "${@:2}"; }
wrong() { events trial "select(.status == \"wrong_result\").config.$1" | sort -nu | xargs; }
winners() { events best ".config.$1" | xargs; }

@test "an update is judged by its change, and a norm by its bias" {
    tune -0 sgd.cu
    assert_equal "$(wrong PER), $(winners PER)" '2 4, 1'
    tune -0 rms.cu
    assert_equal "$(wrong THREADS), $(winners THREADS)" '128 256 512, 64'
}

@test "attention that rounds its weights passes on every shape" {
    tune -0 causal.cu
    assert_equal "$(wrong ROWS)$(count_events best '.deviation > 0')" 4
}

@test "what an earlier launch left in shared memory is of no use" {
    tune -0 stale_smem_table.cu
    assert_equal "$(wrong LOADS), $(winners LOADS)" '4 8 16, 32'
}

@test "a read past the end of a buffer is refused, though its value is never used" {
    tune -0 overread.cu
    assert_equal "$(winners EACH)" 1
}

@test "a missing barrier is refused on every shape" {
    tune -0 race_reused_partials.cu
    assert_equal "$(winners BLOCK)" '32 32 32'
}

@test "many launches beside other work show a missing barrier" {
    sed 's/^verify: {/&waive: [racecheck], /' race_reused_partials.cu >by_launches.cu
    tune -1 by_launches.cu --shape ROWS=128 --param BLOCK=512
}

@test "the sanitizer shows a race that changes no value, and passes a kernel without one" {
    command -v compute-sanitizer || skip 'compute-sanitizer is not on PATH'
    # These writes race with the reads, but change no value by more than a rounding.
    sed 's/staged\[code\[i\]\];/staged[code[i]], staged[threadIdx.x] = book[threadIdx.x] * 1.0000001f;/' stale_smem_table.cu >by_tool.cu
    tune -1 by_tool.cu --param LOADS=32
    assert_contains "$stderr" 'compute-sanitizer finds a race'
    tune -0 stale_smem_table.cu --param LOADS=32
    assert_contains "$(events best .audit)" racecheck
}

@test "a parameter that changes the answer is named, and settles it under per" {
    run -1 tunectl run steps.cu
    assert_contains "$output" 'every config with ROUNDS other than 1 is wrong'
    sed -i 's/^args:/verify: {per: [ROUNDS]}\n&/' steps.cu
    tune -0 steps.cu
    assert_equal "$(wrong ROUNDS)" ''
}

@test "a buffer that fills what is free of the GPU is checked against copies on the host" {
    cat >hog.cu <<'END'
#include <cstdio>
int main() {
    size_t free_bytes, total;
    void *taken;
    cudaMemGetInfo(&free_bytes, &total);
    printf("%d\n", cudaMalloc(&taken, free_bytes - (3ull << 30)));
    fflush(stdout);
    getchar();
}
END
    nvcc hog.cu -o hog
    coproc HOG { ./hog 3>&-; }
    read -r failure <&"${HOG[0]}"
    assert_equal "$failure" 0
    sed -i 's/2 \*\* 26/2 ** 28/' sgd.cu
    tune -0 sgd.cu
    echo >&"${HOG[1]}"
    assert_equal "$(wrong PER), $(winners PER)" '2 4, 1'
}
