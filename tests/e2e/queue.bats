# Jobs that share a device. The CPU queues as a GPU does, and its kernel can say when it runs.
load helpers/common
load helpers/sshd
load helpers/jobs
load helpers/stand_in

setup() {
    isolate
    cp "$ROOT/tests/fixtures/queue/witness.c" .
    export WITNESS=$PWD
    touch calls
    PID_OF=()
}

teardown() {
    rm -f "$WITNESS"/hold-*
    teardown_jobs
    [ -z "${COMMONS:-}" ] || rm -rf "$COMMONS"
}

start() { # WHO [FLAG]...
    in_background "$1" run witness.c --json --strategy exhaustive --timeout 10m \
        --shape "WHO=$1,US=1000" --name "job$1" "${@:2}"
    PID_OF[$1]=$!
}

start_held() { touch "$WITNESS/hold-$1" && start "$@" && eventually grep -q "^in $1 3 " "$WITNESS/calls"; }
start_waiting() { start "$@" && eventually grep -q '"event":"waiting"' "$1.out"; }
release() { rm "$WITNESS/hold-$1"; }

all_finish() {
    local who
    for who; do
        finish "$who" "${PID_OF[who]}" 0
        assert_equal "$(count_events trial '.status == "ok"') $(events best .provisional)" '8 false'
    done
}

turns() { cut -d' ' -f2 "$WITNESS/calls" | uniq | xargs; }
job_field() { tunectl jobs --json | jq -c "select(.name == \"job$1\") | $2"; }
is_at() { [ "$(job_field "$1" .position)" = "$2" ]; }
on_box() { echo "box ansible_connection=local $*" >inventory && export TUNECTL_INVENTORY=$PWD/inventory TUNECTL_HOSTS=box; }
has_come() { ((EPOCHSECONDS >= $1)); }
clock() { date -d "$1 seconds" +%T; }

@test "a higher priority takes over after the trial in hand, and equal ones go in order" {
    start_held 1
    start_waiting 2
    start_waiting 3
    start_waiting 4 --priority 5
    eventually is_at 3 3
    assert_equal "$(job_field 2 '[.state, .position, .waiting[0].for]')" '["waiting",2,"queue"]'
    assert_equal "$(job_field 1 '[.state, .waiting]')" '["running",[]]'
    assert_contains "$(tunectl jobs | grep job4)" 'at position 1 in the queue behind '
    assert_contains "$(<2.err)" 'localhost: waiting for the device, at position 1 in the queue'
    release 1
    all_finish 1 2 3 4
    assert_equal "$(turns)" '1 4 1 2 3'
    assert_equal "$(grep -B1 -m1 '^in 4 ' calls | head -1 | cut -d' ' -f1-3)" 'out 1 3'
    assert_equal "$(ls "$TUNECTL_QUEUE_DIR")" cpu.lock
}

@test "a job that waits for the cores compiles nothing, and spends none of its budget" {
    printf '#!/bin/sh\ncase "$*" in *-shared*) touch %q/compiled;; esac\nexec %q "$@"\n' "$PWD" "$(command -v cc)" >cc
    chmod +x cc
    start_held 1
    mkdir other
    XDG_CACHE_HOME=$PWD/other HOME=$PWD/other PATH=$PWD:$PATH start_waiting 2 --budget 6s
    sleep 6
    [ ! -e compiled ]
    release 1
    all_finish 1 2
    [ -e compiled ]
    assert_equal "$(events profile '.phases["waiting for a turn"] >= 6000')" true
}

@test "a killed holder frees the device, and rubbish in the queue holds up nobody" {
    start_held 1
    mkfifo "$TUNECTL_QUEUE_DIR/cpu,9,1,0,1,0"
    ln -s /dev/zero "$TUNECTL_QUEUE_DIR/cpu,9,1,0,2,0"
    touch "$TUNECTL_QUEUE_DIR"/cpu,{9\,1\,0\,3\,1,x,}
    start_waiting 2
    kill -KILL "${PID_OF[1]}" "$(ps -o ppid= -p "$(awk 'NR == 1 {print $5}' calls)" | xargs)"
    all_finish 2
}

@test "the queue outlives the removal of its folder" {
    start_held 1
    start_waiting 2
    mv "$TUNECTL_QUEUE_DIR" gone
    eventually rm -r gone
    release 1
    all_finish 1 2
}

@test "a host outside its window leaves its work to an equal one" {
    cp "$ROOT"/tests/fixtures/run/nap.[ch] .
    start_host alpha "tunectl_window=$(TZ=UTC0 clock 3600)-$(TZ=UTC0 clock 7200)" tunectl_env=TZ=UTC0
    start_host beta
    run -0 --separate-stderr tune all --detach --shape N=4 --shape N=5 --shape N=6
    run -0 --separate-stderr timeout 100 "$TUNECTL_BIN" wait --json
    assert_equal "$(events trial .host | uniq -c | xargs)" '18 beta'
    assert_equal "$(events best '[.config.X, .provisional]' | uniq -c | xargs)" '3 [3,false]'
}

@test "a cancelled job leaves the queue" {
    start_held 1
    start_waiting 2
    start_waiting 3
    tunectl cancel job2
    eventually is_at 3 1
    release 1
    all_finish 1 3
    assert_equal "$(turns)" '1 3'
}

