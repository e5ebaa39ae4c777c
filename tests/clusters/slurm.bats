# shellcheck disable=SC2154 # bats sets $stderr
load ../e2e/helpers/common
load ../e2e/helpers/sshd
load ../e2e/helpers/jobs
load daemons

write_slurm_config() {
    cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
AuthInfo=socket=$CLUSTER/munge.socket
StateSaveLocation=$CLUSTER/state
SlurmctldPidFile=$CLUSTER/slurmctld.pid
SlurmdPidFile=$CLUSTER/%n.pid
SlurmdSpoolDir=$CLUSTER/spool-%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=26821 CPUs=2 Gres=gpu:h100:2
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=26822 CPUs=2 Gres=gpu:h100:2
PartitionName=main Nodes=ALL Default=YES
PartitionName=gpu Nodes=ALL
EOF
    mknod "$CLUSTER/gpu0" c 1 3
    mknod "$CLUSTER/gpu1" c 1 5
    echo "Name=gpu Type=h100 File=$CLUSTER/gpu[0-1]" >"$CLUSTER/gres.conf"
}

nodes_are_idle() { [ "$(sinfo -h -p main -o '%t %D' 2>/dev/null)" = 'idle 2' ]; }

setup_file() {
    need_isolation
    export SLURM_CONF=$CLUSTER/slurm.conf PATH=$PATH:/usr/sbin
    write_slurm_config
    mungekey --create --keyfile "$CLUSTER/munge.key"
    start_daemon munged munged --foreground --force --key-file "$CLUSTER/munge.key" \
        --socket "$CLUSTER/munge.socket" --pid-file "$CLUSTER/munged.pid" --seed-file "$CLUSTER/seed"
    eventually test -S "$CLUSTER/munge.socket"
    start_daemon slurmctld slurmctld -D
    start_daemon n1 slurmd -D -N n1
    start_daemon n2 slurmd -D -N n2
    await_daemons nodes_are_idle
}
teardown_file() { stop_daemons; }

setup() { setup_jobs; }
teardown() {
    scontrol update nodename=n1,n2 state=undrain 2>/dev/null || true
    squeue -h -o %i | xargs -r scancel
    teardown_jobs
    eventually nodes_are_idle
}

start_login() { # [VARIABLE=VALUE]...
    start_host login tunectl_launcher=slurm "tunectl_env=SLURM_CONF=$SLURM_CONF ${NODE_ENV:-}" "$@"
}

queue_is_empty() { [ -z "$(squeue -h)" ]; }
running_job() { squeue -h -t running -o %i; }
drain() { scontrol update nodename="$1" state=drain reason=test; }
survey() { tunectl hosts -q -i "$INVENTORY" login; }

run_to_the_gate() {
    close_gate login
    tune_in_background first login "$@"
    await_gate login
    eventually has_trials first 3
}

assert_carried_on() {
    eventually grep -q 'Slurm ended the batch job' first.err
    open_gate login
    finish first "$PID" 0
    assert_equal "$(tried) $(events trial .status | sort -u)" '1 2 3 4 5 6 ok'
    assert_equal "$(stored_trials)" '1 2 3 4 5 6'
    assert_nap_won
    eventually queue_is_empty
}

@test "a job runs as the inventory says, streams its trials, and is then cached" {
    start_login tunectl_slurm_partition=gpu tunectl_slurm_gres=gpu:h100:1 tunectl_slurm_account=kernels \
        tunectl_slurm_time=1h30m tunectl_cpus=2 "tunectl_slurm_args=--comment='two words'"
    run_to_the_gate --priority 30
    assert_equal "$(squeue -h -t running -o '%P %b %a %l %C %y %k')" 'gpu gres:gpu:h100:1 kernels 1:30:00 2 70 two words'
    open_gate login
    finish first "$PID" 0
    assert_nap_won
    assert_contains "$(<first.err)" 'asking Slurm for a node'

    eventually queue_is_empty
    drain n1,n2
    run -0 --separate-stderr tune login
    assert_equal "$(events best .cached)" true
}

@test "two nodes share one search" {
    start_login tunectl_slurm_nodes=2 tunectl_cpus=2
    survey
    drain n1,n2
    run -0 tune login --detach
    assert_equal "$(squeue -h -t pending | wc -l)" 2
    scontrol update nodename=n1,n2 state=undrain
    run -0 --separate-stderr tunectl wait --json
    assert_equal "$(tried)" '1 2 3 4 5 6'
    assert_equal "$(events trial .host | sort -u | xargs)" 'login/1 login/2'
    assert_equal "$(squeue -h -t completed -o %N -S -i | head -3 | sort -u | xargs)" 'n1 n2'
    assert_nap_won
}

