# Drives one transport with tests/bench/tools/pipe.c. Load after sshd.bash.
PIPE=$(dirname "$TUNECTL_BIN")/tests/pipe

# reach NAME [VARIABLE=VALUE]...: runs `echo reached`, with the variables for this call alone.
# Leaves $status, and in $output both streams.
reach() {
    { cat "$INVENTORY" && host_line "$@"; } >"$SSHD_DIR/amended"
    run "$PIPE" "$SSHD_DIR/amended" "$1" 'echo reached' </dev/null
}

assert_reached() { # [HOW]
    assert_contains "${output?}" $'reached\n'
    assert_contains "$output" "transport: ${1:-}"
}

assert_refused() { # WORDS
    refute_contains "${output?}" $'reached\n'
    assert_contains "$output" "$1"
}

fingerprint() { ssh-keygen -lf "$1" | cut -d' ' -f2; }

count_logins() { grep -c '^Accepted ' "$SSHD_DIR/$1/log" || true; }
