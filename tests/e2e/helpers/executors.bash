# shellcheck disable=SC2034 # the test files read the tables
# The kernels of fixtures/conformance, on one stand-in GPU. Each has BLOCK=256 as its default, 128
# as its winner, and 64 to meet $FATE.

# The file that shows an executor's failures, and the one that runs on a GPU.
declare -gA FAILING=([native]=fates.c [process]=fates.py)
declare -gA ON_GPU=([native]=fates.cu [process]=fates.py)

set_scene() {
    cp "$ROOT"/tests/fixtures/conformance/* .
    cc -w -shared -fPIC -o libcuda.so.1 "$ROOT/tests/fixtures/stand_in_driver/libcuda.c"
    ln -s libcuda.so.1 libnvidia-ml.so.1
    mkdir -p site/triton # a host's Python must have some framework
    touch site/triton/__init__.py
    export SCENE=$PWD LD_LIBRARY_PATH=$PWD PYTHONPATH=$PWD/site STAND_IN_LOG=$PWD/launches STAND_IN_GPUS=1 FATE=
    echo 'box ansible_connection=local tunectl_patience=300ms' >inventory
    export TUNECTL_INVENTORY=$PWD/inventory
}

statuses() { events trial '[.config.BLOCK, .status] | @tsv' | sort -nu | xargs; }
