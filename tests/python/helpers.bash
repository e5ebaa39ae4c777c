# The real Triton compiles; a stand-in driver and tests/fixtures/python/stand_in.py play the GPU.
load ../e2e/helpers/common

setup_python() {
    isolate
    cc -w -shared -fPIC -o libcuda.so.1 "$ROOT/tests/fixtures/stand_in_driver/libcuda.c"
    cp "$ROOT"/tests/fixtures/python/{stand_in,scale}.py .
    PATH=$(dirname "$TEST_PYTHON"):$PATH
    export LD_LIBRARY_PATH=$PWD STAND_IN_GPUS=1 TRITON_CACHE_DIR=$BATS_FILE_TMPDIR/compiled
    export PYTHONWARNINGS='ignore:TRITON_DEFAULT_FP_FUSION is unset' # Triton 3.9 says so at each start
}

set_blocks() { sed -i "s/^BLOCKS = .*/BLOCKS = [$1]/" scale.py; }
add_hook() { sed -i 's/^HOOK = .*/HOOK = lambda args: hooked.append(args["BLOCK"])/' scale.py; }

tune() { run -0 --separate-stderr tunectl run --json scale.py "$@"; }
statuses() { events trial '[.config.BLOCK, .status] | @tsv' | sort -n | xargs; }
counts() { events 'done' '[.evaluated, .reused]'; }

needs() { "$TEST_PYTHON" -c "import importlib.util as u; exit(not u.find_spec('$1'))" || skip "no $1"; }

two_hosts() {
    local host
    for host in alpha beta; do
        echo "$host ansible_connection=local tunectl_workdir=$PWD/$host tunectl_queue_dir=$PWD/$host.queue"
    done >hosts
}

# For the programs of verdicts.bash.
setup_cases() {
    setup_python
    needs torch
    copy_cases
    export CASE_FLAGS=--stand-in
}
