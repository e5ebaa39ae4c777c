# What a kernel is keyed by, and that `best` and `export` agree with `exec` about it.
# shellcheck disable=SC2154 # bats sets $stderr
load helpers

setup() {
    setup_python
    cp "$ROOT"/tests/fixtures/python/{reads,tables,digests}.py .
    export PYTHONDONTWRITEBYTECODE=1
}

digests() { NUMBER=$1 PYTHONPATH=$ROOT/python run -0 python digests.py reads.py tables.py; }
count_digests() { echo "${#lines[@]} $(cut -d' ' -f2 <<<"$output" | sort -u | wc -l)"; }
serves() { run "-$1" tunectl exec --on-miss fail -- python reads.py; }

after_edit() { # FILE SED-SCRIPT COMMAND...
    cp "$1" unedited
    sed -i "$2" "$1"
    if cmp -s "$1" unedited; then echo "'$2' changes nothing" && return 1; fi
    "${@:3}" || { echo "after '$2'" && return 1; }
    cp unedited "$1"
}

@test "every value that a kernel reads is in its key, and no other" {
    digests 11
    assert_equal "$(count_digests)" '19 19'
    digests 77
    assert_equal "$(count_digests)" '4 1'
}

@test "best and export drop a winner after any edit that exec would notice, and only then" {
    tunectl run -q reads.py
    serves 0
    local file line numbers
    for file in reads.py tables.py; do
        mapfile -t numbers < <(grep -n 11 $file | cut -d: -f1 | grep -vx 1)
        for line in "${numbers[@]}"; do
            after_edit $file "${line}s/11/12/" run -4 tunectl best reads.py
        done
    done
    assert_contains "$output" "'reads' has changed since it was tuned"
    local edit
    for edit in 's/^    total \*= 2/    &/' 's/^def main/BASE, DERIVED = 1, 2\n&/' 's/^def main/tables.OWN = (1,)\n&/' \
        's/^def main/SETTINGS.update(used=1)\n&/' 's/(64, 128)/(32, 64)/' 's/^@triton.jit$/&(debug=True)/'; do
        after_edit reads.py "$edit" run -4 tunectl export reads.py --format json
        after_edit reads.py "$edit" run -4 tunectl export reads.py --format triton -o exported
        after_edit reads.py "$edit" serves 4
    done
    after_edit reads.py 's/x + 11/x + 12/' serves 4
    FACTOR='more' serves 4

    for edit in 's/"done"/"finished"/' 's/n = 4096/n = 64 * 64/' "s/\"used\"/'used'/" 's/^class Tile.*/& # a comment\n/' \
        's/^    /\t/; s/^\t    /\t\t/' 's/TUPLE = (1, /&\n/' 's/$/\r/'; do
        after_edit reads.py "$edit" run -0 tunectl best reads.py
    done
    after_edit tables.py 's/77/78/' run -0 tunectl best reads.py
    mkdir moved && cp reads.py moved/renamed.py && cp tables.py moved
    run -0 tunectl best moved/renamed.py
}

@test "an edit beside what the kernel reads costs a race and no trial" {
    tunectl run -q reads.py
    sed -i 's/"unused": 77/"unused": 78/' reads.py
    serves 0
    run -0 --separate-stderr tunectl run --json reads.py
    assert_equal "$(counts)" '[0,2]'
    run -0 tunectl best reads.py
}

@test "a winner that has left the list is not shown for the shapes that were not tuned again" {
    tune -- 4096 100
    set_blocks '128, 256'
    tune -- 4096
    run -0 --separate-stderr tunectl best scale.py --json
    assert_equal "$(events best .shape.n)" 4096
}

@test "a variable that changes Triton's code has winners of its own, and one that only prints has not" {
    tune
    TRITON_DEFAULT_FP_FUSION=0 run -4 tunectl exec --on-miss fail -- python scale.py
    MLIR_DISABLE_MULTITHREADING=1 run -0 tunectl exec --on-miss fail -- python scale.py
    PTXAS_OPTIONS=-O1 run -4 tunectl exec --on-miss fail -- python scale.py
    TRITON_DEFAULT_FP_FUSION=0 tune
    assert_equal "$(counts)" '[3,0]'
    TRITON_DEFAULT_FP_FUSION=0 run -0 tunectl exec --on-miss fail -- python scale.py
    run -0 --separate-stderr tunectl best scale.py --json
    assert_equal "$(events best '.toolchain | split(" ")[2]' | sort | xargs)" 'TRITON_DEFAULT_FP_FUSION=false null'
}

@test "the program finds each config's time, and Triton's listener hears of the winner" {
    cat >>scale.py <<'PYTHON'
print({config.kwargs["BLOCK"]: times for config, times in scale.configs_timings.items()})
PYTHON
    sed -i 's/^stand_in.effect.*/&\ntriton.knobs.autotuning.listener = lambda **told: print("heard", told["cache_hit"])/' scale.py
    set_blocks '3, 128, 256'
    local times='{3: [inf, inf, inf], 128: [3.0, 3.0, 3.0], 256: [1.0, 1.0, 1.0]}' fresh cached
    tune -v && fresh=$stderr
    tune -v && cached=$stderr
    run -0 tunectl exec --on-miss fail -- python scale.py
    assert_contains "$fresh" "$times"
    assert_contains "$cached" "$times"
    assert_contains "$output" "$times"
    if python -c 'from triton.knobs import AutotuneListener' 2>/dev/null; then
        assert_equal "$(grep -oh 'heard .*' <<<"$fresh$cached$output" | xargs)" 'heard False heard True heard True'
    fi
}
