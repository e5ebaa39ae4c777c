# What scripts are written against may grow, and nothing of it may go (docs/compatibility.md). Each
# test lists what the program has today, and looks there for all that fixtures/v1/interface.txt pins.
load helpers/common
load helpers/sshd
load helpers/jobs
load helpers/stand_in

V1=$ROOT/tests/fixtures/v1

setup() {
    setup_jobs
    cp -r "$V1/specs" .
    cp specs/plain.c .
}

teardown() { teardown_jobs; }

# "KIND SUBJECT: a b" stands for the lines "KIND SUBJECT a" and "KIND SUBJECT b".
pinned() { awk -v kind="$1" '$1 == kind { sub(/:$/, "", $2); for (i = 3; i <= NF; i++) print $1, $2, $i }' "$V1/interface.txt"; }
pinned_names() { pinned "$1" | cut -d' ' -f3; }

lacking() { comm -23 <(pinned "$1" | sort -u) <(sort -u); } # KIND <TODAY

assert_has_all() {
    [ -n "$(pinned "$1")" ]
    assert_equal "$(lacking "$1")" ''
}

# A flag is "-k/--kernel=": with its letter, and with = if it takes a value. One that gains a letter
# still counts as one without.
flags_today() {
    local command
    for command in $(listed_commands); do
        tunectl "$command" --help | sed -nE 's/^  (-.,|   ) (--[a-z-]+)( [^ ])?.*/\1 \2\3/p' |
            sed -E 's/ [^ ]$/=/; s/^ +//; s/, /\//; p; s/^-.\///' | sed "s/^/flag $command /"
    done
}

# Lists the events in $output. Each command answers for its own, as in "event run/trial time_ms:number".
note_events() { # COMMAND
    jq -r --arg command "$1" '"event \($command)/\(.event) " + (
        (to_entries[] | "\(.key):\(.value | type)"), (select(.event == "trial") | "status=\(.status)"),
        (select(.event == "waiting") | "for=\(.for)"))' <<<"$output" >>today
}

# The same for what one field holds, as in "event hosts/host gpus.device.arch:string".
note_inside() { # COMMAND FIELD
    jq -r --arg command "$1" --arg field "$2" 'paths as $path | select($path[0] == $field) |
        "event \($command)/\(.event) \($path | map(strings) | join(".")):\(getpath($path) | type)"' \
        <<<"$output" >>today
}

record() { # STATUS COMMAND [ARGUMENT]...
    run "-$1" --separate-stderr tunectl --json "${@:2}"
    note_events "$2"
}

@test "commands keep their flags" {
    flags_today >today
    assert_has_all flag <today
    for command in $(pinned flag | cut -d' ' -f2 | uniq); do
        sed -n "s/^flag $command /everywhere commands /p" today | assert_has_all everywhere
    done
}

@test "an addition passes, and a removal, a renaming or a lost letter does not" {
    flags_today >today
    assert_equal "$(echo 'flag run --novel=' | cat today - | lacking flag)" ''
    assert_equal "$(grep -v -e 'run --retune' today | lacking flag)" 'flag run --retune'
    assert_equal "$(sed 's/replay --warm=/replay --hot=/' today | lacking flag)" 'flag replay --warm='
    assert_equal "$(grep -v -e 'jobs -a' today | lacking flag)" 'flag jobs -a/--all'
}

@test "flags keep their choices" {
    pinned choice | cut -d' ' -f2 | uniq | while IFS=, read -ra words; do
        tunectl --complete "${words[@]}" '' | sed "s/^/choice $(IFS=, && echo "${words[*]}") /"
    done | assert_has_all choice
}

@test "settings and host variables keep their names" {
    mkdir -p "$HOME/.config/tunectl"
    pinned_names setting | sed 's/$/: 1/' >"$HOME/.config/tunectl/config.yml"
    run -0 tunectl jobs
    echo 'unheard-of: 1' >>"$HOME/.config/tunectl/config.yml"
    run -2 tunectl jobs
    rm "$HOME/.config/tunectl/config.yml"

    echo "box $(pinned_names variable | sed 's/.*/tunectl_&=1/' | xargs)" >inventory
    run -0 tunectl hosts --list -i inventory
    refute_contains "$output" tunectl_
    echo 'box tunectl_unheard_of=1' >inventory
    run tunectl hosts --list -i inventory
    assert_contains "$output" tunectl_unheard_of
}

# `best` reads the whole spec and needs no compiler: 4 is a sound spec that was never tuned.
@test "specs keep their keys and words" {
    run -4 tunectl best specs/keys.cu
    run -4 tunectl best specs/variants.tune.yml
    local line
    for line in 'objective: '{time,p99,energy,'min rate'} 'objective: throughput' 'compiler: '{auto,nvrtc} \
        'timing: {l2: cold}' 'verify: '{off,'{host: second}','{files: {z: four.bin}}','{values: {y: 1}}'}; do
        echo "$line" >specs/keys.tune.yml
        run -4 tunectl best specs/keys.cu
    done
    echo 'unheard_of: 1' >specs/keys.tune.yml
    run -2 tunectl best specs/keys.cu
}

