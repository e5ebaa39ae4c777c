# The examples in playbooks/, as they are, in a project whose kernels are small.
load helpers/common
load helpers/sshd
load helpers/jobs
load helpers/play

setup() {
    setup_jobs
    mkdir -p "$HOME/project/kernels" "$HOME/.config/tunectl"
    cp -r "$ROOT/playbooks" "$HOME/project"
    git init -q "$HOME/project"
}
teardown() { teardown_jobs; }

add_stand_in_gpu() { # MAJOR
    local dir=$PWD/gpu$1
    mkdir "$dir"
    sed "s/\"Stand-in\"/\"Model $1\"/" \
        "$ROOT/tests/fixtures/stand_in_driver/libcuda.c" | cc -w -shared -fPIC -o "$dir/libcuda.so.1" -x c -
    echo "gpu$1 ansible_connection=local tunectl_queue_dir=$dir/queue" \
        "tunectl_env='LD_LIBRARY_PATH=$dir STAND_IN_ARCH=${1}0 STAND_IN_LOG=/dev/null'" >>"$HOME/.config/tunectl/inventory"
}

@test "the nightly sweep runs from its crontab line, in cron's environment, without a word" {
    tunectl check "$ROOT/kernels/transpose.cu" --arch sm_100 || skip 'no CUDA compiler for sm_100'
    add_stand_in_gpu 9
    add_stand_in_gpu 10
    start_webhook
    cp "$ROOT/tests/fixtures/stand_in_driver/two_blocks.cu" "$HOME/project/kernels/sgemm.cu"
    local line
    line=$(sed -n 's|^#  *0 22 \* \* \* /usr/local/bin/tunectl||p' "$ROOT/playbooks/nightly.yml")
    run -0 env -i -C / HOME="$HOME" PATH=/usr/bin:/bin TUNING_CACHE="$PWD/shared" \
        TUNING_WEBHOOK="$WEBHOOK" /bin/sh -c "'$TUNECTL_BIN' $line --window Mon-Sun" </dev/null
    assert_equal "$output" ''
    assert_equal "$(jq -c '[.outcome, (.winners | length), (.jobs | length)]' posts)" '["ok",4,1]'
    grep -q 8192 "$HOME/project/playbooks/generated/sgemm_tuned.h"
    run -0 tunectl best "$HOME/project/kernels/sgemm.cu" --cache shared
}

@test "the CI gate passes an unchanged kernel, and fails one that became slower" {
    cd "$HOME/project"
    cp "$ROOT/tests/fixtures/export/doze.c" kernels/matmul.c
    sed -n "s|^#   tunectl|'$TUNECTL_BIN'|p" playbooks/ci-gate.yml | sh -e
    # A busy machine stretches a wait, so passing takes a wide margin.
    run -0 --separate-stderr tunectl play playbooks/ci-gate.yml --json --fail-slower 2000%
    assert_equal "$(outcomes) $(events baseline .status)" 'ok ok ok'
    rm playbooks/generated/matmul_tuned.h

    sed -i 's/X == 2 ? 1000/X == 2 ? 100000/' kernels/matmul.c
    run -5 --separate-stderr tunectl play playbooks/ci-gate.yml --json
    assert_equal "$(outcomes)" 'slower skipped'
    test ! -e playbooks/generated/matmul_tuned.h
}