@test "a queued job is waiting, not lost, and cancel takes it out of the queue" {
    start_login tunectl_lost_after=1s
    survey
    drain n1,n2
    run -0 --separate-stderr tune login --detach
    local job
    job=$(events job .job)
    eventually job_is "$job" waiting
    run -0 tunectl jobs
    assert_contains "$output" "Slurm job $(squeue -h -o %i) ("
    assert_equal "$(tunectl jobs --json | jq -r '.waiting[].for')" scheduler
    run -0 tunectl clean -i "$INVENTORY" --hosts login --unfetched
    assert_contains "$output" 'spared 1 live job'
    run -0 tunectl cancel "$job"
    queue_is_empty
}

@test "Ctrl-C cancels a running batch job and keeps its trials" {
    start_login
    run_to_the_gate
    kill -INT "$PID"
    finish first "$PID" 130
    assert_equal "$(stored_trials | wc -w)" 3
    eventually queue_is_empty
}

@test "under --cancel-on-exit the batch job ends with a killed tunectl" {
    start_login
    run_to_the_gate --cancel-on-exit
    kill -KILL "$PID"
    eventually queue_is_empty
}

@test "a job carries on after its time limit" {
    start_login tunectl_slurm_time=10
    run_to_the_gate
    local id
    id=$(running_job)
    scontrol update jobid="$id" endtime=now+1
    assert_carried_on
    assert_equal "$(squeue -h -t all -j "$id" -o %T)" TIMEOUT
}

@test "a job carries on after a requeue" {
    start_login
    run_to_the_gate
    scontrol requeue "$(running_job)"
    assert_carried_on
}

@test "a window becomes the batch job's start, deadline and time limit" {
    start_login tunectl_slurm_time=1-00:00:00
    local from to
    from=$(date -d '2 hours' +%H):00 to=$(date -d '5 hours' +%H):00
    run -0 tune login --detach --window "$from-$to"
    run -0 scontrol show job "$(squeue -h -t pending -o %i)"
    [[ $output =~ EligibleTime=[0-9-]*T$from:00 && $output =~ Deadline=[0-9-]*T$to:00 ]]
    assert_contains "$output" 'TimeLimit=03:00:00'
}

@test "what Slurm refuses is that host's error" {
    start_login tunectl_slurm_partition=absent
    run -1 --separate-stderr tune login
    assert_contains "$(events host_error .message)" 'invalid partition'
    run -1 tunectl hosts -i "$INVENTORY" login
}

# A driver that launches nothing, shows only the GPU that Slurm gave, and has a model for each node.
use_stand_in_gpus() {
    tunectl hosts localhost --json | grep -q '"nvrtc"' || skip 'NVRTC is not installed'
    sed 's/getenv("STAND_IN_GPUS") ?: "2"/getenv("CUDA_VISIBLE_DEVICES") ? "1" : "0"/
        s/memset(uuid, device + 1/memset(uuid, atoi(getenv("CUDA_VISIBLE_DEVICES")) + 1/
        s/"Stand-in"/getenv("SLURMD_NODENAME")/' "$ROOT/tests/fixtures/stand_in_driver/libcuda.c" |
        cc -w -shared -fPIC -o libcuda.so.1 -x c -
    NODE_ENV="LD_LIBRARY_PATH=$PWD STAND_IN_LOG=/dev/null" start_login "$@"
    cp "$ROOT/tests/fixtures/stand_in_driver/two_blocks.cu" k.cu
}
tune_gpu() { tunectl run k.cu -i "$INVENTORY" --json "$@"; }
a_job_runs() { [ -n "$(running_job)" ]; }

@test "a job takes the GPU that Slurm gives it, and refuses another model" {
    use_stand_in_gpus tunectl_slurm_gres=gpu:1
    drain n2
    run -0 --separate-stderr tunectl hosts -i "$INVENTORY" login --json
    assert_equal "$(events host '.gpus[] | [.device.name, .id[:6]]')" '["n1","GPU-01"]'
    eventually queue_is_empty
    sbatch --gres=gpu:1 --output=/dev/null --wrap 'exec sleep 600'
    eventually a_job_runs
    run -0 --separate-stderr tune_gpu --hosts sm90
    assert_equal "$(events best .device)" n1
    run -0 --separate-stderr tunectl hosts -i "$INVENTORY" login --json
    assert_equal "$(events host '.gpus[].id[:6]')" GPU-02

    scontrol update nodename=n2 state=undrain
    drain n1
    run -1 --separate-stderr tune_gpu --hosts login --retune
    assert_equal "$(count_events trial)" 0
    assert_contains "$(events host_error .message)" 'the work is for n1'
    run -0 --separate-stderr tune_gpu --hosts login
    assert_equal "$(events best .device)" n2
}

@test "a job that asks Slurm for no GPU uses none" {
    use_stand_in_gpus
    run -1 --separate-stderr tune_gpu --hosts login
    assert_contains "$stderr" 'tunectl_slurm_gres=gpu:1'
}
