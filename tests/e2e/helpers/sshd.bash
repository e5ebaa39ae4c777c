# Real sshds on loopback, run as the current user. Load after common.bash, and call stop_sshds in
# teardown. Each host has the folder $SSHD_DIR/NAME, with home/, work/, port, pid and log, and a
# line in $INVENTORY. Neither end reads or writes the real ~/.ssh.
#
#   start_sshd NAME [OPTION]... [VARIABLE=VALUE]...     variables go on the host's line
#     --config LINE     a line of sshd_config, which overrides ours; may be repeated
#     --shell PROGRAM   the login shell, which runs the command with -c
#     --rc CODE         sh code that runs first, as a .bashrc would
#     --host-key TYPE   ed25519 unless given; may be repeated
#     --unknown         leaves its key out of $KNOWN_HOSTS
#     --group GROUP     also lists it in that group
#   add_stopped_host NAME [VARIABLE=VALUE]...           a port on which nothing listens
#   stop_sshd NAME, restart_sshd NAME                   the first also cuts its connections
#   sshd_port NAME, sshd_connections NAME               the latter gives process ids
#   ssh_to NAME COMMAND...                              the system's ssh, with $SSH_CONFIG

prepare_sshds() {
    [ -n "${SSHD_DIR:-}" ] && [ -d "$SSHD_DIR" ] && return
    SSHD_DIR=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/sshd
    export SSHD_DIR INVENTORY=${INVENTORY:-$SSHD_DIR/inventory} KNOWN_HOSTS=$SSHD_DIR/known_hosts
    export SSH_KEY=$SSHD_DIR/id_ed25519 SSH_CONFIG=$SSHD_DIR/ssh_config
    export AUTHORIZED_KEYS=$SSHD_DIR/authorized_keys
    mkdir -p "$SSHD_DIR"
    ssh-keygen -q -t ed25519 -N '' -f "$SSH_KEY"
    cp "$SSH_KEY.pub" "$AUTHORIZED_KEYS"
    touch "$KNOWN_HOSTS" "$INVENTORY"
    printf '%s\n' "UserKnownHostsFile \"$KNOWN_HOSTS\"" 'GlobalKnownHostsFile none' >"$SSH_CONFIG"
}

# Below the ports that Linux gives to outgoing connections.
random_port() { echo $((10000 + SRANDOM % 22000)); }

sshd_port() { cat "$SSHD_DIR/$1/port"; }