@test "two users take turns, whoever made the queue and whatever their umask" {
    [ "$EUID" = 0 ] && setpriv --reuid 61001 true || skip 'needs root, to be two other users'
    COMMONS=$(mktemp -d /tmp/tunectl-users.XXXXXX)
    cp "$TUNECTL_BIN" witness.c calls "$COMMONS"
    chmod -R a+rwX,+t "$COMMONS"
    WITNESS=$COMMONS
    local user
    for user in 61001 61002; do
        install -d -o $user "$COMMONS/$user"
        cat >"as-$user" <<SCRIPT
#!/bin/sh
cd $COMMONS && umask 077 && export HOME=$COMMONS/$user TMPDIR=$COMMONS/$user
export TUNECTL_QUEUE_DIR=$COMMONS/queue
exec setpriv --reuid $user --regid $user --clear-groups ./tunectl "\$@" --cancel-on-exit
SCRIPT
        chmod +x "as-$user"
    done
    TUNECTL_BIN=./as-61001 start_held 1
    TUNECTL_BIN=./as-61002 start_waiting 2 --priority 1
    eventually grep -q 'behind uid 61001' 2.err
    release 1
    all_finish 1 2
    assert_equal "$(turns)" '1 2 1'
    assert_equal "$(stat -c '%u %a' "$COMMONS/queue" "$COMMONS/queue/cpu.lock" | xargs)" '61001 1777 61001 444'
}

@test "when its window closes a job frees the device, and it resumes by itself" {
    local closes=$((EPOCHSECONDS + 5))
    touch hold-1
    start 1 --window "$(clock -60)-$(date -d "@$closes" +%T), $(date -d "@$((closes + 6))" +%T)-$(clock 3600)"
    eventually has_come "$closes"
    release 1
    eventually grep -q '"for":"window"' 1.out
    all_finish 1
    assert_equal "$(events waiting .until) $(count_events resumed)" "$((closes + 6)) 1"
    # No runner outlived the pause, and no trial began during it.
    awk -v closes="$closes" '$4 < closes + 1 {old[$5]; tried[$3]}
        ($4 >= closes + 6 ? $5 in old : !($3 in tried)) {exit 1}' calls
}

@test "the host's window binds, on the host's clock, and a flag can only narrow it" {
    on_box "tunectl_window=$(TZ=UTC0 clock -3600)-$(TZ=UTC0 clock 3600) tunectl_env=TZ=FAR-12"
    TZ=UTC0 start_waiting 1 --window 00:00-24:00 --priority 9
    assert_equal "$(job_field 1 '[.state, .waiting[0].for]')" '["waiting","window"]'
    assert_contains "$(tunectl jobs)" "FAR"
    assert_equal "$(find "$HOME" "$TMPDIR" -name '*.so')" ''
    TUNECTL_HOSTS=localhost start 2
    all_finish 2
    assert_equal "$(turns)" 2

    on_box tunectl_window=01:00-02:00
    TUNECTL_WINDOW=03:00-04:00 run -1 tunectl run witness.c
    assert_contains "$output" 'a flag can only narrow tunectl_window'
}

@test "tunectl_max_load leaves the device idle for the rest of the time, and tunectl_cpus caps the compilers" {
    on_box tunectl_max_load=20% tunectl_cpus=1
    run -0 --separate-stderr tunectl run witness.c --json --shape WHO=1,US=10000 --param X=1,2,3,4
    assert_equal "$(events profile .workers)" 1
    # Up to the last rest, since the final spell of work has none after it.
    awk 'NR == 1 {first = $4} $1 == "out" {busy += $4 - last}
         $1 == "in" && NR > 1 && $4 - last > 0.02 {share = busy / ($4 - first)} {last = $4}
         END {print share; exit !(share > 0 && share < 0.25)}' calls
}

@test "bad limits are refused with their name" {
    run -2 tunectl run witness.c --window '22:00-06:00 Mon'
    assert_contains "$output" "--window: '22:00-06:00 Mon' is not a window"
    local limit
    for limit in window=night max_load=0 max_load=150% patience=long queue_dir=here queue_dir=/proc/queue; do
        on_box "tunectl_$limit"
        run ! tunectl run witness.c
        assert_contains "$output" "tunectl_${limit%=*}"
    done
    [ ! -s calls ]
}

@test "each GPU has its own queue" {
    use_stand_in_gpus
    mkdir "$TUNECTL_QUEUE_DIR"
    exec 8>"$TUNECTL_QUEUE_DIR/GPU-01010101-0101-0101-0101-010101010101.lock"
    flock 8
    run -0 --separate-stderr tunectl run --json k.cu --param BLOCK=64,128 --param STEP=1
    assert_equal "$(cut -d' ' -f1 launches | sort -u) $(count_events waiting)" '1 0'
}

@test "a job steps aside for foreign work, holding no context, and measures once it has ended" {
    use_stand_in_gpus
    on_box tunectl_gpus=0 tunectl_patience=1h
    touch foreign
    in_background 1 run --json k.cu --param BLOCK=64,128 --param STEP=1
    eventually grep -q '"for":"foreign_work"' 1.out
    eventually no_context_is_open
    refute_contains "$(<1.out)" '"event":"trial"'
    rm foreign
    finish 1 $! 0
    assert_equal "$(count_events trial)" 2
    run -0 --separate-stderr tunectl run --json k.cu --param BLOCK=64,128 --param STEP=1
    assert_equal "$(events 'done' .evaluated) $(events best .cached)" '0 true'
}

@test "a GPU that is never free still gives a result, which is marked and not reused" {
    use_stand_in_gpus
    on_box tunectl_gpus=0 tunectl_patience=1s
    touch foreign
    run -0 --separate-stderr tunectl run --json k.cu --param BLOCK=64,128 --param STEP=1
    assert_contains "${stderr?}" 'has outlasted tunectl_patience'
    assert_equal "$(events best '[.config.BLOCK, .disturbed]')" '[128,true]'
    rm foreign
    run -0 --separate-stderr tunectl run --json k.cu --param BLOCK=64,128 --param STEP=1
    assert_equal "$(events 'done' .evaluated) $(events best .disturbed)" '2 null'
}