@test "events keep their fields and types, and outcomes their exit statuses" {
    add_stopped_host away
    record 4 best plain.c
    record 2 run absent.c
    record 1 run plain.c -i "$INVENTORY" --hosts away
    record 0 run plain.c --dry-run
    record 0 run plain.c --param FATE=0,1,2,3
    record 0 run plain.c --param FATE=4,0 --timeout 1s
    record 0 wait
    record 3 run plain.c absent.c --param FATE=0
    record 0 export plain.c --format csv --output space.csv
    record 0 replay space.csv
    record 0 best plain.c --shape N=5 --nearest
    record 0 export plain.c --param FATE=0 --format flags
    record 0 export plain.c --param FATE=0 --format json --output winners.json
    jq '.winners[0] += {time_ms: 1e-9, error_ms: 0}' winners.json >faster.json
    record 5 run plain.c --param FATE=0 --baseline faster.json
    mkdir remote
    record 0 play specs/playbook.yml
    record 0 check plain.c
    echo 'void bare(float *y, int n) { y[0] = n; }' >bare.c
    record 0 init bare.c
    record 0 hosts
    record 0 jobs
    record 0 clean
    record 0 cache ls
    record 0 cache merge remote
    echo damage >"$(find "$HOME/.local/share" -name '*.zst' | head -1)"
    record 3 cache verify
    record 0 cache gc
    assert_has_all event <today
}

@test "waiting keeps its events, and signals their exit statuses" {
    export NAP_GATE=$BATS_TEST_TMPDIR/gate-here
    close_gate here
    in_background holder run nap.c --json --strategy exhaustive --timeout 10m --name holder
    local holder=$PID signal
    await_gate here
    for signal in INT:130 HUP:129 TERM:143; do
        in_background "$signal" wait holder --json
        eventually has_trials "$signal" 1
        kill "-${signal%:*}" "$PID"
        finish "$signal" "$PID" "${signal#*:}"
    done
    in_background second run plain.c --json --param FATE=0
    eventually grep -q '"event":"waiting"' second.out
    record 0 jobs
    open_gate here
    finish holder "$holder" 0
    finish second "$PID" 0
    note_events run
    sed 's/^event/queued/' today | assert_has_all queued
}

@test "a closed window keeps its events" {
    in_background closed run plain.c --json --name closed --window "$(date -d '2 hours' +%R)-$(date -d '3 hours' +%R)"
    eventually grep -q '"event":"waiting"' closed.out
    record 0 jobs
    note_inside jobs waiting
    tunectl cancel -q closed
    finish closed "$PID" 130
    note_events run
    sed 's/^event/windowed/' today | assert_has_all windowed
}

@test "GPUs keep their facts" {
    use_stand_in_gpus
    rm libnvidia-ml.so.1
    cc -w -shared -fPIC -o libnvidia-ml.so.1 -Wl,--no-as-needed -L. -l:libcuda.so.1 -x c - <<<'
        int nvmlDeviceGetEnforcedPowerLimit() { return 0; }
        int nvmlDeviceGetUtilizationRates() { return 0; }
        int nvmlDeviceGetMemoryInfo() { return 0; }'
    STAND_IN_NAME='Stand-in MIG 1g.10gb' record 0 hosts
    note_inside hosts gpus
    sed 's/^event/gpu-facts/' today | assert_has_all gpu-facts
}

@test "runs on a GPU keep their events and statuses" {
    use_stand_in_gpus
    local one=(k.cu --param BLOCK=64 --param STEP=1) mps_rpc_failure=806 invalid_value=1 objective
    STAND_IN_REFUSAL=$mps_rpc_failure record 1 run "${one[@]}" --tag faulty
    STAND_IN_REFUSAL=$invalid_value record 1 run "${one[@]}" --tag refused
    for objective in p99 energy throughput; do
        echo "objective: $objective" >k.tune.yml
        record 0 run "${one[@]}"
        note_inside run default_figures
    done
    record 0 best "${one[@]}" --device sm_100 --nearest
    rm k.tune.yml
    touch foreign
    echo 'box ansible_connection=local tunectl_gpus=0 tunectl_patience=1s' >inventory
    record 0 run "${one[@]}" --tag disturbed -i inventory --hosts box
    sed 's/^event/gpu/' today | assert_has_all gpu
}

@test "hosts on demand keep their events" {
    host_line cloud "tunectl_provider=$ROOT/inventories/providers/local-sshd 1" >inventory
    record 0 run plain.c --param FATE=0 -i inventory --hosts cloud --detach
    record 0 jobs
    record 0 clean --unfetched -i inventory --hosts cloud
    sed 's/^event/leased/' today | assert_has_all leased
}
