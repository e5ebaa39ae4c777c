# Servers that last for a whole test file. Their files are in $CLUSTER.

need_isolation() {
    [ -n "${CLUSTER_TESTS_ISOLATED:-}" ] || skip 'only make test-clusters gives these their own network'
    export CLUSTER=$BATS_FILE_TMPDIR/cluster
    mkdir -p "$CLUSTER"
}

start_daemon() { # NAME COMMAND...
    "${@:2}" >"$CLUSTER/$1.log" 2>&1 </dev/null 3>&- &
    echo $! >>"$CLUSTER/pids"
    disown $!
}

# As `eventually`, with more patience, and without taking the cores from what it waits for.
await_daemons() {
    local deadline=$((SECONDS + 240))
    until "$@"; do
        ((SECONDS < deadline)) || { tail "$CLUSTER"/*.log && return 1; }
        sleep 1
    done
}

stop_daemons() {
    [ ! -e "${CLUSTER:-}/pids" ] || xargs kill -KILL <"$CLUSTER/pids" || true
}
