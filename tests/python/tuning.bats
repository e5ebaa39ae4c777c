load helpers
load ../e2e/helpers/sshd

setup() { setup_python; }
teardown() { stop_sshds; }

@test "each key is tuned once, and a new config, a comment or a helper costs what it must" {
    tune -- 4096 100 4096
    assert_equal "$(events best '[.shape.n, .config.BLOCK, .cached] | @tsv' | xargs)" '4096 256 false 100 64 false'
    assert_equal "$(counts)" '[6,0]'
    assert_equal "$(events profile '.compile_busy_ms > 0')" true
    tune
    assert_equal "$(counts) $(events best .cached)" '[0,3] true'

    set_blocks '32, 64, 128, 256'
    sed -i 's/^    at = /    # a comment\n&/' scale.py
    tune
    assert_equal "$(statuses) $(events best .config.BLOCK)" '32 ok 256'
    run -0 tunectl best scale.py --json
    assert_equal "$(events best '[.kernel, .shape.n] | @tsv' | xargs)" 'scale 100 scale 4096'
    run -0 tunectl export scale.py --format json
    assert_equal "$(jq -c '[.winners[].config.BLOCK]' <<<"$output")" '[64,256]'

    sed -i 's/x \* 2/x * 3/' scale.py
    run -4 tunectl best scale.py
    tune --trials 2
    assert_equal "$(counts)" '[2,0]'
    sed -i 's/doubled(tl.load/-&/' scale.py
    run -4 tunectl best scale.py
}

@test "a remote cache carries a program's kernels to another machine" {
    tune --remote "$PWD/team"
    assert_equal "$(counts)" '[3,0]'
    tune --remote "$PWD/team" --cache "$PWD/elsewhere"
    assert_equal "$(counts) $(events best .cached)" '[0,3] true'
}

@test "configs that crash the compiler or the program, hang or do not compile cost only themselves" {
    set_blocks '2, 3, 4, 8, 64, 256'
    tune --timeout 2s -- 4096
    assert_equal "$(statuses)" '2 compile_error 3 compile_error 4 crash 8 timeout 64 ok 256 ok'
    assert_contains "$(events trial 'select(.config.BLOCK == 2).message')" SIGABRT
    assert_contains "$(events trial 'select(.config.BLOCK == 3).message')" 'power of 2'
    assert_equal "$(events best .config.BLOCK)" 256
}

@test "a compile that never ends is given up" {
    tune
    set_blocks '64, 128, 256, 1'
    echo 'import tunectl_shim.kernel; tunectl_shim.kernel.Kernel.compile_limit_s = 10' >>stand_in.py
    tune
    assert_equal "$(statuses) $(events best .config.BLOCK)" '1 compile_error 256'
    assert_equal "$(events trial .message)" 'the compiler took more than 10s'
}

@test "a long list is searched by the model" {
    sed -i 's/pre_hook=HOOK) for b in BLOCKS/num_stages=s) for b in BLOCKS for s in range(1, 301)/' scale.py
    tune --trials 12
    assert_equal "$(events search '[.strategy, .end, .evaluated]')" '["model","trials",12]'
}

@test "only the configs that a perf_model keeps are tried" {
    sed -i 's/key=\["n"\]/&, prune_configs_by={"perf_model": lambda BLOCK, **_: BLOCK, "top_k": 2}/' scale.py
    tune
    assert_equal "$(statuses)" '64 ok 128 ok'
}

