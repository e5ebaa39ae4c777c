#!/bin/sh
# Starts the relay on a host, after fetching the payload from stdin if the host lacks it.
# bootstrap.c sends this text after the lines that set:
#   mark            what each line for the controller starts with
#   sha256, bytes   the payload's
#   workdir         tunectl_workdir, or empty
#   push            not empty if a payload that is already there must not be trusted
#   set_env         a function that exports the relay's environment
# shellcheck disable=SC2154,SC3067 # those names; and every Linux sh has test -O

say() { printf '%s %s\n' "$mark" "$*"; }

is_mine() { [ -d "$1" ] && [ -O "$1" ] && [ ! -L "$1" ]; }

become() {
    set_env
    # shellcheck disable=SC2086 # a command with its arguments
    exec ${TUNECTL_LOADER:-} "$@"
}

start_relay() { # PAYLOAD FOLDER...
    payload=$1
    shift
    say start
    become "$payload" relay "$mark" "$former" "$@"
}

# Reads all of the payload even if the disk fills, so that the next folder can be tried.
receive() { head -c "$bytes" | { cat >"$1" || ! cat >/dev/null; }; }

# Leaves the cause in $why if the folder will not do.
push_into() {
    staged=$1/bin/.new-$mark
    why=$(mkdir -p "$1" 2>&1) || return 1
    why="it is a link, or belongs to another user"
    is_mine "$1" || return 1
    why=$({ mkdir -p "$1/bin" && true >"$staged" && chmod 700 "$staged"; } 2>&1) || return 1
    if [ ! -x "$staged" ]; then
        why="its file system is mounted noexec"
    else
        say send
        why=$({ receive "$staged" && [ "$(wc -c <"$staged")" -eq "$bytes" ] &&
            become "$staged" relay --install "$staged" "$sha256"; } 2>&1) && return 0
    fi
    rm -f "$staged"
    return 1
}

main() {
    umask 077
    own=tunectl-$(id -u)
    home=${HOME:-/nonexistent}
    former=
    case $workdir in
    /*) set -- "$workdir/$own" ;;
    ?*) set -- "$home/${workdir#\~/}/$own" ;;
    *)
        set -- "/var/tmp/$own" "/tmp/$own" "/dev/shm/$own"
        case ${TMPDIR:-} in
        /tmp | /var/tmp) ;;
        /*) set -- "$TMPDIR/$own" "$@" ;;
        esac
        case ${XDG_STATE_HOME:-} in
        /*) set -- "$XDG_STATE_HOME/tunectl/host" "$@" ;;
        *) set -- "$home/.local/state/tunectl/host" "$@" ;;
        esac
        # People delete caches, so no job starts there; but those of 0.1.0 may wait there.
        case ${XDG_CACHE_HOME:-} in
        /*) former=$XDG_CACHE_HOME/tunectl/host ;;
        *) former=$home/.cache/tunectl/host ;;
        esac
        ;;
    esac

    for folder; do
        if [ -z "$push" ] && is_mine "$folder" && [ -x "$folder/bin/$sha256" ]; then
            start_relay "$folder/bin/$sha256" "$@"
        fi
    done
    for folder; do
        push_into "$folder" && start_relay "$folder/bin/$sha256" "$@"
        why=${why%%
*}
        say "unfit '$folder': ${why:-the payload did not arrive whole, or crashed}"
    done
    say fail
}
