load helpers

setup() { setup_python; }

@test "exec benchmarks nothing, even with a pre_hook, and a miss does as it is told" {
    add_hook
    tune -- 4096 100
    run -0 tunectl exec --on-miss fail -- python scale.py 4096 100
    assert_equal "$(xargs <<<"$output")" '4096 runs 256 100 runs 64'

    run -0 tunectl exec --on-miss fail -- python -c 'import subprocess; subprocess.run(["python", "scale.py"])'
    assert_equal "$output" '4096 runs 256'

    run -4 tunectl exec --on-miss fail -- python scale.py 4000
    assert_contains "$output" 'scale n=4000 dtypes=fp32 is not tuned on Stand-in'
    run -0 --separate-stderr tunectl exec --on-miss nearest -- python scale.py 4000
    assert_equal "$output" '4000 runs 256'
    run -0 --separate-stderr tunectl exec -- python scale.py 4000
    assert_equal "$(xargs <<<"$output")" 'benchmark benchmark benchmark 4000 runs 64'

    sed -i 's/"Stand-in", 4/"Another", 4/' stand_in.py
    run -4 tunectl exec --on-miss fail -- python scale.py 4096
    assert_contains "$output" 'differs in the GPU'
    run -4 tunectl export scale.py --format triton -o exported
    assert_contains "$output" "'scale' is left out: Triton does not cache a kernel whose configs have a pre_hook"
}

@test "Triton loads its export without tunectl, also after the kernel has moved" {
    tune
    sed -i '2i # another line' scale.py
    tune
    assert_equal "$(counts)" '[0,3]'
    tunectl export scale.py --format triton -o exported
    TRITON_CACHE_DIR=$PWD/exported TRITON_CACHE_AUTOTUNING=1 run -0 python scale.py
    assert_equal "$output" '4096 runs 256'
}

# triton-dejavu is not on PyPI. DEJAVU_PATH names a checkout that imports on this Triton.
@test "the dejavu export has a file for the kernel, which triton-dejavu loads" {
    tune -- 4096 100
    tunectl export scale.py --format dejavu -o exported
    assert_equal "$(jq -r ".cache[\"('100', 'fp32')\"], (.cache | length)" exported/dejavu_0.7/*/*/gpu_Stand-in/scale/*/*/*/*/default/cache.json | xargs | sed 's/, ir_override: None//')" \
        'BLOCK: 64, num_warps: 4, num_ctas: 1, num_stages: 3, maxnreg: None 2'
    [ -n "${DEJAVU_PATH:-}" ] || skip 'the file is right, but there is no DEJAVU_PATH to load it with'
    sed -i 's/^@triton.autotune(/@triton_dejavu.autotune(configs=/; s/^import triton$/&, torch; torch.cuda.get_device_name = lambda *_: "Stand-in"; torch.version.cuda = "13.0"; import triton_dejavu/' scale.py
    TRITON_DEJAVU_STORAGE=$PWD/exported PYTHONPATH=$DEJAVU_PATH run -0 --separate-stderr python scale.py 4096 100
    assert_equal "$(xargs <<<"$output")" '4096 runs 256 100 runs 64'
}