host_line() { # NAME [VARIABLE=VALUE]...
    local line=$1 variable
    for variable in "${@:2}"; do
        variable=${variable//\\/\\\\}
        line+=" \"${variable//\"/\\\"}\""
    done
    echo "$line"
}

list_host() { # NAME GROUP [VARIABLE=VALUE]...
    local name=$1 group=$2
    host_line "$name ansible_host=127.0.0.1 ansible_port=$(sshd_port "$name")" \
        "ansible_ssh_private_key_file=$SSH_KEY" "tunectl_workdir=$SSHD_DIR/$name/work" \
        "ansible_ssh_common_args=-F '$SSH_CONFIG'" "${@:3}" >>"$INVENTORY"
    [ -z "$group" ] || printf '%s\n' "[$group]" "$name" '[ungrouped]' >>"$INVENTORY"
}

write_login_script() { # FOLDER SHELL CODE
    cat >"$1/login" <<EOF
#!/bin/sh
cd "\$HOME" || exit
$3
exec $2 -c "\$SSH_ORIGINAL_COMMAND"
EOF
    chmod +x "$1/login"
}

write_sshd_config() { # FOLDER [LINE]...
    local dir=$1
    shift
    printf '%s\n' "$@" 'ListenAddress 127.0.0.1' 'PidFile none' 'UsePAM no' 'StrictModes no' \
        'PasswordAuthentication no' 'KbdInteractiveAuthentication no' 'PermitUserRC no' \
        'PermitRootLogin yes' "AuthorizedKeysFile \"$AUTHORIZED_KEYS\"" \
        "ForceCommand exec '$dir/login'" \
        "SetEnv \"HOME=$dir/home\" \"TMPDIR=$dir/tmp\" \"TUNECTL_QUEUE_DIR=$dir/queue\" ASAN_OPTIONS=exitcode=99" >"$dir/config"
}

sshd_has_settled() { grep -qs '^Server listening' "$1/log" || ! kill -0 "$(<"$1/pid")" 2>/dev/null; }

launch_sshd() { # FOLDER
    local program
    program=$(PATH=$PATH:/usr/sbin:/usr/local/sbin command -v sshd) || return
    [ "$EUID" != 0 ] || mkdir -p /run/sshd
    : >"$1/log"
    setsid "$program" -D -f "$1/config" -E "$1/log" -p "$(<"$1/port")" </dev/null >"$1/output" 2>&1 3>&- &
    echo $! >"$1/pid"
    disown $!
    eventually sshd_has_settled "$1" && grep -q '^Server listening' "$1/log"
}

launch_sshd_on_free_port() { # FOLDER
    for _ in {1..20}; do
        random_port >"$1/port"
        launch_sshd "$1" && return
        grep -q 'already in use' "$1/log" || break
    done
    rm -f "$1/pid"
    cat "$1/log" "$1/output" >&2
    return 1
}

start_sshd() {
    prepare_sshds
    local name=$1 dir=$SSHD_DIR/$1 shell=/bin/sh code='' group='' known=yes type
    local lines=() types=() variables=()
    while shift && (($#)); do
        case $1 in
        --config) lines+=("$2") && shift ;;
        --shell) shell=$2 && shift ;;
        --rc) code=$2 && shift ;;
        --host-key) types+=("$2") && shift ;;
        --group) group=$2 && shift ;;
        --unknown) known= ;;
        *) variables+=("$1") ;;
        esac
    done
    mkdir -p "$dir/home" "$dir/tmp"
    for type in "${types[@]:-ed25519}"; do
        [ -e "$dir/key_$type" ] || make_key "$type" "$dir/key_$type"
        lines+=("HostKey \"$dir/key_$type\"")
    done
    write_login_script "$dir" "$shell" "$code"
    write_sshd_config "$dir" "${lines[@]}"
    launch_sshd_on_free_port "$dir" || return
    for type in "${types[@]:-ed25519}"; do
        [ -z "$known" ] || echo "[127.0.0.1]:$(<"$dir/port") $(<"$dir/key_$type.pub")" >>"$KNOWN_HOSTS"
    done
    list_host "$name" "$group" "${variables[@]}"
}

make_key() { # TYPE PATH [ARGUMENT OF SSH-KEYGEN]...
    local size=()
    [ "$1" != rsa ] || size=(-b 2048)
    ssh-keygen -q -t "$1" "${size[@]}" -N '' -C '' -f "$2" "${@:3}"
}

# Port 1 needs root, so no other test can come to listen there.
add_stopped_host() {
    prepare_sshds
    mkdir -p "$SSHD_DIR/$1"
    echo 1 >"$SSHD_DIR/$1/port"
    list_host "$1" '' "${@:2}"
}

sshd_children() { # PID
    local child
    for child in $(pgrep -P "$1" '^sshd' || true); do
        echo "$child"
        sshd_children "$child"
    done
}

sshd_connections() { sshd_children "$(<"$SSHD_DIR/$1/pid")"; }

has_exited() { [[ $(ps -o stat= -p "$1") != [^Z]* ]]; }

stop_sshd() {
    local file=$SSHD_DIR/$1/pid pid connections
    [ -e "$file" ] || return 0
    pid=$(<"$file")
    kill -STOP "$pid" 2>/dev/null || true # so that it accepts no more
    mapfile -t connections < <(sshd_connections "$1")
    kill -KILL "$pid" "${connections[@]}" 2>/dev/null || true
    rm "$file"
    eventually has_exited "$pid"
}

restart_sshd() { stop_sshd "$1" && eventually launch_sshd "$SSHD_DIR/$1"; }

stop_sshds() {
    local dir
    [ -n "${SSHD_DIR:-}" ] || return 0
    for dir in "$SSHD_DIR"/*/; do
        stop_sshd "$(basename "$dir")"
    done
}

ssh_to() {
    ssh -F "$SSH_CONFIG" -i "$SSH_KEY" -o BatchMode=yes -p "$(sshd_port "$1")" 127.0.0.1 "${@:2}"
}
