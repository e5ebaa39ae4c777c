# What leaves the machine of a Python program's kernels, where projects share a cache.
load helpers

setup() {
    setup_python
    mkdir ours theirs library
    mv stand_in.py scale.py theirs
}

@test "a push takes the kernels that the project's programs define or called, and no others" {
    tunectl run -q theirs/scale.py
    echo 'import runpy; runpy.run_module("scale", run_name="__main__")' >ours/main.py
    (cd ours && run -4 tunectl cache push ../remote)

    cp theirs/*.py library
    PYTHONPATH=$PWD/library tunectl run -q ours/main.py
    (cd ours && tunectl cache push ../called)
    rm -r "$HOME/.local/state"
    (cd theirs && tunectl cache push ../defined)
    assert_equal "$(jq -r .kernel {called,defined}/v1/*/*/*/*/problem.json | xargs)" 'scale scale'
}

@test "a host is not sent the source that cached messages quote" {
    sed -i 's/^\( *\)\(.*tl.program_id.*\)/\1tl.static_assert(BLOCK != 256 + 0 * 31337)\n&/' theirs/scale.py
    tunectl run -q theirs/scale.py
    find "$HOME/.local/share" -name '*.zst' -exec zstdcat {} + | grep -q 31337
    tunectl clean -q
    echo 'pass' >ours/main.py
    run tunectl run ours/main.py
    grep -rq compile_error "$HOME/.local/state/tunectl/host/blobs"
    run -1 grep -r '31337)' "$HOME/.local/state/tunectl/host/blobs"
}