@test "a Python that is not on PATH is found in a project's environment" {
    mkdir -p "$HOME/project/.venv/bin" tools
    printf '%s\n' '#!/bin/sh' "echo >>'$PWD/used'" "exec '$TEST_PYTHON' \"\$@\"" >"$HOME/project/.venv/bin/python3"
    chmod +x "$HOME/project/.venv/bin/python3"
    ln -s /usr/bin/* tools && rm -f tools/python*
    run -0 --separate-stderr env PATH="$PWD/tools" "$TUNECTL_BIN" run --json scale.py
    assert_equal "$(events best .config.BLOCK)" 256
    test -e used
}

@test "a host over SSH uses its tunectl_python, and the report shows its kernel" {
    start_sshd alpha "tunectl_python=$TEST_PYTHON" "tunectl_env=LD_LIBRARY_PATH=$PWD TRITON_CACHE_DIR=$TRITON_CACHE_DIR"
    start_sshd beta tunectl_python=/no/python "tunectl_env=LD_LIBRARY_PATH=$PWD"
    mkdir only-ssh && ln -s "$(command -v ssh)" only-ssh # this machine needs no Python
    run -3 --separate-stderr env PATH="$PWD/only-ssh" "$TUNECTL_BIN" run --json -i "$INVENTORY" --hosts all scale.py
    assert_equal "$(events trial .host | sort -u) $(events best .config.BLOCK)" 'alpha 256'
    assert_contains "$(events host_error '.host + ": " + .message')" "beta: cannot use tunectl_python '/no/python'"
    run -1 tunectl run --dry-run -i "$INVENTORY" --hosts beta scale.py
    assert_contains "$output" 'cannot use tunectl_python'
    tunectl report scale.py -o report.html
    assert_contains "$(<report.html)" '"kernel":"scale"'
}

@test "a kernel's code has the same key in every version of Python" {
    PYTHONPATH=$ROOT/python run -0 python -B "$ROOT/tests/fixtures/python/keyed.py"
    assert_equal "$output" 0a0834953725751383a2e639bdd5ef6c6da9c6f80e41976e1f92ef84323a3e3e
}

@test "a detached job is brought home, and equal hosts share its configs" {
    set_blocks '16, 32, 64, 128, 256, 512, 1024, 2048'
    two_hosts
    tune -i hosts --hosts all --detach
    run -0 --separate-stderr tunectl wait --json
    assert_equal "$(events trial .config.BLOCK | sort -n | xargs)" '16 32 64 128 256 512 1024 2048'
    assert_equal "$(events trial .host | sort -u | xargs)" 'alpha beta'
    assert_equal "$(events best '[.config.BLOCK, .provisional]')" '[256,false]'
    run -0 --separate-stderr tunectl wait --json "$(events job .job)"
    assert_equal "$(events best .config.BLOCK)" 256
}

has_trials() { [ "$(grep -c '"event":"trial"' first.out)" = "$1" ]; }

@test "a cancelled run keeps its trials, and the next carries on" {
    set_blocks '64, 128, 256, 512'
    HANG_AT_CONFIG=4 "$TUNECTL_BIN" run --json --timeout 10m --cancel-on-exit scale.py >first.out 3>&- &
    eventually has_trials 3
    tunectl cancel "$(jq -r 'select(.event == "job").job' first.out)"
    wait $! || true
    tune
    assert_equal "$(counts) $(events best .config.BLOCK)" '[1,3] 256'
}

@test "a program that fails shows the end of its output, and --include sends what it lacks" {
    mkdir data && echo 100 >data/size
    sed -i 's|^stand_in.effect.*|&; sys.argv.append(open("data/size").read())|' scale.py
    run -1 tunectl run scale.py
    assert_contains "$output" "No such file or directory: 'data/size'"
    tune --include data
    assert_equal "$(events best .shape.n)" 100

    echo 'tasks: [{tune: scale.py, include: data, arg: [4096], verify: off}]' >play.yml
    run -0 --separate-stderr tunectl play --json play.yml
    assert_equal "$(events best .shape.n | xargs)" '4096 100'

    echo 'print("nothing")' >idle.py
    run -1 tunectl run idle.py
    assert_contains "$output" 'called no autotuned kernel'
}

@test "a Triton that lacks a hook is refused by name" {
    mkdir triton && echo '__version__ = "2.1.0"' >triton/__init__.py
    echo 'import triton' >old.py
    run -1 tunectl run old.py
    assert_contains "$output" 'Triton 2.1.0 lacks triton.runtime.autotuner'
    run -2 tunectl exec -- python old.py
    assert_contains "$output" 'it is tested with Triton 3.6'
}

@test "so is such a Helion" {
    mkdir helion && touch helion/__init__.py
    echo 'import helion' >old.py
    echo >torch.py
    run -1 tunectl run old.py --include torch.py
    assert_contains "$output" 'lacks helion.runtime.kernel.BoundKernel.autotune'
}

@test "a program that is tuned sees no credentials" {
    sed -i "1i import os; print(dict(os.environ), file=open('$PWD/seen', 'a'))" scale.py
    AWS_SECRET_ACCESS_KEY=secret-1 TUNECTL_REMOTE_TOKEN=secret-2 tune
    grep -q PATH seen
    run -1 grep secret- seen
}
